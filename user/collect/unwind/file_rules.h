/* The unwind rules that one file states, compiled a page at a time. One thread. */
#pragma once

#include "binary/binary.h"
#include "collect/unwind/cfi.h"

typedef struct file_rules FileRules;

/* Ends a stack with STOP_NO_RULE, also in the kernel, where RULE_NONE would ask for a copy and for inference.
 */
extern const struct unwind_rule dead_end_rule;

/* @binary must outlive the rules. */
struct file_rules *file_rules_create(const struct binary *binary);
void file_rules_destroy(struct file_rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileRules, file_rules_destroy)

/* How many bytes of CFI it has run since the last call. */
uint64_t file_rules_take_work(struct file_rules *rules);

/* Whether any of its rules can be RULE_SKIPS_CALLER. */
bool file_rules_may_skip(const struct file_rules *rules);

/* Fills @words with the block (see rule_cache.h) of the page that holds @file_offset. Returns its number of
 * rows. */
uint32_t file_rules_compile_page(struct file_rules *rules, uint64_t file_offset, GArray *words);

enum function_relation {
	/* No symbol has it, or only that of a cold part, which does not say where the rest is. */
	FUNCTION_UNKNOWN,
	FUNCTION_SAME,
	FUNCTION_OTHER,
};

/* What the file's symbols say: whether the function at @file_offset holds the code at @other_offset too. */
enum function_relation file_rules_compare_functions(struct file_rules *rules, uint64_t file_offset,
						    uint64_t other_offset);

/* Goes to the CFI row at @file_offset, if it has a true one. The row lasts until the next call on @rules. */
bool file_rules_seek(struct file_rules *rules, uint64_t file_offset, struct cfi_reader *reader);
