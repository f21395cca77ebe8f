package scenes;

import java.io.FileInputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.CRC32;

/**
 * java scenes.Scenes SCENE MILLISECONDS: plays a scene in act 0 to warm up, and then for that much CPU time in
 * acts 1 and 2. After act N it makes the file "played-N", and waits until there is a "go-N".
 */
public class Scenes {
	interface Scene {
		void play() throws Throwable;
	}

	static final int ACTS = 3;
	static final int WARM_UP_MS = 300;
	static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
	static final byte[] BLOCK = new byte[1 << 20];
	static long state = 1;
	static int currentAct;

	static long hot(long value, int turns) {
		for (long i = 0; i < turns; i++) value = value * 31 + (value >>> 7); // the hot line
		return value;
	}

	static long middle(long value) {
		return hot(value, 2000) + 1;
	}

	static long outer(long value) {
		return middle(value) + 1;
	}

	static class Chain implements Scene {
		public void play() {
			for (int i = 0; i < 400; i++)
				state = outer(state);
		}
	}

	/** Nearly all of its time goes on entering and leaving methods, directly and through tables. */
	static class Calls implements Scene {
		interface Step {
			long take(long value);
		}

		static class One implements Step {
			public long take(long value) {
				return first(value) + 1;
			}
		}

		static class Two implements Step {
			public long take(long value) {
				return second(value, 1, 2, 3, 4, 5, 6, 7) + 2;
			}
		}

		static class Three implements Step {
			public synchronized long take(long value) {
				return value + 3;
			}
		}

		final Step[] steps = { new One(), new Two(), new Three() };

		static long first(long value) {
			return value ^ 5;
		}

		static long second(long a, long b, long c, long d, long e, long f, long g, long h) {
			return a + b + c + d + e + f + g + h;
		}

		public void play() {
			for (int i = 0; i < 30000; i++)
				state = steps[i % 3].take(state);
		}
	}

	/** Exceptions pass through frames of every kind. */
	static class Throws implements Scene {
		static final RuntimeException FAULT = new RuntimeException();

		static void thrower(int turn) {
			if (turn % 2 == 0)
				throw FAULT;
		}

		static void passer(int turn) {
			thrower(turn);
			state++;
		}

		public void play() {
			for (int i = 0; i < 1000; i++) {
				try {
					passer(i);
				} catch (RuntimeException fault) {
					state--;
				}
			}
		}
	}

	static class Jni implements Scene {
		static {
			System.loadLibrary("scenes");
		}

		static native void cross();

		static void callback() {
			state = hot(state, 100000);
		}

		public void play() {
			cross();
		}
	}

	/** Java calls the kernel, the JVM and a stub in turn. */
	static class Borders implements Scene {
		final CRC32 checksum = new CRC32();

		void inKernel() throws Exception {
			try (FileInputStream random = new FileInputStream("/dev/urandom")) {
				random.read(BLOCK, 0, 1 << 17);
			}
		}

		void inJvm() {
			for (int i = 0; i < 500; i++)
				state += new Throwable().hashCode();
		}

		void inStub() {
			for (int i = 0; i < 10; i++)
				checksum.update(BLOCK);
		}

		public void play() throws Exception {
			inKernel();
			inJvm();
			inStub();
		}
	}

	/** Compiled code takes the call site's target for a constant, so a new one discards it while it is on the stack. */
	static class Deoptimise implements Scene {
		static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
		static final MethodHandle TARGET = SITE.dynamicInvoker();
		static int turn;

		static void spoil() {
			if (++turn % 3000 == 0) {
				SITE.setTarget(MethodHandles.constant(int.class, turn));
				state = hot(state, 5000000);
			}
		}

		static void victim() throws Throwable {
			state += (int)TARGET.invokeExact();
			spoil();
			state = middle(state);
		}

		public void play() throws Throwable {
			for (int i = 0; i < 100; i++)
				victim();
		}
	}

	static class Deep implements Scene {
		final int depth;

		Deep(int depth) {
			this.depth = depth;
		}

		static long recurse(int depth) {
			return (depth > 1 ? recurse(depth - 1) : hot(state, 2000000)) + 1;
		}

		public void play() {
			state = recurse(depth);
		}
	}

	/** From JDK 21. It gives up its carrier between turns. */
	static class Virtual implements Scene, Runnable {
		static void resumed() {
			Thread.yield();
			state = hot(state, 200000);
		}

		public void run() {
			for (int i = 0; i < 20; i++)
				resumed();
		}

		public void play() throws Exception {
			((Thread)Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, this)).join();
		}
	}

	static Scene sceneCalled(String name) {
		return switch (name) {
		case "chain" -> new Chain();
		case "calls" -> new Calls();
		case "throws" -> new Throws();
		case "jni" -> new Jni();
		case "borders" -> new Borders();
		case "deoptimise" -> new Deoptimise();
		case "deep" -> new Deep(300);
		case "too-deep" -> new Deep(3000);
		case "virtual" -> new Virtual();
		case "reuse" -> new Reuse();
		case "foreign" -> new Foreign();
		case "phases" -> new Phases();
		case "redefine" -> new Redefine();
		default -> throw new IllegalArgumentException(name);
		};
	}

	static long cpuTime() {
		long sum = 0;

		for (long id : THREADS.getAllThreadIds())
			sum += THREADS.getThreadCpuTime(id);
		return sum;
	}

	static void act(Scene scene, long milliseconds) throws Throwable {
		for (long end = cpuTime() + milliseconds * 1000000; cpuTime() < end;)
			for (long look = System.nanoTime() + 100000000; System.nanoTime() < look;)
				scene.play();
	}

	public static void main(String[] arguments) throws Throwable {
		Scene scene = sceneCalled(arguments[0]);

		for (int act = 0; act < ACTS; act++) {
			Path go = Path.of("go-" + act);

			currentAct = act;
			act(scene, act == 0 ? WARM_UP_MS : Long.parseLong(arguments[1]));
			Files.writeString(Path.of("played-" + act), "");
			while (!Files.exists(go))
				Thread.sleep(40);
		}
	}
}
