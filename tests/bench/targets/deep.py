"""Works 35 frames deep, as runtime_cost.h describes."""

import json
import os
import signal
import statistics
import time


def work():
    rows = [{"id": i, "name": str(i * i)} for i in range(9000)]
    json.loads(json.dumps(sorted(rows, key=lambda row: row["name"])))


layers = {"layer_0": work}
for depth in range(30):
    exec(f"def layer_{depth + 1}(): layer_{depth}()", layers)


def lap():
    start = time.perf_counter()
    layers["layer_30"]()
    return time.perf_counter() - start


while True:
    os.kill(os.getpid(), signal.SIGSTOP)
    seconds = statistics.median(lap() for _ in range(40))
    with open("lap", "w") as file:
        print(seconds, file=file)
