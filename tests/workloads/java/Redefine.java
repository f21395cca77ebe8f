package scenes;

import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;

/**
 * As its own agent, redefines two classes of one shape in turn, so that the methods of each get the addresses
 * that the other's had. It redefines nothing in act 1. Only even() runs Even, and only odd() runs Odd_.
 */
public class Redefine implements Scenes.Scene {
	static Instrumentation agent;

	public static void premain(String options, Instrumentation instrumentation) {
		agent = instrumentation;
	}

	static void redefine(Class<?> type) throws Exception {
		if (Scenes.currentAct == 1)
			return;
		try (InputStream file = ClassLoader.getSystemResourceAsStream(type.getName().replace('.', '/') + ".class")) {
			agent.redefineClasses(new ClassDefinition(type, file.readAllBytes()));
		}
	}

	static void even() throws Exception {
		redefine(Reuse.Even.class);
		for (int i = 0; i < 2000; i++)
			Scenes.state = Reuse.Even.even(Scenes.state);
	}

	static void odd() throws Exception {
		redefine(Reuse.Odd_.class);
		for (int i = 0; i < 2000; i++)
			Scenes.state = Reuse.Odd_.odd_(Scenes.state);
	}

	public void play() throws Exception {
		even();
		odd();
	}
}
