/*
 * Turns a sample's user side into checked frames. The kernel walks a stack as far as it has rules, and sends
 * a copy of the rest. The unwinder checks the kernel's frames against the mappings as they were at the tick,
 * and then goes on in the copy: by a runtime's step, by a rule or CFI, or by inference from the instructions.
 * Each rule that it needs on the way is uploaded, so that the kernel can take that step itself next time.
 * Capture thread only.
 */
#pragma once

#include "collect/unwind/block_store.h"
#include "collect/unwind/runtime_hooks.h"

struct unwinder;

/* The kernel walks stacks if @rules has an index. Without @walkers, only generators are looked for. */
struct unwinder *unwinder_create(struct file_table *files, struct arena processes, struct arena rules,
				 const struct runtime_hooks *runtimes, const struct walker_loader *walkers);
void unwinder_destroy(struct unwinder *unwinder);

/* Gives the runtimes a place for what they know of files. It must outlive the unwinder. */
void unwinder_keep_files_in(struct unwinder *unwinder, struct known_files *known);

/* Fills @stack with at least one frame. Their mappings last until @process next changes. */
void unwinder_unwind(struct unwinder *unwinder, struct process *process, const struct sample *sample,
		     struct user_stack *stack);

/* Keeps a record of SAMPLE_IS_OUTER_COPY until the next tick, which is its own. */
void unwinder_add_outer_copy(struct unwinder *unwinder, const struct sample *sample);

/* Likewise for a record of SAMPLE_IS_RUNTIME_DATA. */
void unwinder_add_runtime_data(struct unwinder *unwinder, struct process *process,
			       const struct sample *record);

/*
 * For a runtime's fixed_frame(), where a native function jumps to the generated code. Sets the rule of @frame
 * to that function's at @address, which must be in its body. Returns false if no fixed rule holds there.
 */
bool unwinder_borrow_frame(const struct process_code *code, uint64_t address, struct fixed_frame *frame);

/* Has the kernel forget the processes that have ended, and the rules of the files that have been closed. */
void unwinder_sweep(struct unwinder *unwinder, const struct process_table *processes);

/* Frees what the unwinder keeps in a file that is about to be closed. */
void unwinder_forget(struct open_file *file);

static inline const struct stack_copy *sample_copy(const struct sample *sample)
{
	return sample_tail(sample);
}
