/* The agent runs unattended, so it logs events that are no caller's error. user/cli prints the log. */
#pragma once

#include <glib.h>

#define AGENT_LOG_DOMAIN "sysprof-agent"

/* One line, from any thread. */
#define agent_log(...) g_log(AGENT_LOG_DOMAIN, G_LOG_LEVEL_MESSAGE, __VA_ARGS__)
