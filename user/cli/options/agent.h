/* What `sysprof agent` is told, on its command line and in its config file. */
#pragma once

#include "cli/options/backend.h"
#include "cli/options/debug.h"
#include "fleet/agent/agent.h"

typedef struct agent_request {
	struct agent_options agent;
	struct target target;
	struct debug_options debug;
	struct backend_options backends;
	const char *config;
	bool lines;
	bool quiet;
	bool only_checks;
	/* The config file's and then the command line's. The strings above are theirs. */
	GPtrArray *arguments;
} AgentRequest;

/* Ends in a usage error unless all is well. */
void agent_request_parse(struct agent_request *request, int argc, char **argv);
void agent_request_deinit(struct agent_request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AgentRequest, agent_request_deinit)
