/* Finds the files that a command's arguments stand for. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

struct input_file {
	char *path;
	bool is_named;  /* by an argument of its own, and not only through its folder */
	bool is_window; /* it has a window's name, which gives @span */
	struct span span;

	/* The two passes of a file set fill in the rest. */
	bool is_surveyed; /* its runs are known, and it is to be read. @span then starts with them */
	bool is_omitted;  /* the query wants none of its runs, not even to count them */
	bool stays_open;  /* from the survey to the second pass */
	bool is_cut_off;
	profile_id first_event; /* a string of the survey */
	char *failure;          /* why it was left out, or NULL */
	/* Set while its tables are in memory. */
	struct profile *profile;
	struct recording *recording;
};

/* Each file once, however often and through whatever links it is named. An array of struct input_file *. */
GPtrArray *input_files_list(const GPtrArray *arguments, GError **error);

/* An agent deletes its oldest windows while others read. */
bool input_file_is_gone(const struct input_file *file);

/* Frees its tables. */
void input_file_close(struct input_file *file);

/* Whether both paths lead to one file. */
bool is_same_path_target(const char *one, const char *other);
