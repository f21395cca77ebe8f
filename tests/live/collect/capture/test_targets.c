/* Each target gets all of its own ticks, and nobody else's. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "live/support/cgroups.h"
#include "live/support/generated.h"
#include "live/support/sampler.h"
#include "live/support/stacks.h"

/* A spin under a name of its own, so that its rows can be told from everything else on the machine. */
static const char *new_spin(void)
{
	const char *name = unique_name("spin");

	copy_here("tests/workloads/spin-bfd", name);
	return name;
}

static const char *spin_command(const char *name)
{
	return text("./%s %u", name, test_ms());
}

/* It outlasts the test. */
static const char *start_bystander(void)
{
	const char *name = new_spin();

	start(text("./%s 600000", name));
	return name;
}

static struct child *start_recording(const char *target)
{
	return start_recorder(text("sysprof record -q -F %u %s", test_hz(), target));
}

static void assert_recorded(const char *name)
{
	assert_chain(read_stacks(text("--comm %s", name)), "hot", SPIN);
}

static void assert_not_recorded(const char *name)
{
	const struct stacks *stacks = read_stacks("");

	for (size_t i = 0; i < stacks->count; i++)
		assert_string_not_equal(stacks->rows[i].comm, name);
}

static struct child *start_stopped_family(void)
{
	struct child *family = start(text("family family %u 1", test_ms()));

	wait_until_stopped(family);
	return family;
}

static void assert_whole_family(void)
{
	const struct stacks *stacks = read_stacks("");

	assert_chain(stacks, "main_thread", MAIN ";family;main_thread" ANY_CALLEES);
	assert_chain(stacks, "early_thread", THREAD ";early_thread" ANY_CALLEES);
	assert_chain(stacks, "late_thread", THREAD ";late_thread" ANY_CALLEES);
	assert_ticks(stacks, MAIN ";family;in_new_process;child;burn_until;hot", enough_ticks());
	assert_chain(stacks, "grandchild",
		     MAIN ";family;in_new_process;child;in_new_process;grandchild" ANY_CALLEES);
}

TEST(machine)
{
	const char *earlier = start_bystander(), *later = new_spin();
	struct child *recorder = start_recording("");

	run(spin_command(later));
	stop_recorder(recorder);
	assert_recorded(earlier);
	assert_recorded(later);
}

TEST(machine_while_command_runs)
{
	const char *bystander = start_bystander(), *command = new_spin();

	run(text("sysprof record -q -F %u -a -- %s", test_hz(), spin_command(command)));
	assert_recorded(bystander);
	assert_recorded(command);
}

TEST(command_and_descendants)
{
	const char *bystander = start_bystander();

	record("auto", text("sh -c 'family family %u; true'", test_ms()));
	assert_whole_family();
	assert_not_recorded(bystander);
}

TEST(pid_with_threads_and_later_children)
{
	const char *bystander = start_bystander();
	struct child *family = start_stopped_family();
	struct child *recorder = start_recording(text("-p %d", family->pid));

	kill(family->pid, SIGCONT);
	succeed(recorder);
	assert_whole_family();
	assert_not_recorded(bystander);
}

/* Starts a shell whose grandchild becomes the spin @name once the file `go` exists. */
static struct child *start_grandparent(const char *name)
{
	write_file("grandchild",
		   text(": >ready; until [ -e go ]; do sleep .02; done; exec %s", spin_command(name)));
	write_file("child", "sh grandchild; :");

	struct child *grandparent = start("sh -c 'sh child; :'");

	wait_for_file("ready", grandparent);
	return grandparent;
}

TEST(pid_with_earlier_descendants)
{
	const char *bystander = start_bystander(), *grandchild = new_spin();
	struct child *recorder = start_recording(text("-p %d", start_grandparent(grandchild)->pid));

	write_file("go", "");
	succeed(recorder);
	assert_recorded(grandchild);
	assert_not_recorded(bystander);
}

TEST(top_takes_earlier_descendants)
{
	const char *grandchild = new_spin();
	pid_t grandparent = start_grandparent(grandchild)->pid;
	struct child *top = start_recorder(text("sysprof top --by process -p %d", grandparent));

	write_file("go", "");
	assert_matches(succeed(top)->out, grandchild);
}

/*
 * Each generation starts the next and waits for it, so some are born while sysprof reads /proc. The last is a
 * target only if none before it was missed.
 */
TEST(no_descendant_is_missed_among_forks)
{
	const char *last = new_spin();

	write_file("generation",
		   text("[ -e recording ] && exec %s; sleep .002; sh generation; :", spin_command(last)));

	struct child *first = start("sh generation");
	struct child *recorder = start_recording(text("-p %d", first->pid));

	write_file("recording", "");
	succeed(recorder);
	assert_recorded(last);
}

static void assert_only_the_first_process(void)
{
	const struct stacks *stacks = read_stacks("");

	assert_chain(stacks, "late_thread", THREAD ";late_thread" ANY_CALLEES);
	assert_int_equal(ticks_under(stacks, "child"), 0);
}

TEST(no_inherit_takes_no_descendant)
{
	const char *earlier = new_spin();
	struct child *family = start_stopped_family();
	struct child *recorder =
		start_recording(text("--no-inherit -p %d,%d", family->pid, start_grandparent(earlier)->pid));

	write_file("go", "");
	kill(family->pid, SIGCONT);
	succeed(recorder);
	assert_only_the_first_process();
	assert_not_recorded(earlier);

	run(text("sysprof record -q -F %u --no-inherit -- family family %u", test_hz(), test_ms()));
	assert_only_the_first_process();
}

TEST(sysprof_is_not_its_own_target)
{
	run(text("sh -c 'sysprof record -q -F %u -p $$ -- spin-bfd %u; :'", test_hz(), test_ms()));
	assert_not_recorded("sysprof-record");
	assert_not_recorded("spin-bfd");
}

/* The recording lasts until the last of them has ended. */
TEST(several_pids)
{
	const char *names[] = { new_spin(), new_spin() };
	struct child *shells[2];

	for (int i = 0; i < 2; i++) {
		shells[i] = start(text("sh -c 'kill -STOP $$; exec %s'", spin_command(names[i])));
		wait_until_stopped(shells[i]);
	}

	struct child *recorder = start_recording(text("-p %d %d", shells[0]->pid, shells[1]->pid));

	for (int i = 0; i < 2; i++) {
		kill(shells[i]->pid, SIGCONT);
		succeed(shells[i]);
	}
	succeed(recorder);
	assert_recorded(names[0]);
	assert_recorded(names[1]);
}

static const char *second_thread(pid_t pid)
{
	g_autoptr(GDir) threads = g_dir_open(text("/proc/%d/task", pid), 0, NULL);
	const char *tid;

	while ((tid = g_dir_read_name(threads)))
		if (strcmp(tid, text("%d", pid)) != 0)
			return text("%s", tid);
	fail_because("process %d has one thread", pid);
}

TEST(thread)
{
	struct child *family = start_stopped_family();
	struct child *recorder = start_recording(text("-t %s", second_thread(family->pid)));

	kill(family->pid, SIGCONT);
	succeed(recorder);

	const struct stacks *stacks = read_stacks("");

	assert_chain(stacks, "hot", THREAD ";early_thread;burn_until;hot");
	assert_int_equal(ticks_under(stacks, "main"), 0);
}

TEST(comm)
{
	const char *bystander = start_bystander(), *wanted = new_spin();
	struct child *recorder = start_recording(text("--comm %s", wanted));
	const char *longer = copy_here("tests/workloads/spin-bfd", text("%sx", wanted));

	run(spin_command(wanted));
	run(text("%s 100", longer));
	stop_recorder(recorder);
	assert_recorded(wanted);
	assert_not_recorded(text("%sx", wanted));
	assert_not_recorded(bystander);
}

static void spin_in_cgroup(const char *cgroup, const char *name)
{
	run(text("sh -c 'echo $$ >%s/cgroup.procs && exec %s'", cgroup, spin_command(name)));
}

TEST(cgroup_and_those_below)
{
	const char *outer = new_cgroup(cgroup2_mount()), *inner = new_cgroup(outer);
	const char *bystander = start_bystander(), *in_outer = new_spin(), *in_inner = new_spin();
	struct child *recorder = start_recording(text("--cgroup %s", outer));

	spin_in_cgroup(outer, in_outer);
	spin_in_cgroup(inner, in_inner);
	stop_recorder(recorder);
	assert_recorded(in_outer);
	assert_recorded(in_inner);
	assert_not_recorded(bystander);
}

/* A machine that has only cgroup v2 runs the variant for v1 on that too. */
static const char *new_slice(const char *type)
{
	return new_cgroup(cgroup_mount(type) ?: cgroup2_mount());
}

/* A restart removes a cgroup and makes another of that name. The spins run in a cgroup below it. */
static void assert_followed_through_restart(const char *slice, const char *target, const char *group,
					    const char *neighbour)
{
	const char *outer = named_cgroup(slice, group), *inner = new_cgroup(outer);
	const char *before = new_spin(), *after = new_spin(), *bystander = new_spin();
	struct child *recorder = start_recording(target);

	spin_in_cgroup(inner, before);
	assert_int_equal(rmdir(inner), 0);
	assert_int_equal(rmdir(outer), 0);
	spin_in_cgroup(new_cgroup(named_cgroup(slice, group)), after);
	spin_in_cgroup(named_cgroup(slice, neighbour), bystander);
	stop_recorder(recorder);
	assert_recorded(before);
	assert_recorded(after);
	assert_not_recorded(bystander);
}

TEST(unit_through_restart)
{
	const char *name = unique_name("web");

	assert_followed_through_restart(new_slice(variant), text("--unit %s", name), text("%s.service", name),
					text("%s2.service", name));
}

static const char *new_container_id(void)
{
	return until_test_ends(g_compute_checksum_for_string(G_CHECKSUM_SHA256, unique_name("id"), -1),
			       g_free);
}

TEST(container_through_restart)
{
	const char *id = new_container_id();

	assert_followed_through_restart(new_slice(variant), text("--container %.12s", id),
					text("libpod-%s.scope", id), text("libpod-conmon-%s.scope", id));
}

TEST(container_that_starts_later)
{
	const char *id = new_container_id(), *spin = new_spin(), *bystander = start_bystander();
	struct child *recorder = start_recording(text("--container %s", id));

	spin_in_cgroup(named_cgroup(new_cgroup(cgroup2_mount()), id), spin);
	stop_recorder(recorder);
	assert_recorded(spin);
	assert_not_recorded(bystander);
	assert_matches(run("sysprof report --by container")->out, text("100.0%%  %.12s ", id));
}

TEST(user)
{
	const char *bystander = start_bystander(), *wanted = new_spin();
	struct child *recorder = start_recording(text("-u %d", TEST_UID));

	succeed(start_prepared(become_user, spin_command(wanted)));
	stop_recorder(recorder);
	assert_recorded(wanted);
	assert_not_recorded(bystander);
	assert_chain(read_stacks(text("-u %d --comm %s", TEST_UID, wanted)), "hot", SPIN);
	assert_int_equal(read_stacks("-u root")->count, 0);
}

TEST(output_that_names_an_export)
{
	const char *spin = new_spin();

	assert_matches(run(text("sysprof record -F %u -o x.svg -- %s", test_hz(), spin_command(spin)))->err,
		       "Saved x.svg.sysprof .*open x.svg");
	assert_matches(run("cat x.svg")->out, "(?s)<svg.*>hot<");
	assert_chain(read_stacks("x.svg.sysprof"), "hot", SPIN);
	run("mkdir folder.svg");

	struct child *failed = finish(start("sysprof record -q -o folder.svg -- true"));

	assert_int_equal(failed->status, 1);
	assert_matches(failed->err, "folder.svg was not made, but the recording is saved");
}

TEST(cpu)
{
	const char *chosen = new_spin(), *elsewhere = new_spin();
	int first, last;

	usable_cpus(&first, &last);
	if (first == last)
		skip_because("there is only one CPU");

	struct child *recorder = start_recording(text("-C %d", last));
	/* The program gets its name at exec, when it has already moved. */
	struct child *other = start(text("taskset -c %d %s", first, spin_command(elsewhere)));

	run(text("taskset -c %d %s", last, spin_command(chosen)));
	succeed(other);
	stop_recorder(recorder);
	assert_recorded(chosen);
	assert_not_recorded(elsewhere);
}

LIVE_TESTS(CASE(machine), CASE(machine_while_command_runs), CASE(command_and_descendants),
	   CASE(pid_with_threads_and_later_children), CASE(pid_with_earlier_descendants),
	   CASE(top_takes_earlier_descendants), CASE(no_descendant_is_missed_among_forks),
	   CASE(no_inherit_takes_no_descendant), CASE(sysprof_is_not_its_own_target), CASE(several_pids),
	   CASE(thread), CASE(comm), CASE(cgroup_and_those_below), VARIANT(unit_through_restart, "cgroup2"),
	   VARIANT(container_through_restart, "cgroup"), CASE(container_that_starts_later), CASE(user),
	   CASE(output_that_names_an_export), CASE(cpu))
