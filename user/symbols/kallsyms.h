/* One reading of /proc/kallsyms: the kernel's code symbols, in order. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kallsyms;

struct kallsyms_match {
	uint64_t start;
	/* Where the next symbol starts. That is known to be the end only if it is the same owner's code. */
	uint64_t end;
	bool end_is_known;
	const char *name;
	const char *owner; /* "[module]" or "[bpf]"; NULL in the kernel's own text */
};

/* Never NULL. It is empty if the file cannot be read, or hides its addresses. */
struct kallsyms *kallsyms_read(const char *path);
void kallsyms_destroy(struct kallsyms *symbols);

/* The address of _stext; 0 if it is empty. */
uint64_t kallsyms_base(const struct kallsyms *symbols);
bool kallsyms_is_kernel_text(const struct kallsyms *symbols, uint64_t address);

/* The code symbol at or below @address. Its strings last as long as @symbols. */
bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, struct kallsyms_match *match);
