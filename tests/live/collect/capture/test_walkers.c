/*
 * This kernel's verifier takes the scheduler's programs, and the walker of every runtime for both sources. It
 * needs no interpreter, so any guest can run it.
 */
#include <stdio.h>
#include <sys/resource.h>

#include "collect/capture/program.h"
#include "collect/runtime/common/runtime.h"
#include "live/support/harness.h"

/* The verifier logs each instruction that it follows, and its complaint comes last. */
#define LOG_END_BYTES 6000

static void print_end_of_log(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED,
			     const char *message, void *unused G_GNUC_UNUSED)
{
	size_t length = strlen(message);

	fputs(message + length - MIN(length, LOG_END_BYTES), stderr);
}

static bool loads(struct program *program, uint32_t runtime, const struct runtime_class *class)
{
	size_t size;
	const void *elf = class->walker(&size);
	int64_t start = g_get_monotonic_time();
	bool is_loaded = program_load_walker(program, runtime, elf, size);

	printf("  the walker for %s: %s after %.0f ms\n", class->phrases[PHRASE_LANGUAGE] ?: class->symbol,
	       is_loaded ? "loaded" : "REFUSED", (double)(g_get_monotonic_time() - start) / 1000);
	fflush(stdout);
	return is_loaded;
}

TEST(every_walker_loads)
{
	struct settings settings = { .unwind = program_can_walk() ? UNWIND_AUTO : UNWIND_COPY,
				     .period_ns = 1000000,
				     .max_kernel_frames = USUAL_PERF_FRAMES,
				     .samples_waits = true,
				     .event_count = 1 };
	GError *error = NULL;
	unsigned int tried = 0, loaded = 0;

	/* Before Linux 5.11, BPF maps count as locked memory. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	g_log_set_handler("sysprof", G_LOG_LEVEL_DEBUG, print_end_of_log, NULL);

	struct program *program = program_load(settings, &error);

	require(program, "%s", error->message);
	until_test_ends(program, (GDestroyNotify)program_destroy);
	for (uint32_t i = 0; runtime_classes[i]; i++) {
		if (!runtime_classes[i]->walker)
			continue;
		tried++;
		loaded += loads(program, i + 1, runtime_classes[i]);
	}
	require(program_list_file(program, 1, &(struct known_file){ 0 }), "the recognizer was refused");
	assert_true(tried > 0);
	assert_int_equal(loaded, tried);
}

LIVE_TESTS(CASE(every_walker_loads))
