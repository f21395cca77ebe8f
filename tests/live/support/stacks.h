/* Records, and checks what the readers then say. All of it is about profile.sysprof in the test's folder. */
#pragma once

#include <jansson.h>

#include "child.h"

/*
 * A chain is a regular expression for all the user frames of a stack, outermost first, joined by semicolons.
 * Without debug files a private function of libc has no name, but it may never have a wrong one.
 */
#define LIBC(name) "(" name "|libc\\.so\\.6\\+0x[0-9a-f]+)"
#define CALLS_MAIN LIBC("__libc_start_call_main")
#define MAIN "_start;__libc_start_main;" CALLS_MAIN ";main"
#define THREAD LIBC("_*clone3?|thread_start") ";" LIBC("start_thread")
#define TRUNCATED "\\[truncated\\]"
/* MAIN, or any end of it that is marked as cut short. */
#define MAIN_OR_CUT "(" MAIN "|" TRUNCATED "(((;__libc_start_main)?;" CALLS_MAIN ")?;main)?)"
#define ANY_CALLEES "(;.+)?"
/* Where the spin workload spends its time. */
#define SPIN MAIN ";a;hot"

struct stack {
	const char *comm;
	const char *user;   /* "" if it has no user frames */
	const char *kernel; /* without the _[k] marks */
	uint64_t ticks;
};

struct stacks {
	size_t count;
	struct stack rows[];
};

/* The rate that record() asks for. */
unsigned int test_hz(void);

/* How long a workload should run, and the fewest ticks that prove it was followed for that long. */
unsigned int test_ms(void);
uint64_t enough_ticks(void);

/* Runs `sysprof record --unwind @unwind -- @command`, and returns all its stacks. */
const struct stacks *record(const char *unwind, const char *command);

/* The stacks of `sysprof export --format folded --no-inline @filters`. */
const struct stacks *read_stacks(const char *filters);
/* Likewise without --no-inline. */
const struct stacks *read_inlined_stacks(const char *filters);

/* The output of `sysprof @arguments --format json`, and a count in one of its objects. */
json_t *read_json(const char *arguments);
uint64_t json_count(const json_t *object, const char *key);

/*
 * The output of `sysprof report --hints`, one hint a line. @screen is what a recorder or `report` wrote to
 * standard error. It must have each of those hints in full, or point to that command.
 */
const char *whole_hints(const char *screen);

uint64_t ticks_of_chain(const struct stacks *stacks, const char *chain);

/* Ticks of the stacks in which a user frame is called @function. */
uint64_t ticks_under(const struct stacks *stacks, const char *function);

void assert_ticks(const struct stacks *stacks, const char *chain, uint64_t least);

/* Every stack that has a frame called @function is @chain, and there are enough_ticks() of them. */
void assert_chain(const struct stacks *stacks, const char *function, const char *chain);

/* No stack is truncated, but for a tick or two in the C runtime's start-up code, which has no CFI. */
void assert_whole(const struct stacks *stacks);

/* With "auto" the kernel finished most stacks by itself, and with "copy", or if it is too old, none. */
void assert_unwound_by(const char *unwind);

/* Prints the heaviest stacks that match @chain, to explain a failure. */
void show_stacks(const struct stacks *stacks, const char *chain);

/* The CPU time that a workload reported for @part, in ticks at @hz. */
double reported_ticks(const struct child *workload, const char *part, unsigned int hz);
