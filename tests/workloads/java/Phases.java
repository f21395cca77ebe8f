package scenes;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.LongUnaryOperator;

/**
 * Act 1 runs Reuse.Even, and the others run Reuse.Odd_, on a thread that has the name of the class. Each class is
 * unloaded before the next is compiled, which then gets its addresses.
 */
class Phases implements Scenes.Scene {
	final ExecutorService worker = Executors.newSingleThreadExecutor(task -> {
		Thread thread = new Thread(task);

		thread.setDaemon(true);
		return thread;
	});
	LongUnaryOperator operator;
	int act = -1;

	Void work() throws Exception {
		if (act != Scenes.currentAct) {
			String name = Scenes.currentAct == 1 ? "Even" : "Odd_";

			act = Scenes.currentAct;
			operator = null;
			Thread.currentThread().setName(name);
			for (int i = 0; i < 3; i++)
				System.gc();
			operator = new Reuse.Loader().create(name);
		}
		for (int i = 0; i < 10000; i++)
			Scenes.state = operator.applyAsLong(Scenes.state);
		return null;
	}

	public void play() throws Exception {
		worker.submit(this::work).get();
	}
}
