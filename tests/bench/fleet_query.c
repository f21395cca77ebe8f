#include "fleet_query.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "figures.h"
#include "fleet/made_up.h"
#include "fleet/servers.h"
#include "live/support/stacks.h"
#include "read/import/importer.h"

#define SERVICES 50
#define HOSTS_EACH 20
#define HOSTS (SERVICES * HOSTS_EACH)
#define MINUTES 60
#define WINDOW_STACKS 500
#define WINDOW_THREADS 20
/* A prime, so that any stride visits distinct ones. */
#define SERVICE_STACKS 2003
#define HZ 19
#define SINGLE_WINDOWS 100
#define ROUNDS 3

/* A service runs its own build of what was recorded, so no two share a stack, or a frame outside the kernel.
 */
struct service {
	const struct profile *recorded;
	struct profile *profile;
	const char *name;
	GHashTable *seen;
	GArray *stacks;
	GArray *samples;
	uint64_t ticks;
};

static profile_id copy_string(const struct service *service, profile_id string)
{
	return profile_add_string(service->profile, profile_string(service->recorded, string));
}

/* Without lines, as the agent records. */
static profile_id copy_stack(const struct service *service, profile_id id)
{
	if (!id)
		return 0;

	const struct profile *from = service->recorded;
	const struct profile_stack *stack = profile_stack(from, id);
	struct profile_function function =
		*profile_function(from, profile_location(from, stack->location)->function);
	const struct profile_library *original = profile_library(from, function.library);
	struct profile_library library = { .name = copy_string(service, original->name),
					   .path = copy_string(service, original->path),
					   .kind = original->kind };
	g_autofree char *build = g_strconcat(profile_string(from, original->build_id),
					     library.kind == CODE_KERNEL ? NULL : service->name, NULL);

	library.build_id = profile_add_string(service->profile, build);
	function.library = profile_add_library(service->profile, &library);
	function.name = copy_string(service, function.name);
	function.linkage_name = copy_string(service, function.linkage_name);

	struct profile_location location = { .function = profile_add_function(service->profile, &function) };
	struct profile_stack copy = { .caller = copy_stack(service, stack->caller) };

	copy.location = profile_add_location(service->profile, &location);
	return profile_add_stack(service->profile, &copy);
}

static bool take_stack(void *context, const struct profile_sample *sample, G_GNUC_UNUSED GError **error)
{
	struct service *service = context;
	profile_id stack = service->stacks->len < SERVICE_STACKS ? copy_stack(service, sample->stack) : 0;

	if (stack && g_hash_table_add(service->seen, GUINT_TO_POINTER(stack)))
		g_array_append_val(service->stacks, stack);
	return true;
}

static void add_window(struct service *service, int host, int minute, GRand *random)
{
	struct profile *profile = service->profile;
	g_autofree char *host_name = g_strdup_printf("%s-%d", service->name, host);
	g_autofree char *labels = g_strdup_printf("env=prod\nservice=%s\n", service->name);
	g_autofree char *unit = g_strdup_printf("/system.slice/%s.service", service->name);
	struct profile_run run = { .host = profile_add_string(profile, host_name), .cpus = 4 };

	run.labels = profile_add_string(profile, labels);
	run.start_ns = (MADE_UP_START_S + 60 * minute) * NS_PER_SECOND;
	run.duration_ns = 60 * NS_PER_SECOND;

	struct profile_event event = { .run = profile_add_run(profile, &run),
				       .hz = HZ,
				       .period = NS_PER_SECOND / HZ };
	struct profile_process process = { .run = event.run,
					   .pid = 1000 + 37 * host,
					   .serial = 1,
					   .name = profile_add_string(profile, service->name) };
	struct profile_cgroup cgroup = { .path = profile_add_string(profile, unit) };
	struct profile_thread thread = { profile_add_process(profile, &process), 0, process.name,
					 .cgroup = profile_add_cgroup(profile, &cgroup) };
	uint32_t at = g_rand_int(random) % SERVICE_STACKS,
		 stride = g_rand_int_range(random, 1, SERVICE_STACKS);

	event.name = profile_add_string(profile, "cpu-clock");

	struct profile_sample sample = { .event = profile_add_event(profile, &event),
					 .has_user_stack = true };

	for (int i = 0; i < WINDOW_STACKS; i++, at = (at + stride) % SERVICE_STACKS) {
		thread.tid = process.pid + g_rand_int(random) % WINDOW_THREADS;
		sample.thread = profile_add_thread(profile, &thread);
		sample.stack = g_array_index(service->stacks, profile_id, at);
		sample.ticks = g_rand_int_range(random, 1, 9);
		sample.weight = sample.ticks * event.period;
		service->ticks += sample.ticks;
		g_array_append_val(service->samples, sample);
	}
}

/* Writes the windows of some hosts of one service from @first_minute on, and returns their ticks. */
static uint64_t replay(const struct profile *recorded, const struct recording *recording, int number,
		       int hosts, int first_minute, int minutes, const char *path)
{
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) stacks = g_array_new(FALSE, FALSE, sizeof(profile_id));
	g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	g_autoptr(GRand) random = g_rand_new_with_seed(number + SERVICES * first_minute);
	struct service service = { recorded, profile, text("service%d", number), seen, stacks, samples, 0 };

	recording_read_samples(recording, take_stack, &service, NULL);
	require(stacks->len == SERVICE_STACKS, "the recording has only %u distinct stacks", stacks->len);
	for (int minute = first_minute; minute < first_minute + minutes; minute++)
		for (int host = 0; host < hosts; host++)
			add_window(&service, host, minute, random);
	save_recording(path, profile, samples, true);
	return service.ticks;
}

static void record_real_programs(void)
{
	write_file(
		"work.cc",
		"#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex(s)); }\n");
	run("sysprof record -q -o real.sysprof -- sh -c 'for o in 0 2; do TMPDIR=. g++ -O$o -c work.cc; "
	    "done'");
}

static double cpu_seconds(const struct server *server)
{
	char **fields = split_text(strrchr(read_file(text("/proc/%d/stat", server->child->pid)), ')'), " ");

	return (g_ascii_strtod(fields[12], NULL) + g_ascii_strtod(fields[13], NULL)) / sysconf(_SC_CLK_TCK);
}

static double time_command(const char *command)
{
	double times[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		double began = now_s();

		run(command);
		times[round] = now_s() - began;
	}
	return median(times);
}

static double sum_of_parts(const struct server *server, const char *column, const char *tables)
{
	return sql_number(server, text("SELECT sum(%s) FROM system.parts WHERE active AND table IN (%s)",
				       column, tables));
}

static void print_sizes(const struct server *server)
{
	double stacks = sum_of_parts(server, "rows", "'stacks'");

	printf("  a host for an hour is %.0f rows with %.0f samples, in %.0f KB on disk\n",
	       sum_of_parts(server, "rows", "'windows'") / HOSTS,
	       (double)sql_number(server, "SELECT sum(length(samples.ticks)) FROM windows") / HOSTS,
	       sum_of_parts(server, "bytes_on_disk", "'windows'") / HOSTS / 1e3);
	printf("  each of %.0f distinct stacks (%s frames deep) takes %.0f bytes a day, with its frames\n",
	       stacks, sql(server, "SELECT round(avg(length(frames))) FROM stacks"),
	       sum_of_parts(server, "bytes_on_disk", "'stacks', 'frames'") / stacks);
}

static void time_questions(const struct server *server, uint64_t ticks)
{
	const char *hour = text("%s --since 2025-03-01T03:00Z --until 2025-03-01T04:00Z", server->option);
	uint64_t reported = json_count(read_json(text("report %s", hour)), "total_ticks");
	double top = time_command(text("sysprof report %s --top 20", hour));

	require(reported == ticks, "the store has %" PRIu64 " of %" PRIu64 " ticks", reported, ticks);
	print_figure("top 20 of an hour of 1,000 hosts", text("%.2f s", top), "<= 5 s", top <= 5);
	for (const char *const *filter =
		     (const char *const[]){ "--label service=service7", "--comm service7", NULL };
	     *filter; filter++) {
		double flame = time_command(text("sysprof export %s %s -o flame.html", hour, *filter));

		print_figure(text("a flame graph, %s", *filter), text("%.2f s", flame), "<= 10 s",
			     flame <= 10);
	}
	printf("  --by host takes %.2f s\n", time_command(text("sysprof report %s --by host", hour)));
}

void measure_fleet_query(void)
{
	struct server *server = start_store(false);
	struct profile *recorded = until_test_ends(profile_create(), (GDestroyNotify)profile_destroy);
	struct child *pushing = NULL;
	uint64_t ticks = 0;

	record_real_programs();

	struct recording *recording = until_test_ends(recording_open("real.sysprof", recorded, NULL),
						      (GDestroyNotify)recording_close);
	double began = now_s();

	assert_non_null(recording);
	for (int i = 0; i < SERVICES; i++) {
		const char *path = text("hour-%d.sysprof", i % 2);

		ticks += replay(recorded, recording, i, HOSTS_EACH, 0, MINUTES, path);
		if (pushing)
			succeed(pushing);
		pushing = start(text("sysprof fleet push %s %s", server->option, path));
	}
	succeed(pushing);
	/* They came a service at a time. Live windows come in the order of time, with all services mixed. */
	sql(server, "OPTIMIZE TABLE windows FINAL");
	printf("  loaded in %.0f s\n", now_s() - began);
	print_sizes(server);
	time_questions(server, ticks);

	/* As agents deliver: a process for each window. */
	double cpu = cpu_seconds(server);

	for (int i = 0; i < SINGLE_WINDOWS; i++) {
		replay(recorded, recording, i % SERVICES, 1, MINUTES + i / SERVICES, 1, "one.sysprof");
		run(text("sysprof fleet push %s one.sysprof", server->option));
	}
	printf("  one window whose stacks are known costs the server %.1f ms of CPU\n",
	       (cpu_seconds(server) - cpu) * 1e3 / SINGLE_WINDOWS);
}
