import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.List;

/** Serves orders for MILLISECONDS of CPU time. findDuplicates searches a list where a set would do. */
public class Orders {
	static volatile int result;

	static int findDuplicates(List<String> orders) {
		List<String> seen = new ArrayList<>();
		int duplicates = 0;
		for (String order : orders) {
			if (seen.contains(order))
				duplicates++;
			seen.add(order);
		}
		return duplicates;
	}

	static int render(List<String> orders) {
		return String.join(",", orders).length();
	}

	static int handle(List<String> orders) {
		return findDuplicates(orders) + render(orders);
	}

	public static void main(String[] arguments) {
		ThreadMXBean threads = ManagementFactory.getThreadMXBean();
		List<String> orders = new ArrayList<>();
		for (int number = 0; number < 2000; number++)
			orders.add("order-".concat(Integer.toString(number % 1800)));
		long end = threads.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1_000_000;
		while (threads.getCurrentThreadCpuTime() < end)
			result = handle(orders);
	}
}
