/*
 * What every live test stands on. Each test runs in a new empty folder. When it ends, however it ends, the
 * processes it started are killed and its folder is removed. Whatever these helpers return lasts until then,
 * and a helper that cannot do its job fails the test.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

/* An ordinary user, who need not exist. */
#define TEST_UID 54321
#define TEST_GID 54322

/* A test program's main(). Its arguments, if any, are patterns for the names of the tests to run. */
int run_live_tests(char **argv, const struct CMUnitTest *tests, size_t count);

#define LIVE_TESTS(...)                                                                                      \
	int main(int argc, char **argv)                                                                      \
	{                                                                                                    \
		static const struct CMUnitTest tests[] = { __VA_ARGS__ };                                    \
		(void)argc;                                                                                  \
		return run_live_tests(argv, tests, G_N_ELEMENTS(tests));                                     \
	}

/* Defines a test. Its `variant` is the string that VARIANT() lists it with. */
#define TEST(name)                                                                                           \
	static void name##_body(const char *variant);                                                        \
	static void name(void **state)                                                                       \
	{                                                                                                    \
		name##_body(*state);                                                                         \
	}                                                                                                    \
	static void name##_body(const char *variant G_GNUC_UNUSED)

#define CASE(test) cmocka_unit_test(test)
#define VARIANT(test, string)                                                                                \
	{                                                                                                    \
		.name = #test "/" string, .test_func = (test), .initial_state = (string)                     \
	}
#define BOTH_UNWINDERS(test) VARIANT(test, "auto"), VARIANT(test, "copy")

G_GNUC_NORETURN void fail_because(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* For what this machine lacks. With CI=true it is a failure. */
void skip_because(const char *reason);

#define require(condition, ...)                                                                              \
	do {                                                                                                 \
		if (!(condition))                                                                            \
			fail_because(__VA_ARGS__);                                                           \
	} while (0)

/* Calls @release on @thing when the test ends, latest first. Returns @thing. */
void *until_test_ends(void *thing, GDestroyNotify release);
void close_when_test_ends(int fd);

const char *text(const char *format, ...) G_GNUC_PRINTF(1, 2);
char **split_text(const char *whole, const char *separator);
const char *read_file(const char *path);
void write_file(const char *path, const char *contents);

/* Whether the regular expression @pattern occurs in @subject. */
bool matches(const char *subject, const char *pattern);
void assert_matches(const char *subject, const char *pattern);

/*
 * Call it in a loop that waits for @what, with *@give_up starting at 0. It sleeps a moment, and fails the
 * test two minutes after its first call (twenty in an emulator), however long each turn of the loop takes.
 */
void keep_waiting(unsigned int *give_up, const char *what);

/* The absolute path of something that make built. */
const char *built(const char *name);

/* Whether this is an emulated guest, whose timer cannot keep up with the default rate. */
bool emulated(void);
