#include "harness.h"

#include <errno.h>
#include <ftw.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WAIT_STEP_US 1000
#define LONGEST_WAIT_SECONDS 120

struct possession {
	void *thing;
	GDestroyNotify release;
};

static GArray *possessions;
static pid_t test_process;

void fail_because(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	fprintf(stderr, "%s\n", message);
	g_free(message);
	/* In a forked child, cmocka would go on to run the remaining tests. */
	if (getpid() != test_process)
		_exit(EXIT_FAILURE);
	fail();
	abort();
}

static bool in_ci(void)
{
	return g_strcmp0(getenv("CI"), "true") == 0;
}

void skip_because(const char *reason)
{
	require(!in_ci(), "CI=true allows no skipping, and %s", reason);
	fprintf(stderr, "SKIPPED: %s\n", reason);
	skip();
}

void *until_test_ends(void *thing, GDestroyNotify release)
{
	struct possession possession = { thing, release };

	g_array_append_val(possessions, possession);
	return thing;
}

static void close_descriptor(void *fd)
{
	close(GPOINTER_TO_INT(fd));
}

void close_when_test_ends(int fd)
{
	until_test_ends(GINT_TO_POINTER(fd), close_descriptor);
}

const char *text(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *result = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return until_test_ends(result, g_free);
}

char **split_text(const char *whole, const char *separator)
{
	return until_test_ends(g_strsplit(whole, separator, 0), (GDestroyNotify)g_strfreev);
}

const char *read_file(const char *path)
{
	GError *error = NULL;
	char *contents;

	require(g_file_get_contents(path, &contents, NULL, &error), "%s", error->message);
	return until_test_ends(contents, g_free);
}

void write_file(const char *path, const char *contents)
{
	FILE *file = fopen(path, "we");

	require(file && fputs(contents, file) >= 0 && fclose(file) == 0, "%s: %s", path, g_strerror(errno));
}

bool matches(const char *subject, const char *pattern)
{
	return g_regex_match_simple(pattern, subject, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

void assert_matches(const char *subject, const char *pattern)
{
	require(matches(subject, pattern), "expected /%s/ in:\n%s", pattern, subject);
}

void keep_waiting(unsigned int *give_up, const char *what)
{
	unsigned int now = (unsigned int)(g_get_monotonic_time() / G_USEC_PER_SEC);

	if (!*give_up)
		*give_up = now + (emulated() ? 10 : 1) * LONGEST_WAIT_SECONDS;
	require(now < *give_up, "gave up waiting for %s", what);
	/* Waking often is costly in an emulator. */
	g_usleep(emulated() ? 10 * WAIT_STEP_US : WAIT_STEP_US);
}

const char *built(const char *name)
{
	return text("%s/%s", getenv("SYSPROF_BUILD"), name);
}

bool emulated(void)
{
	return getenv("SYSPROF_TEST_EMULATED");
}

static bool privileged(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return geteuid() == 0 && syscall(SYS_capget, &header, sets) == 0 &&
	       sets[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int type G_GNUC_UNUSED,
			struct FTW *place G_GNUC_UNUSED)
{
	return remove(path);
}

static void remove_folder(void *path)
{
	if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT))
		perror(path);
	g_free(path);
}

static int enter_sandbox(void **unused G_GNUC_UNUSED)
{
	char *folder = g_dir_make_tmp("sysprof-test-XXXXXX", NULL);

	if (!folder)
		return -1;
	possessions = g_array_new(FALSE, FALSE, sizeof(struct possession));
	until_test_ends(folder, remove_folder);

	/* However the tests were started, sysprof is not under sudo unless a test says so. */
	unsetenv("SUDO_UID");
	unsetenv("SUDO_GID");
	unsetenv("SUDO_USER");
	unsetenv("DEBUGINFOD_URLS");
	umask(022);
	return chdir(folder) || chown(".", TEST_UID, TEST_GID);
}

static int leave_sandbox(void **unused G_GNUC_UNUSED)
{
	for (unsigned int i = possessions->len; i-- > 0;) {
		struct possession possession = g_array_index(possessions, struct possession, i);

		possession.release(possession.thing);
	}
	g_array_unref(possessions);
	return chdir("/");
}

static bool matches_any(const char *alternatives, const char *name)
{
	g_auto(GStrv) patterns = g_strsplit(alternatives, "|", -1);

	for (char **pattern = patterns; *pattern; pattern++)
		if (g_pattern_match_simple(*pattern, name))
			return true;
	return false;
}

static bool is_wanted(const char *name, char **patterns)
{
	for (char **pattern = patterns; *pattern; pattern++)
		if (**pattern == '!' ? !matches_any(*pattern + 1, name) : matches_any(*pattern, name))
			return true;
	return !*patterns;
}

int run_live_tests(char **argv, const struct CMUnitTest *tests, size_t count)
{
	g_autofree struct CMUnitTest *chosen = g_new(struct CMUnitTest, count);
	size_t chosen_count = 0;

	if (!privileged()) {
		fprintf(stderr, "*** %s: %s needs root. Run `sudo -v` first, or run make as root. ***\n",
			in_ci() ? "FAILED" : "SKIPPED", argv[0]);
		return in_ci();
	}
	if (!g_path_is_absolute(getenv("SYSPROF_BUILD") ?: "")) {
		fprintf(stderr, "%s: SYSPROF_BUILD must be the absolute path of the build folder\n", argv[0]);
		return EXIT_FAILURE;
	}
	test_process = getpid();
	for (size_t i = 0; i < count; i++) {
		if (!is_wanted(tests[i].name, argv + 1))
			continue;
		chosen[chosen_count] = tests[i];
		chosen[chosen_count].setup_func = enter_sandbox;
		chosen[chosen_count++].teardown_func = leave_sandbox;
	}
	if (!chosen_count) {
		fprintf(stderr, "%s has no test of that name\n", argv[0]);
		return EXIT_FAILURE;
	}
	return _cmocka_run_group_tests(argv[0], chosen, chosen_count, NULL, NULL) ? EXIT_FAILURE
										  : EXIT_SUCCESS;
}
