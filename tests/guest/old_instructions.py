"""old_instructions.py OBJECT...

Fails if a BPF object holds an instruction that Linux 5.10 lacks. Its verifier refuses a whole program for one, and a
new compiler may choose one at any time. The encodings are those of RFC 9669.

It also fails if a source's entry point, whose name starts with on_, calls a subprogram. On arm64, Linux 5.10 would then
refuse its tail calls. And it fails if calls of global functions nest deeper than old kernels allow.
"""

import re
import struct
import subprocess
import sys

LDX, STX, ALU, JMP, JMP32, ALU64 = 1, 3, 4, 5, 6, 7
SIGN_EXTENDING_LOAD, ATOMIC = 0x80, 0xC0
BYTE_SWAP, JUMP_ALWAYS, MAY_GOTO = 0xD0, 0x00, 0xE0
SUBPROGRAM_CALL = r":\s+85 10 "
MAX_CALL_FRAMES = 8


def is_too_new(opcode: int, offset: int, immediate: int) -> bool:
    kind, mode, operation = opcode & 0x07, opcode & 0xE0, opcode & 0xF0
    if kind == STX:
        # The immediate chooses the atomic operation, and 0 is the plain add.
        return mode == ATOMIC and immediate != 0
    if kind == LDX:
        return mode == SIGN_EXTENDING_LOAD
    if kind in (ALU, ALU64):
        # An offset makes a division, a remainder or a move signed.
        return offset != 0 or (kind == ALU64 and operation == BYTE_SWAP)
    return (kind in (JMP, JMP32) and operation >= MAY_GOTO) or (kind == JMP32 and operation == JUMP_ALWAYS)


def deepest_calls(name: str, bodies: dict[str, str]) -> list[str]:
    callees = set(re.findall(r"R_BPF_64_32\s+(\w+)", bodies[name]))
    return [name, *max((deepest_calls(callee, bodies) for callee in callees), key=len, default=[])]


def check(path: str) -> None:
    listing = subprocess.check_output(["llvm-objdump", "--disassemble", "--reloc", path], text=True)
    instructions = list(re.finditer(r"^ *\d+:\s+((?:[0-9a-f]{2}\s){8}).*", listing, re.MULTILINE))
    if not instructions:
        sys.exit(f"{path} holds no instructions")
    too_new = [found[0] for found in instructions if is_too_new(*struct.unpack("<Bxhi", bytes.fromhex(found[1])))]
    if too_new:
        sys.exit("\n".join([f"{path} holds instructions that Linux 5.10 lacks:", *too_new]))
    bodies = dict(re.findall(r"^\w+ <(?!LBB)(\w+)>:$(.*?)(?=^\w+ <(?!LBB)|\Z)", listing, re.MULTILINE | re.DOTALL))
    for name, body in bodies.items():
        calls = deepest_calls(name, bodies)
        if len(calls) > MAX_CALL_FRAMES:
            sys.exit(f"{path}: calls nest over {MAX_CALL_FRAMES} deep: {', '.join(calls)}")
        if name.startswith("on_") and re.search(SUBPROGRAM_CALL, body):
            sys.exit(f"{path}: the entry point {name} calls a subprogram")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        check(argument)
