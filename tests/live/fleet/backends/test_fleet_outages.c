/* Deliveries to ClickHouse while a shard is down, and under a user's profile that would lose rows. */
#include <signal.h>

#include "fleet/made_up.h"
#include "fleet/servers.h"
#include "live/support/names.h"

#define FOLDED "export --format folded"

static struct child *push(const struct server *server, const char *files)
{
	return finish(start(text("sysprof fleet push %s %s", server->option, files)));
}

/* A window of a host whose rows go to shard @home of @shards, which are of one weight. */
static const char *window_for(const struct server *server, int home, int shards, int day)
{
	const char *host =
		sql(server, text("SELECT concat('host', toString(number)) AS name FROM numbers(100) "
				 "WHERE sipHash64(name) %% %d = %d LIMIT 1",
				 shards, home));

	return make_up(
		text("%d-%d.sysprof", home, day),
		(struct made_up){ .host = host, .start_s = MADE_UP_START_S + 86400 * day, .samples = 3000 });
}

static uint64_t hosts_on(const struct server *shard)
{
	return sql_number(shard, "SELECT uniqExact(host) FROM windows_local");
}

/* Each window is of another day, and so needs all its own stacks and frames. */
TEST(a_dead_shard_holds_up_only_its_own_hosts)
{
	struct server *shards[3];
	const char *windows[3];

	start_shards(shards, 3);
	for (int i = 0; i < 3; i++)
		windows[i] = window_for(shards[0], i, 3, i);
	kill_server(shards[0]);

	struct child *mixed = push(shards[1], text("%s %s %s", windows[0], windows[1], windows[2]));

	assert_int_equal(mixed->status, 1);
	assert_string_equal(mixed->out, text("delivered %s\ndelivered %s\n", windows[1], windows[2]));
	assert_matches(mixed->err, text("%s is left for later: .*A shard is down", windows[0]));
	assert_refused(start(text("sysprof report %s --host %s", shards[1]->option,
				  sql(shards[1], "SELECT any(host) FROM windows_local"))),
		       "A shard is down");
	restart_server(shards[0]);
	assert_same_lines(FOLDED, text("%s %s", windows[1], windows[2]), shards[0]);
	succeed(push(shards[2], windows[0]));
	assert_same_lines(FOLDED, ".", shards[0]);
	for (int i = 0; i < 3; i++)
		assert_int_equal(hosts_on(shards[i]), 1);
}

/* A stopped process accepts connections and never answers. */
TEST(a_frozen_shard_holds_up_no_host_of_the_other)
{
	struct server *shards[2];

	start_cluster(shards);

	const char *window = window_for(shards[0], 0, 2, 0);

	kill(shards[1]->child->pid, SIGSTOP);

	struct child *pushing = push(shards[0], window);

	kill(shards[1]->child->pid, SIGCONT);
	succeed(pushing);
	assert_same_lines(FOLDED, window, shards[1]);
}

/* Under the user "lax", a limit cuts an answer short with no error. */
TEST(a_limit_in_a_profile_cuts_no_answer)
{
	struct server *server = start_store(false);

	for (int i = 0; i < 2 * LAX_ROWS; i++)
		make_up(text("%d.sysprof", i), (struct made_up){ .host = "alpha",
								 .start_s = MADE_UP_START_S + 60 * i,
								 .samples = 1 });
	run("sysprof merge -o all .");
	succeed(push(server, "all"));
	assert_refused(
		start(text("env 'SYSPROF_CLICKHOUSE_CREDENTIALS=lax:" SERVER_PASSWORD "' sysprof report %s",
			   server->option)),
		"Limit for result exceeded");
}

/*
 * Makes an old server look like one with asynchronous inserts, under a profile that does not wait for them
 * and that has an offset. Such a server confirms an insert at once, and may then lose it.
 */
static const char later_release[] =
	"import http.server, sys, urllib.parse, urllib.request\n"
	"NEW = ['wait_for_async_insert', 'offset']\n"
	"LISTED = f'(SELECT name FROM system.settings UNION ALL SELECT arrayJoin({NEW}) AS name)'\n"
	"class Handler(http.server.BaseHTTPRequestHandler):\n"
	"    def do_POST(self):\n"
	"        body = self.rfile.read(int(self.headers['Content-Length']))\n"
	"        given = dict(urllib.parse.parse_qsl(self.path[2:]))\n"
	"        waits, offset = (given.pop(name, None) for name in NEW)\n"
	"        answer = b''\n"
	"        if waits == '1' if given.get('query', '').startswith('INSERT') else offset == '0':\n"
	"            answer = urllib.request.urlopen(urllib.request.Request(\n"
	"                sys.argv[1] + '/?' + urllib.parse.urlencode(given),\n"
	"                body.replace(b'system.settings', LISTED.encode()),\n"
	"                {'Content-Type': self.headers['Content-Type']})).read()\n"
	"        self.send_response_only(200)\n"
	"        self.end_headers()\n"
	"        self.wfile.write(answer)\n"
	"server = http.server.HTTPServer(('127.0.0.1', 0), Handler)\n"
	"open('port', 'w').write(f'{server.server_port}\\n')\n"
	"server.serve_forever()\n";

TEST(a_later_release_is_told_to_wait_for_its_inserts)
{
	struct server *server = start_store(false);

	write_file("later.py", later_release);
	write_file("port", "");
	start(text("python3 later.py %s", server->url));
	for (unsigned int give_up = 0; !strchr(read_file("port"), '\n');)
		keep_waiting(&give_up, "the proxy's port");

	struct server later = { .option = text("--clickhouse http://127.0.0.1:%s",
					       split_text(read_file("port"), "\n")[0]) };

	succeed(push(&later, window_for(server, 0, 1, 0)));
	assert_same_lines(FOLDED, ".", server);
	assert_same_lines(FOLDED, ".", &later);
}

LIVE_TESTS(CASE(a_dead_shard_holds_up_only_its_own_hosts), CASE(a_frozen_shard_holds_up_no_host_of_the_other),
	   CASE(a_limit_in_a_profile_cuts_no_answer), CASE(a_later_release_is_told_to_wait_for_its_inserts))
