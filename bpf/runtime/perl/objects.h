/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Perl's structures, as both its walker and user space read them. They are the same from 5.36 to 5.44, and a
 * test holds them to each release's headers. Members have Perl's names, without their prefixes.
 *
 * An interpreter has a list of stacks, since it starts a new one for a sort, a tied variable and the like.
 * Each has an array of contexts, one for every sub, eval, loop or block that has been entered. A COP is the
 * op that starts a statement, and has its file and line. A CV is a sub, a GV an entry of a symbol table, an
 * HV a hash such as that table, and a HEK a hash's key.
 */
#pragma once

#include <stdint.h>

#define PERL_INTERPRETER_CURCOP 208
#define PERL_INTERPRETER_CURSTACKINFO 224

struct perl_stack {
	uint64_t values, contexts, prev, next;
	int32_t cxix, cxmax, cxsubix, type;
};

#define PERL_STACK_SORT 3

struct perl_context {
	uint8_t type;
	uint8_t before_oldcop[15];
	uint64_t oldcop;
	uint64_t before_retop[3];
	uint64_t retop;
	uint64_t before_cv[2];
	uint64_t cv;
	uint64_t rest[3];
};

enum perl_context_type {
	PERL_CX_SORT = 0,
	PERL_CX_BLOCK = 2,
	PERL_CX_SUB = 9,
	PERL_CX_FORMAT = 10,
	PERL_CX_EVAL = 11,
	PERL_CX_DEFER = 13,
	PERL_CX_TYPE_MASK = 0xf,
	/* Flags of a sub's context. */
	PERL_CX_MULTICALL = 0x10,
	PERL_CX_REGEX = 0x40,
	/* Flags of an eval's. One with neither is a require, or a do FILE. */
	PERL_CX_EVAL_STRING = 0x20,
	PERL_CX_EVAL_BLOCK = 0x40,
};

struct perl_cop {
	uint64_t before_ppaddr[2];
	/* It is 0 in the COP that stands for the line that is being compiled. */
	uint64_t ppaddr;
	uint64_t targ;
	uint16_t type, flags;
	uint32_t line;
	uint64_t stash, file;
	uint32_t hints;
	/* From a count of all the scopes that its interpreter has compiled. */
	uint32_t seq;
};

#define PERL_OP_TYPE_MASK 0x1ff

/* The head of any value. */
struct perl_sv {
	uint64_t any;
	uint32_t refcnt, flags;
};

enum perl_sv_flags {
	PERL_SV_GV = 9,
	PERL_SV_HV = 12,
	PERL_SV_CV = 13,
	PERL_SV_FORMAT = 14,
	PERL_SV_TYPE_MASK = 0xff,
	PERL_HV_HAS_AUX = 0x2000000,
};

struct perl_cv_body {
	uint64_t before_stash[4];
	uint64_t stash, start, root;
	/* With PERL_CV_NAMED it is a HEK. */
	uint64_t gv;
	uint64_t file, padlist;
	uint32_t before_flags[3];
	uint32_t flags;
};

/* A sub's padlist has a number of 32 bits, from a count of all that its interpreter has compiled. */
#define PERL_PADLIST_ID 16

enum perl_cv_flags {
	PERL_CV_IS_XSUB = 0x8,
	/* It is anonymous or has been renamed, so its GV does not hold it. */
	PERL_CV_OWNS_GV = 0x400,
	PERL_CV_NAMED = 0x8000,
	PERL_CV_LEXICAL = 0x10000,
};

#define PERL_GV_NAME 32
#define PERL_GV_STASH 40
#define PERL_GV_STASH_WITH_LONG_NUMBERS 48

/* The body of an HV with PERL_HV_HAS_AUX. */
struct perl_stash_body {
	uint64_t before_name[4];
	/* A HEK or, if @name_count is not 0, an array of them. */
	uint64_t name;
	uint32_t before_name_count[5];
	int32_t name_count;
};

/* Its bytes follow, then a zero, and then flags. */
struct perl_hek {
	uint32_t hash, length;
};

#define PERL_HEK_TRAILER_BYTES 2
#define PERL_HEK_UTF8 1
