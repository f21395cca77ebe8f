/* The first screen names the cause that was planted in a program, and its next step leads to the line. */
#include "base/text.h"
#include "live/support/stacks.h"

#define CPU_MS 800

static const struct planted {
	const char *language;
	const char *interpreter;
	const char *file;
	const char *cause;   /* the function, as a pattern */
	const char *culprit; /* what its hottest line has or calls, likewise */
	bool has_table;
} programs[] = {
	{ "Python", "/usr/bin/python3", "orders.py", "find_duplicates", "if order in seen", true },
	{ "JavaScript", "/usr/bin/node", "orders.js", "findDuplicates", "seen\\.includes", true },
	{ "PHP", "/usr/bin/php", "orders.php", "find_duplicates", "in_array", true },
	{ "Java", "java -XX:-UsePerfData", NULL, "Orders\\.findDuplicates", "ArrayList\\.(contains|indexOf)",
	  true },
	{ "C++", "", "orders-c++", "shop::find_duplicates", "index\\[order\\]", false },
	{ "Go", "", "orders-go", "main\\.validate", "regexp\\.MustCompile", false },
};

static const struct planted *planted_in(const char *language)
{
	const struct planted *program = programs;

	while (!g_str_equal(program->language, language))
		program++;
	return program;
}

static const char *command_of(const struct planted *program)
{
	const char *folder = built("tests/languages");

	if (!program->file)
		return text("%s -cp %s Orders %d", program->interpreter, folder, CPU_MS);
	return text("%s %s/%s %d", program->interpreter, folder, program->file, CPU_MS);
}

static void assert_fits(const char *screen)
{
	char **lines = split_text(screen, "\n");

	require(g_strv_length(lines) - 1 <= 48, "over 48 lines:\n%s", screen);
	for (char **line = lines; *line; line++)
		require(text_width(*line) <= 120, "over 120 columns:\n%s", *line);
}

TEST(names_the_cause)
{
	const struct planted *program = planted_in(variant);
	const char *screen = run(text("sysprof record -- %s", command_of(program)))->err;

	assert_fits(screen);
	assert_matches(screen, "^\\S+ \\(\\d+\\)[^:]*: [0-9.]+ s at 999 Hz, [0-9.]+ s of CPU in \\d+ ticks");
	assert_matches(screen, text("\nHottest path \\([0-9.]+%%\\):  (.* > )?%s\n", program->cause));
	assert_matches(screen,
		       "(?s)\nTicks per symbol:.*\nTicks per library:.*\nTicks per process:.*\nStats:");
	assert_int_equal(matches(screen, " function, with the native code"), program->has_table);
	if (program->has_table)
		assert_matches(screen,
			       text("Ticks per %s function.*\n.*\n.*%%  %s ", variant, program->cause));
	assert_matches(screen, text("Next: sysprof annotate --symbol %s\n$", program->cause));

	/* On a busy machine the recorder may not have had the time to read the source lines. */
	if (!program->has_table)
		run("sysprof symbolize");
	assert_matches(run(split_text(screen, "Next: ")[1])->out,
		       text("lines, and what each calls\n(.*\n)?.*%s", program->culprit));
}

TEST(top_shows_the_languages_functions)
{
	const char *command = command_of(planted_in("Python"));

	assert_matches(run(text("sysprof top --interval 60 -- %s", command))->out,
		       "Ticks per Python function.*\n.*\n.*%  find_duplicates +orders\\.py:8\n(.*\n)+Ticks "
		       "per symbol");
}

TEST(names_the_wait_of_a_slow_servers_client)
{
	struct child *client = start(text("/usr/bin/python3 %s/slow_server.py", built("tests/languages")));

	for (unsigned int give_up = 0; !g_file_test("ready", G_FILE_TEST_EXISTS);)
		keep_waiting(&give_up, "the client's first reply");

	struct child *cpu = start(text("sysprof record -d 1 -p %d --no-inherit -o cpu.sysprof", client->pid));
	const char *screen = run(text("sysprof record --wall -d 1 -p %d --no-inherit", client->pid))->out;

	assert_fits(screen);
	assert_matches(screen,
		       text("\nChief wait:  socket, for [0-9.]+ m?s in python3 \\(%d\\)\n"
			    "  at  .*checkout > fetch_price > \\S*getresponse\n  woken by  \\[network\\]",
			    client->pid));
	assert_matches(screen, "\n  8 threads only waited for work ");
	assert_matches(run("sysprof annotate")->out,
		       "lines, and what each calls\n.*connection\\.getresponse");
	assert_matches(succeed(cpu)->err, "idle.* --wall");
}

/* Java's frames are read only on x86-64. */
#ifdef __x86_64__
#define JAVA_CASE VARIANT(names_the_cause, "Java"),
#else
#define JAVA_CASE
#endif

LIVE_TESTS(VARIANT(names_the_cause, "Python"), VARIANT(names_the_cause, "JavaScript"),
	   VARIANT(names_the_cause, "PHP"), JAVA_CASE VARIANT(names_the_cause, "C++"),
	   VARIANT(names_the_cause, "Go"), CASE(top_shows_the_languages_functions),
	   CASE(names_the_wait_of_a_slow_servers_client))
