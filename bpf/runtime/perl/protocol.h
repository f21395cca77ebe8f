/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What Perl's walker is told, and the meaning of what it sends. */
#pragma once

#include "runtime/perl/objects.h"
#include "thread_local.h"
#include "walker.h"

/* The walker's settings. The addresses are the file's, and are 0 for a variable that the build lacks. */
struct perl_layout {
	struct thread_local current_context;
	uint64_t first_interpreter;
	/* In a build for a single interpreter, its variables are globals. */
	uint64_t current_cop, current_stack;
	/* Without threads, a COP has its file as a GV whose name is "_<" and the path. */
	uint32_t has_threads;
	/* The offset of the package in a GV's body, which depends on the size of Perl's numbers. */
	uint32_t glob_stash;
};

_Static_assert(sizeof(struct perl_layout) <= RUNTIME_OPAQUE_BYTES, "it must fit in the settings");

/* What a frame is of. The walker gives this in place of a function's address. */
enum perl_kind {
	PERL_SUB = 1,
	PERL_LEXICAL_SUB,
	/* Its package has been deleted, or has lost its name. */
	PERL_ORPHANED_SUB,
	PERL_MAIN,
	PERL_EVAL,
	PERL_REQUIRE,
	PERL_SORT,
	PERL_REGEX,
	PERL_DEFER,
	PERL_KIND_COUNT
};

enum perl_part {
	/* HEKs. */
	PERL_PART_NAME,
	PERL_PART_PACKAGE,
	/* Text, with its zero: the function's file, and that of a sub's statement, which #line can change. */
	PERL_PART_FILE,
	PERL_PART_LINE_FILE,
	/* The first op, which is mostly a COP. */
	PERL_PART_START,
};

/* A frame's flag: no statement of its own has begun, unless the caller is the same sub. */
#define PERL_AT_CALLERS_STATEMENT 1

/* The value of an anchor, which says what has started the run. */
enum perl_run {
	PERL_RUN_MAIN,
	/* C code has called a sub, or evaluated a string. */
	PERL_RUN_CALL,
	PERL_RUN_EVAL,
	/* C code runs a block any number of times, and its context stays in between. */
	PERL_RUN_BLOCK,
};
