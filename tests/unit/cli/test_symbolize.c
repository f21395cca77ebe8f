/* `sysprof symbolize` on recordings whose binaries are gone, and debuginfod. */
#include "unit/support/names_rig.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "cli/cli.h"
#include "io/new_file.h"
#include "profile/format/writer.h"
#include "read/import/importer.h"

#define TICKS 1000
#define PORT 8002

/* Each tick is at @location, at a time and on a CPU of its own. */
static void save(struct profile *profile, profile_id location, const char *path)
{
	auto_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0640);
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, profile, NULL);
	profile_id process = profile_add_process(profile, &(struct profile_process){ .run = 1, .pid = 7 });
	struct profile_sample sample = {
		.ticks = 1,
		.weight = 5,
		.event = profile_add_event(profile, &(struct profile_event){ .run = 1, .period = 5 }),
		.thread =
			profile_add_thread(profile, &(struct profile_thread){ .process = process, .tid = 7 }),
		.stack = profile_add_stack(profile, &(struct profile_stack){ .location = location }),
	};

	for (; sample.cpu < TICKS; sample.cpu++, sample.time_ns += 1000000)
		assert_true(recording_writer_add(writer, &sample, NULL));
	assert_true(recording_writer_finish(writer, NULL));
}

static void record(const char *program, const char *path)
{
	shell("cp %s gone", program);
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("gone");
	profile_id location = rig_locate(rig, binary, symbol_address("full1", "mark"));

	rig_finish(rig);
	save(rig->profile, location, path);
	/* Another build now has its path. */
	shell("rm gone; cp full2 gone");
}

struct replay {
	uint32_t ticks;
	profile_id stack;
};

static bool check_sample(void *context, const struct profile_sample *sample, GError **error G_GNUC_UNUSED)
{
	struct replay *replay = context;

	assert_int_equal(sample->time_ns, replay->ticks * UINT64_C(1000000));
	assert_int_equal(sample->cpu, replay->ticks++);
	replay->stack = sample->stack;
	return true;
}

static const char *chain_in(const char *path)
{
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(Recording) recording = recording_open(path, profile, NULL);
	struct replay replay = { 0 };

	assert_non_null(recording);
	assert_true(recording_read_samples(recording, check_sample, &replay, NULL));
	assert_int_equal(replay.ticks, TICKS);
	return chain_at(profile, profile_stack(profile, replay.stack)->location);
}

static int symbolize(const char *arguments)
{
	g_auto(GStrv) words = g_strsplit(keep_string(g_strconcat("symbolize -q ", arguments, NULL)), " ", 0);

	return command_symbolize((int)g_strv_length(words), words);
}

static void names_are_added_by_build_id(void **state G_GNUC_UNUSED)
{
	shell("mkdir wrong right; cp debug2 full2 wrong; cp debug1 right");
	record("bare1", "a.sysprof");
	assert_int_equal(symbolize("a.sysprof --debug-dir wrong"), 0);
	assert_string_equal(chain_in("a.sysprof"), "");
	shell("echo in the way >b.sysprof");
	assert_int_equal(symbolize("a.sysprof --debug-dir wrong --debug-dir right -o b.sysprof"), 0);
	shell("grep -x 'in the way' b.sysprof.old && rm b.sysprof.old");
	assert_string_equal(chain_in("a.sysprof"), "");
	assert_string_equal(chain_in("b.sysprof"), WHOLE_CHAIN);
	shell("chmod 640 a.sysprof; ln -s a.sysprof link");
	assert_int_equal(symbolize("link --debug-dir right"), 0);
	assert_string_equal(chain_in("a.sysprof"), WHOLE_CHAIN);
	assert_string_equal(shell("stat -c %%a a.sysprof*"), "640");
}

static const char *notes_in(const char *path)
{
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(Recording) recording = recording_open(path, profile, NULL);

	assert_non_null(recording);
	return all_notes(profile);
}

static void a_note_goes_when_it_is_put_right(void **state G_GNUC_UNUSED)
{
	shell("mkdir noted cure; cp debug1 cure; cp debug1 noted/p.debug;"
	      "objcopy --add-gnu-debuglink=noted/p.debug bare1 noted/p; cp debug2 noted/p.debug");
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary(keep_string(g_canonicalize_filename("noted/p", NULL)));
	profile_id location = rig_locate(rig, binary, symbol_address("full1", "mark"));

	rig_finish(rig);
	profile_add_note(
		rig->profile,
		&(struct profile_note){ .run = 1, .text = profile_add_string(rig->profile, "Still true.") });
	save(rig->profile, location, "noted.sysprof");
	shell("rm -r noted");
	assert_int_equal(symbolize("noted.sysprof"), 0);
	assert_contains(notes_in("noted.sysprof"), "belongs to another build");
	assert_int_equal(symbolize("noted.sysprof --debug-dir cure"), 0);
	assert_string_equal(chain_in("noted.sysprof"), WHOLE_CHAIN);
	assert_string_equal(notes_in("noted.sysprof"), "Still true.\n");
}

static void names_already_there_stay(void **state G_GNUC_UNUSED)
{
	shell("mkdir renamed; strip -g full1 -o no-dwarf; objcopy --redefine-sym hot=other full1 "
	      "renamed/program");
	record("no-dwarf", "a.sysprof");
	assert_int_equal(symbolize("a.sysprof"), 0);
	assert_string_equal(chain_in("a.sysprof"), "hot");
	assert_int_equal(symbolize("a.sysprof --debug-dir renamed"), 0);
	assert_string_equal(chain_in("a.sysprof"), WHOLE_CHAIN);
}

static void a_file_that_was_unreadable_is_named_from_its_offsets(void **state G_GNUC_UNUSED)
{
	shell("mkdir offsets; cc -O1 -g -no-pie -Wl,--build-id \"$SRC/inlined.c\" -o offsets/program; cp "
	      "offsets/program cut");
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("cut");

	shell(": >cut");
	save(rig->profile, rig_locate(rig, binary, symbol_address("offsets/program", "mark")), "a.sysprof");
	assert_string_equal(chain_in("a.sysprof"), "");
	assert_int_equal(symbolize("a.sysprof --debug-dir offsets"), 0);
	assert_string_equal(chain_in("a.sysprof"), WHOLE_CHAIN);
}

static void a_failure_harms_nothing(void **state G_GNUC_UNUSED)
{
	record("bare1", "a.sysprof");
	shell("truncate -s -1 a.sysprof; cp a.sysprof before; mkfifo pipe");
	assert_int_equal(symbolize("a.sysprof"), 1);
	assert_int_equal(symbolize("a.sysprof -o pipe"), 1);
	assert_int_equal(symbolize("a.sysprof -o no/such/folder"), 1);
	assert_int_equal(symbolize("full1 -o a.sysprof"), 1);
	shell("cmp a.sysprof before; test -p pipe");
	assert_int_equal(symbolize("a.sysprof -o b.sysprof"), 0);
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(Recording) recording = recording_open("b.sysprof", profile, NULL);

	assert_false(recording_facts(recording)->complete);
}

#define WINDOW(minute) "20250301T03" minute "00.000Z_60.000s_alpha.sysprof"

static void each_window_of_a_folder_gains_and_keeps_its_marks(void **state G_GNUC_UNUSED)
{
	shell("mkdir -p agent/delivered/pyroscope agent/partial/pyroscope symbols; cp debug1 symbols");
	record("bare1", "agent/" WINDOW("00"));
	record("bare1", "agent/" WINDOW("01"));
	record("full1", "agent/" WINDOW("02"));
	shell("touch agent/delivered/pyroscope/" WINDOW("00") " agent/partial/pyroscope/" WINDOW("00"));
	shell("ln agent/" WINDOW("02") " whole; cp agent/" WINDOW("00") " agent/.open; find agent >listed");
	assert_int_equal(symbolize("agent --debug-dir symbols"), 0);
	assert_string_equal(chain_in("agent/" WINDOW("00")), WHOLE_CHAIN);
	assert_string_equal(chain_in("agent/" WINDOW("01")), WHOLE_CHAIN);
	assert_string_equal(chain_in("agent/.open"), "");
	shell("test whole -ef agent/" WINDOW("02"));
	assert_string_equal(shell("find agent | sort"), shell("sort listed"));
}

static void a_half_delivered_or_damaged_window_is_left_and_the_rest_are_done(void **state G_GNUC_UNUSED)
{
	shell("mkdir -p busy/partial/pyroscope found; cp debug1 found; echo 'a;b 1' >busy/" WINDOW("02"));
	record("bare1", "busy/" WINDOW("00"));
	record("bare1", "busy/" WINDOW("01"));
	shell("touch busy/partial/pyroscope/" WINDOW("00"));
	assert_int_equal(symbolize("busy --debug-dir found"), 1);
	assert_string_equal(chain_in("busy/" WINDOW("00")), "");
	assert_string_equal(chain_in("busy/" WINDOW("01")), WHOLE_CHAIN);
	assert_string_equal(shell("cat busy/" WINDOW("02")), "a;b 1");
}

static void a_file_that_was_deleted_meanwhile_stays_deleted(void **state G_GNUC_UNUSED)
{
	struct new_file file;

	shell("mkdir pruned; touch pruned/window");
	assert_true(new_file_init(&file, keep_string(g_canonicalize_filename("pruned/window", NULL)), 0600));
	shell("rm pruned/window");
	assert_false(new_file_replace(&file));
	new_file_deinit(&file);
	assert_string_equal(shell("ls -A pruned"), "");
}

static void write_setting(const char *path, const char *text)
{
	auto_fd fd = open(path, O_WRONLY);

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

/* debuginfod listens on every address, so it gets a network that has only loopback. */
static bool enter_private_network(void)
{
	const char *users = keep_string(g_strdup_printf("%u %u 1", getuid(), getuid()));
	const char *groups = keep_string(g_strdup_printf("%u %u 1", getgid(), getgid()));

	if (unshare(CLONE_NEWNET)) {
		if (unshare(CLONE_NEWUSER | CLONE_NEWNET) || access("/proc/self/setgroups", W_OK))
			return false;
		write_setting("/proc/self/setgroups", "deny");
		write_setting("/proc/self/uid_map", users);
		write_setting("/proc/self/gid_map", groups);
	}
	auto_fd handle = socket(AF_INET, SOCK_DGRAM, 0);

	return !ioctl(handle, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP });
}

static void die_with_parent(void *unused G_GNUC_UNUSED)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* It serves build 1 and the dwz file that goes with it. */
static pid_t start_debuginfod(void)
{
	const char *command[] = { "debuginfod",      "-d", ":memory:", "-p",
				  G_STRINGIFY(PORT), "-F", "served",   NULL };
	pid_t server = 0;

	shell("mkdir served; cp debug1 debug2 served; cd served; dwz -m common -M /nowhere debug1 debug2; rm "
	      "debug2");
	assert_true(g_spawn_async(NULL, (char **)command, NULL,
				  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
					  G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
				  die_with_parent, NULL, &server, NULL));
	g_setenv("DEBUGINFOD_URLS", "http://127.0.0.1:" G_STRINGIFY(PORT), TRUE);
	g_setenv("DEBUGINFOD_CACHE_PATH", keep_string(g_canonicalize_filename("cache", NULL)), TRUE);
	g_setenv("no_proxy", "*", TRUE);
	g_unsetenv("SUDO_UID");
	shell("for file in served/*; do for try in $(seq 300); do"
	      "  rm -rf cache; debuginfod-find debuginfo $file 2>/dev/null && continue 2; sleep 0.1;"
	      "done; exit 1; done; rm -r cache");
	return server;
}

static void download_while_recording(void)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) served = open_binary("bare1");
	g_autoptr(Binary) unknown = open_binary("bare2");

	symbolizer_use_debuginfod(rig->symbolizer);
	profile_id found = rig_locate(rig, served, symbol_address("full1", "mark"));
	profile_id missing = rig_locate(rig, unknown, symbol_address("full2", "mark"));

	symbolizer_forget(rig->symbolizer, served);
	rig_finish(rig);
	assert_string_equal(chain_at(rig->profile, found), WHOLE_CHAIN);
	assert_string_equal(rig_name_at(rig, served, symbol_address("full1", "main")), "main");
	assert_string_equal(chain_at(rig->profile, missing), "");
	assert_contains(all_notes(rig->profile), "bare2: debuginfod gave no debug file");
}

static void debuginfod_is_asked_only_on_request(void **state G_GNUC_UNUSED)
{
	if (!enter_private_network()) {
		print_error("This test needs the right to make a network namespace.\n");
		assert_null(getenv("CI"));
		skip();
	}
	pid_t server = start_debuginfod();

	record("bare1", "a.sysprof");
	assert_int_equal(symbolize("a.sysprof"), 0);
	assert_string_equal(chain_in("a.sysprof"), "");
	shell("test ! -e cache");
	assert_int_equal(symbolize("a.sysprof --debuginfod"), 0);
	assert_string_equal(chain_in("a.sysprof"), WHOLE_CHAIN);
	download_while_recording();
	kill(server, SIGKILL);
	waitpid(server, NULL, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_added_by_build_id),
		cmocka_unit_test(a_note_goes_when_it_is_put_right),
		cmocka_unit_test(names_already_there_stay),
		cmocka_unit_test(a_file_that_was_unreadable_is_named_from_its_offsets),
		cmocka_unit_test(a_failure_harms_nothing),
		cmocka_unit_test(each_window_of_a_folder_gains_and_keeps_its_marks),
		cmocka_unit_test(a_half_delivered_or_damaged_window_is_left_and_the_rest_are_done),
		cmocka_unit_test(a_file_that_was_deleted_meanwhile_stays_deleted),
		cmocka_unit_test(debuginfod_is_asked_only_on_request),
	};

	return cmocka_run_group_tests(tests, scratch_enter_with_builds, scratch_leave);
}
