/*
 * Matches PHP's runs with native frames. One call of execute_ex() runs each, and nothing in a run points to
 * that call's frame, so they are matched by count. PHP lists a frame just before that call, and takes it off
 * the list just before the call returns, so the counts may differ by one.
 */
#pragma once

#include "collect/runtime/common/placement.h"

/* Whether @mapping, which may be NULL, holds the code of opcache's JIT compiler. */
bool php_is_jit_buffer(const struct mapping *mapping);

/* As struct walked_class's role_of() and align(). */
enum native_role php_role_of(const struct walked_process *process, const struct user_stack *native,
			     size_t index);
bool php_align(const struct walked_process *process, struct placed_list *list,
	       const struct user_stack *native);

/*
 * An internal function is placed with its caller's run, above all native frames up to the next run. This
 * moves each one that native code called down to where that happened.
 */
void php_sink_internal_functions(const struct walked_process *process, struct user_stack *stack);
