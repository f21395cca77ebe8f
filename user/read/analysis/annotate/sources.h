/* Finds the source files that a recording names. Its paths are not trusted, and neither is what they hold. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "io/context.h"
#include "profile/profile.h"

typedef struct sources Sources;

struct sources *sources_create(struct io_context *io);
void sources_destroy(struct sources *sources);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sources, sources_destroy)

/* A file is looked for in this folder, by ever shorter ends of its path, before the recorded path. */
bool sources_add_directory(struct sources *sources, const char *path, GError **error);

struct source_request {
	const char *path;
	/* A time by which it had been compiled, since the Unix epoch. */
	uint64_t compiled_ns;
	/* The distinct lines that code was made from, as uint32_t. */
	const GArray *numbers;
	/* For a script, a thread that ran it, and its profile. Else 0. */
	profile_id thread;
	const struct profile *profile;
};

/*
 * The file, which lasts as long as @sources; or NULL. If one was there but is not to be shown, as when it
 * evidently is not what was compiled, or if it is a container's that is out of reach, *@objection says why
 * and is to be freed.
 */
const struct source_file *sources_find(struct sources *sources, struct source_request request,
				       char **objection);

/* What to say if sources_find() has neither a file nor an objection; to be freed. It may be NULL. */
char *sources_explain_absence(const char *path);

uint32_t source_file_length(const struct source_file *file);

/* A line, counted from 1, without its ending and with spaces for tabs. To be freed, and not yet escaped. */
char *source_file_line(const struct source_file *file, uint32_t number);
