/* Three real agents feed two shards, through the death of one of each. */
#include <signal.h>

#include "fleet/servers.h"
#include "live/support/stacks.h"

#define AGENTS 3

/* The first and the second lie on different shards. */
static const char *const hosts[AGENTS] = { "alpha", "omega", "gamma" };

static struct child *start_agent(int number, const struct server *server)
{
	return start(text("sysprof agent --dir %1$s --host %1$s --label rack=%2$d --window 1 -F 99 %3$s",
			  hosts[number], number, server->option));
}

static void stop_agent(struct child *agent)
{
	kill(agent->pid, SIGTERM);
	succeed(agent);
}

static unsigned int count_files(const char *folder)
{
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	unsigned int count = 0;

	for (const char *name; dir && (name = g_dir_read_name(dir));)
		count += name[0] != '.' && g_str_has_suffix(name, ".sysprof");
	return count;
}

static unsigned int closed(int number)
{
	return count_files(hosts[number]);
}

static unsigned int delivered(int number)
{
	return count_files(text("%s/delivered/clickhouse", hosts[number]));
}

static void wait_for(unsigned int (*count)(int number), int number, unsigned int least, struct child *agent)
{
	for (unsigned int give_up = 0; count(number) < least;) {
		require(!has_ended(agent), "an agent ended: %s", agent->err);
		keep_waiting(&give_up, "an agent's windows");
	}
}

TEST(equals_the_merged_folders)
{
	const char *name = unique_name("fleet");
	struct server *shards[2];
	struct child *agents[AGENTS];

	start_cluster(shards);
	start(text("%s 600000", copy_here("tests/workloads/spin-bfd", name)));
	for (int i = 0; i < AGENTS; i++)
		agents[i] = start_agent(i, shards[i == 2]);
	for (int i = 0; i < AGENTS; i++)
		wait_for(delivered, i, 1, agents[i]);

	/* The third agent loses its own server, and the others a shard behind theirs. */
	kill_server(shards[1]);
	wait_for(closed, 2, closed(2) + 2, agents[2]);
	assert_true(delivered(2) < closed(2));
	kill(agents[1]->pid, SIGKILL);
	finish(agents[1]);
	agents[1] = start_agent(1, shards[0]);
	restart_server(shards[1]);
	for (int i = 0; i < AGENTS; i++)
		wait_for(delivered, i, closed(i) + 1, agents[i]);
	for (int i = 0; i < AGENTS; i++)
		stop_agent(agents[i]);

	/* On a busy machine an agent may leave its last window to its next start. */
	for (int i = 0; i < AGENTS; i++) {
		while (delivered(i) < closed(i)) {
			agents[i] = start_agent(i, shards[0]);
			wait_for(delivered, i, closed(i), agents[i]);
			stop_agent(agents[i]);
		}
	}
	run(text("sysprof merge -o all.sysprof %s %s %s", hosts[0], hosts[1], hosts[2]));

	const char *own_stacks = text("export --format folded --comm %s", name);

	assert_same_lines("report --by host", "all.sysprof", shards[1]);
	assert_same_lines("report --by host --format csv", "all.sysprof", shards[0]);
	assert_same_lines(own_stacks, "all.sysprof", shards[0]);
	assert_same_lines(text("%s --label rack=1", own_stacks), "all.sysprof", shards[1]);
	assert_matches(run(text("sysprof %s %s", own_stacks, shards[0]->option))->out, ";main;a;hot");
	for (int i = 0; i < 2; i++)
		assert_true(sql_number(shards[i], "SELECT count() FROM windows_local") > 0);
}

/* As two clones of one image are. Their windows start at the same instants. */
TEST(hosts_of_one_name_add_up)
{
	struct server *server = start_store(false);
	struct child *agents[2];
	uint64_t ticks = 0;

	start("spin-bfd 600000");
	for (int i = 0; i < 2; i++)
		agents[i] = start(text("sysprof agent --dir %s --host clone --window 200ms -F 99", hosts[i]));
	for (int i = 0; i < 2; i++)
		wait_for(closed, i, 1, agents[i]);
	for (int i = 0; i < 2; i++)
		wait_for(closed, i, closed(i) + 3, agents[i]);
	for (int i = 0; i < 2; i++) {
		stop_agent(agents[i]);
		ticks += json_count(read_json(text("info %s", hosts[i])), "ticks");
		run(text("sysprof fleet push %s %s", server->option, hosts[i]));
	}
	run(text("sysprof merge -o all.sysprof %s %s", hosts[0], hosts[1]));
	run(text("sysprof fleet push %s all.sysprof", server->option));
	assert_int_equal(json_count(read_json("info all.sysprof"), "ticks"), ticks);
	assert_int_equal(json_count(read_json(text("report %s", server->option)), "total_ticks"), ticks);
}

LIVE_TESTS(CASE(equals_the_merged_folders), CASE(hosts_of_one_name_add_up))
