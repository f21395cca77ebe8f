#include "cli/options/event_name.h"

#include "cli/cli.h"

/* perf's letters for a mode, for precise addresses, and for the host, which is all that is ever sampled. */
#define KNOWN_MODIFIERS "ukpPH"
#define ALL_PERF_MODIFIERS KNOWN_MODIFIERS "hIGSDWebRX"

static bool consists_of(const char *text, const char *letters)
{
	return !text[strspn(text, letters)];
}

/* The first row whose pattern matches is taken. */
static const struct {
	const char *pattern;
	const char *advice;
} unsampled[] = {
	{ "[{}]",
	  "sysprof has no groups of events; list them without the braces, as in -e cycles,instructions" },
	{ "^r[[:xdigit:]]+(:|$)|/",
	  "sysprof takes no raw events, and no terms; name an event that `sysprof record "
	  "--help` lists, and set its rate with -F or -c" },
	{ "^mem:", "sysprof sets no breakpoints; -e page-faults shows where memory is first touched" },
	{ "^sched:sched_switch$",
	  "that is a tracepoint, and sysprof samples none; -e context-switches samples the "
	  "same moments, and --wall shows how long threads wait" },
	{ "^exceptions:", "that is a tracepoint, and sysprof samples none; use -e page-faults" },
	{ "^(sched|syscalls|raw_syscalls|block|lock):",
	  "that is a tracepoint, and sysprof samples none; --wall shows where threads wait, for how long, "
	  "and who "
	  "wakes them" },
	{ "^[[:word:]*-]+:(?![" ALL_PERF_MODIFIERS "]*$)",
	  "that is a tracepoint, and sysprof samples none; use perf or bpftrace for it" },
};

G_NORETURN static void refuse(const struct argp_state *state, const char *text, const char *name)
{
	g_autofree char *meant = event_closest_name(name);

	for (size_t i = 0; i < G_N_ELEMENTS(unsampled); i++)
		if (g_regex_match_simple(unsampled[i].pattern, text, G_REGEX_RAW, 0))
			cli_usage_error(state, "-e %s: %s", text, unsampled[i].advice);
	if (meant)
		cli_usage_error(state, "there is no event '%s'; did you mean %s?", name, meant);
	cli_usage_error(state, "there is no event '%s'; try cycles, instructions or page-faults", name);
}

static enum event_mode mode_of(const char *modifiers)
{
	bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');

	return user == kernel ? IN_BOTH_MODES : user ? IN_USER_MODE : IN_KERNEL_MODE;
}

struct event event_name_parse(const struct argp_state *state, const char *text)
{
	g_autofree char *name = g_strndup(text, strcspn(text, ":"));
	const char *modifiers = strchr(text, ':') ? strchr(text, ':') + 1 : "";
	enum event_mode mode = mode_of(modifiers);
	struct event event;

	if (!event_parse(name, &event))
		refuse(state, text, name);
	if (!consists_of(modifiers, KNOWN_MODIFIERS))
		cli_usage_error(
			state, "-e %s: sysprof's modifiers are :u for user mode and :k for the kernel", text);
	/* Ticks are checked against the time that has passed, so a clock must fire in both modes. */
	if (event_is_clock(&event) && mode != IN_BOTH_MODES)
		cli_usage_error(
			state,
			"-e %s: a clock samples both modes; leave out :%s, and read with `sysprof report %s`",
			text, modifiers, mode == IN_USER_MODE ? "--user" : "--kernel");
	/* A software event's address is exact anyway. */
	if (strpbrk(modifiers, "pP") && event.type != PERF_TYPE_SOFTWARE)
		cli_note("%s is sampled without precise addresses, so a sample may fall a few instructions "
			 "late.",
			 name);
	event_set_mode(&event, mode);
	return event;
}
