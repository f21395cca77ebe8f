/*
 * Gets the lines of one file's unlined answers, without ever blocking. It finds the file that has the DWARF,
 * or has a worker download it. Then it starts a DWARF worker on that file, and sends it the addresses in
 * batches. The symbolizer decides when a lookup may start a worker, and when that worker must stop.
 */
#pragma once

#include "symbols/file.h"

/* One of the two files that DWARF may be in. */
struct dwarf_part {
	struct binary *binary;
	bool downloaded;
	bool download_tried;
};

/* It starts as zeros, but for its file and a channel of -1. */
struct lookup {
	struct file *file;
	int channel;        /* to its worker, and readable when that has replied; -1 if it has none */
	uint64_t active_ns; /* when its worker last started, was asked or replied */
	size_t asked;       /* the first so many of the file's unlined answers are with the worker */
	struct dwarf_part primary;
	struct dwarf_part shared; /* what dwz moved out */
	/* NULL, or the part that its worker is downloading. */
	struct dwarf_part *awaited;
	char *awaited_id;
};

void lookup_deinit(struct lookup *lookup);

/* Applies the replies that have come, and asks about new addresses: in batches, unless it is @urgent. */
void lookup_advance(struct lookup *lookup, uint64_t now_ns, bool urgent);

/* Looks for the DWARF, if it is needed. Returns whether the next step is lookup_start_worker(). */
bool lookup_prepare(struct lookup *lookup);
void lookup_start_worker(struct lookup *lookup, uint64_t now_ns);

/* Ends its worker, if any, and closes the files that were found for it. What has no reply stays unlined. */
void lookup_stop_worker(struct lookup *lookup);

/* If any answers are unlined, gives the note that says how to get their lines. */
void lookup_note_unfinished(const struct lookup *lookup);
