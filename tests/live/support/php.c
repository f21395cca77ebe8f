#include "php.h"

const char *php_options(const char *interpreter, const char *mode)
{
	if (g_str_equal(mode, "plain"))
		return PHP_OPTIONS;

	/* From 8.5 opcache is built in. */
	bool has_opcache = matches(run(text("%s -n -m", interpreter))->out, "OPcache");
	const char *jit = g_str_has_suffix(mode, "-jit") ? split_text(mode, "-")[0] : "disable";

	return text(PHP_OPTIONS " %s -d opcache.enable_cli=1 -d opcache.file_update_protection=0 "
				"-d opcache.jit_buffer_size=32M -d opcache.jit=%s",
		    has_opcache ? "" : "-d zend_extension=opcache", jit);
}

const char *wait_for_log(const char *log, const char *pattern, struct child *server)
{
	wait_for_file(log, server);
	for (unsigned int give_up = 0; !matches(read_file(log), pattern); keep_waiting(&give_up, pattern))
		require(!has_ended(server), "`%s` ended:\n%s%s", server->command, server->err,
			read_file(log));

	g_auto(GStrv) parts = g_regex_split_simple(text("(%s)", pattern), read_file(log), 0, 0);

	return text("%s", parts[1]);
}

const char *fetch_pages(const char *arguments)
{
	return run(text("curl -q --noproxy * --fail --fail-early -sS %s", arguments))->out;
}

/* Each takes a millisecond of CPU time. */
void make_requests(const char *url)
{
	fetch_pages(text("%s?turn=[1-%u]", url, 2 * test_ms()));
}

void assert_requests(const struct stacks *stacks, const char *root)
{
	const char *start = text("%s" PHP(TOP) ";" JIT("requests"), root);
	const char *first = text("%s;" JIT("for_Ez") ";" JIT("work_Ez") ";" JIT("hot") NATIVES, start);
	const char *second = text("%s;" JIT("for_FY") ";" JIT("work_FY") ";" JIT("hot") NATIVES, start);

	assert_no_false_frame(stacks, TOP ";requests;(" EVAL "|for_Ez;work_Ez;(hot|cpu_ms;getrusage)|"
					  "for_FY;work_FY;(hot|cpu_ms;getrusage))");
	assert_ticks(stacks, first, enough_ticks() / 2);
	assert_ticks(stacks, second, enough_ticks() / 2);
	assert_true(ticks_under(stacks, "execute_ex") < ticks_under(stacks, JIT("hot")) / 20);
}
