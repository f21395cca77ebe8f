"""python scenes.py SCENE MILLISECONDS [nonstop]: runs call chains that tests know, as language.h describes.

It imports only what is built in, unless a scene needs more, so that it runs in a guest.
"""

import _signal
import _thread
import gc
import posix
import sys
import time


def until_spent():
    """Counts up until this thread has used its CPU time."""
    end = time.thread_time() + int(sys.argv[2]) / 1000
    turn = 0
    while time.thread_time() < end:
        yield turn
        turn += 1


class Worker:
    def hot(self):
        total = 0
        for number in range(20000):
            total += number * number  # the hot line
        return total


def callback(_):
    return Worker().hot()


def through_c():
    return sorted(range(3), key=callback)


def chain():
    for _ in until_spent():
        through_c()


def without_gil():
    import zlib

    data = posix.urandom(1 << 18)
    for _ in until_spent():
        zlib.compress(data)


def threads():
    def run(work, done):
        work()
        done.release()

    def start(work):
        done = _thread.allocate_lock()
        done.acquire()
        _thread.start_new_thread(run, (work, done))
        return done

    # The newest threads come first in the interpreter's list, so the busy ones are far down it.
    busy = [start(chain), start(without_gil)]
    for _ in range(200):
        _thread.start_new_thread(time.sleep, (600,))
    for done in busy:
        done.acquire()


def forked():
    if posix.fork() == 0:
        chain()
        posix._exit(0)
    posix.wait()


def even(function):
    function()


def odd(function):
    function()


def reuse():
    """Each function lives for one call. All are of one size, and alternate between two callers."""
    addresses = set()
    reused = 0
    for turn in until_spent():
        parity = ("even", "odd_")[turn % 2]
        name = f"{parity}{turn:06}"
        scope = {"Worker": Worker}
        exec(compile(f"def {name}():\n    Worker().hot()", f"{name}.py", "exec"), scope)
        reused += id(scope[name].__code__) in addresses
        addresses.add(id(scope[name].__code__))
        (odd if turn % 2 else even)(scope[name])
        scope.clear()
        # Without the GIL, only the collector frees code.
        if turn % 8 == 7 and not getattr(sys, "_is_gil_enabled", lambda: True)():
            gc.collect()
    assert reused, "no address was reused"


def reuse_of_one_name():
    """As reuse(), but only the files' names differ."""
    for turn in until_spent():
        scope = {"Worker": Worker}
        file = ("even", "odd_")[turn % 2] + ".py"
        exec(compile("def same():\n    Worker().hot()", file, "exec"), scope)
        (odd if turn % 2 else even)(scope["same"])
        scope.clear()


def recurse(depth):
    return recurse(depth - 1) if depth > 1 else chain()


def deep():
    recurse(500)


def too_deep():
    sys.setrecursionlimit(4000)
    recurse(3000)


class Café:
    def __init__(self):
        for _ in 生成():
            pass


def 生成():
    yield from 𠮷()


def 𠮷():
    yield Worker().hot()


async def awaited():
    Café()


async def coroutine():
    await awaited()


def kinds():
    for _ in until_spent():
        try:
            coroutine().send(None)
        except StopIteration:
            pass


def power():
    base, exponent = 3, 30000
    for _ in until_spent():
        base**exponent  # noqa: B018


def huge():
    """One function whose bytecode and lines are more than the kernel copies."""
    scope = {"chain": chain}
    exec(compile("def long():\n" + "    x = [1] + [2]\n" * 9000 + "    chain()", "long.py", "exec"), scope)
    scope["long"]()


class Pause:
    def __await__(self):
        yield


async def catcher():
    try:
        await Pause()
    except ValueError:
        chain()


async def passer():
    await catcher()


def thrown():
    """As asyncio resumes a task whose future has failed."""
    task = passer()
    task.send(None)
    try:
        task.throw(ValueError())
    except StopIteration:
        pass


def interpreters():
    return __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")


def enter(interpreter):
    source = f"""
import time
def inner():
    end = time.thread_time() + {sys.argv[2]} / 1000
    while time.thread_time() < end:
        for _ in range(20000):
            pass
inner()"""
    interpreters().run_string(interpreter, source)


def subinterpreter():
    enter(interpreters().create())


def borrowed_interpreter():
    """Before 3.13 the thread runs with the state of the one that made the interpreter."""

    def run():
        enter(interpreter)
        done.release()

    interpreter = interpreters().create()
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(run, ())
    done.acquire()


def link(rest):
    return rest[0](rest[1:]) if rest else chain()


def shared_lines():
    """A megabyte in this process, which would be a hundred if each function's lines were copied."""
    lines = link.__code__.co_linetable + bytes(1000000)
    link([type(link)(link.__code__.replace(co_linetable=lines), globals()) for _ in range(100)])


def odd_names():
    """The file's name is in Latin-1, and the function's would be another's if it ended at its NUL."""
    file = posix.getcwd() + "/caf\udce9.py"
    source = "def f():\n    for _ in until_spent():\n        sum(range(20000))  # from an odd file\n"
    with open(file, "wb") as stream:
        stream.write(source.encode())
    scope = {"until_spent": until_spent}
    exec(compile(source, file, "exec"), scope)
    scope["f"].__code__ = scope["f"].__code__.replace(co_qualname="chain\0\ud800odd")
    scope["f"]()


if sys.argv[3:] != ["nonstop"]:
    posix.kill(posix.getpid(), _signal.SIGSTOP)
globals()[sys.argv[1]]()
# Tearing the interpreter down is no part of a scene, and takes the free-threaded build 20 ms.
posix._exit(0)
