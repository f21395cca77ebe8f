"""Fails if a file of the product includes a header from a layer above its own, or from another wing.

Usage: includes.py FILE...   from the top of the tree.
"""

import re
import sys

# Each list runs from the lowest layer to the highest, and the folders on one line share a layer. A file may include
# headers of its own layer, of lower ones in its list, and of the lists that its own stands on.
COMMON = ["base", "io", "arch binary disassembly", "symbols", "profile"]
COLLECT = [
    "collect/process",
    "collect/unwind",
    "collect/jit",
    "collect/runtime",
    "collect/source collect/capture collect/sweep",
    "collect/pipeline",
]
READ = ["read/import", "read/query", "read/analysis", "read/render", "read/export"]
FLEET = ["fleet/backends", "fleet/agent"]
CLI = ["cli"]
STANDS_ON = [
    (COMMON, []),
    (COLLECT, [COMMON]),
    (READ, [COMMON]),
    (FLEET, [COMMON, COLLECT, READ]),
    (CLI, [COMMON, COLLECT, READ, FLEET]),
]

# The folders in these are plug-ins. Each is included only by itself and by the files that list them.
PLUG_INS = re.compile(r"(collect/runtime|fleet/backends|runtime)/(?!common/)\w+/")
LISTS = ("collect/runtime/list.c", "cli/")


def allowed_folders():
    """Maps each folder to the folders whose headers it may include."""
    allowed = {}
    for layers, foundations in STANDS_ON:
        visible = [folder for below in foundations for layer in below for folder in layer.split()]
        for layer in layers:
            visible = visible + layer.split()
            allowed.update(dict.fromkeys(layer.split(), visible))
    return allowed


ALLOWED = allowed_folders()


def folder_of(name):
    return next((folder for folder in ALLOWED if name.startswith(folder + "/")), None)


def fault(path, header):
    """Says what is wrong with including the header in the file, or returns None."""
    top, name = path.split("/", 1)
    plug_in = PLUG_INS.match(header)
    if plug_in and not name.startswith(LISTS) and plug_in.group(0) not in name:
        return f"only {plug_in.group(0)} itself and the list of its kind may include its headers"
    if top == "bpf" and name.startswith("core/") and header.startswith("source/"):
        return "the core must not know the sources of samples"
    own, theirs = folder_of(name), folder_of(header)
    if top == "user" and not own:
        return "this folder is in no layer; add it to tests/lint/includes.py"
    if top == "user" and theirs and theirs not in ALLOWED[own]:
        return f"{own} must not include {theirs}"
    return None


def main(paths):
    faults = 0
    for path in paths:
        with open(path, encoding="utf-8") as file:
            for number, line in enumerate(file, 1):
                include = re.match(r'\s*#\s*include\s+"([^"]+)"', line)
                if not include:
                    continue
                header = include.group(1)
                reason = "name a header by its path from the top" if ".." in header else fault(path, header)
                if reason:
                    print(f"{path}:{number}: {header}: {reason}", file=sys.stderr)
                    faults += 1
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
