/* Holds sysprof's ranking of a program's functions to that of another profiler. */
#pragma once

#include "names.h"

/* The samples of each function's own code, by a key that both profilers can give it. */
struct counts;

/* The key of a function, or NULL to leave it out. */
typedef const char *key_maker(const char *name, const char *file);

struct counts *counts_create(void);
void counts_add(struct counts *counts, const char *key, uint64_t samples);

/* From `sysprof report --no-native @filters`. A row's file is its library. */
struct counts *read_self_counts(const char *filters, key_maker *key_of);

/* From folded stacks. The first two groups of the regular expression @frame are a name and a file. */
struct counts *read_folded_leaves(const char *path, const char *frame, key_maker *key_of);

/* Each function in the top ten of either has the same share in both, within sampling error. */
void assert_top_ten_agree(const struct counts *ours, const struct counts *theirs);
