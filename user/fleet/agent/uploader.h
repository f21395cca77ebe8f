/* Delivers a spool's windows to one backend, on a thread of its own. It starts with the backlog, at once. */
#pragma once

#include "fleet/agent/health.h"

/* What they point to must outlive the courier. */
struct courier_parts {
	enum backend_kind backend;
	char **command; /* all of a `sysprof fleet push` but its files */
	const struct folder *folder;
	struct spool *spool;
	struct health *health;
	uint64_t window_ns;
};

struct courier;

struct courier *courier_create(struct courier_parts parts, GError **error);

/* Ends any delivery that is under way. */
void courier_destroy(struct courier *courier);

/* The spool has a new window. Any thread. */
void courier_wake(struct courier *courier);

/* Asks for one last try, without delay. courier_await() returns when that is over, or at @deadline. */
void courier_hurry(struct courier *courier);
void courier_await(struct courier *courier, uint64_t deadline);
