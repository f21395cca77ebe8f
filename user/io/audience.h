/*
 * A file that is made from recordings must be no more readable than they are. An audience is the set of users
 * who can read every input. That depends on each input's mode, owner and group, and on the folders above it.
 * The set errs on the small side: an input of which it cannot be told who may read it, such as a pipe or a
 * file with an access control list, leaves nobody in it.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* It starts as zeros but for @output. Until it has an input it is empty, which is right for a store. */
struct audience {
	/* The path that will be written, or NULL if there is none. It is borrowed. */
	const char *output;

	bool has_inputs;
	bool has_everyone;
	bool has_group;
	bool has_owner;
	gid_t group;
	uid_t owner;
	mode_t common_mode; /* the bits that all inputs have */
};

/* Narrows it to those who can read the file at @input. It does nothing if there is no output. */
void audience_add_input(struct audience *audience, const char *input);

/* Empties it, for an input that may be private to anyone. */
void audience_make_private(struct audience *audience);

/*
 * Narrows it to those who can read the regular file at @path, which the output is about to replace. Nothing
 * changes if there is no such file.
 */
void audience_add_replaced(struct audience *audience, const char *path);

bool audience_has_user(const struct audience *audience, uid_t user);

/*
 * Gives the new file @fd, which was created with mode 0600, as much of @mode as keeps it within the audience.
 * If a step fails, as on a file system without modes, the file stays as private as it was.
 */
void audience_grant(const struct audience *audience, int fd, mode_t mode);
