"""scenes_steps.py MILLISECONDS: the service of steps.c, in Python."""

import os
import socket
import sys
import threading
import time

lock = threading.Lock()
wanted = threading.Semaphore(0)
held = threading.Semaphore(0)
is_over = threading.Event()
client, server = socket.socketpair()
file = os.open("synced", os.O_WRONLY | os.O_CREAT, 0o600)
report = []


def hold_lock():
    while wanted.acquire() and not is_over.is_set():
        with lock:
            held.release()
            time.sleep(0.031)


def serve():
    while server.recv(1):
        time.sleep(0.019)
        server.send(b"a")


def take_lock():
    wanted.release()
    held.acquire()
    with lock:
        pass


def ask_server():
    client.send(b"q")
    client.recv(1)


def sync_file():
    for _ in range(4):
        os.pwrite(file, bytes(1 << 16), 0)
        os.fsync(file)


def compute():
    end = time.thread_time() + 0.013
    while time.thread_time() < end:
        sum(i * i for i in range(2000))


def take_naps():
    for _ in range(100):
        time.sleep(0.00005)


def work():
    spent = dict.fromkeys([take_lock, ask_server, sync_file, compute, take_naps], 0)
    now = time.monotonic_ns()
    end = now + int(sys.argv[1]) * 1_000_000
    while now < end:
        for step in spent:
            start = now
            step()
            now = time.monotonic_ns()
            spent[step] += now - start
    report.extend(f"{step.__name__} {ns}" for step, ns in spent.items())
    is_over.set()
    wanted.release()
    client.close()


def live(name, run):
    start = time.monotonic_ns()
    run()
    report.append(f"{name} {time.monotonic_ns() - start}")
    report.append(f"{name}_tid {threading.get_native_id()}")


threads = [
    threading.Thread(target=live, args=job) for job in [("holder", hold_lock), ("server", serve), ("worker", work)]
]
began = time.monotonic_ns()
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
report.append(f"all_threads {time.monotonic_ns() - began}")
print("\n".join(report))
