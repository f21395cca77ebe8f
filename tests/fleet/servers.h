/* Real ClickHouse servers on loopback, which last until the test ends. */
#pragma once

#include "live/support/child.h"

#define CLUSTER "pair"

/* Besides "default", who has none, these users have this password. "reader" has readonly=2. */
#define SERVER_PASSWORD "open sesame: 7/8"
/* So has "lax", whose answers silently end after about this many rows. */
#define LAX_ROWS 300

struct server {
	struct child *child;
	const char *folder;
	const char *url;
	const char *option; /* "--clickhouse URL" */
	int http_port, native_port, https_port;
};

/* With a store in it. With @tls it also serves HTTPS, with server.pem and server.key of the test's folder. */
struct server *start_store(bool tls);

/* With a store. */
void start_shards(struct server **shards, int count);
void start_cluster(struct server *shards[2]);

void kill_server(struct server *server);
void restart_server(struct server *server);

/* The answer, with no line feed at its end. An error fails the test. */
const char *sql(const struct server *server, const char *statement);
uint64_t sql_number(const struct server *server, const char *statement);

/* Whether `sysprof @arguments` prints the same lines for @files as for the store, in any order. */
void assert_same_lines(const char *arguments, const char *files, const struct server *server);
