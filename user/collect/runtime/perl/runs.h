/*
 * Matches Perl's contexts with the native frames of its loop over ops, Perl_runops_standard(). No context
 * holds an address on the native stack, so they are matched by count. But the counts often differ:
 *
 * - An eval in code that C has called starts a second loop, only to catch exceptions. That loop goes on to
 * the end of the run, so it is part of the first.
 * - The context of a sort block stays between two comparisons, when no loop runs it.
 * - A call that ends such a block has no op to return to, just like a call from C.
 *
 * The function that has called a loop shows which kind of run it is, and that settles each of these.
 */
#pragma once

#include "collect/runtime/common/placement.h"

/* These are role_of() and align() of struct walked_class. */
enum native_role perl_role_of(const struct walked_process *process, const struct user_stack *native,
			      size_t index);
bool perl_align(const struct walked_process *process, struct placed_list *list,
		const struct user_stack *native);
