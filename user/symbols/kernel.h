/*
 * Names the kernel's code, from /proc/kallsyms. The kernel's own text never changes. Its "loaded code", which
 * is modules, BPF programs and trampolines, comes and goes, so one address may have different names over
 * time. Answers count from the start of the kernel, the module or the program: none reveals an absolute
 * address.
 */
#pragma once

#include "symbols/answer.h"

struct kernel_symbolizer;

/* Code that the kernel loaded or unloaded during the recording. */
struct kernel_symbol_event {
	uint64_t address;
	uint32_t size;
	bool removed;
	const char *name;
};

/* @proc is where kallsyms and modules are. Nothing is read before the first lookup. */
struct kernel_symbolizer *kernel_symbolizer_create(const char *proc);
void kernel_symbolizer_destroy(struct kernel_symbolizer *kernel);

/*
 * Brings what is known of @address up to date, and says how long an answer about it holds. That is for ever
 * if it returns 0. Otherwise it returns the version of the loaded code, and the answer holds until that
 * changes.
 */
uint64_t kernel_symbolizer_version(struct kernel_symbolizer *kernel, uint64_t address);

/* Call kernel_symbolizer_version() first. The answer has no line, and lasts until the next call. */
const struct symbol_answer *kernel_symbolizer_find(struct kernel_symbolizer *kernel, uint64_t address);

/* After a lookup: NULL, or sentences that say why the kernel's code has no names. */
const char *kernel_symbolizer_problem(const struct kernel_symbolizer *kernel);

/* Called in time order with the lookups. */
void kernel_symbolizer_changed(struct kernel_symbolizer *kernel, const struct kernel_symbol_event *event);

/* Whether a function is a stub by which the kernel interrupts itself. The frame above it made no call. */
bool kernel_is_interrupt_entry(const char *name);

/* The running kernel's build id, to be freed; or NULL. */
char *kernel_build_id(void);
