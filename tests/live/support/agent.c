#include "agent.h"

#include <bpf/bpf.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "sampler.h"

/* The places of cutime and cstime in /proc/PID/stat, after the name. */
#define REAPED_TIMES 13

struct child *start_agent(const char *options)
{
	return start_recorder(text("sysprof agent " AGENT_FILES " %s", options));
}

/* These are polled, so they keep nothing until the test ends. A file that has gone reads as empty. */
G_GNUC_PRINTF(1, 2) static char *contents_of(const char *format, ...)
{
	va_list arguments;
	char *contents;

	va_start(arguments, format);
	g_autofree char *path = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return g_file_get_contents(path, &contents, NULL, NULL) ? contents : g_strdup("");
}

static double number_after(const char *subject, const char *label)
{
	const char *found = strstr(subject, label);

	return found ? g_ascii_strtod(found + strlen(label), NULL) : 0;
}

double agent_metric(const char *name)
{
	g_autofree char *health = contents_of("health.prom");
	g_autofree char *label = g_strdup_printf("\nsysprof_agent_%s ", name);

	return number_after(health, label);
}

void await_metric(struct child *agent, const char *name, double least)
{
	for (unsigned int give_up = 0; agent_metric(name) < least; keep_waiting(&give_up, name))
		require(!has_ended(agent), "the agent ended with status %d:\n%s", agent->status, agent->err);
}

void await_closed_windows(struct child *agent)
{
	await_metric(agent, "last_window_timestamp_seconds",
		     (double)clock_ns(CLOCK_REALTIME) / NS_PER_SECOND);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static GPtrArray *list(const char *folder, const char *suffix)
{
	g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
	GPtrArray *names = g_ptr_array_new_null_terminated(1, g_free, TRUE);

	for (const char *name; entries && (name = g_dir_read_name(entries));)
		if (g_str_has_suffix(name, suffix))
			g_ptr_array_add(names, g_strdup(name));
	g_ptr_array_sort(names, compare_names);
	return names;
}

static GPtrArray *list_in_proc(pid_t pid, const char *name)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/%s", pid, name);

	return list(folder, "");
}

char **list_windows(const char *folder)
{
	GPtrArray *names = until_test_ends(list(folder, ".sysprof"), (GDestroyNotify)g_ptr_array_unref);

	return (char **)names->pdata;
}

uint64_t counter(const json_t *info, const char *key)
{
	return json_count(json_object_get(info, "counters"), key);
}

uint64_t window_start_ms(const char *name)
{
	return json_count(read_json(text("info windows/%s", name)), "start_ns") / NS_PER_MS;
}

void plan_backend(const char *plan)
{
	require(g_file_set_contents("plan", plan, -1, NULL), "cannot write the plan");
}

const char *start_backend(const char *plan)
{
	struct child *server = start(text("/usr/bin/python3 -B '%s'", built("tests/agent/backend.py")));

	plan_backend(plan);
	write_file("asked", "");
	write_file("received", "");
	for (unsigned int give_up = 0; access("url", F_OK); keep_waiting(&give_up, "the backend"))
		require(!has_ended(server), "the backend ended:\n%s", server->err);
	return read_file("url");
}

const char *dead_url(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	close_when_test_ends(fd);
	require(!bind(fd, (struct sockaddr *)&address, sizeof(address)) &&
			!getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }),
		"cannot bind a port: %s", g_strerror(errno));
	return text("http://127.0.0.1:%d", ntohs(address.sin_port));
}

/* A test's child leads a session, which its descendants stay in. */
static uint64_t sum_over_descendants(pid_t pid, uint64_t (*measure)(pid_t pid))
{
	g_autoptr(GPtrArray) names = list("/proc", "");
	uint64_t sum = 0;

	for (size_t i = 0; i < names->len; i++) {
		pid_t other = (pid_t)strtol(names->pdata[i], NULL, 10);

		if (other && other != pid && getsid(other) == pid)
			sum += measure(other);
	}
	return sum;
}

static uint64_t sum_over_descriptors(pid_t pid, uint64_t (*measure)(const char *fdinfo))
{
	g_autoptr(GPtrArray) descriptors = list_in_proc(pid, "fdinfo");
	uint64_t sum = 0;

	for (size_t i = 0; i < descriptors->len; i++) {
		g_autofree char *fdinfo =
			contents_of("/proc/%d/fdinfo/%s", pid, (char *)descriptors->pdata[i]);

		sum += measure(fdinfo);
	}
	return sum;
}

static uint64_t proportional_bytes(pid_t pid)
{
	g_autofree char *rollup = contents_of("/proc/%d/smaps_rollup", pid);

	return (uint64_t)number_after(rollup, "\nPss:") << 10;
}

static uint64_t bpf_bytes(const char *fdinfo)
{
	return (uint64_t)number_after(fdinfo, "\nmemlock:");
}

/* The pages of maps that it has mapped and touched are counted twice. */
uint64_t agent_bytes(pid_t pid)
{
	uint64_t descendants = sum_over_descendants(pid, proportional_bytes);
	g_autofree char *status = contents_of("/proc/%d/status", pid);

	return ((uint64_t)number_after(status, "\nVmRSS:") << 10) + descendants +
	       sum_over_descriptors(pid, bpf_bytes);
}

static uint64_t hash_entries(const char *fdinfo)
{
	if (number_after(fdinfo, "\nmap_type:") != BPF_MAP_TYPE_HASH)
		return 0;

	auto_fd map = bpf_map_get_fd_by_id((uint32_t)number_after(fdinfo, "\nmap_id:"));
	uint32_t room = (uint32_t)number_after(fdinfo, "\nmax_entries:"), count = room;
	g_autofree void *keys = g_malloc_n(room, (size_t)number_after(fdinfo, "\nkey_size:"));
	g_autofree void *values = g_malloc_n(room, (size_t)number_after(fdinfo, "\nvalue_size:"));

	require(!bpf_map_lookup_batch(map, NULL, &(uint64_t){ 0 }, keys, values, &count, NULL) ||
			errno == ENOENT,
		"cannot read a BPF map: %s", g_strerror(errno));
	return count;
}

struct footprint agent_footprint(pid_t pid)
{
	g_autofree char *maps = contents_of("/proc/%d/maps", pid);
	g_auto(GStrv) lines = g_strsplit(maps, "\n", 0);
	g_autoptr(GPtrArray) descriptors = list_in_proc(pid, "fd");

	return (struct footprint){ agent_bytes(pid), g_strv_length(lines), descriptors->len,
				   sum_over_descriptors(pid, hash_entries) };
}

static uint64_t process_cpu_ns(pid_t pid)
{
	g_autofree char *stat = contents_of("/proc/%d/stat", pid);
	g_auto(GStrv) fields = g_strsplit(*stat ? strrchr(stat, ')') + 2 : "", " ", 0);
	clockid_t clock;

	if (g_strv_length(fields) < REAPED_TIMES + 2 || clock_getcpuclockid(pid, &clock))
		return 0;

	uint64_t reaped =
		strtoull(fields[REAPED_TIMES], NULL, 10) + strtoull(fields[REAPED_TIMES + 1], NULL, 10);

	return clock_ns(clock) + reaped * NS_PER_SECOND / sysconf(_SC_CLK_TCK);
}

uint64_t agent_cpu_ns(pid_t pid)
{
	return process_cpu_ns(pid) + sum_over_descendants(pid, process_cpu_ns) + sampler_totals(pid).time_ns;
}

uint64_t agent_files_held(pid_t pid, const char *part)
{
	g_autoptr(GPtrArray) descriptors = list_in_proc(pid, "fd");
	uint64_t count = 0;

	for (size_t i = 0; i < descriptors->len; i++) {
		g_autofree char *link = g_strdup_printf("/proc/%d/fd/%s", pid, (char *)descriptors->pdata[i]);
		g_autofree char *path = g_file_read_link(link, NULL);

		count += path && strstr(path, part);
	}
	return count;
}
