/* What must hold of any profile, tried on random ones from fixed seeds. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/fd.h"
#include "profile/format/format.h"
#include "profile/format/writer.h"
#include "read/analysis/ranking.h"
#include "read/import/importer.h"
#include "read/query/filter.h"
#include "unit/support/commands.h"

#define SEEDS 100
#define PICK(random, choices) (choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))]

static uint64_t any_number(GRand *random)
{
	uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

	return g_rand_int_range(random, 0, 8) ? bits >> g_rand_int_range(random, 0, 64) : -(bits & 1);
}

static profile_id end_of(const struct profile *profile, enum record_kind kind)
{
	return kind == RECORD_STRINGS ? profile_string_end(profile) : record_schemas[kind].end(profile);
}

static profile_id any_id(GRand *random, const struct profile *profile, enum record_kind kind)
{
	return g_rand_int_range(random, 0, end_of(profile, kind));
}

/* Fills every column that the format has for @kind. */
static void fill_row(GRand *random, const struct profile *profile, enum record_kind kind, void *row)
{
	for (const struct column *column = record_schemas[kind].columns; column->size; column++) {
		uint64_t value = column->table ? any_id(random, profile, column->table) : any_number(random);

		memcpy((uint8_t *)row + column->offset, &value, column->size);
	}
}

static void change_profile(GRand *random, struct profile *profile)
{
	enum record_kind kind = g_rand_int_range(random, RECORD_STRINGS, RECORD_KIND_COUNT);
	union {
		uint64_t words[MAX_COLUMNS];
		struct profile_run run; /* it has members that are no columns */
		struct amendment amendment;
		struct run_progress progress;
	} row = { { 0 } };

	fill_row(random, profile, kind, &row);
	if (kind == RECORD_STRINGS)
		profile_add_string(profile, (const char *)(uint64_t[]){ any_number(random), 0 });
	else if (kind == RECORD_AMENDMENTS && row.amendment.location)
		profile_amend_location(profile, row.amendment.location, &row.amendment.value);
	else if (kind == RECORD_PROGRESS && row.progress.run)
		profile_update_run(profile, row.progress.run, row.progress.duration_ns,
				   row.progress.counters);
	else if (record_schemas[kind].add)
		record_schemas[kind].add(profile, &row);
}

/* Ids differ once equal rows have been joined, so a row is compared by all that it leads to. */
static uint64_t digest(const struct profile *profile, enum record_kind kind, profile_id id)
{
	if (!id || kind == RECORD_STRINGS)
		return id ? g_str_hash(profile_string(profile, id)) : 0;

	const uint8_t *row = record_schemas[kind].row(profile, id);
	uint64_t sum = kind;

	for (const struct column *column = record_schemas[kind].columns; column->size; column++) {
		uint64_t value = 0;

		memcpy(&value, row + column->offset, column->size);
		sum = sum * 1000003 + (column->table ? digest(profile, column->table, value) : value);
	}
	for (int i = 0; kind == RECORD_RUNS && i < COUNTER_COUNT; i++)
		sum = sum * 1000003 + profile_run(profile, id)->counters[i] +
		      profile_run(profile, id)->duration_ns;
	return sum;
}

struct description {
	const struct profile *profile;
	GString *text;
};

static bool describe(void *context, const struct profile_sample *sample, G_GNUC_UNUSED GError **error)
{
	const struct description *description = context;
	const uint64_t fields[] = { sample->time_ns / 1000,
				    sample->ticks,
				    sample->weight,
				    sample->cpu,
				    sample->stop,
				    sample->has_user_stack,
				    sample->unwound_in_kernel,
				    sample->lacks_runtime_frames,
				    sample->state,
				    digest(description->profile, RECORD_WAKERS, sample->waker),
				    digest(description->profile, RECORD_EVENTS, sample->event),
				    digest(description->profile, RECORD_THREADS, sample->thread),
				    digest(description->profile, RECORD_STACKS, sample->stack) };

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		g_string_append_printf(description->text, "%" PRIx64 " ", fields[i]);
	g_string_append_c(description->text, '\n');
	return true;
}

static struct profile_sample any_sample(GRand *random, const struct profile *profile)
{
	uint32_t bits = g_rand_int(random);

	return (struct profile_sample){ any_number(random),
					1 + any_number(random) % 100000,
					any_number(random),
					any_number(random),
					any_id(random, profile, RECORD_EVENTS),
					any_id(random, profile, RECORD_THREADS),
					any_id(random, profile, RECORD_STACKS),
					bits >> 8,
					bits & 1,
					bits & 2,
					bits & 4,
					bits >> 16,
					any_id(random, profile, RECORD_WAKERS) };
}

/* Rows, amendments, samples and flushes come in any order, as they do in a recorder. */
static void write_at_random(GRand *random, struct profile *profile, int fd, GArray *samples)
{
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, profile, NULL);

	for (int step = g_rand_int_range(random, 0, 600); step > 0; step--) {
		int choice = g_rand_int_range(random, 0, 40);
		struct profile_sample sample = any_sample(random, profile);

		if (!choice) {
			assert_true(recording_writer_flush(writer, NULL));
		} else if (choice < 10) {
			assert_true(recording_writer_add(writer, &sample, NULL));
			g_array_append_val(samples, sample);
		} else {
			change_profile(random, profile);
		}
	}
	assert_true(recording_writer_finish(writer, NULL));
}

static void what_is_written_in_any_order_is_read(G_GNUC_UNUSED void **state)
{
	for (unsigned int seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
		g_autoptr(Profile) written = profile_create();
		g_autoptr(Profile) read = profile_create();
		g_autoptr(GString) expected = g_string_new(NULL);
		g_autoptr(GString) found = g_string_new(NULL);
		g_autofree char *path = NULL;
		auto_fd fd = scratch_file(&path);

		write_at_random(random, written, fd, samples);
		for (unsigned int i = 0; i < samples->len; i++)
			describe(&(struct description){ written, expected },
				 &g_array_index(samples, struct profile_sample, i), NULL);

		g_autoptr(Recording) recording = recording_open(path, read, NULL);

		assert_non_null(recording);
		assert_true(recording_read_samples(recording, describe, &(struct description){ read, found },
						   NULL));
		if (!g_string_equal(expected, found))
			fail_msg("seed %u: wrote\n%sand read\n%s", seed, expected->str, found->str);
	}
}

static const char *const names[] = { "one", "two", "three" };

/* Appends a line to @texts for each sample: "PROCESS;FRAME;...;FRAME". */
static struct scene *any_scene(GRand *random, GPtrArray *texts)
{
	static const char *const frames[] = { "a", "b", "c", "j:d", "k:e" };
	struct scene *scene = scene_create();

	for (int count = g_rand_int_range(random, 1, 200); count > 0; count--) {
		int process = g_rand_int_range(random, 0, 6);
		GString *text = g_string_new(names[process / 2]);

		for (int depth = g_rand_int_range(random, 1, 6); depth > 0; depth--)
			g_string_append_printf(text, ";%s", PICK(random, frames));
		scene_switch(scene, names[process / 2], 1 + process);
		scene->next.cpu = g_rand_int_range(random, 0, 3);
		scene->next.ticks = g_rand_int_range(random, 1, 1000);
		scene->next.weight = scene->next.ticks * profile_event(scene->profile, scene->event)->period;
		scene_ticks(scene, strchr(text->str, ';') + 1, 1);
		g_ptr_array_add(texts, g_string_free(text, FALSE));
	}
	return scene;
}

/* One kind of filter is on for each of the low bits of @kinds. */
enum {
	OF_COMM = 1,
	OF_PID = 2,
	FOCUSED = 4,
	IGNORED = 8,
	IN_USER = 16,
	SINCE = 32,
	UNTIL = 64,
	ALL_KINDS = 128
};

static GPtrArray *list_of(void *item, GDestroyNotify free_item)
{
	GPtrArray *list = g_ptr_array_new_with_free_func(free_item);

	g_ptr_array_add(list, item);
	return list;
}

static struct filter_options options_of(unsigned int kinds)
{
	struct filter_options options = { .user_only = kinds & IN_USER };

	if (kinds & OF_COMM)
		options.comms = list_of("two", NULL);
	if (kinds & OF_PID)
		options.pids = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(uint32_t)),
						   (uint32_t[]){ 1, 4 }, 2);
	if (kinds & FOCUSED)
		options.focus = list_of(g_regex_new("^[ad]$", 0, 0, NULL), (GDestroyNotify)g_regex_unref);
	if (kinds & IGNORED)
		options.ignore = list_of(g_regex_new("^b$", 0, 0, NULL), (GDestroyNotify)g_regex_unref);
	options.has_span = kinds & (SINCE | UNTIL);
	options.span = (struct span){ kinds & SINCE ? SCENE_START_NS + 100 * NS_PER_MS : 0,
				      kinds & UNTIL ? SCENE_START_NS + 900 * NS_PER_MS : UINT64_MAX };
	return options;
}

/* The kinds of filter that the sample fails, going by its text. */
static unsigned int failed_by(const struct scene *scene, const struct profile_sample *sample,
			      const char *text)
{
	uint32_t pid = profile_thread(scene->profile, sample->thread)->tid;

	return (g_str_has_prefix(text, "two;") ? 0 : OF_COMM) | (pid == 1 || pid == 4 ? 0 : OF_PID) |
	       (strstr(text, ";a") || strstr(text, ";j:d") ? 0 : FOCUSED) |
	       (strstr(text, ";b") ? IGNORED : 0) | (g_str_has_suffix(text, ";k:e") ? IN_USER : 0) |
	       (sample->time_ns < 100 * NS_PER_MS ? SINCE : 0) |
	       (sample->time_ns >= 900 * NS_PER_MS ? UNTIL : 0);
}

static void assert_tables_add_up(const struct profile *profile, const struct tally *tally,
				 struct naming naming)
{
	g_autoptr(Events) events = events_split(profile, tally);

	for (enum ranking_key key = 0; key < BY_PROCESS_NAME; key++) {
		g_autoptr(Ranking) ranking = ranking_create(events, key, naming);
		uint64_t ticks = 0;

		for (size_t i = 0; i < ranking->count; i++) {
			assert_in_range(ranking->rows[i].costs->total.ticks,
					ranking->rows[i].costs->self.ticks, tally_cost(tally).ticks);
			ticks += ranking->rows[i].costs->self.ticks;
		}
		assert_int_equal(ticks, tally_cost(tally).ticks);
	}
}

static void filters_and_tables_conserve_ticks(G_GNUC_UNUSED void **state)
{
	for (unsigned int kinds = 0; kinds < ALL_KINDS; kinds++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(kinds);
		g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
		g_autoptr(Scene) scene = any_scene(random, texts);
		struct filter_options options = options_of(kinds);
		g_autoptr(Filter) filter = filter_create(scene->profile, &options, (struct naming){ 0 });
		g_autoptr(Tally) kept = tally_create();
		uint64_t expected = 0;

		for (unsigned int i = 0; i < texts->len; i++) {
			const struct profile_sample *sample =
				&g_array_index(scene->samples, struct profile_sample, i);

			filter_tally(filter, sample, kept);
			expected += failed_by(scene, sample, texts->pdata[i]) & kinds ? 0 : sample->ticks;
		}
		assert_int_equal(tally_cost(kept).ticks, expected);
		assert_int_equal(tally_cost(kept).ticks + tally_skipped(kept).ticks,
				 tally_cost(scene->tally).ticks);
		assert_tables_add_up(scene->profile, kept,
				     (struct naming){ .no_native = g_rand_boolean(random) });
		filter_options_clear(&options);
	}
}

/* Adds @ticks to the stack that folded stacks spell as @text. */
static void add_to(GHashTable *sums, const char *text, int64_t ticks)
{
	g_hash_table_insert(sums, g_strdup(text),
			    GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(sums, text)) + ticks));
}

static void save_part(GRand *random, unsigned int number, GHashTable *sums)
{
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(Scene) scene = any_scene(random, texts);
	g_autofree char *path = g_strdup_printf("%u", number);

	for (unsigned int i = 0; i < texts->len; i++) {
		g_autoptr(GString) text = g_string_new(texts->pdata[i]);

		g_string_replace(text, "j:d", "d_[j]", 0);
		g_string_replace(text, "k:e", "e_[k]", 0);
		add_to(sums, text->str, g_array_index(scene->samples, struct profile_sample, i).ticks);
	}
	while (number--)
		scene_postpone(scene);
	save(scene, path);
}

/* In whichever order and grouping, and however often a part comes. */
static void merging_conserves_the_ticks_of_each_stack(G_GNUC_UNUSED void **state)
{
	static const char *const ways[][2] = { { "merge -o a 0 1", "merge -o all a 2" },
					       { "merge -o a 2 0", "merge -o all 1 a 0" },
					       { "merge -o all 1", "merge -o all 2 all 0 1" } };

	for (unsigned int seed = 0; seed < 2 * G_N_ELEMENTS(ways); seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

		for (unsigned int part = 0; part < 3; part++)
			save_part(random, part, sums);
		succeeds(ways[seed / 2][0]);
		succeeds(ways[seed / 2][1]);
		succeeds("export all --format folded");

		g_auto(GStrv) lines = g_strsplit(g_strchomp(out), "\n", 0);

		assert_int_equal(g_strv_length(lines), g_hash_table_size(sums));
		for (char **line = lines; *line; line++) {
			char *count = *line;
			const char *stack = strsep(&count, " ");

			assert_int_equal(g_ascii_strtoull(count, NULL, 10),
					 GPOINTER_TO_SIZE(g_hash_table_lookup(sums, stack)));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_in_any_order_is_read),
		cmocka_unit_test(filters_and_tables_conserve_ticks),
		cmocka_unit_test(merging_conserves_the_ticks_of_each_stack),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
