/* Delivers a spool's windows to one backend, on a thread of its own. It starts with the backlog, at once. */
#pragma once

#include "fleet/agent/health.h"

/* What these point to must outlive the uploader. */
struct uploader_parts {
	enum backend_kind backend;
	char **command; /* all of a `sysprof fleet push` but its files */
	const struct folder *folder;
	struct spool *spool;
	struct health *health;
	uint64_t window_ns;
};

struct uploader;

struct uploader *uploader_create(struct uploader_parts parts, GError **error);

/* Ends any delivery that is under way. */
void uploader_destroy(struct uploader *uploader);

/* The spool has a new window. Any thread. */
void uploader_wake(struct uploader *uploader);

/* Asks for one last try, without delay. uploader_await() returns when that is over, or at @deadline. */
void uploader_hurry(struct uploader *uploader);
void uploader_await(struct uploader *uploader, uint64_t deadline);
