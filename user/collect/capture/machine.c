#include "collect/capture/machine.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "collect/capture/privileges.h"
#include "collect/capture/seccomp.h"
#include "collect/source/perf_ring.h"

#define VERSION(major, minor, patch) ((uint64_t)(major) << 32 | (minor) << 16 | (patch))
#define MAX_CPU 65535
#define ROOT_PID_NAMESPACE_INODE 0xeffffffc
#define LEAST_DESCRIPTORS 48
/* cpu-clock never fires more often than every 10 µs. */
#define MAX_TIMER_HZ 100000

static uint64_t parse_version(const char *text)
{
	unsigned int major = 0, minor = 0, patch = 0;

	sscanf(text, "%5u.%4u.%4u", &major, &minor, &patch);
	return VERSION(major, minor, patch);
}

bool machine_check_kernel(GError **error)
{
	struct utsname system;

	uname(&system);
	return parse_version(system.release) >= VERSION(5, 10, 0) ||
	       fail(error, "Linux %s is too old; boot 5.10 or later", system.release);
}

bool machine_check_privileges(GError **error)
{
	if (privileges_include(CAP_SYS_ADMIN) ||
	    (privileges_include(CAP_BPF) && privileges_include(CAP_PERFMON)))
		return seccomp_check_required(error);
	return fail(error, "recording needs root (or CAP_BPF and CAP_PERFMON); %s",
		    geteuid() ? "run it with sudo" : "run the container with --privileged");
}

bool machine_check_btf(GError **error)
{
	return !access("/sys/kernel/btf/vmlinux", R_OK) ||
	       fail(error, "the kernel has no BTF (/sys/kernel/btf/vmlinux); boot one built with "
			   "CONFIG_DEBUG_INFO_BTF=y");
}

/* The event names no CPU and no task, so it is never made. Permission is checked first. */
static bool perf_forbids(uint64_t sample_type)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .sample_type = sample_type,
					      .sample_regs_intr = 1 };

	return perf_open(attributes, UINT32_MAX) < 0 && errno == EPERM;
}

static bool is_locked_down(void)
{
	g_autofree char *modes = NULL;

	if (g_file_get_contents("/sys/kernel/security/lockdown", &modes, NULL, NULL))
		return strstr(modes, "[confidentiality]");
	/* Containers seldom have that file. Lockdown is what forbids a look at the kernel's registers. */
	return perf_forbids(PERF_SAMPLE_REGS_INTR) && !perf_forbids(0);
}

bool machine_check_lockdown(GError **error)
{
	return !is_locked_down() ||
	       fail(error, "kernel lockdown is at confidentiality, which forbids profiling; boot with "
			   "lockdown=integrity");
}

bool machine_check_proc(GError **error)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	return (self && strtol(self, NULL, 10) == getpid()) ||
	       fail(error,
		    "/proc is not that of sysprof's PID namespace; mount it with: mount -t proc proc /proc");
}

bool machine_check_pid_namespace(GError **error)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) || status.st_ino == ROOT_PID_NAMESPACE_INODE ||
	       fail(error,
		    "sysprof is in a PID namespace, as in a container. Processes outside it cannot be "
		    "chosen with -p, and their ticks have pid 0, and no user-space names or callers; run "
		    "it on the host, or with docker run --pid=host");
}

int64_t machine_setting(const char *name, int64_t otherwise)
{
	g_autofree char *path = g_build_filename("/proc/sys/kernel", name, NULL);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? strtoll(text, NULL, 10) : otherwise;
}

int64_t machine_highest_rate(void)
{
	return MIN(machine_setting("perf_event_max_sample_rate", MAX_TIMER_HZ), MAX_TIMER_HZ);
}

bool machine_check_rate(uint32_t hz, GError **error)
{
	int64_t limit = machine_highest_rate();

	return hz <= limit || fail(error,
				   "%u Hz is above the kernel's limit of %" PRId64
				   " Hz (kernel.perf_event_max_sample_rate); lower -F",
				   hz, limit);
}

/* Checked ahead, because libbpf takes a failed probe for a missing feature and then fails in obscure ways. */
bool machine_check_descriptors(uint32_t for_events, GError **error)
{
	uint64_t needed = LEAST_DESCRIPTORS + for_events;
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= needed ||
	       fail(error,
		    "recording needs at least %" PRIu64
		    " file descriptors here; raise the limit with ulimit -n",
		    needed);
}

/* In these versions the read takes a lock that the interrupted code may hold. No probe for that is safe. */
bool kernel_may_freeze(const char *release, const char *version)
{
	/* Debian's release has no patch level. */
	const char *debian = strstr(version, "Debian ");
	uint64_t number = parse_version(debian ? debian + strlen("Debian ") : release);

	return (number >= VERSION(5, 19, 0) && number < VERSION(6, 1, 36)) ||
	       (number >= VERSION(6, 2, 0) && number < VERSION(6, 3, 10));
}

bool machine_check_user_reads(GError **error)
{
	struct utsname system;

	uname(&system);
	return !kernel_may_freeze(system.release, system.version) ||
	       fail(error,
		    "Linux %s can freeze when BPF reads user memory, so stacks come from frame pointers "
		    "alone; "
		    "upgrade to 6.1.36, 6.3.10 or later",
		    system.release);
}

static int compare_cpus(const void *left, const void *right)
{
	return (int)*(const uint32_t *)left - (int)*(const uint32_t *)right;
}

bool cpu_list_has(const GArray *cpus, uint32_t cpu)
{
	return cpus->len && bsearch(&cpu, cpus->data, cpus->len, sizeof(cpu), compare_cpus);
}

bool cpu_list_parse(const char *text, GArray *cpus)
{
	g_auto(GStrv) ranges = g_strsplit(text, ",", -1);
	g_autofree bool *listed = g_new0(bool, MAX_CPU + 1);

	for (char **range = ranges; *range; range++) {
		char *rest = *range, *from = strsep(&rest, "-");
		guint64 first, last;

		if (!g_ascii_string_to_unsigned(g_strstrip(from), 10, 0, MAX_CPU, &first, NULL) ||
		    !g_ascii_string_to_unsigned(rest ? g_strstrip(rest) : from, 10, first, MAX_CPU, &last,
						NULL))
			return false;
		memset(listed + first, true, last - first + 1);
	}
	for (size_t i = 0; i < cpus->len; i++)
		listed[g_array_index(cpus, uint32_t, i)] = true;
	g_array_set_size(cpus, 0);
	for (uint32_t cpu = 0; cpu <= MAX_CPU; cpu++)
		if (listed[cpu])
			g_array_append_val(cpus, cpu);
	return *ranges;
}

GArray *machine_online_cpus(GError **error)
{
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree char *text = NULL;

	if (g_file_get_contents("/sys/devices/system/cpu/online", &text, NULL, NULL) &&
	    cpu_list_parse(text, cpus))
		return g_steal_pointer(&cpus);
	fail(error, "cannot read /sys/devices/system/cpu/online; mount /sys");
	return NULL;
}
