/* What the name of one function says about a wait beneath it. waits.c weighs these along a stack. */
#pragma once

#include "read/analysis/waits.h"

/* Some kinds of wait that users are not shown apart still need different evidence of being idle. */
enum sign_flag {
	/* The thread waits for work, unless another sign says otherwise. */
	SIGN_FOR_WORK = 1 << 0,
	/* No frame further out can change the kind. */
	SIGN_FINAL = 1 << 1,
	/* The wait is on a futex, or on some set of files in poll() or select(), or in an event loop. */
	SIGN_FUTEX = 1 << 2,
	SIGN_POLL = 1 << 3,
	SIGN_EVENT_LOOP = 1 << 4,
	/* Words in the name, of any function. */
	SIGN_TAKES_LOCK = 1 << 5,
	SIGN_SOCKET = 1 << 6,
	SIGN_SLEEP = 1 << 7,
	SIGN_REPLY = 1 << 8,
	SIGN_SERVES = 1 << 9,
	SIGN_ACCEPTS = 1 << 10,
	/* It runs a program, and polls for its output. */
	SIGN_RUNS_CHILD = 1 << 11,
};

struct sign {
	uint8_t kind;   /* enum wait_kind, or WAIT_NONE if the name gives none */
	uint16_t flags; /* enum sign_flag */
};

struct sign sign_of_kernel_function(const char *name);

/* The kind is that of a wait on a futex beneath it. @library is the name of its library or script. */
struct sign sign_of_user_function(const char *name, const char *library);

/* Whether all of Go's waits or system calls go through @name, so that it tells no place from another. */
bool is_go_primitive(const char *name);
