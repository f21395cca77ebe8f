package scenes;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** Steps MILLISECONDS: the service of steps.c, in Java. */
class Steps {
	interface Step {
		void run() throws Exception;
	}

	static final Object lock = new Object();
	static final Semaphore wanted = new Semaphore(0), held = new Semaphore(0);
	static final ThreadMXBean clocks = ManagementFactory.getThreadMXBean();
	static final ByteBuffer block = ByteBuffer.allocateDirect(1 << 16);
	static final String[] STEP_NAMES = { "take_lock", "ask_server", "sync_file", "compute", "take_naps" };
	static final long[] spent = new long[STEP_NAMES.length];
	static volatile boolean isOver;
	static volatile long result;
	static Socket client, server;
	static FileChannel file;

	static void holdLock() throws Exception {
		for (wanted.acquire(); !isOver; wanted.acquire()) {
			synchronized (lock) {
				held.release();
				Thread.sleep(31);
			}
		}
	}

	static void serve() throws Exception {
		while (server.getInputStream().read() >= 0) {
			Thread.sleep(19);
			server.getOutputStream().write(0);
		}
	}

	static void take_lock() throws Exception {
		wanted.release();
		held.acquire();
		synchronized (lock) {
			result++;
		}
	}

	static void ask_server() throws Exception {
		client.getOutputStream().write(0);
		client.getInputStream().read();
	}

	static void sync_file() throws Exception {
		for (int i = 0; i < 4; i++) {
			file.write(block.clear(), 0);
			file.force(true);
		}
	}

	static void compute() {
		for (long end = clocks.getCurrentThreadCpuTime() + 13_000_000; clocks.getCurrentThreadCpuTime() < end;)
			for (int i = 0; i < 20_000; i++)
				result = result * 31 + i;
	}

	static void take_naps() {
		for (int i = 0; i < 100; i++)
			LockSupport.parkNanos(50_000);
	}

	static void work(Step[] steps, long budget) throws Exception {
		for (long now = System.nanoTime(), end = now + budget; now < end;) {
			for (int i = 0; i < steps.length; i++) {
				long start = now;

				steps[i].run();
				now = System.nanoTime();
				spent[i] += now - start;
			}
		}
		isOver = true;
		wanted.release();
		client.close();
	}

	/** It prints nothing itself, since loading the classes for that would be a part of its life that is not timed. */
	static class Timed extends Thread {
		final Step body;
		long life;
		Path task;

		Timed(String name, Step body) {
			super(name);
			this.body = body;
		}

		@Override
		public void run() {
			long start = System.nanoTime();

			try {
				task = Files.readSymbolicLink(Path.of("/proc/thread-self"));
				body.run();
			} catch (Exception failure) {
				failure.printStackTrace();
				System.exit(1);
			}
			life = System.nanoTime() - start;
		}
	}

	public static void main(String[] arguments) throws Exception {
		long budget = Long.parseLong(arguments[0]) * 1_000_000;
		Step[] steps = { Steps::take_lock, Steps::ask_server, Steps::sync_file, Steps::compute, Steps::take_naps };
		Timed[] threads = { new Timed("holder", Steps::holdLock), new Timed("server", Steps::serve),
				    new Timed("worker", () -> work(steps, budget)) };

		try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
			client = new Socket(listener.getInetAddress(), listener.getLocalPort());
			server = listener.accept();
		}
		file = FileChannel.open(Path.of("synced"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);

		long began = System.nanoTime();

		for (Timed thread : threads)
			thread.start();
		for (Timed thread : threads)
			thread.join();
		// A thread goes on for a moment after it has been joined.
		for (Timed thread : threads)
			while (Files.exists(Path.of("/proc").resolve(thread.task)))
				Thread.sleep(1);

		long all = System.nanoTime() - began;

		System.out.println("all_threads " + all);
		for (Timed thread : threads)
			System.out.printf("%1$s %2$d%n%1$s_tid %3$s%n", thread.getName(), thread.life, thread.task.getFileName());
		for (int i = 0; i < spent.length; i++)
			System.out.println(STEP_NAMES[i] + " " + spent[i]);
	}
}
