/* What is left after a kill, a full disk or a bad copy, and what others can do by leaving things in the way.
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "live/support/generated.h"
#include "live/support/mounts.h"

#define INCOMPLETE "warning: .* is incomplete"
#define PLANTED_BY_OTHER "another user left in a shared folder"

/* What one recorder has: BPF objects by id, and the processes below it by pidfd. */
enum holding {
	PROGRAMS,
	MAPS,
	LINKS,
	HELPERS,
	HOLDING_KINDS
};

static const struct {
	const char *label;
	int (*open_by_id)(uint32_t id);
} bpf_kinds[] = { { "\nprog_id:", bpf_prog_get_fd_by_id },
		  { "\nmap_id:", bpf_map_get_fd_by_id },
		  { "\nlink_id:", bpf_link_get_fd_by_id } };

static void note_bpf_objects(pid_t pid, GArray **held)
{
	g_autoptr(GDir) descriptors = g_dir_open(text("/proc/%d/fdinfo", pid), 0, NULL);

	for (const char *name; (name = g_dir_read_name(descriptors));) {
		g_autofree char *info = NULL;

		g_file_get_contents(text("/proc/%d/fdinfo/%s", pid, name), &info, NULL, NULL);
		for (enum holding kind = 0; info && kind < HELPERS; kind++) {
			const char *found = strstr(info, bpf_kinds[kind].label);
			uint32_t id = found ? strtoul(found + strlen(bpf_kinds[kind].label), NULL, 10) : 0;

			if (id)
				g_array_append_val(held[kind], id);
		}
	}
}

/* A helper may be stuck on a mount for ever, so it must hold nothing of the sampler's. */
static void note_helpers(pid_t parent, GArray *helpers)
{
	g_autofree char *children = NULL;

	g_file_get_contents(text("/proc/%d/task/%d/children", parent, parent), &children, NULL, NULL);
	for (char **child = split_text(g_strstrip(children ?: (char *)text("%s", "")), " "); *child;
	     child++) {
		pid_t pid = (pid_t)strtol(*child, NULL, 10);
		int fd = (int)syscall(SYS_pidfd_open, pid, 0);
		const char *held =
			finish(start(text("sh -c 'cat /proc/%d/maps; ls -l /proc/%d/fd'", pid, pid)))->out;

		require(!matches(held, "anon_inode:(bpf|\\[perf)"), "a helper holds part of the sampler:\n%s",
			held);
		if (fd >= 0)
			g_array_append_val(helpers, fd);
		note_helpers(pid, helpers);
	}
}

static bool is_gone(enum holding kind, uint32_t id)
{
	if (kind == HELPERS)
		return poll(&(struct pollfd){ .fd = (int)id, .events = POLLIN }, 1, 0) == 1 &&
		       !close((int)id);

	int fd = bpf_kinds[kind].open_by_id(id);

	if (fd >= 0)
		close(fd);
	return fd == -ENOENT;
}

static const char *files_here(void)
{
	return run("ls -A --ignore=.stream-*")->out;
}

static void wait_for_saved_ticks(struct child *recorder)
{
	wait_for_file("profile.sysprof", recorder);
	for (unsigned int give_up = 0;
	     !matches(finish(start("sysprof export --format folded"))->out, ";hot "); g_usleep(100000))
		keep_waiting(&give_up, "a chunk with ticks");
}

/* An event holds its program, so that no program is left shows that no event is. */
TEST(nothing_outlives_the_recorder)
{
	int signal = g_str_equal(variant, "SIGKILL") ? SIGKILL : SIGINT;
	struct child *recorder = attach(start("env SECRET=x secretive 600000 -"));
	GArray *held[HOLDING_KINDS];

	for (enum holding kind = 0; kind < HOLDING_KINDS; kind++)
		held[kind] = until_test_ends(g_array_new(FALSE, FALSE, sizeof(uint32_t)),
					     (GDestroyNotify)g_array_unref);
	wait_for_saved_ticks(recorder);
	note_bpf_objects(recorder->pid, held);
	note_helpers(recorder->pid, held[HELPERS]);
	for (enum holding kind = 0; kind < HOLDING_KINDS; kind++)
		assert_true(held[kind]->len && !is_gone(kind, g_array_index(held[kind], uint32_t, 0)));

	kill(recorder->pid, signal);
	finish(recorder);
	for (enum holding kind = 0; kind < HOLDING_KINDS; kind++)
		for (unsigned int i = 0, give_up = 0; i < held[kind]->len; i++)
			while (!is_gone(kind, g_array_index(held[kind], uint32_t, i)))
				keep_waiting(&give_up, "the end of what the recorder had");
	assert_string_equal(files_here(), "profile.sysprof\n");
	assert_int_equal(matches(run("sysprof report")->err, INCOMPLETE), signal == SIGKILL);
	assert_ticks(read_stacks(""), MAIN ";planted_function;hot", 1);
}

TEST(a_kill_at_the_start_leaves_no_file)
{
	write_file("profile.sysprof", "earlier");

	struct child *recorder = start("sysprof record --comm none");

	/* Loading the program takes long, and comes between making the file and naming it. */
	for (unsigned int give_up = 0;
	     !matches(read_file(text("/proc/%d/task/%d/children", recorder->pid, recorder->pid)), "\\d");)
		keep_waiting(&give_up, "the first helper");
	kill(recorder->pid, SIGKILL);
	finish(recorder);
	assert_matches(files_here(), "^(profile\\.sysprof\n)?(profile\\.sysprof\\.old\n)?$");
	assert_matches(shell("grep -lx earlier profile.sysprof*")->out, "profile");
}

TEST(a_full_disk_keeps_the_whole_chunks)
{
	mount_privately("small", "tmpfs", "size=1m");
	require(!symlink("small/out.sysprof", "profile.sysprof"), "symlink: %s", g_strerror(errno));

	struct child *spin = start("spin-bfd 600000");
	struct child *recorder =
		start_recorder(text("sysprof record -F 4999 -o small/out.sysprof -p %d", spin->pid));

	wait_for_saved_ticks(recorder);
	assert_matches(finish(start("dd if=/dev/zero of=small/filler"))->err, "No space left");
	assert_int_equal(finish(recorder)->status, 1);
	assert_matches(recorder->err, "No space left on device\\. Free some space");
	assert_matches(recorder->out, "(?s)Ticks per symbol:.* hot ");
	assert_matches(run("sysprof report")->err, INCOMPLETE);
	assert_ticks(read_stacks(""), SPIN, 1);

	assert_matches(finish(start("sysprof export -o small/out.html"))->err, "No space left");
	assert_refused(start("sysprof record -o small/out.sysprof -- true"), "No space left");
	assert_string_equal(run("ls -A small")->out, "filler\nout.sysprof\n");
}

/* The unit tests try every length and every bit. This is what a user sees of it. */
TEST(a_bad_copy_is_never_taken_for_a_good_one)
{
	uint64_t ticks = ticks_of_chain(record("auto", "spin-bfd 100"), SPIN);
	g_autofree char *bytes = NULL;
	size_t size;

	require(ticks && g_file_get_contents("profile.sysprof", &bytes, &size, NULL), "nothing was recorded");
	assert_true(g_file_set_contents("profile.sysprof", bytes, (gssize)size - 1, NULL));
	assert_matches(run("sysprof report")->err, INCOMPLETE);
	assert_int_equal(ticks_of_chain(read_stacks(""), SPIN), ticks);

	bytes[size / 2] ^= 4;
	assert_true(g_file_set_contents("profile.sysprof", bytes, (gssize)size, NULL));
	assert_refused(start("sysprof report"), "is damaged at byte \\d+");
	assert_refused(start("sysprof merge -o merged.sysprof profile.sysprof"), "is damaged at byte \\d+");
	assert_string_equal(files_here(), "profile.sysprof\n");
}

static void plant(const char *script)
{
	succeed(start_prepared(become_user, text("sh -ec 'cd shared; umask 0; %s'", script)));
}

/* @variant is a command that ends in -o. */
TEST(output_in_a_shared_folder)
{
	run("sysprof record -q -- spin-bfd 20");
	shell("mkdir -m 1777 shared; mkdir -m 700 roots; echo precious >roots/file");
	plant("ln -s ../roots/file link; ln -s ../roots/new dangling; ln -s ../roots folder; mkfifo pipe; "
	      "mkdir theirs; ln -s ../../roots/file theirs/link; : >open; ln -s ../roots/file open.old");

	int pipe = open("shared/pipe", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	static const char *const refused[] = { "link", "dangling", "folder/file", "theirs/link", "pipe" };

	for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
		assert_refused(start(text("sysprof %s shared/%s", variant, refused[i])),
			       PLANTED_BY_OTHER "|it is a symbolic link|it is not a regular file");
	assert_int_equal(read(pipe, &(char){ 0 }, 1), 0);
	close(pipe);

	run(text("sysprof %s shared/open", variant));
	assert_string_equal(run("stat -c %u:%a shared/open")->out, "0:600\n");
	assert_string_equal(shell("ls -A roots; cat roots/file")->out, "file\nprecious\n");
}

TEST(the_agent_in_a_shared_folder)
{
	shell("mkdir -m 1777 shared; mkdir -m 700 roots");
	plant("ln -s ../roots link");
	assert_refused(start("sysprof agent --dir shared/link/windows"), PLANTED_BY_OTHER);
	assert_refused(start("sysprof agent --dir windows --textfile shared/link/health.prom"),
		       PLANTED_BY_OTHER);
	assert_string_equal(run("ls -A roots")->out, "");
}

TEST(a_limit_on_file_size_is_reported)
{
	run("sysprof record -q -- spin-bfd 20");
	assert_refused(start("prlimit --fsize=1000 sysprof export -o page.html"), "File too large");
	assert_string_equal(files_here(), "profile.sysprof\n");
}

LIVE_TESTS(CASE(the_agent_in_a_shared_folder), CASE(a_limit_on_file_size_is_reported),
	   VARIANT(nothing_outlives_the_recorder, "SIGKILL"),
	   VARIANT(nothing_outlives_the_recorder, "SIGINT"), CASE(a_kill_at_the_start_leaves_no_file),
	   CASE(a_full_disk_keeps_the_whole_chunks), CASE(a_bad_copy_is_never_taken_for_a_good_one),
	   VARIANT(output_in_a_shared_folder, "record -q -d 10ms --comm none -o"),
	   VARIANT(output_in_a_shared_folder, "merge profile.sysprof -o"),
	   VARIANT(output_in_a_shared_folder, "symbolize profile.sysprof -o"),
	   VARIANT(output_in_a_shared_folder, "export --format folded -o"),
	   VARIANT(output_in_a_shared_folder, "diff profile.sysprof profile.sysprof --format json -o"))
