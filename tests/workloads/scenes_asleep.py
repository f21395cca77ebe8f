"""Makes the file "ready", and then sleeps for good under a known chain of calls."""

import time


def inner():
    open("ready", "wb").close()
    time.sleep(3600)


def outer():
    inner()


outer()
