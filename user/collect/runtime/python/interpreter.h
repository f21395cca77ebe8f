/*
 * Finds CPython in a file, and tells which release it is.
 *
 * Python's own program and libpython export their symbols. A program that links libpython.a need not, and
 * then they are looked for in its symbol table. If that has been stripped, two things are left. From 3.10
 * _PyRuntime has a section to itself. And the interpreter's loop has a dispatch table, with the address of
 * its code for each of the 256 opcodes. All unused opcodes share one address, and each release uses other
 * opcodes, so the table shows both where the loop is and which release it belongs to.
 */
#pragma once

#include "collect/runtime/common/walked.h"

#define OLDEST_PYTHON 8
#define NEWEST_PYTHON 15
#define FINAL_RELEASE 0xf0

/* From 3.13, _PyRuntime starts with this and then the version. */
#define PYTHON_COOKIE "xdebugpy"

/* A member is 0 if it is not known. */
struct python_interpreter {
	/* In the form of PY_VERSION_HEX. A release that does not state it is taken for the first of its kind.
	 */
	uint64_t version;
	/* _PyEval_EvalFrameDefault, and the addresses of _PyRuntime, PyCode_Type and PyFrame_Type. */
	struct code_range loop;
	uint64_t runtime, code_type, frame_type;
};

/* For a file that exports no interpreter. It costs other files at most one small read. */
bool python_is_linked_into(const struct binary *binary);

struct python_interpreter python_interpreter_find(const struct binary *binary);
