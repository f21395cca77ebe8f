/* The user who typed sudo: the recording is theirs, and the command runs as them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct owner {
	/* False if sysprof was not run through sudo by someone other than root. */
	bool under_sudo;
	uid_t uid;
	gid_t gid;
	/* Our parent, which is usually sudo. */
	pid_t sudo;
};

struct owner owner_find(void);

/* Takes on the owner's ids and environment, in the child that will be the command. Sets errno on failure. */
bool owner_become(const struct owner *owner);
