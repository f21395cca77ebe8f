/* Finds the runtimes in a process, and passes the unwinder's calls on to their readers. */
#pragma once

#include "collect/runtime/common/reader.h"

extern const struct runtime_class python_runtime;
extern const struct runtime_class hotspot_runtime;

/* Notes that a stack went through @mapping, whose file may be a runtime, or whose code may be from one. */
void readers_meet(const struct process_code *code, const struct mapping *mapping);
void readers_destroy(struct process *process);

/* Whether any of them steps over generated code. */
bool readers_step_here(const struct process *process);

/* As in struct runtime_class. */
int readers_step(const struct process_code *code, struct user_stack *frames, struct registers *registers,
		 struct stack_memory *stack);
void readers_teach(const struct process *process, struct process_info *taught);
void readers_hear(const struct process_code *code, const struct sample *record);
void readers_finish(const struct process_code *code, struct user_stack *frames);

/* What leads from the ELF addresses of the file of @mapping, which must be open, to the process's. */
bool mapping_find_bias(const struct mapping *mapping, uint64_t *bias);
