/*
 * Loads the tables of files on the other CPUs, a few files ahead of the one thread that uses them in order.
 * Loading is most of the cost of reading many windows, and each has a profile of its own, so they share
 * nothing.
 */
#pragma once

#include "read/query/input_files.h"

/* It may run on any thread, and must change nothing but @file. */
typedef bool file_loader(struct input_file *file, GError **error);

typedef struct read_ahead ReadAhead;

/* @files, of struct input_file, are borrowed. The caller must leave each alone until it has taken it. */
struct read_ahead *read_ahead_create(const GPtrArray *files, file_loader *load);
/* Files that were loaded but not taken stay open. */
void read_ahead_destroy(struct read_ahead *ahead);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadAhead, read_ahead_destroy)

/* Waits until the next of the files is loaded, and gives the loader's result. */
bool read_ahead_take(struct read_ahead *ahead, GError **error);
