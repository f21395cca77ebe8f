"""python python_facts.py file|include|opcodes|functions: what this interpreter says of itself, as JSON."""

import argparse
import asyncio.base_events
import dis
import itertools
import json
import opcode
import sys
import sysconfig


def file():
    with open("/proc/self/maps") as maps:
        return next((line.split()[-1] for line in maps if "/libpython3." in line), sys.executable)


def include():
    return sysconfig.get_path("include")


def caches(name):
    entries = getattr(opcode, "_inline_cache_entries", {})
    return entries.get(name, 0) if hasattr(entries, "get") else entries[opcode.opmap[name]]


def opcodes():
    known = [None] * 256
    jumps = getattr(opcode, "hasjump", None) or opcode.hasjrel + opcode.hasjabs
    for name, number in getattr(dis, "_all_opmap", opcode.opmap).items():
        if number < 256 and not name.startswith(("INSTRUMENTED", "ENTER_EXECUTOR", "TRACE_RECORD")):
            base = getattr(dis, "deoptmap", {}).get(name, name)
            known[number] = [name, caches(base), opcode.opmap[base] in jumps]
    return known


def lines_of(code):
    if sys.version_info >= (3, 10):
        return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts = dict(dis.findlinestarts(code))
    return list(itertools.accumulate(map(starts.get, range(0, len(code.co_code), 2)), lambda old, new: new or old))


def describe(code):
    targets = set(dis.findlabels(code.co_code))
    instructions = [[each.offset, each.opname] for each in dis.get_instructions(code)]
    yield {
        "bytecode": list(code.co_code),
        "table": list(code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab),
        "first_line": code.co_firstlineno,
        "lines": lines_of(code),
        "instructions": instructions,
        "targets": sorted(targets),
    }
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            yield from describe(constant)


def functions():
    modules = (argparse, asyncio.base_events)
    return [each for module in modules for each in describe(module.__loader__.get_code(module.__name__))]


json.dump([globals()[sys.argv[1]]()], sys.stdout)
