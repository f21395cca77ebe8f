/*
 * Compiles a file's unwind information into unwind rules, one page of code at a time.
 *
 * The information is CFI (see cfi.h) or Go's own tables, and the rules have the form that the BPF program
 * reads (see unwind_rule.h). Only pages that a stack has led through are compiled, so no table is built at
 * start-up. One thread may use it.
 */
#pragma once

#include "binary/binary.h"
#include "collect/unwind/cfi.h"

typedef struct file_rules FileRules;

/*
 * A rule that ends a stack with STOP_NO_RULE. Unlike RULE_NONE, it does not make the kernel send a copy of
 * the stack for inference.
 */
extern const struct unwind_rule dead_end_rule;

/* @binary must outlive the rules. */
struct file_rules *file_rules_create(const struct binary *binary);
void file_rules_destroy(struct file_rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileRules, file_rules_destroy)

/* How many bytes of CFI have been interpreted since the last call, for the process's budget. */
uint64_t file_rules_take_work(struct file_rules *rules);

/* Whether any of its rules can be RULE_SKIPS_CALLER. */
bool file_rules_may_skip(const struct file_rules *rules);

/* Fills @words with the block (see rule_cache.h) for the page of @file_offset. Returns its number of rows. */
uint32_t file_rules_compile_page(struct file_rules *rules, uint64_t file_offset, GArray *words);

enum function_relation {
	/* No symbol covers the code, or only that of a cold part, which does not say where the rest is. */
	FUNCTION_UNKNOWN,
	FUNCTION_SAME,
	FUNCTION_OTHER,
};

/* What the file's symbols say: whether the function at @file_offset holds the code at @other_offset too. */
enum function_relation file_rules_compare_functions(struct file_rules *rules, uint64_t file_offset,
						    uint64_t other_offset);

/*
 * Goes to the CFI row at @file_offset, unless it is known to be false. It lasts until the next call on
 * @rules.
 */
bool file_rules_seek(struct file_rules *rules, uint64_t file_offset, struct cfi_table *table);
