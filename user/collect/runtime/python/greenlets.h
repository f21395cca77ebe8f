/*
 * The user-space side of greenlets (see bpf/runtime/python/greenlet.h). It notices that a process has loaded
 * the module, tells the walker where a thread keeps its greenlets, and deals with the stacks of greenlets
 * whose parents the walker has not found.
 */
#pragma once

#include "collect/runtime/common/placement.h"
#include "collect/runtime/python/process.h"

/* Brings process->greenlets up to date. It is cheap if no mapping has been added. */
void python_greenlets_notice(struct python_process *process);

/* As in struct walked_class. */
bool python_greenlets_align(const struct walked_process *process, struct placed_list *list,
			    const struct user_stack *native);

/* Static sentences if @stack, with its functions placed, is in a greenlet and lacks the parents; or NULL. */
const char *python_greenlets_explain(const struct python_process *process, const struct user_stack *stack);
