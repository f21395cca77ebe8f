/* The real binary on files that are past a limit, or made to be slow, under caps on its memory and CPU time.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/fd.h"
#include "profile/format/chunk.h"
#include "profile/format/columns.h"
#include "unit/support/bombs.h"
#include "unit/support/commands.h"

#define MIB (1L << 20)
/* Each run takes a tenth of this at most. With its guard taken out, one takes minutes. */
#define CPU_SECONDS 20
#define SMALL_MEMORY (400 * MIB)
/* For the limits that are themselves 1 GiB. */
#define LARGE_MEMORY (3072 * MIB)

static rlim_t memory_cap;

/* One of each way in which a profile is gone through. */
static const char *const commands[] = {
	"report in --focus f",
	"report in --by line",
	"report in --by opcode",
	"report in --tree",
	"info in",
	"export in --format folded",
	"export in --format pprof",
	"export in --format dot",
	"export in --format html",
	"diff in in",
	"annotate in",
};

static int become_sysprof(int argc, char **argv)
{
	g_autofree char *path = g_build_filename(g_getenv("SYSPROF_BUILD"), "sysprof", NULL);
	g_autofree char **words = g_new0(char *, argc + 2);

	words[0] = path;
	memcpy(words + 1, argv, argc * sizeof(*argv));
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	setrlimit(RLIMIT_CPU, &(struct rlimit){ CPU_SECONDS, CPU_SECONDS });
	setrlimit(RLIMIT_AS, &(struct rlimit){ memory_cap, memory_cap });
	execv(path, words);
	abort();
}

static int run_capped(const char *line, rlim_t memory)
{
	memory_cap = memory;
	return run_function(become_sysprof, line, RLIM_INFINITY);
}

static void assert_refused(const char *line, rlim_t memory, const char *cause)
{
	assert_int_equal(run_capped(line, memory), EXIT_FAILURE);
	assert_one_line(cause);
	assert_string_equal(out, "");
}

static void assert_read(const char *line)
{
	if (run_capped(line, SMALL_MEMORY))
		fail_msg("%s: %s", line, err);
}

static void save_made(void (*fill)(struct scene *scene))
{
	g_autoptr(Scene) scene = scene_create();

	fill(scene);
	save(scene, "in");
}

static void vast_profiles_are_refused_by_every_command(G_GNUC_UNUSED void **state)
{
	static const char frames[] = "more frames than the limit", names[] = "256 MiB plus 2,048 times";
	static const struct {
		void (*fill)(struct scene *scene);
		const char *cause;
	} bombs[] = { { bomb_of_inlining, frames },     { bomb_of_deep_stacks, frames },
		      { bomb_of_long_frames, frames },  { bomb_of_line_chains, frames },
		      { bomb_of_library_names, names }, { bomb_of_thread_names, names },
		      { bomb_of_source_names, names } };

	for (size_t i = 0; i < G_N_ELEMENTS(bombs); i++) {
		save_made(bombs[i].fill);
		for (size_t command = 0; command < G_N_ELEMENTS(commands); command++)
			assert_refused(commands[command], SMALL_MEMORY, bombs[i].cause);
	}
	assert_read("info in --unlimited");
}

static void many_rows_take_time_in_proportion(G_GNUC_UNUSED void **state)
{
	save_made(bomb_of_colliding_names);
	assert_read("export in --format svg");
	assert_read("diff in in");
	save_made(bomb_of_compilations);
	assert_read("report in --by opcode");
	assert_read("export in --format html -o page");
	save_made(bomb_of_runs);
	assert_read("report in");
	save_made(bomb_of_libraries);
	assert_read("diff in in");
}

/* The deepest stacks that the recorder makes, with long names, in a file that is nearly all samples. */
static void the_heaviest_real_shapes_are_read(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree char *name = g_strnfill(200, 'f');
	profile_id function = scene_function(scene, scene->app, name, 0), stack = 0;

	for (int depth = 0; depth < 1024 + 255; depth++)
		stack = scene_call(scene, stack, function);
	for (int tick = 0; tick < 4000; tick++) {
		scene_switch(scene, "app", g_rand_int_range(random, 1, 100));
		scene->next.time_ns += g_rand_int_range(random, 0, 100000);
		scene_ticks_at(scene, g_rand_int_range(random, 1, stack + 1), 1);
	}
	save(scene, "in");
	assert_read("report in");
}

static struct chunk_output begin_file(void)
{
	struct chunk_output output = { .fd = creat("in", 0600) };

	assert_true(chunk_write_file_header(&output, FORMAT_MAJOR, FORMAT_MINOR, NULL));
	return output;
}

/* Each chunk is @unpacked bytes of zeros, and says that it is @claimed. */
static void save_zeros(size_t unpacked, uint32_t claimed, unsigned int chunks)
{
	g_autofree void *zeros = g_malloc0(unpacked);
	uint8_t stored[4096];
	uint32_t size = ZSTD_compress(stored, sizeof(stored), zeros, unpacked, 1);
	struct chunk_output output = begin_file();
	auto_fd fd = output.fd;

	assert_in_range(size, 1, sizeof(stored));
	while (chunks--) {
		uint32_t header[] = { size, claimed, crc32(0, stored, size), 0 };

		output.chain = header[3] = crc32(output.chain, (const uint8_t *)header, 3 * sizeof(*header));
		assert_int_equal(write(fd, header, sizeof(header)), sizeof(header));
		assert_int_equal(write(fd, stored, size), size);
	}
}

static void zstd_bombs_are_refused(G_GNUC_UNUSED void **state)
{
	save_zeros(64 * MIB, UINT32_MAX, 1);
	assert_refused("report in", SMALL_MEMORY, "limit of 16 MiB");
	save_zeros(64 * MIB, 1000, 1);
	assert_refused("report in", SMALL_MEMORY, "does not unpack to its stated size");
	save_zeros(16 * MIB, 16 * MIB, 1000);
	assert_refused("report in", SMALL_MEMORY, "limit of 64 times");
	save_zeros(4096, 4096, 20000);
	assert_refused("merge -o out in", SMALL_MEMORY, "limit of 64 times");
}

/* Many chunks that each expand as far as they may, to rows of one byte. */
static void save_rows(enum record_kind kind, const void *row, unsigned int chunks)
{
	g_autoptr(GString) records = g_string_new(NULL);
	struct chunk_output output = begin_file();
	auto_fd fd = output.fd;
	g_auto(ColumnWriter) columns;

	column_writer_init(&columns, kind);
	while (columns.rows < MAX_RECORD_ROWS)
		column_writer_add(&columns, row);
	column_writer_emit(&columns, NULL, records);
	while (chunks--)
		assert_true(chunk_write(&output, records->str, records->len, NULL));
}

static void chunks_within_their_limit_are_not_all_held(G_GNUC_UNUSED void **state)
{
	save_rows(RECORD_SAMPLES, &(struct coded_sample){ 0 }, 160);
	assert_read("info in --format json");
	assert_contains(out, "\"ticks\": 10485760,");
}

static void a_table_is_refused_at_its_limit(G_GNUC_UNUSED void **state)
{
	save_rows(RECORD_STRINGS, &(uint32_t){ 0 }, MAX_TABLE_ROWS / MAX_RECORD_ROWS);
	assert_refused("report in", LARGE_MEMORY, "limit of 67,108,864 rows");
}

static void memory_is_refused_at_its_limit(G_GNUC_UNUSED void **state)
{
	save_made(bomb_of_listings);
	assert_refused("report in --by opcode", LARGE_MEMORY, "limit of 1 GiB plus 512 times its size");
}

static void with_vast_weights(struct scene *scene)
{
	scene->next.weight = UINT64_C(1) << 63;
	scene_ticks(scene, "f", 1);
	scene_ticks(scene, "g", 1);
}

static void with_65_events(struct scene *scene)
{
	struct profile_event event = *profile_event(scene->profile, scene->event);

	for (int i = 0; i < 64; i++) {
		g_autofree char *name = g_strdup_printf("event%d", i);

		event.name = scene_string(scene, name);
		scene->next.event = profile_add_event(scene->profile, &event);
		scene_ticks(scene, "f", 1);
	}
}

static void weights_and_events_are_refused_at_their_limits(G_GNUC_UNUSED void **state)
{
	save_made(with_vast_weights);
	for (size_t command = 0; command < G_N_ELEMENTS(commands); command++)
		assert_refused(commands[command], SMALL_MEMORY, "limit of 2^64");
	save_made(with_65_events);
	assert_refused("report in", SMALL_MEMORY, "over 64 different events");
	assert_read("report in --event event63");
}

static void text_without_an_end_is_refused(G_GNUC_UNUSED void **state)
{
	g_autofree char *line = g_strnfill(16 * MIB + 1, 'f');

	assert_refused("report /dev/zero", SMALL_MEMORY, "NUL byte");
	save_text("in", line);
	assert_refused("report in", SMALL_MEMORY, "limit of 16 MiB");
	save_text("in", "main 1\n");
	assert_int_equal(truncate("in", 1024 * MIB + 1), 0);
	assert_refused("report in", SMALL_MEMORY, "limit of 1 GiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vast_profiles_are_refused_by_every_command),
		cmocka_unit_test(many_rows_take_time_in_proportion),
		cmocka_unit_test(the_heaviest_real_shapes_are_read),
		cmocka_unit_test(zstd_bombs_are_refused),
		cmocka_unit_test(chunks_within_their_limit_are_not_all_held),
		cmocka_unit_test(a_table_is_refused_at_its_limit),
		cmocka_unit_test(memory_is_refused_at_its_limit),
		cmocka_unit_test(weights_and_events_are_refused_at_their_limits),
		cmocka_unit_test(text_without_an_end_is_refused),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
