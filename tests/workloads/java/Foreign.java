package scenes;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * From JDK 21, whose classes it reaches by reflection. It calls back() through a stub for foreign functions, frees
 * that stub, and makes stubs of the other kind, which get its addresses.
 */
class Foreign implements Scenes.Scene {
	final List<Object> kept = new ArrayList<>();

	static Class<?> type(String name) throws Exception {
		return Class.forName("java.lang.foreign." + name);
	}

	static Object call(String type, String name, Object target, Object... arguments) throws Exception {
		for (Method method : type(type).getMethods())
			if (method.getName().equals(name) && method.getParameterCount() == arguments.length)
				return method.invoke(target, arguments);
		throw new NoSuchMethodException(name);
	}

	static Object takingLongs(int count) throws Exception {
		Object[] layouts = (Object[])Array.newInstance(type("MemoryLayout"), count);

		Arrays.fill(layouts, type("ValueLayout").getField("JAVA_LONG").get(null));
		return call("FunctionDescriptor", "ofVoid", null, (Object)layouts);
	}

	static void back() {
		Scenes.state++;
	}

	public void play() throws Throwable {
		Object linker = call("Linker", "nativeLinker", null), arena = call("Arena", "ofConfined", null);
		Object options = Array.newInstance(type("Linker$Option"), 0);
		MethodHandle back = MethodHandles.lookup().findStatic(Foreign.class, "back", MethodType.methodType(void.class));
		MethodHandle caller = (MethodHandle)call("Linker", "downcallHandle", linker, takingLongs(0), options);
		MethodHandle roundTrip = caller.bindTo(call("Linker", "upcallStub", linker, back, takingLongs(0), arena, options));

		for (int i = 0; i < 300000; i++)
			roundTrip.invokeExact();
		call("Arena", "close", arena);
		for (int i = 0; i < 2; i++)
			kept.add(call("Linker", "downcallHandle", linker, takingLongs(1 + kept.size() % 100), options));
	}
}
