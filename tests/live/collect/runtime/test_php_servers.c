/*
 * PHP under php-fpm and in Apache. SYSPROF_TEST_PHP_FPM names php-fpm in a folder where Debian's packages of
 * those, of nginx and of DokuWiki are unpacked. Each server has its own configuration, in the test's folder.
 */
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "live/support/php.h"

#define WIKI_REQUESTS 30

static const char *unpacked(const char *path)
{
	const char *fpm = getenv("SYSPROF_TEST_PHP_FPM");

	if (!fpm)
		skip_because("`make test-php_servers` fetches the servers");
	return text("%s/%s", split_text(fpm, "/usr/sbin/")[0], path);
}

static const char *here(void)
{
	return until_test_ends(g_get_current_dir(), g_free);
}

/* Returns once the server's log has @ready. The workers that it has forked by then are recorded too. */
static struct child *start_server(const char *command, const char *log, const char *ready)
{
	struct child *server = start(command);

	wait_for_log(log, ready, server);
	return server;
}

static struct child *start_fpm(const char *mode)
{
	const char *fpm = unpacked("usr/sbin/php-fpm8.2");

	write_file("fpm.conf", text("error_log = %1$s/fpm.log\n[pool]\nlisten = %1$s/fpm.socket\n"
				    "pm = static\npm.max_children = 2\npm.max_requests = 100\n",
				    here()));
	interpreter_of(&(struct language){ .variable = "SYSPROF_TEST_PHP_FPM" });
	return start_server(
		text("%s -F -R -y fpm.conf %s -d extension=mbstring -d extension=xml -d extension=ctype "
		     "-d include_path=.:%s -d auto_prepend_file=%s/prepend.php -d allow_url_fopen=0 "
		     "-d disable_functions=fsockopen,stream_socket_client -d session.save_path=%s",
		     fpm, php_options(fpm, mode), unpacked("usr/share/php"), here(), here()),
		"fpm.log", "ready to handle connections");
}

static void start_nginx(const char *script)
{
	write_file("nginx.conf", text("daemon off; master_process off; user root; pid nginx.pid; error_log "
				      "nginx.log notice; events {}\n"
				      "http { access_log off; client_body_temp_path .; fastcgi_temp_path .; "
				      "proxy_temp_path .;\n"
				      "scgi_temp_path .; uwsgi_temp_path .; server { listen "
				      "unix:%1$s/nginx.socket; location / {\n"
				      "include %2$s; fastcgi_param SCRIPT_FILENAME %3$s; fastcgi_pass "
				      "unix:%1$s/fpm.socket; } } }\n",
				      here(), unpacked("etc/nginx/fastcgi_params"), script));
	start_server(text("%s -p %s -e nginx.log -c nginx.conf", unpacked("usr/sbin/nginx"), here()),
		     "nginx.log", "getrlimit");
}

/* Records @server and its workers, those that it has and those that it forks. */
static struct child *record_server(const struct child *server)
{
	char *workers = until_test_ends(
		g_strdup(read_file(text("/proc/%1$d/task/%1$d/children", server->pid))), g_free);

	return start_recorder(text("sysprof record -F %u -p %d%s%s", test_hz(), server->pid,
				   *workers ? "," : "", g_strdelimit(g_strchomp(workers), " ", ',')));
}

TEST(requests_under_fpm)
{
	write_file("prepend.php", "");

	struct child *fpm = start_fpm("plain");

	start_nginx(built("tests/workloads/scenes.php"));

	struct child *recorder = record_server(fpm);

	make_requests("--unix-socket nginx.socket http://localhost/");
	stop_recorder(recorder);
	assert_requests(read_stacks(""), "_start;__libc_start_main");
}

static unsigned int unused_port(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	require(!bind(fd, (struct sockaddr *)&address, sizeof(address)) &&
			!getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }),
		"no port is free");
	close(fd);
	return ntohs(address.sin_port);
}

/* Apache's workers may not be root's, so the script is where another user can read it. */
TEST(requests_in_apache)
{
	const char *modules = unpacked("usr/lib/apache2/modules");
	unsigned int port = unused_port();

	copy_here("tests/workloads/scenes.php", "scenes.php");
	write_file("php.ini", "");
	write_file("apache.conf",
		   text("LoadModule mpm_prefork_module %1$s/mod_mpm_prefork.so\n"
			"LoadModule authz_core_module %1$s/mod_authz_core.so\n"
			"LoadModule php_module %1$s/libphp8.2.so\nServerName localhost\n"
			"Listen 127.0.0.1:%2$u\nUser #%3$d\nGroup #%4$d\nPidFile apache.pid\n"
			"ErrorLog apache.log\nDocumentRoot %5$s\nPHPIniDir %5$s\nStartServers 2\n"
			"SetHandler application/x-httpd-php\n",
			modules, port, TEST_UID, TEST_GID, here()));

	struct child *recorder =
		record_server(start_server(text("env PHP_INI_SCAN_DIR= %s -D FOREGROUND -d %s -f apache.conf",
						unpacked("usr/sbin/apache2"), here()),
					   "apache.log", "resuming normal operations"));

	make_requests(text("http://127.0.0.1:%u/scenes.php", port));
	stop_recorder(recorder);
	assert_requests(read_stacks(""), "_start;__libc_start_main");
}

/* The wiki gets its own data, and looks nothing up on the network. */
static void prepare_wiki(void)
{
	run(text("cp -rL %s data", unpacked("var/lib/dokuwiki/data")));
	write_file("local.php",
		   text("<?php $conf['savedir'] = '%s/data'; $conf['useacl'] = $conf['updatecheck'] = "
			"$conf['dnslookups'] = 0; $conf['cachetime'] = -1;",
			here()));
	write_file("prepend.php", text("<?php define('DOKU_MAIN_CONF', '%s'); define('DOKU_CONF', '%s/');",
				       unpacked("etc/dokuwiki/"), here()));
	/* Its last section shows a feed from the network. */
	run("sed -i /{{rss/d data/pages/wiki/syntax.txt");
}

TEST(a_wiki_under_nginx_and_fpm)
{
	const char *page = "--unix-socket nginx.socket http://localhost/doku.php?id=wiki:syntax&purge=true";

	prepare_wiki();

	struct child *fpm = start_fpm(variant);

	start_nginx(unpacked("usr/share/dokuwiki/doku.php"));
	assert_matches(fetch_pages(page), "Formatting Syntax</h1>");

	struct child *recorder = record_server(fpm);

	fetch_pages(text("%s&turn=[1-%d]", page, WIKI_REQUESTS));
	stop_recorder(recorder);

	const struct stacks *stacks = read_stacks("");

	assert_mostly_whole(stacks, WHOLE_WITH_LANGUAGE("execute_ex"));
	assert_true(ticks_under(stacks, JIT("dokuwiki.Parsing.Lexer.Lexer::parse")) > 0);
	assert_true(ticks_under(stacks, JIT("\\{regex\\}")) > 0);
	assert_int_equal(matches(full_report(), "optimised (?!0\\.0%)"), g_str_has_suffix(variant, "-jit"));
}

LIVE_TESTS(CASE(requests_under_fpm), CASE(requests_in_apache), VARIANT(a_wiki_under_nginx_and_fpm, "plain"),
	   VARIANT(a_wiki_under_nginx_and_fpm, "opcache"),
	   VARIANT(a_wiki_under_nginx_and_fpm, "function-jit"),
	   VARIANT(a_wiki_under_nginx_and_fpm, "tracing-jit"))
