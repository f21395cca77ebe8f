/* Samples until it is stopped. It joins a session, the window sink, the uploaders and the health file. */
#pragma once

#include "collect/pipeline/session.h"
#include "fleet/agent/spool.h"

struct agent_options {
	struct capture_options capture;
	const char *folder;
	uint64_t window_ns;
	uint64_t max_bytes;
	uint64_t max_age_ns;
	/* Each of the rest may be NULL. */
	const char *host;
	char *labels;
	const char *textfile;
	/* By backend: the arguments of `sysprof fleet push`, without the files. */
	char **push_commands[BACKEND_KINDS];
};

typedef struct agent Agent;

/* Call it before any thread starts. @options must outlive it. */
struct agent *agent_create(const struct agent_options *options, GError **error);
void agent_destroy(struct agent *agent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Agent, agent_destroy)

/* It may be configured until agent_start(). */
struct symbolizer *agent_symbolizer(struct agent *agent);

bool agent_start(struct agent *agent, GError **error);

/*
 * Waits for the next batch, but not once @fd is readable, and submits it. Returns false if the agent has lost
 * its folder and only a restart can give it one again.
 */
bool agent_step(struct agent *agent, int fd);

/* Closes the last window, and gives its delivery a few seconds. Returns whether it was written. */
bool agent_stop(struct agent *agent);
