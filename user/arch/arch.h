/*
 * What the unwinder and the runtimes must know of the host's instruction set.
 *
 * Most of it reads machine code, to find a frame where there is no unwind information or where that is known
 * to be false. Only the host architecture's files are built. Its constants, which the BPF programs share, are
 * in include/arch.
 */
#pragma once

#include <stddef.h>

#include "unwind_rule.h"

extern const char arch_name[];
extern const uint16_t arch_elf_machine;
/* The registers that a call preserves. */
extern const uint32_t arch_callee_saved;
/* The registers that carry an exception to its handler. A caller of __builtin_eh_return saves them. */
extern const uint32_t arch_exception_registers;

/* Follows the frame pointer, even to another stack. */
extern const struct unwind_rule arch_frame_record_rule;

/* For Go code that has moved the stack pointer down by @frame_size. */
struct unwind_rule arch_go_rule(uint32_t frame_size);

/* A source of machine code, such as a file or a process. @read returns how many bytes it could fetch. */
struct code {
	size_t (*read)(const struct code *code, uint64_t address, void *buffer, size_t size);
};

/* What the instructions that follow an address say of the frame there. A rule of RULE_NONE says nothing. */
struct frame_evidence {
	/* From a path to a return. */
	struct unwind_rule proven;
	/* From a path to an indirect jump, which may be a tail call. */
	struct unwind_rule possible;
	/* The rules may depend on more than the address: in clone, the child returns to no caller. */
	bool at_system_call;
	/* Whether the path of @proven frees a frame, and the distance to the instruction that does so. */
	bool frees_frame;
	int32_t freed_at;
};

/* The indirect jumps that code can come to, other than tail calls. Later values take precedence. */
enum indirect_jumps {
	JUMPS_NONE,
	/* A jump with the frame in place: a switch, a computed goto, or one to code that shares the frame. */
	JUMPS_IN_FRAME,
	/*
	 * A jump to an address that is loaded through a register. A threaded interpreter goes to its next
	 * operation in this way, and code that keeps its callers on a stack of its own returns in this way.
	 */
	JUMPS_TO_CONTINUATION,
	/* Such a jump after the frame is freed, through a register that a native caller expects back. */
	JUMPS_TO_CALLER,
};

/* Whether a signal trampoline, which asks the kernel to resume the interrupted code, is at @address. */
bool arch_is_signal_return(const struct code *code, uint64_t address);

/* Whether a call ends at @address. @target becomes its callee, or 0 if it is indirect. */
bool arch_follows_call(const struct code *code, uint64_t address, uint64_t *target);

/* Moves @address past the instruction there. Returns where that calls or jumps to, if it says; else 0. */
uint64_t arch_read_branch(const struct code *code, uint64_t *address);

/* Whether @address is one that makecontext() or Boost.Context plants as a coroutine's return address. */
bool arch_is_context_start(const struct code *code, uint64_t address);

/*
 * The size of the stub at a file's entry point, or 0 if the code there is no such stub. Unless the file
 * @is_program, the stub must pass on the stack pointer, as a loader's does.
 */
uint64_t arch_entry_stub_size(const struct code *code, uint64_t entry, bool is_program);

/* Whether the loader's function that ends at @end is known to have false CFI, which must be ignored. */
bool arch_misstates_frame(const struct code *code, uint64_t end);

struct frame_evidence arch_read_frame(const struct code *code, uint64_t ip, bool interrupted);

/* Follows the instructions from @ip for a while. @rule is the one that is thought to hold there. */
enum indirect_jumps arch_find_indirect_jumps(const struct code *code, uint64_t ip, bool interrupted,
					     const struct unwind_rule *rule);

/*
 * For each of the @size bytes of a function that ends in __builtin_eh_return, says whether it may have
 * overwritten its return address by then.
 */
void arch_mark_eh_return(const struct code *code, uint64_t start, size_t size, bool *is_marked);

/* Whether the function that starts at @function leads to @ip, and has set up its frame pointer there. */
bool arch_reaches_with_frame(const struct code *code, uint64_t function, uint64_t ip);

/* What a short straight run of instructions does to the stack, if no conditional branch is taken. */
struct stack_moves {
	/* How far the stack pointer rises. */
	int64_t shrinkage;
	bool saves_frame_pointer;
	bool pops_frame_pointer;
	/* How the run ends, if by a return or a direct jump. */
	bool returns;
	uint64_t jumps_to;
};

/* Examines the run from @ip to the next call, jump or return, or past those up to @end if that is not 0. */
struct stack_moves arch_look_ahead(const struct code *code, uint64_t ip, uint64_t end);

/* The addresses of two safepoint polls: instructions by which generated code tests a word of memory. */
struct loop_polls {
	uint64_t before;
	uint64_t after;
};

/*
 * Finds the previous and the next poll on a way round a loop through @ip that makes no call. Both are 0 if
 * there is no such loop. Only one thread may call it.
 */
struct loop_polls arch_loop_polls(const struct code *code, uint64_t ip);
