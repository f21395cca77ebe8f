#include "read/analysis/target_name.h"

#include "base/text.h"
#include "read/analysis/ranking.h"

/* These are how a recorder words its targets. */
#define WHOLE_MACHINE "the whole machine"
#define PID_PATTERN "^(?:the command with )?pid (\\d+)$"
#define MAX_TARGET_WIDTH 48

/* What all the runs were told to sample, or "" if they differ. */
static const char *common_target(const struct profile *profile)
{
	profile_id target = profile_run_end(profile) > 1 ? profile_run(profile, 1)->target : 0;

	for (profile_id run = 2; run < profile_run_end(profile); run++)
		target = profile_run(profile, run)->target == target ? target : 0;
	return profile_string(profile, target);
}

bool targets_are_tasks(const struct profile *profile)
{
	for (profile_id run = 1; run < profile_run_end(profile); run++) {
		const char *target = profile_string(profile, profile_run(profile, run)->target);

		if (!*target || g_str_has_prefix(target, WHOLE_MACHINE))
			return false;
	}
	return true;
}

/* The one process that @target names, or 0. */
static uint32_t pid_of(const char *target)
{
	g_autofree char *valid = g_utf8_make_valid(target, -1);

	return g_regex_match_simple(PID_PATTERN, valid, 0, 0)
		       ? g_ascii_strtoull(strrchr(valid, ' '), NULL, 10)
		       : 0;
}

static const struct profile_process *process_of(const struct ranking *ranking, const struct ranking_row *row)
{
	return profile_process(ranking->profile, profile_thread(ranking->profile, row->thread)->process);
}

/* Names the process with @pid if it has ticks, and else the busiest. An exec does not make another one. */
static char *name_processes(const struct ranking *processes, uint32_t pid)
{
	const struct ranking_row *chosen = processes->rows, *end = processes->rows + processes->count;
	uint32_t others = 0;
	bool is_counted = true;

	while (chosen < end && process_of(processes, chosen)->pid != pid)
		chosen++;
	chosen = pid && chosen < end ? chosen : processes->rows;
	pid = process_of(processes, chosen)->pid;
	for (const struct ranking_row *row = processes->rows; row < end; row++) {
		const struct profile_process *process = process_of(processes, row);

		is_counted &= !process->is_pool || process->pool_size;
		others += row == chosen || (pid && process->pid == pid && row->run == chosen->run)
				  ? 0
				  : row->processes;
	}

	g_autofree char *label = ranking_label(processes, chosen);
	g_autofree char *name = text_shorten(label, MAX_TARGET_WIDTH);

	if (!others)
		return g_steal_pointer(&name);
	if (!is_counted)
		return g_strdup_printf("%s and other programs", name);
	return g_strdup_printf("%s and %u more process%s", name, others, others == 1 ? "" : "es");
}

bool is_whole_machine(const struct profile *profile, const struct tally *tally)
{
	return g_str_equal(common_target(profile), WHOLE_MACHINE) && !tally_skipped(tally).ticks;
}

char *target_name(const struct profile *profile, const struct tally *tally)
{
	struct event_tally event = event_of(profile, tally);
	/* The target of an imported run is only a digest of its file. */
	const char *target = event_has(&event, RUN_COUNTERS) ? common_target(profile) : "";
	bool is_filtered = tally_skipped(tally).ticks;

	if (!event_has(&event, RUN_TASKS))
		return NULL;
	event.tally = (struct tally *)tally;

	struct events alone = { .profile = profile, .each = &event, .count = 1 };
	g_autoptr(Ranking) processes = ranking_create(&alone, BY_PROCESS, (struct naming){ 0 });

	if (g_str_equal(target, WHOLE_MACHINE) && !is_filtered)
		return g_strdup(processes->has_many_hosts ? "Several whole machines" : "The whole machine");
	if (!processes->count)
		return *target && !is_filtered ? text_shorten(target, MAX_TARGET_WIDTH) : NULL;
	if (*target && !is_filtered && !pid_of(target) && processes->count > 1)
		return text_shorten(target, MAX_TARGET_WIDTH);
	return name_processes(processes, pid_of(target));
}
