/* The agent under a stream of programs that each run once and are deleted, with its backend down. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/support/agent.h"
#include "live/support/sampler.h"
#include "live/support/stacks.h"

#define PROGRAMS_A_MINUTE 250
/* Two ticks each, at the default rate. */
#define PROGRAM_MS 110
#define WINDOWS 20
#define MEASUREMENTS 120
#define BUDGET_BYTES 64e6

/* The header of a note that holds a build id of 20 bytes. */
static const char build_id_note[] = "\4\0\0\0\24\0\0\0\3\0\0\0GNU";

static void run_distinct_program(GString *program, const char *name, unsigned int number)
{
	char *note = memmem(program->str, program->len, build_id_note, sizeof(build_id_note));
	g_autofree char *path = g_strdup_printf("./%s.%u", name, number);
	char *argv[] = { path, G_STRINGIFY(PROGRAM_MS), NULL };
	int status = -1;

	require(note, "the workload has no build id");
	memcpy(note + sizeof(build_id_note), &number, sizeof(number));
	require(g_file_set_contents_full(path, program->str, (gssize)program->len, G_FILE_SET_CONTENTS_NONE,
					 0755, NULL) &&
			g_spawn_sync(NULL, argv, NULL, 0, NULL, NULL, NULL, NULL, &status, NULL) && !status &&
			!unlink(path),
		"cannot run %s", path);
}

static int compare_counts(const void *left, const void *right)
{
	return (*(const uint64_t *)left > *(const uint64_t *)right) -
	       (*(const uint64_t *)left < *(const uint64_t *)right);
}

static uint64_t median_of_quarter(const struct footprint *all, size_t offset, size_t quarter)
{
	uint64_t values[MEASUREMENTS / 4];

	for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
		values[i] = G_STRUCT_MEMBER(uint64_t, &all[quarter * G_N_ELEMENTS(values) + i], offset);
	qsort(values, G_N_ELEMENTS(values), sizeof(*values), compare_counts);
	return values[G_N_ELEMENTS(values) / 2];
}

/* The first quarter fills caches. */
static bool is_level(const struct footprint *all, const char *what, size_t offset, uint64_t slack)
{
	printf("  %-12s by quarter:", what);
	for (size_t quarter = 0; quarter < 4; quarter++)
		printf(" %9" G_GUINT64_FORMAT, median_of_quarter(all, offset, quarter));
	printf("\n");
	return median_of_quarter(all, offset, 3) <= median_of_quarter(all, offset, 1) + slack;
}

static void assert_level(const struct footprint *all)
{
	unsigned int level = is_level(all, "bytes", offsetof(struct footprint, bytes), 2 << 20);
	uint64_t most = 0;

	level += is_level(all, "mappings", offsetof(struct footprint, mappings), 8);
	level += is_level(all, "descriptors", offsetof(struct footprint, descriptors), 20);
	level += is_level(all, "BPF entries", offsetof(struct footprint, bpf_entries), 200);
	for (size_t i = 0; i < MEASUREMENTS; i++)
		most = MAX(most, all[i].bytes);
	printf("  at most %.1f MB\n", (double)most / 1e6);
	require(level == 4, "something kept growing");
	require(most <= BUDGET_BYTES, "memory passed its budget");
}

static uint64_t ticks_of_programs(const struct stacks *stacks, const char *name, const char *chain)
{
	uint64_t ticks = 0;

	for (size_t i = 0; i < stacks->count; i++)
		if (g_str_has_prefix(stacks->rows[i].comm, name) && matches(stacks->rows[i].user, chain))
			ticks += stacks->rows[i].ticks;
	return ticks;
}

TEST(churn)
{
	double minutes = g_ascii_strtod(getenv("SOAK_MINUTES") ?: "20", NULL);
	unsigned int each = (unsigned int)(minutes * PROGRAMS_A_MINUTE / MEASUREMENTS) + 1;
	unsigned int programs = each * MEASUREMENTS;
	const char *name = unique_name("s");
	struct footprint all[MEASUREMENTS] = { 0 };
	g_autoptr(GMappedFile) original = g_mapped_file_new(built("tests/workloads/spin-bfd"), FALSE, NULL);
	g_autoptr(GString) program = g_string_new_len(g_mapped_file_get_contents(original),
						      (gssize)g_mapped_file_get_length(original));
	struct child *agent =
		start_agent(text("--window %.0fms --clickhouse %s", minutes * 60000 / WINDOWS, dead_url()));
	uint64_t began = monotonic_ns();

	for (unsigned int i = 0; i < programs; i++) {
		uint64_t due = began + (uint64_t)(minutes * 60 * NS_PER_SECOND * (i + 1) / programs);

		run_distinct_program(program, name, i);

		uint64_t now = monotonic_ns();

		g_usleep((due - MIN(due, now)) / 1000);
		if ((i + 1) % each == 0)
			all[i / each] = agent_footprint(agent->pid);
	}
	printf("  %u programs in %.1f minutes\n", programs, (double)(monotonic_ns() - began) / 6e10);
	for (unsigned int give_up = 0; agent_files_held(agent->pid, name);)
		keep_waiting(&give_up, "deleted files to be released");
	stop_recorder(agent);

	const struct stacks *stacks = read_stacks("windows");
	uint64_t ticks = ticks_of_programs(stacks, name, ""),
		 named = ticks_of_programs(stacks, name, "^" SPIN "$");

	printf("  %" G_GUINT64_FORMAT " of their %" G_GUINT64_FORMAT " ticks are whole, named and in hot\n",
	       named, ticks);
	assert_level(all);
	assert_in_range(named, MAX(programs, ticks * 9 / 10), ticks);
	assert_in_range(agent_metric("backlog_windows{backend=\"clickhouse\"}"), WINDOWS, UINT32_MAX);
}

LIVE_TESTS(CASE(churn))
