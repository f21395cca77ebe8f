/* The ClickHouse store, on real servers. The right answer is what the same command says of the files. */
#include <inttypes.h>
#include <sys/stat.h>

#include "fleet/made_up.h"
#include "fleet/servers.h"
#include "live/support/names.h"
#include "live/support/stacks.h"

#define DAY_S 86400
#define FOLDED "export --format folded"
#define TABLE "report --top 0 --format csv"

/* These two lie on different shards. */
#define HOST_A "alpha"
#define HOST_B "omega"

static const char *quoted(const char *word)
{
	return until_test_ends(g_shell_quote(word), g_free);
}

static struct child *push(const struct server *server, const char *files)
{
	return finish(start(text("sh -c 'sysprof fleet push %s %s'", server->option, files)));
}

static struct child *ask(const struct server *server, const char *arguments)
{
	return finish(start(text("sysprof %s %s", arguments, server->option)));
}

static uint64_t ticks_of(const char *arguments)
{
	return json_count(read_json(text("report %s", arguments)), "total_ticks");
}

static const char *plain_window(const char *path, const char *host, uint64_t start_s)
{
	return make_up(path, (struct made_up){ .host = host, .start_s = start_s, .samples = 200 });
}

static void make_mixed_fleet(void)
{
	mkdir("all", 0755);
	make_up("all/1.sysprof", (struct made_up){ HOST_A, "env=prod\nservice=shop\n", MADE_UP_START_S, 3000,
						   .has_faults = true });
	make_up("all/2.sysprof", (struct made_up){ HOST_B, "env=prod\nservice=it's \\' OR 1 --\n",
						   MADE_UP_START_S, 300, .has_faults = true });
	make_up("all/3.sysprof",
		(struct made_up){ HOSTILE, "env=test\n", MADE_UP_START_S + DAY_S, 300, .hz = 99 });
}

TEST(answers_as_files_do)
{
	const char *const questions[] = {
		FOLDED,
		FOLDED " --no-inline --full-names",
		FOLDED " --label env=prod",
		FOLDED " --no-native --event page-faults",
		FOLDED " --comm worker --pid 100,300 --kernel",
		text(FOLDED " --comm %s --library %s", quoted("'\\"), quoted("lib" HOSTILE)),
		text(FOLDED " --focus %s --ignore '^(?<!x)f[34]$'",
		     quoted("'\\); DROP TABLE windows; -- \\\\")),
		TABLE,
		text(TABLE " --label %s --label service=shop --label env=prod",
		     quoted("service=it's \\' OR 1 --")),
		text(TABLE " --by library --user --comm %s", quoted(HOSTILE)),
		TABLE " --by line",
		TABLE " --by bytecode-pair",
		TABLE " --by host",
		TABLE " --by cgroup --focus f5 --no-native",
		TABLE " --by unit",
		TABLE " --by container",
		TABLE " --by user",
		TABLE " --by process -u root -u 33 --tid 101,300,301",
		text(FOLDED " -u db -u %s", quoted(HOSTILE)),
		TABLE " --by process --ignore f5",
		TABLE " --by thread --comm db",
		"report --callers f7 --format csv",
		"report --by host --comm web --user",
	};
	struct server *shards[2];

	start_cluster(shards);
	make_mixed_fleet();
	succeed(push(shards[0], "all/*"));
	for (size_t i = 0; i < G_N_ELEMENTS(questions); i++)
		assert_same_lines(questions[i], "all", shards[i % 2]);

	const char *from_files = run("sysprof report all")->out;
	struct child *first_screen = succeed(ask(shards[0], "report"));

	assert_matches(from_files, ";\\s+lost 21;");
	assert_string_equal(strstr(first_screen->out, "Stats:"), strstr(from_files, "Stats:"));
	assert_matches(first_screen->out, "% +web +whole stacks");
	assert_matches(first_screen->err, "(?s)21 ticks .*were lost.*web: [0-9]+% of ticks are unnamed");
	assert_matches(succeed(ask(shards[0], "report --hints"))->out,
		       "(?s)db: .*stacks are truncated: they pass the limit.*A made-up note");
	assert_true(sql_number(shards[0], "SELECT max(pieces) FROM windows") > 2);

	/* What is summed over hosts must not pass for the first one's. */
	run(text("sysprof export %s -o all.pb.gz", shards[0]->option));
	assert_false(matches(run("sh -c 'zcat all.pb.gz | tr -d \\\\000'")->out, HOST_A "|shop"));
	assert_false(matches(succeed(ask(shards[0], "export --format html"))->out, HOST_A "\"|4294967295"));
	assert_matches(succeed(ask(shards[0], "export --format svg"))->out, ">web<");
}

TEST(chooses_a_unit_a_container_or_a_host)
{
	const char *const alike[][2] = {
		{ "--unit db", "all --comm db" },
		{ "--unit web.service --unit db", "all --pid 100,200,300" },
		{ "--container c0ffee", "all --pid 200" },
		{ "--host " HOST_A " --unit web", "all/1.sysprof --comm web" },
		{ text("--host %s --host " HOST_A, quoted(HOSTILE)), "all/1.sysprof all/3.sysprof" },
	};
	struct server *shards[2];

	start_cluster(shards);
	make_mixed_fleet();
	succeed(push(shards[0], "all/*"));
	for (size_t i = 0; i < G_N_ELEMENTS(alike); i++) {
		assert_true(ticks_of(text("all %s", alike[i][0])) > 0);
		assert_int_equal(ticks_of(text("all %s", alike[i][0])), ticks_of(alike[i][1]));
		assert_same_lines(text(FOLDED " %s", alike[i][0]), "all", shards[i % 2]);
	}
	assert_same_lines(TABLE " --by host --unit db", "all", shards[0]);
	assert_refused(ask(shards[0], "report --host alph"), "no whole window");
	assert_refused(ask(shards[0], "report --container web"), "--container takes an id");
	write_file("stacks.folded", "main;work 3\n");
	assert_refused(start("sysprof report stacks.folded --unit web"), "--unit cannot apply");
}

TEST(refuses_what_it_cannot_answer)
{
	struct server *server = start_store(false);

	assert_refused(ask(server, "report"), "no whole window");
	succeed(push(server, plain_window("a.sysprof", HOST_A, MADE_UP_START_S)));
	assert_refused(ask(server, "report --by cpu"), "keeps no CPU numbers");
	assert_refused(ask(server, "report --by opcode"), "machine code");
	assert_refused(ask(server, "report --since 5m"), "no whole window");
	assert_refused(ask(server, "report --since 300"), "needs a unit");
	assert_refused(ask(server, "report a.sysprof"), "either files or --clickhouse");
	assert_refused(ask(server, "report --label env=none"), "no whole window");
	assert_refused(ask(server, "report --event cycles"), "no event called cycles");
	assert_refused(ask(server, "export -o a.html --source-dir ."), "no instructions");
	assert_refused(ask(server, "diff a.sysprof a.sysprof"), "OLD and NEW are times");
	assert_refused(ask(server, "diff v=1 v=2 --label v=3"), "same key");
	assert_refused(ask(server, "report --clickhouse-database a.b"), "letters, digits and _");
	assert_refused(ask(server, "report --clickhouse-database other"), "Run `sysprof fleet init`");
	assert_refused(ask(server, "fleet init --cluster \"a'b\""), "--cluster takes a name");
	assert_refused(ask(server, "fleet init --cluster absent"), "no cluster called absent");
	assert_refused(ask(server, "fleet prune --keep 30"), "a day or more");

	write_file("stacks.folded", "main;work 3\n");
	write_file("junk.sysprof", "\x89SYSPROFno recording at all");
	plain_window("unset.sysprof", HOST_A, 100);

	struct child *mixed = push(server, "stacks.folded junk.sysprof unset.sysprof a.sysprof");

	assert_int_equal(mixed->status, 3);
	assert_matches(mixed->out, "^refused stacks.folded: .*folded stacks.*\nrefused junk.sysprof: .*\n"
				   "refused unset.sysprof: .*clock was wrong\ndelivered a.sysprof\n$");
}

TEST(keeps_to_its_schema_version)
{
	struct server *server = start_store(false);

	succeed(push(server, plain_window("a.sysprof", HOST_A, MADE_UP_START_S)));
	succeed(ask(server, "fleet init"));
	assert_same_lines(FOLDED, "a.sysprof", server);
	sql(server, "INSERT INTO meta (version) VALUES (2)");

	const char *const commands[] = { "report", "fleet init", "fleet prune --keep 1d",
					 "fleet push a.sysprof" };

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		assert_int_equal(
			assert_refused(ask(server, commands[i]), "schema version 2, .* up to 1")->status, 1);
}

/* Puts back the tables as the first release made them. */
static void undo_upgrade(const struct server *shard)
{
	sql(shard, "ALTER TABLE windows DROP COLUMN `samples.uid`, DROP COLUMN `samples.user`");
	sql(shard, "ALTER TABLE windows_local DROP COLUMN `samples.uid`, DROP COLUMN `samples.user`");
	sql(shard, "DROP TABLE stacks");
	sql(shard, "DROP TABLE stacks_local");
	sql(shard, "CREATE TABLE stacks_local (day Date, host String, id UInt64, process String, stop UInt8, "
		   "flags UInt8, frames Array(UInt64)) ENGINE = ReplacingMergeTree() PARTITION BY day "
		   "ORDER BY id SETTINGS index_granularity = 256");
	sql(shard, "CREATE TABLE stacks AS stacks_local ENGINE = Distributed('" CLUSTER
		   "', 'sysprof', 'stacks_local', sipHash64(host))");
}

TEST(keeps_states_and_wakers_after_an_upgrade)
{
	const char *const questions[] = {
		FOLDED " --event cpu-clock", FOLDED " --event wall", FOLDED " --state waiting --comm db",
		TABLE " --by state",         TABLE " --by waker",    TABLE " --by process --state runnable",
	};
	struct server *shards[2];

	start_cluster(shards);
	undo_upgrade(shards[0]);
	undo_upgrade(shards[1]);
	mkdir("all", 0755);
	succeed(push(shards[0], plain_window("all/1.sysprof", HOST_A, MADE_UP_START_S)));
	assert_same_lines(FOLDED, "all", shards[1]);
	assert_refused(ask(shards[1], "report --by user"),
		       "has no users. Run `sysprof fleet init` on each server");
	make_up("all/2.sysprof", (struct made_up){ HOST_A, "", MADE_UP_START_S + 60, 900, .is_wall = true });
	make_up("all/3.sysprof", (struct made_up){ HOST_B, "", MADE_UP_START_S, 300, .is_wall = true });

	struct child *early = push(shards[0], "all/2.sysprof");

	assert_int_equal(early->status, 1);
	assert_matches(early->err, "Run `sysprof fleet init` on each server");
	for (int i = 0; i < 3; i++)
		succeed(ask(shards[i % 2], "fleet init --cluster " CLUSTER));
	succeed(push(shards[0], "all/[23].sysprof"));
	for (size_t i = 0; i < G_N_ELEMENTS(questions); i++)
		assert_same_lines(questions[i], "all", shards[i % 2]);

	/* The window that came before the upgrade has no users, whether or not its rows are merged with later
	 * ones. */
	for (int merged = 0; merged < 2; merged++) {
		assert_same_lines(FOLDED " --event wall -u root", "all", shards[0]);
		assert_int_equal(ticks_of(text("%s --event cpu-clock -u 0", shards[0]->option)), 0);
		assert_matches(succeed(ask(shards[1], "report --event cpu-clock --by user"))->err,
			       text("the user of %" PRIu64 " ticks is unknown", ticks_of("all/1.sysprof")));
		sql(shards[0], "OPTIMIZE TABLE windows_local FINAL");
		sql(shards[1], "OPTIMIZE TABLE windows_local FINAL");
	}
}

TEST(counts_a_window_once)
{
	struct made_up whole = { .host = HOST_A, .start_s = MADE_UP_START_S, .samples = 3000 }, cut = whole;
	struct server *shards[2];

	cut.samples = 500;
	cut.is_cut = true;
	start_cluster(shards);
	for (int i = 0; i < 2; i++)
		sql(shards[i], "SYSTEM STOP MERGES");
	succeed(push(shards[0], make_up("cut.sysprof", cut)));
	assert_same_lines(FOLDED, "cut.sysprof", shards[1]);
	assert_matches(ask(shards[0], "report")->err, "1 window whose recording was cut off");
	succeed(push(shards[0], make_up("whole.sysprof", whole)));

	uint64_t stacks = sql_number(shards[0], "SELECT count() FROM stacks");
	uint64_t frames = sql_number(shards[0], "SELECT count() FROM frames");

	succeed(push(shards[1], "whole.sysprof cut.sysprof"));
	assert_true(sql_number(shards[0], "SELECT count() FROM windows WHERE piece = 0") == 4);
	assert_true(sql_number(shards[0], "SELECT count() FROM stacks") == stacks);
	assert_true(sql_number(shards[0], "SELECT count() FROM frames") == frames);
	assert_same_lines(FOLDED, "whole.sysprof", shards[0]);

	/* After a shard is added, a retry can land beside another one than its first copy did. */
	int other = sql_number(shards[0], "SELECT count() FROM windows_local") > 0;

	sql(shards[other],
	    text("INSERT INTO windows_local (%1$s) SELECT %1$s FROM windows",
		 sql(shards[0], "SELECT arrayStringConcat(groupArray(name), ',') FROM system.columns "
				"WHERE table = 'windows' AND name != 'copy'")));
	assert_same_lines("report --by host", "whole.sysprof", shards[0]);
	for (int i = 0; i < 2; i++) {
		sql(shards[i], "SYSTEM START MERGES");
		sql(shards[i], "OPTIMIZE TABLE windows_local FINAL");
	}
	assert_same_lines("report --by host", "whole.sysprof", shards[1]);
}

TEST(finishes_half_a_delivery)
{
	struct server *server = start_store(false);
	const char *const tables[] = { "frames", "stacks", "windows" };

	succeed(push(server, plain_window("a.sysprof", HOST_A, MADE_UP_START_S)));
	make_up("b.sysprof",
		(struct made_up){ .host = HOST_B, .start_s = MADE_UP_START_S + DAY_S, .samples = 3000 });
	/* A view answers lookups, and fails inserts. */
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		sql(server, text("RENAME TABLE %s TO aside", tables[i]));
		sql(server, text("CREATE VIEW %s AS SELECT * FROM aside", tables[i]));
		assert_int_equal(
			assert_refused(push(server, "b.sysprof"), "b.sysprof was not delivered")->status, 1);
		sql(server, text("DROP TABLE %s", tables[i]));
		sql(server, text("RENAME TABLE aside TO %s", tables[i]));
		assert_same_lines(FOLDED, "a.sysprof", server);
	}

	/* An insert that was cut off between two rows. */
	succeed(ask(server, "fleet init --clickhouse-database spare"));
	succeed(push(server, "--clickhouse-database spare b.sysprof"));
	sql(server, "INSERT INTO windows SELECT * FROM spare.windows WHERE piece < 2");
	assert_same_lines(FOLDED, "a.sysprof", server);
	assert_matches(ask(server, "report")->err, "leaving out 1 window whose delivery is unfinished");
	succeed(push(server, "b.sysprof"));
	assert_same_lines(FOLDED, "a.sysprof b.sysprof", server);

	sql(server, "ALTER TABLE stacks DROP PARTITION '2025-03-02'");
	assert_refused(ask(server, "report"), "lacks \\d+ of the stacks");
	succeed(push(server, "b.sysprof"));
	assert_same_lines(FOLDED, "a.sysprof b.sysprof", server);

	/* To a reader, this is like a row that is replaced between two of its queries. */
	sql(server,
	    "INSERT INTO windows (day, start_ns, pieces, event, ticks) VALUES ('2025-03-01', " G_STRINGIFY(
		    MADE_UP_START_S) "000000000, 1, 'cpu-clock', 5)");
	assert_refused(ask(server, "report"), "but their samples came to");
}

TEST(gives_no_answer_without_a_shard)
{
	struct server *shards[2];

	start_cluster(shards);
	succeed(push(shards[0], plain_window("a.sysprof", HOST_A, MADE_UP_START_S)));

	int home = sql_number(shards[1], "SELECT count() FROM windows_local") > 0;

	kill_server(shards[!home]);
	assert_refused(ask(shards[home], "report"), "A shard is down");
	assert_refused(ask(shards[!home], "report"), "no answer from");
	assert_int_equal(push(shards[home], plain_window("b.sysprof", HOST_B, MADE_UP_START_S))->status, 1);
	restart_server(shards[!home]);
	succeed(push(shards[home], "b.sysprof"));
	assert_same_lines(FOLDED, "a.sysprof b.sysprof", shards[!home]);
	assert_refused(ask(shards[0], "fleet init"), "was made for --cluster " CLUSTER);
}

TEST(takes_windows_by_their_middle)
{
	struct server *server = start_store(false);

	for (int i = 0; i < 3; i++)
		succeed(push(server, plain_window(text("%d.sysprof", i), HOST_A, MADE_UP_START_S + 60 * i)));
	assert_same_lines(FOLDED " --since 2025-03-01T03:01Z --until 2025-03-01T03:02Z", ".", server);
	assert_false(matches(ask(server, "report --since 2025-03-01T03:01Z")->err, "An edge"));

	const struct {
		const char *since, *until, *files;
	} cases[] = { { "03:00:30", "03:01:30", "0.sysprof" },
		      { "03:00:31", "03:02:31", "1.sysprof 2.sysprof" } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_true(ticks_of(text("%s --since 2025-03-01T%sZ --until 2025-03-01T%sZ", server->option,
					  cases[i].since, cases[i].until)) == ticks_of(cases[i].files));
	assert_matches(
		run(text("env TZ=UTC sysprof report %s --since 2025-03-01T03:00:40", server->option))->err,
		"cuts through 1 window.* from 2025-03-01 03:01:00 UTC to 2025-03-01 03:03:00 UTC");
}

/* Writes a folder of windows with a label of its name, and pushes them as one recording. */
static void make_side(const struct server *server, const char *name, int first_minute, int count,
		      uint32_t hot)
{
	mkdir(name, 0755);
	for (int i = first_minute; i < first_minute + count; i++)
		make_up(text("%s/%02d.sysprof", name, i),
			(struct made_up){ HOST_A, text("side=%s\n", name), MADE_UP_START_S + 60 * i, 300,
					  .hot_percent = hot });
	run(text("sysprof merge -o %1$s.sysprof %1$s", name));
	succeed(push(server, text("%s.sysprof", name)));
}

TEST(compares_times_and_labels)
{
	struct server *server = start_store(false);
	const char *table = "diff --top 0 --format csv";

	make_side(server, "old", 0, 3, 2);
	make_side(server, "new", 3, 4, 20);
	make_side(server, "long", 10, 25, 2);
	make_side(server, "longer", 35, 32, 2);

	const char *wanted = run(text("sysprof %s old new", table))->out;

	assert_matches(wanted, "\n\"regressed\",.*more");
	assert_string_equal(ask(server, text("%s side=old side=new", table))->out, wanted);
	assert_string_equal(
		ask(server, text("%s ..2025-03-01T03:03Z 2025-03-01T03:03Z..2025-03-01T03:10Z", table))->out,
		wanted);

	/* These are summed in stretches, which changes neither their costs nor what is noise. */
	assert_int_equal(ask(server, "diff side=long side=longer --fail-above 50")->status, 0);
	/* No rise stands out, which would give 1, but no amount of data rules out every rise. */
	assert_int_equal(ask(server, "diff side=long side=longer --fail-above 0")->status, 3);
	assert_matches(ask(server, "diff side=long side=new --fail-above 50")->err,
		       "sysprof: regressed grew by");

	json_t *pooled = read_json(text("diff side=long side=longer --basis run %s", server->option));
	json_t *exact = read_json("diff long longer --basis run");

	assert_true(json_count(json_object_get(pooled, "new"), "runs") == 32);
	assert_true(json_equal(json_object_get(pooled, "new"), json_object_get(exact, "new")));
}

TEST(prunes_beside_deliveries)
{
	uint64_t now = g_get_real_time() / G_USEC_PER_SEC, old = now - 40 * DAY_S;
	struct server *shards[2];

	start_cluster(shards);
	mkdir("old", 0755);
	mkdir("new", 0755);
	for (int i = 0; i < 8; i++) {
		plain_window(text("old/%d.sysprof", i), i % 2 ? HOST_A : HOST_B, old - i * 60);
		plain_window(text("new/%d.sysprof", i), i % 2 ? HOST_A : HOST_B, now - i * 60);
	}
	succeed(push(shards[0], "old/[01].sysprof new/[01].sysprof"));
	succeed(ask(shards[0], "fleet init --clickhouse-database spare"));
	succeed(push(shards[0],
		     text("--clickhouse-database spare %s", plain_window("late.sysprof", "late", old))));
	assert_matches(ask(shards[0], "fleet prune --keep 30d --dry-run")->out, "^would drop \\d{4}-");
	assert_same_lines(FOLDED, "old/0.sysprof old/1.sysprof new/0.sysprof new/1.sysprof", shards[0]);

	struct child *late = start(text("sh -c 'sysprof fleet push %s old/* new/*'", shards[1]->option));

	/* One server's pruning hides the old days on both, whatever still arrives for them. */
	assert_matches(succeed(ask(shards[0], "fleet prune --keep 30d"))->out, "^dropped \\d{4}-");
	assert_true(finish(late)->status == 0 || late->status == 3);
	/* The worst that such a race can do: a window arrives just after its stacks have gone. */
	sql(shards[0], "INSERT INTO windows_local SELECT * FROM spare.windows");
	assert_same_lines(FOLDED, "new", shards[1]);
	assert_matches(push(shards[1], "old/7.sysprof")->out, "^refused .* was pruned of all before");
	assert_matches(ask(shards[1], "report --since 2020-01-01")->err, "was pruned of all before");
	for (int i = 0; i < 2; i++)
		succeed(ask(shards[i], "fleet prune --keep 90d"));
	for (const char *const *table = (const char *const[]){ "windows", "stacks", "frames", NULL }; *table;
	     table++)
		assert_true(!sql_number(shards[0],
					text("SELECT count() FROM %s WHERE day < today() - 30", *table)));
	assert_same_lines(FOLDED, "new", shards[0]);
}

TEST(verifies_tls_and_hides_credentials)
{
	for (const char *const *name = (const char *const[]){ "server", "stranger", NULL }; *name; name++)
		run(text(
			"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=%1$s "
			"-addext subjectAltName=IP:127.0.0.1 -keyout %1$s.key -out %1$s.pem",
			*name));

	struct server *server = start_store(true);
	const char *url = text("--clickhouse https://127.0.0.1:%d", server->https_port);
	const char *trusting = text("%s --clickhouse-ca server.pem", url);
	const char *pushing =
		text("sysprof fleet push %s", plain_window("a.sysprof", HOST_A, MADE_UP_START_S));

	assert_refused(start(text("%s %s", pushing, url)), "cannot trust");
	assert_refused(start(text("%s %s --clickhouse-ca stranger.pem", pushing, url)), "cannot trust");
	assert_refused(start(text("%s --clickhouse https://localhost:%d --clickhouse-ca server.pem", pushing,
				  server->https_port)),
		       "cannot trust");
	assert_refused(start(text("%s %s --clickhouse-ca server.pem", pushing, server->option)),
		       "not be encrypted");

	const char *const mistakes[][2] = {
		{ text("%s %s --clickhouse-credentials wrong", pushing, trusting),
		  "Check --clickhouse-credentials" },
		{ text("%s %s --clickhouse-credentials agent:guess", pushing, trusting),
		  "cannot read the credentials" },
		{ text("env SYSPROF_CLICKHOUSE_CREDENTIALS=guess %s %s", pushing, trusting),
		  "USER:PASSWORD" },
		{ text("%s --clickhouse https://agent:guess@127.0.0.1:%d", pushing, server->https_port),
		  "no user, pass" },
		{ text("%s %s/?password=guess", pushing, url), "no user, password or query" },
	};

	write_file("wrong", "agent:guess\n");
	for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++)
		assert_false(matches(assert_refused(start(mistakes[i][0]), mistakes[i][1])->err, "guess"));
	assert_true(!sql_number(server, "SELECT count() FROM frames"));

	const char *as_reader = "env 'SYSPROF_CLICKHOUSE_CREDENTIALS=reader:" SERVER_PASSWORD "'";

	write_file("right", "\xef\xbb\xbf"
			    "agent:" SERVER_PASSWORD "\r\n\r\n");
	assert_refused(start(text("%s %s %s", as_reader, pushing, trusting)), "one that writes readonly=0");
	run(text("%s %s %s --clickhouse-credentials right", as_reader, pushing, trusting));
	assert_string_equal(run(text("%s sysprof " FOLDED " %s", as_reader, trusting))->out,
			    run("sysprof " FOLDED " a.sysprof")->out);
}

/* It answers with the status that the path starts with, and repeats the request's credentials. */
static const char impostor[] = "import http.server\n"
			       "class Handler(http.server.BaseHTTPRequestHandler):\n"
			       "    def do_POST(self):\n"
			       "        self.rfile.read(int(self.headers['Content-Length']))\n"
			       "        self.send_response(int(self.path[1:4]))\n"
			       "        self.send_header('Location', '/500/')\n"
			       "        self.end_headers()\n"
			       "        self.wfile.write(self.headers['Authorization'].encode())\n"
			       "server = http.server.HTTPServer(('127.0.0.1', 0), Handler)\n"
			       "open('port', 'w').write(f'{server.server_port}\\n')\n"
			       "server.serve_forever()\n";

TEST(is_not_fooled_by_another_server)
{
	const char *const cases[][2] = { { "307", "answered 307: Bearer \\*\\*\\*\n" },
					 { "200", "not rows of sysprof's tables" } };

	write_file("impostor.py", impostor);
	write_file("port", "");
	start("python3 impostor.py");
	for (unsigned int give_up = 0; !strchr(read_file("port"), '\n');)
		keep_waiting(&give_up, "the server's port");
	plain_window("a.sysprof", HOST_A, MADE_UP_START_S);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused(start(text("env 'no_proxy=*' 'SYSPROF_CLICKHOUSE_CREDENTIALS=Bearer token' "
					  "sysprof fleet push "
					  "a.sysprof --clickhouse http://127.0.0.1:%s/%s",
					  split_text(read_file("port"), "\n")[0], cases[i][0])),
			       cases[i][1]);
}

TEST(runs_the_manuals_queries)
{
	char **blocks = split_text(read_file(built("docs/schema.md")), "```sql\n");
	struct server *shards[2];

	start_cluster(shards);
	make_mixed_fleet();
	succeed(push(shards[0], "all/* all/*"));
	assert_true(g_strv_length(blocks) > 4);
	for (char **block = blocks + 1; *block; block++) {
		const char *query = split_text(*block, "```")[0];

		require(*sql(shards[0], query), "this has no rows:\n%s", query);
	}

	/* The first is the ticks of each host, and the second those of each function. */
	const char *choice = "all --event cpu-clock --label service=shop";
	json_t *top = json_array_get(
		json_object_get(read_json(text("report %s --no-inline --ignore '^\\[unknown'", choice)),
				"rows"),
		0);

	assert_matches(sql(shards[1], split_text(blocks[1], "```")[0]),
		       text("^" HOST_A "\t%" PRIu64 "\t7\n", ticks_of(choice)));
	assert_matches(sql(shards[1], split_text(blocks[2], "```")[0]),
		       text("(?m)\t%" PRIu64 "$", json_count(top, "self")));
}

LIVE_TESTS(CASE(answers_as_files_do), CASE(chooses_a_unit_a_container_or_a_host),
	   CASE(refuses_what_it_cannot_answer), CASE(keeps_to_its_schema_version),
	   CASE(keeps_states_and_wakers_after_an_upgrade), CASE(counts_a_window_once),
	   CASE(finishes_half_a_delivery), CASE(gives_no_answer_without_a_shard),
	   CASE(takes_windows_by_their_middle), CASE(compares_times_and_labels),
	   CASE(prunes_beside_deliveries), CASE(verifies_tls_and_hides_credentials),
	   CASE(is_not_fooled_by_another_server), CASE(runs_the_manuals_queries))
