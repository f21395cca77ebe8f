"""python scenes.py SCENE MILLISECONDS [nonstop]: runs call chains that tests know, as language.h describes.

It imports only what is built in, unless a scene needs more, so that it runs in a guest.
"""

import _signal
import _thread
import gc
import posix
import sys
import time

STOPS_AGAIN = object()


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


def reuse_of_one_method():
    """As reuse(), but only the classes' names differ."""
    for turn in until_spent():
        scope = {"Worker": Worker}
        name = ("Even", "Odd_")[turn % 2]
        exec(compile(f"class {name}:\n    def same(self):\n        Worker().hot()", "same.py", "exec"), scope)
        (odd if turn % 2 else even)(scope[name]().same)
        del scope[name].same
        scope.clear()


def first():
    pass


def second():
    first()


def yielder():
    while True:
        yield second()


def brief_calls():
    """Most of its time goes into entering and leaving frames."""
    values = yielder()
    for _ in until_spent():
        for _ in range(2000):
            next(values)
    # Left to its finaliser, it would run once more after this function had returned.
    values.close()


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
    table = "co_linetable" if sys.version_info >= (3, 10) else "co_lnotab"
    change = {table: getattr(link.__code__, table) + bytes(1000000)}
    link([type(link)(link.__code__.replace(**change), globals()) for _ in range(100)])


def odd_names():
    """The file's name is in Latin-1, and the function's would be another's if it ended at its NUL."""
    file = posix.getcwd() + "/caf\udce9.py"
    source = "def f():\n    for _ in until_spent():\n        sum(range(20000))  # from an odd file\n"
    with open(file, "wb") as stream:
        stream.write(source.encode())
    scope = {"until_spent": until_spent}
    exec(compile(source, file, "exec"), scope)
    name = "co_qualname" if sys.version_info >= (3, 11) else "co_name"
    scope["f"].__code__ = scope["f"].__code__.replace(**{name: "chain\0\ud800odd"})
    scope["f"]()


def disguise(function):
    """As functools.wraps() does."""

    def wrapper(self):
        return function(self)

    wrapper.__name__, wrapper.__qualname__ = function.__name__, function.__qualname__
    return wrapper


class Lazy:
    def __init__(self, function):
        self.function = function

    def __get__(self, instance, owner):
        return self.function(instance)


def borrowed(self):
    return self.Inner().nested()


class Base:
    def inherited(self):
        return self.static(self)


class Derived(Base):
    @staticmethod
    def static(instance):
        return instance.of_class(instance)

    @classmethod
    def of_class(cls, instance):
        return instance.getter

    @property
    def getter(self):
        return self.decorated()

    @disguise
    def decorated(self):
        return self.lazy

    @Lazy
    def lazy(self):
        return self.__private()

    def __private(self):
        return self.borrowed()

    borrowed = borrowed

    class Inner:
        def nested(self):
            chain()


def methods():
    Derived().inherited()


def named_threads():
    """Each name says what its thread calls. The threads outlive the scene, as a server's would."""
    import threading

    def work(caller, name_in_kernel=None):
        if name_in_kernel:
            with open("/proc/thread-self/comm", "w") as comm:
                comm.write(name_in_kernel)
        caller(chain)
        done.release()
        time.sleep(600)

    # The last of these leaves its stack, and so its pthread_t, to the next thread.
    for _ in range(3):
        ended = threading.Thread(name="ended")
        ended.start()
        ended.join()
    done = threading.Semaphore(0)
    threading.Thread(target=work, args=(even,), name="even, with a long name: é", daemon=True).start()
    other = threading.Thread(target=work, args=(odd,), name="odd", daemon=True)
    # An instance whose dictionary has been asked for keeps its attributes elsewhere.
    vars(other).update(dict.fromkeys(range(40)))
    other.start()
    threading.Thread(target=work, args=(lambda run: run(), "own"), name="unused", daemon=True).start()
    chain()
    for _ in range(3):
        done.acquire()
    return STOPS_AGAIN


def start_inner():
    from greenlet import greenlet

    def inner():
        for _ in until_spent():
            through_c()
            worker.parent.switch()

    worker = greenlet(inner)
    return worker


def greenlets():
    """The worker's parent is not who started it, and resumes it from calls of two depths."""
    from greenlet import greenlet

    def resume(worker):
        worker.parent = greenlet.getcurrent()
        while not worker.dead:
            sorted([0], key=lambda _: worker.switch())
            odd(worker.switch)

    worker = start_inner()
    even(worker.switch)
    greenlet(resume).switch(worker)


def switches():
    """Most of its time goes into switching between two greenlets, which have different parents."""
    from greenlet import greenlet

    # Freeing a greenlet would run it once more, with another parent.
    global kept

    def ping():
        for _ in until_spent():
            for _ in range(1000):
                even(kept.switch)

    def pong():
        while True:
            odd(outer.switch)

    outer = greenlet(ping)
    kept = greenlet(pong, outer)
    outer.switch()


def serve():
    import gevent

    for _ in until_spent():
        through_c()
        gevent.sleep(0.0001)


def in_gevent():
    import gevent

    gevent.joinall([gevent.spawn(serve) for _ in range(4)])


IMPORTS = {
    "named_threads": "threading",
    "greenlets": "greenlet",
    "switches": "greenlet",
    "in_gevent": "gevent.libev.corecext",
}


if sys.argv[1] in IMPORTS:
    __import__(IMPORTS[sys.argv[1]])
stops = sys.argv[3:] != ["nonstop"]
if stops:
    posix.kill(posix.getpid(), _signal.SIGSTOP)
# The names of threads, and before 3.11 those of classes, can be read only while the process lives.
if (globals()[sys.argv[1]]() is STOPS_AGAIN or sys.version_info < (3, 11)) and stops:
    posix.kill(posix.getpid(), _signal.SIGSTOP)
# Tearing the interpreter down is no part of a scene, and takes the free-threaded build 20 ms.
posix._exit(0)
