/* The real package under real systemd, in the image that tests/package/image.sh makes. */
#include <linux/capability.h>
#include <unistd.h>

#include "live/support/agent.h"
#include "live/support/generated.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define DROP_INS "/etc/systemd/system/sysprof-agent.service.d"
#define WINDOWS "/var/lib/sysprof"
#define AS_STRANGER                                                                                          \
	"setpriv --reuid " G_STRINGIFY(TEST_UID) " --regid " G_STRINGIFY(TEST_GID) " --clear-groups "

static const char *property(const char *name)
{
	return split_text(run(text("systemctl show --value -p %s sysprof-agent", name))->out, "\n")[0];
}

/* Waits for a metric of the service's, which must not restart meanwhile. */
static void await(const char *metric, double least)
{
	run("ln -sf /run/sysprof/sysprof.prom health.prom");

	const char *process = text("/proc/%s", property("MainPID"));

	for (unsigned int give_up = 0; agent_metric(metric) < least; keep_waiting(&give_up, metric))
		require(!access(process, F_OK), "the service has ended:\n%s",
			run("journalctl -u sysprof-agent")->out);
	assert_string_equal(property("NRestarts"), "0");
}

/* @set is a line of /proc/PID/status, such as CapPrm. */
static bool has_admin(const char *set)
{
	const char *status = read_file(text("/proc/%s/status", property("MainPID")));

	return strtoull(split_text(status, text("\n%s:", set))[1], NULL, 16) >> CAP_SYS_ADMIN & 1;
}

/* This must come first, since it looks at the service as the boot has left it. */
TEST(image_boots_at_paranoid_3)
{
	assert_string_equal(read_file(PARANOID), "3\n");
	await("windows_total", 1);
	assert_true(has_admin("CapEff"));
	assert_false(has_admin("CapAmb"));
}

static void reconfigure(const char *paranoid, const char *drop_in, const char *settings)
{
	run("systemctl stop sysprof-agent");
	run("rm -rf " WINDOWS " " DROP_INS);
	run("mkdir " DROP_INS);
	write_file(DROP_INS "/test.conf", text("[Service]\n%s\n", drop_in));
	write_file(PARANOID, paranoid);
	write_file("/etc/sysprof/agent.conf",
		   text("dir = " WINDOWS
			"\ntextfile = /run/sysprof/sysprof.prom\nwindow = 4s\nfreq = %u\n%s\n",
			test_hz(), settings));
	run("systemctl daemon-reload");
	run("systemctl start sysprof-agent");
	await("windows_total", 1);
}

static const struct scene {
	const char *comm;
	const char *chain;
} scenes[] = {
	{ "mapped", MAIN ";listed;unlisted;enter;" JIT("loop") },
	{ "private-tmp", MAIN ";listed;unlisted;enter;" JIT("loop") },
	{ "by-build-id", SPIN },
	{ "in-a-home", SPIN },
	{ "contained", SPIN },
	{ "brief", SPIN },
	{ "python3", ".*;" JIT("hot") ANY_CALLEES },
};

/* Each program needs something that a line of the unit could hide. Returns the command that runs them. */
static const char *set_the_scenes(void)
{
	unsigned int ms = test_ms();

	run("mkdir -p lower upper work root /home/stranger");
	place("jit", "mapped");
	place("jit", "/usr/local/bin/private-tmp");
	place("spin-bfd", "by-build-id");
	place("static-hot", "/home/stranger/in-a-home");
	place("static-hot", "lower/contained");
	place("static-hot", "lower/brief");
	shell("id=$(readelf -n by-build-id | sed -n \"s|.*Build ID: \\(..\\)|\\1/|p\"); "
	      "install -D by-build-id /usr/lib/debug/.build-id/$id.debug; strip by-build-id; "
	      "cd /home/stranger; cp in-a-home app.debug; "
	      "objcopy --strip-all --add-gnu-debuglink=app.debug in-a-home; "
	      "chown -R " G_STRINGIFY(TEST_UID) " .; chmod -R go= .");
	write_file("spin.py", text("import time\n"
				   "def hot():\n"
				   "    while time.thread_time() < %u / 1000:\n"
				   "        for _ in range(10000): pass\n"
				   "hot()\n",
				   ms));
	write_file("script", text(AS_STRANGER "./mapped listed %u\n"
					      "systemd-run -q -p Type=oneshot --unit shop -p DynamicUser=yes "
					      "/usr/local/bin/private-tmp listed %u\n"
					      "./by-build-id %u\n" AS_STRANGER "/home/stranger/in-a-home %u\n"
					      "unshare --mount sh -ec 'mount -t overlay -o "
					      "lowerdir=lower,upperdir=upper,workdir=work none root; "
					      "exec contain root 30 /brief 50 1 /contained %u'\n"
					      "python3 -I -S spin.py\n",
				  ms, ms, ms, ms, ms));
	return "timeout 120 sh -ex script";
}

TEST(same_names_as_record)
{
	bool is_paranoid = g_str_equal(variant, "paranoid_3");
	const char *command = set_the_scenes();

	reconfigure(is_paranoid ? "3" : "2", g_str_equal(variant, "no_openat2") ? "RestrictSUIDSGID=yes" : "",
		    "");
	assert_int_equal(has_admin("CapPrm"), is_paranoid);
	run(text("sysprof record -q -a -F %u -- %s", test_hz(), command));
	await("last_window_timestamp_seconds", (double)g_get_real_time() / G_USEC_PER_SEC);

	for (const struct scene *scene = scenes; scene < scenes + G_N_ELEMENTS(scenes); scene++) {
		const struct stacks *recorded = stacks_of(scene->comm);
		const struct stacks *served = read_stacks(text(WINDOWS " --comm %s", scene->comm));

		assert_ticks(recorded, scene->chain, enough_ticks());
		assert_ticks(served, scene->chain, enough_ticks());
	}

	json_t *kernel = read_json("info " WINDOWS " --kernel");

	assert_true(json_count(kernel, "named_ticks") > json_count(kernel, "ticks") * 9 / 10);
	assert_matches(run("sysprof report " WINDOWS " --by process --comm private-tmp")->out,
		       "unit shop.service");
}

/* The host's name has to be looked up, which needs more of the system than an address does. */
TEST(delivers)
{
	const char *port = strrchr(start_backend(""), ':');

	write_file("/etc/hosts", "127.0.0.1 localhost backend\n");
	write_file("/etc/sysprof/pyroscope", "agent:secret\n");
	shell("chown root:sysprof /etc/sysprof/pyroscope; chmod 640 /etc/sysprof/pyroscope");
	reconfigure(
		"3", "",
		text("pyroscope = http://backend%s\npyroscope-credentials = /etc/sysprof/pyroscope", port));
	run(text("spin-bfd %u", test_ms()));
	for (unsigned int give_up = 0; !*read_file("received");)
		keep_waiting(&give_up, "a delivery");
	assert_matches(read_file("logins"), "Basic YWdlbnQ6c2VjcmV0");
}

/* The released package made this link at its first installation. */
TEST(upgrade_removes_the_old_drop_in)
{
	reconfigure("3", "", "");

	const char *before = property("MainPID");

	run("ln -s /usr/share/sysprof/paranoid.conf " DROP_INS);
	run("env PATH=/usr/sbin:/usr/bin dpkg --force-confold -i /sysprof.deb");
	assert_string_equal(run("ls " DROP_INS)->out, "test.conf\n");
	assert_string_not_equal(property("MainPID"), before);
	await("windows_total", 1);
}

LIVE_TESTS(CASE(image_boots_at_paranoid_3), VARIANT(same_names_as_record, "paranoid_3"),
	   VARIANT(same_names_as_record, "paranoid_2"), VARIANT(same_names_as_record, "no_openat2"),
	   CASE(delivers), CASE(upgrade_removes_the_old_drop_in))
