/* Names the kernel's code, as it is loaded and unloaded. No absolute address reaches the profile. */
#pragma once

#include "symbols/symbolizer.h"

struct kernel_symbolizer;

/* @proc is where kallsyms and modules are. Nothing is read before the first lookup. */
struct kernel_symbolizer *kernel_symbolizer_create(struct profile *profile, profile_id run, const char *proc);
void kernel_symbolizer_destroy(struct kernel_symbolizer *kernel);

/* See symbolizer_move(). */
void kernel_symbolizer_move(struct kernel_symbolizer *kernel, struct profile *profile, profile_id run);

/* The running kernel's build id, to be freed; or NULL. */
char *kernel_build_id(void);

/* @now_ns, of any steady clock, paces the checks for modules that came or went. */
profile_id kernel_symbolizer_locate(struct kernel_symbolizer *kernel, uint64_t address, uint64_t now_ns);
/* The same without a clock, for an address in the kernel's own text that it has met before. Otherwise 0. */
profile_id kernel_symbolizer_recall(const struct kernel_symbolizer *kernel, uint64_t address);
/* Whether a location is in a stub by which the kernel interrupts itself. The frame above it made no call. */
bool kernel_symbolizer_is_interrupt_entry(const struct kernel_symbolizer *kernel, profile_id location);
void kernel_symbolizer_changed(struct kernel_symbolizer *kernel, const struct kernel_symbol_event *event);
