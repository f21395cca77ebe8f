#include <stdlib.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/options/agent.h"
#include "cli/supervisor/stop_signals.h"
#include "collect/capture/privileges.h"
#include "collect/capture/seccomp.h"
#include "fleet/agent/log.h"

static void print_log(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED,
		      const char *message, void *unused G_GNUC_UNUSED)
{
	cli_note("sysprof agent: %s", message);
}

static int run(const struct agent_request *request, struct stop_signals *signals)
{
	const struct agent_options *options = &request->agent;
	g_autoptr(GError) error = NULL;
	g_autoptr(Agent) agent = agent_create(options, &error);

	if (!agent)
		return cli_fail(error);
	debug_options_apply(&request->debug, agent_symbolizer(agent));
	if (!request->lines && !request->debug.debuginfod)
		symbolizer_skip_dwarf(agent_symbolizer(agent));
	if (!agent_start(agent, &error))
		return cli_fail(error);
	if (!request->quiet)
		agent_log("sampling at %u Hz, into windows of %g s in %s", options->capture.events.hz,
			  (double)options->window_ns / NS_PER_SECOND, options->folder);
	while (!stop_signals_read(signals) && agent_step(agent, signals->fd))
		continue;
	stop_signals_allow_hurry();
	return agent_stop(agent) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_agent(int argc, char **argv)
{
	g_auto(AgentRequest) request;
	struct stop_signals signals;
	g_autoptr(GError) error = NULL;

	agent_request_parse(&request, argc, argv);
	if (request.only_checks)
		return EXIT_SUCCESS;
	privileges_drop_unneeded();
	if (!capture_check(request.agent.capture.events.hz, &error) || !stop_signals_init(&signals, &error))
		return cli_fail(error);
	g_log_set_handler(AGENT_LOG_DOMAIN, G_LOG_LEVEL_MESSAGE, print_log, NULL);
	if (!seccomp_check_optional(&error))
		agent_log("%s", error->message);

	int status = run(&request, &signals);

	stop_signals_deinit(&signals);
	return status;
}
