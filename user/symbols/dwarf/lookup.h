/* Gets the lines of one file's locations: finds or downloads its DWARF, and questions a helper. Never blocks.
 */
#pragma once

#include "symbols/file.h"

struct lookup;

/* @file must outlive it. */
struct lookup *lookup_create(struct file *file);
void lookup_destroy(struct lookup *lookup);

/* Applies the answers that have come, and asks about new locations: in batches, unless it is @urgent. */
void lookup_advance(struct lookup *lookup, uint64_t now_ns, bool urgent);

/* Looks for the DWARF, if it is needed. Returns whether the next step is lookup_start_worker(). */
bool lookup_prepare(struct lookup *lookup);
void lookup_start_worker(struct lookup *lookup, uint64_t now_ns);

/* Ends its helper, if any, and closes the files that were found for it. What is unanswered stays pending. */
void lookup_stop_worker(struct lookup *lookup);

/* The socket to its helper, which is readable when there is news; -1 if it has none. */
int lookup_channel(const struct lookup *lookup);

/* How many locations wait for an answer. */
size_t lookup_pending(const struct lookup *lookup);

/* When its helper last started, was asked or answered. */
uint64_t lookup_active_ns(const struct lookup *lookup);

/* If any locations are pending, adds the note that says how to get their lines. */
void lookup_note_unfinished(const struct lookup *lookup);
