#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/options/sampling.h"
#include "collect/capture/capture.h"
#include "collect/capture/machine.h"
#include "collect/capture/program.h"
#include "collect/capture/seccomp.h"

static const char help[] =
	"Examples:\n"
	"  sudo sysprof doctor                 can this machine record, and how well?\n"
	"  sudo sysprof doctor --format json   the same, for a script\n"
	"\n"
	"Checks what this machine allows, and gives the fix for what it does not. Exits with 1 if "
	"recording is impossible.";

static bool try_event(struct event event, GError **error)
{
	struct target target;
	struct capture_options options = { .target = &target,
					   .events = { .events = { event }, .count = 1, .hz = MACHINE_HZ },
					   .unwind = UNWIND_AUTO };

	target_init(&target);
	g_array_append_val(target.pids, (uint32_t){ getpid() });

	g_autoptr(Capture) capture = capture_create(NULL, &options, error);

	target_deinit(&target);
	return capture;
}

static bool check_sampling(GError **error)
{
	return try_event(clock_event, error);
}

static bool check_waits(GError **error)
{
	return try_event(wall_event, error);
}

static bool check_hardware_events(GError **error)
{
	struct event cycles;

	return event_parse("cycles", &cycles) && try_event(cycles, error);
}

static bool check_walking(GError **error)
{
	return program_can_walk() || fail(error, "the kernel lacks bpf_loop, so every stack is copied, and "
						 "cut at 60 KB; 5.17 and later have it");
}

static bool check_rate(GError **error)
{
	return machine_check_rate(PROCESS_HZ, error);
}

static bool check_kernel_names(GError **error)
{
	g_autoptr(FILE) symbols = fopen("/proc/kallsyms", "re");
	char line[512];
	bool shown = false;

	while (symbols && !shown && fgets(line, sizeof(line), symbols))
		shown = strtoull(line, NULL, 16);
	return shown || fail(error, "/proc/kallsyms shows no addresses; run sysctl kernel.kptr_restrict=1");
}

static const struct check {
	const char *name;
	bool (*passes)(GError **error);
	bool required;
	/* It is tried only if all that is required before it has passed. */
	bool builds_on_others;
} checks[] = {
	{ "kernel 5.10 or later", machine_check_kernel, true, false },
	{ "privileges", machine_check_privileges, true, false },
	{ "kernel BTF", machine_check_btf, true, false },
	{ "no lockdown", machine_check_lockdown, true, false },
	{ "/proc", machine_check_proc, true, false },
	{ "BPF and perf events", check_sampling, true, true },
	{ "all processes", machine_check_pid_namespace, false, false },
	{ "reading user stacks", machine_check_user_reads, false, false },
	{ "unwinding in the kernel", check_walking, false, true },
	{ "waits (--wall)", check_waits, false, true },
	{ "hardware events", check_hardware_events, false, true },
	{ "999 Hz", check_rate, false, false },
	{ "kernel names", check_kernel_names, false, true },
	{ "system calls", seccomp_check_optional, false, true },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	static const char *const formats[] = { "text", "json", NULL };

	if (key != OPTION_FORMAT)
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = cli_parse_choice(state, "--format", argument, formats);
	return 0;
}

static const char *run_check(const struct check *check, bool *can_record, GError **error)
{
	if (check->builds_on_others && !*can_record)
		return "skipped";
	if (check->passes(error))
		return "ok";
	*can_record &= !check->required;
	return check->required ? "failed" : "limited";
}

int command_doctor(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "format", OPTION_FORMAT, "FORMAT", 0, "text (the default) or json", 1 },
		{ 0 },
	};
	static const struct argp argp = { .options = options, .parser = parse_option, .doc = help };
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(json_t) results = json_array();
	bool json = false, can_record = true;

	cli_parse(&argp, argc, argv, 0, &json);
	for (const struct check *check = checks; check < checks + G_N_ELEMENTS(checks); check++) {
		g_autoptr(GError) error = NULL;
		const char *status = run_check(check, &can_record, &error);
		g_autofree char *advice = text_escaped(error ? error->message : "");

		json_array_append_new(results, json_pack("{ssssss}", "name", check->name, "status", status,
							 "advice", advice));
		g_string_append_printf(out, "%-8s %s%s%s\n", status, check->name, error ? ": " : "", advice);
	}
	g_string_append(out, can_record ? "This machine can record.\n" : "This machine cannot record yet.\n");
	if (json) {
		g_autoptr(json_t) all = json_pack("{sbsO}", "can_record", can_record, "checks", results);

		text_append_json(g_string_truncate(out, 0), all, JSON_INDENT(2));
		g_string_append_c(out, '\n');
	}
	cli_print(out);
	return can_record ? EXIT_SUCCESS : EXIT_FAILURE;
}
