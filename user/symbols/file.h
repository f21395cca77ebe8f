/* One ELF file's part in a profile: its library, its functions and its locations. */
#pragma once

#include "base/id_map.h"
#include "profile/profile.h"
#include "symbols/cpu_quota.h"
#include "symbols/functions.h"
#include "symbols/source.h"

/* What all the files of one symbolizer share. */
struct naming_context {
	struct io_context *io;
	struct profile *profile;
	profile_id run;
	struct debug_search *search;
	struct cpu_quota *quota; /* NULL if there is no hurry */
	bool skips_dwarf;
};

/* A location whose line is still to be found in DWARF. */
struct unlined {
	uint64_t address;
	profile_id location;
};

struct file {
	const struct naming_context *naming;
	profile_id library;
	/* NULL while it is suspended, and in a recording's library that is known only by its build id. */
	struct binary *binary;
	/* NULL if it cannot be read. */
	struct functions *functions;
	struct id_map *locations; /* by file offset */
	GHashTable *function_ids; /* by start */
	GArray *unlined;          /* NULL once it is clear that no more lines will be found */
	profile_id hurried;       /* the library of the addresses that there was no time for, or 0 */
	bool noted_folding;
};

/* @binary may be NULL. */
struct file *file_create(const struct naming_context *naming, profile_id library, struct binary *binary);
void file_destroy(struct file *file);

/* A suspended file holds no descriptor of the target's, and remembers all that it has learned. */
void file_suspend(struct file *file);
void file_resume(struct file *file, struct binary *binary);

profile_id file_locate(struct file *file, uint64_t file_offset);
void file_add_function_at(struct file *file, uint64_t address);

/* Gives a location of a recording, at @address in this file, what it lacks and can now be found. */
void file_improve(struct file *file, profile_id location, uint64_t address);

/* Takes names from a debug file that came late, for the unlined locations and all that follow. */
void file_offer_debug_file(struct file *file, struct binary *debug);

/* What to ask DWARF about a location. Its symbol is one of the profile's strings. */
struct source_query file_source_query(const struct file *file, const struct unlined *unlined);

/* Takes the answer, which may move the location to another function at the same address: see folding.h. */
void file_set_line(struct file *file, profile_id location, const struct source_chain *chain);

/* Adds the note "LIBRARY: TEXT" to the run. */
void file_note(const struct file *file, const char *format, ...) G_GNUC_PRINTF(2, 3);
