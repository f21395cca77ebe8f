"""python python_capture.py FILE: parks some threads in known calls, and copies this process's memory to FILE.

FILE holds each mapping as its start, its size and its bytes. The JSON that is printed has the mapping of the
interpreter's code, the address of its main function, and for each thread its id, its thread pointer and its frames as
Python itself lists them.
"""

import ctypes
import gc
import json
import struct
import sys
import threading
import time

forever = threading.Lock()


def park():
    forever.acquire()


class Café:
    def __init__(self):
        next(self.生成())

    def 生成(self):
        yield park()


def mixed():
    sorted([1], key=lambda _: Café())


def recurse(depth):
    return recurse(depth - 1) if depth else park()


def name_of(code):
    if sys.version_info >= (3, 11):
        return code.co_qualname
    names = [each.__qualname__ for each in functions if each.__code__ is code and "<" not in each.__qualname__]
    return names[0] if names else code.co_name


def frames_of(thread):
    frame = sys._current_frames()[thread.ident]
    while frame:
        yield f"{name_of(frame.f_code)} {frame.f_code.co_filename}:{frame.f_lineno}"
        frame = frame.f_back


def start(target, *arguments):
    thread = threading.Thread(target=target, args=arguments, name=f"runs {target.__name__}", daemon=True)
    thread.start()
    while next(frames_of(thread)) != f"park {__file__}:{park.__code__.co_firstlineno + 1}":
        time.sleep(0.001)
    return thread


def mappings():
    with open("/proc/self/maps") as maps:
        for fields in [line.split() for line in maps]:
            first, end = (int(address, 16) for address in fields[0].split("-"))
            yield first, end, fields[1], int(fields[2], 16), fields[-1]


def copy_memory(path):
    with open("/proc/self/mem", "rb", buffering=0) as memory, open(path, "wb") as out:
        for first, end, modes, _, name in mappings():
            if modes in ("r--p", "rw-p") and not name.startswith("[v"):
                memory.seek(first)
                data = memory.read(end - first)
                out.write(struct.pack("QQ", first, len(data)) + data)


functions = [each for each in gc.get_objects() if isinstance(each, type(park))]
forever.acquire()
sys.setrecursionlimit(2000)
threading.stack_size(1 << 20)
threads = {"mixed": start(mixed), "deep": start(recurse, 300), "too_deep": start(recurse, 1100)}
facts = {name: [each.native_id, each.ident, list(frames_of(each))] for name, each in threads.items()}
code = [each for each in mappings() if each[2] == "r-xp"]
facts["code"] = next((each for each in code if "/libpython3." in each[4]), code[0])
facts["eval"] = [ctypes.cast(ctypes.pythonapi._PyEval_EvalFrameDefault, ctypes.c_void_p).value]
facts["has_qualnames"] = sys.version_info >= (3, 11)
facts["hides_thread_names"] = sys.version_info < (3, 14) and "t" not in sys.abiflags
copy_memory(sys.argv[1])
json.dump(facts, sys.stdout)
