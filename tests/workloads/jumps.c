/* Code that jumps indirectly and has no CFI: that of own_stack.S, and ordinary C, whose frames are its own.
 */
#include <stddef.h>

#include "workload.h"

#define ON_OWN_STACK(scenario, runner)                                                                       \
	void runner(void *stack_top);                                                                        \
	static void scenario(void)                                                                           \
	{                                                                                                    \
		runner(own_stack + 2);                                                                       \
	}

static void *own_stack[2];
static volatile int choice;

ON_OWN_STACK(by_register, run_by_register)
ON_OWN_STACK(by_index, run_by_index)
ON_OWN_STACK(until_yield, run_until_yield)
ON_OWN_STACK(with_frame_pointer, run_with_frame_pointer)
ON_OWN_STACK(by_call, run_by_call)

static __attribute__((cold)) void rare(void)
{
	hot();
}

/* The call of rare() is in a cold part, which jumps back into the loop. */
static void jump_table(void)
{
	for (choice = 0; choice < 6; choice++) {
		if (choice == 3)
			rare();
		switch (choice) {
		case 0:
			hot();
			break;
		case 1:
			number += 3;
			break;
		case 2:
			number *= 5;
			break;
		case 3:
			number ^= 7;
			break;
		case 4:
			number >>= 1;
			break;
		default:
			break;
		}
	}
}

/* A direct-threaded interpreter. Only symbols tell it from code with a stack of its own. */
static void threaded(void)
{
	static void *const program[] = { &&work, &&count, &&work, &&stop };
	void *const *next = program + choice;

	goto **next++;
work:
	hot();
	if (choice)
		return;
	goto **next++;
count:
	number++;
	goto **next++;
stop:
	number--;
}

const struct scenario scenarios[] = {
	REPEATED(by_register), REPEATED(by_index),   REPEATED(until_yield), REPEATED(with_frame_pointer),
	REPEATED(by_call),     REPEATED(jump_table), REPEATED(threaded),    { 0 },
};
