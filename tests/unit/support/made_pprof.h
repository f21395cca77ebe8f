/* Made-up pprof profiles, as another tool writes them. */
#pragma once

#include <glib.h>

#include "pprof.pb-c.h"

typedef struct made_pprof {
	Pprof__Profile message; /* A test may change it, and what it points to. */
	struct made_parts *parts;
} MadePprof;

/*
 * @text has a line of sample types, and then a line for each sample: its stack, its values and its labels.
 *
 *     samples/count cpu/nanoseconds
 *     main;parse+next 3 30000000 route=/a pid=7
 *
 * The stack is outermost first, and `next` was inlined into `parse`. All code is in /bin/app, at line 7 of
 * app.go. The period is 10 ms of "cpu". A label whose value is a number is a numeric one.
 */
struct made_pprof *made_pprof_create(const char *text);
void made_pprof_destroy(struct made_pprof *made);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MadePprof, made_pprof_destroy)

/* The file's bytes, not compressed. */
GString *made_pprof_bytes(const struct made_pprof *made);
