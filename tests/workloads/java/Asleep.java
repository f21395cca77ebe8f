package scenes;

import java.nio.file.Files;
import java.nio.file.Path;

/** Makes the file "ready", and then sleeps for good under a known chain of calls. */
class Asleep {
	static void inner() throws Exception {
		Files.createFile(Path.of("ready"));
		Thread.sleep(3_600_000);
	}

	static void outer() throws Exception {
		inner();
	}

	public static void main(String[] arguments) throws Exception {
		outer();
	}
}
