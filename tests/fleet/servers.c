#include "fleet/servers.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define USER(name, password, profile)                                                                        \
	"<" name "><password>" password                                                                      \
	"</password><networks><ip>127.0.0.1</ip></networks><profile>" profile                                \
	"</profile><quota>default</quota></" name ">"
#define SHARD "<shard><replica><host>127.0.0.1</host><port>%d</port></replica></shard>"
#define LAX_PROFILE                                                                                          \
	"<lax><result_overflow_mode>break</result_overflow_mode><max_result_rows>" G_STRINGIFY(              \
		LAX_ROWS) "</max_result_rows></lax>"

/* The default profile would give partial answers, so sysprof has to overrule it. */
static const char common_settings[] =
	"<logger><level>information</level><log>log</log></logger><listen_host>127.0.0.1</listen_host>"
	"<path>./</path><mark_cache_size>268435456</mark_cache_size><users_config>config.xml</users_config>"
	"<profiles><default><skip_unavailable_shards>1</skip_unavailable_shards></default>"
	"<reading><readonly>2</readonly></reading>" LAX_PROFILE "</profiles><quotas><default/></quotas>"
	"<users>" USER("default", "", "default") USER("agent", SERVER_PASSWORD, "default")
		USER("reader", SERVER_PASSWORD, "reading") USER("lax", SERVER_PASSWORD, "lax") "</users>";

/* Below those that the kernel hands to clients, so that none takes it while its server is down. */
static int free_port(void)
{
	static int port;

	for (port = port ?: g_random_int_range(10000, 30000);;) {
		struct sockaddr_in address = { .sin_family = AF_INET,
					       .sin_port = htons(++port),
					       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
		int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
		bool is_free = bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;

		close(fd);
		require(port < UINT16_MAX, "no port is free");
		if (is_free)
			return port;
	}
}

static struct server *plan_server(void)
{
	struct server *server = until_test_ends(g_new0(struct server, 1), g_free);

	/* The servers are reached directly, and with only the credentials that a test gives. */
	setenv("no_proxy", "*", 1);
	unsetenv("SYSPROF_CLICKHOUSE_CREDENTIALS");
	server->http_port = free_port();
	server->native_port = free_port();
	server->folder = text("clickhouse-%d", server->http_port);
	server->url = text("http://127.0.0.1:%d", server->http_port);
	server->option = text("--clickhouse %s", server->url);
	require(mkdir(server->folder, 0700) == 0, "cannot make %s", server->folder);
	return server;
}

/* Its log tells when it listens, so nothing is sent to a port before that is known to be its own. */
void restart_server(struct server *server)
{
	const char *log = text("%s/log", server->folder);

	write_file(log, "");
	server->child = start(
		text("env -C %s %s --config-file=config.xml", server->folder, built("clickhouse/server")));
	for (unsigned int give_up = 0; !strstr(read_file(log), "Ready for connections");) {
		require(!has_ended(server->child), "ClickHouse did not start:\n%s%s", server->child->err,
			read_file(log));
		keep_waiting(&give_up, "ClickHouse to start");
	}
}

static void configure_and_start(struct server *server, const char *more_settings)
{
	write_file(text("%s/config.xml", server->folder),
		   text("<yandex>%s<http_port>%d</http_port><tcp_port>%d</tcp_port>%s</yandex>",
			common_settings, server->http_port, server->native_port, more_settings));
	restart_server(server);
}

struct server *start_store(bool tls)
{
	struct server *server = plan_server();

	server->https_port = tls ? free_port() : 0;
	configure_and_start(
		server,
		tls ? text("<https_port>%d</https_port><openSSL><server><certificateFile>../server.pem"
			   "</certificateFile><privateKeyFile>../server.key</privateKeyFile>"
			   "<verificationMode>none</verificationMode></server></openSSL>",
			   server->https_port)
		    : "");
	run(text("sysprof fleet init %s", server->option));
	return server;
}

void start_shards(struct server **shards, int count)
{
	const char *members = "";

	for (int i = 0; i < count; i++) {
		shards[i] = plan_server();
		members = text("%s" SHARD, members, shards[i]->native_port);
	}
	for (int i = 0; i < count; i++) {
		configure_and_start(
			shards[i],
			text("<remote_servers><" CLUSTER ">%s</" CLUSTER "></remote_servers>", members));
		run(text("sysprof fleet init %s --cluster " CLUSTER, shards[i]->option));
	}
}

void start_cluster(struct server *shards[2])
{
	start_shards(shards, 2);
}

void kill_server(struct server *server)
{
	kill(server->child->pid, SIGKILL);
	finish(server->child);
}

const char *sql(const struct server *server, const char *statement)
{
	write_file("statement.sql", statement);

	const char *out = run(text("curl -qsS --fail-with-body --data-binary @statement.sql "
				   "%s/?database=sysprof&wait_end_of_query=1",
				   server->url))
				  ->out;

	return g_strchomp(until_test_ends(g_strdup(out), g_free));
}

uint64_t sql_number(const struct server *server, const char *statement)
{
	return g_ascii_strtoull(sql(server, statement), NULL, 10);
}

static int compare_lines(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static char **sorted_lines(const char *command)
{
	char **lines = split_text(run(command)->out, "\n");

	qsort(lines, g_strv_length(lines), sizeof(*lines), compare_lines);
	return lines;
}

void assert_same_lines(const char *arguments, const char *files, const struct server *server)
{
	char **wanted = sorted_lines(text("sysprof %s %s", arguments, files));
	char **got = sorted_lines(text("sysprof %s %s", arguments, server->option));

	require(g_strv_length(wanted) > 1, "`%s` has nothing to compare", arguments);
	for (size_t i = 0; wanted[i] || got[i]; i++)
		require(g_strcmp0(wanted[i], got[i]) == 0, "`%s` differs.\nfiles: %s\nstore: %s", arguments,
			wanted[i] ?: "(no more)", got[i] ?: "(no more)");
}
