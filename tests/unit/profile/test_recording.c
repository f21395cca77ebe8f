#include <fcntl.h>
#include <zlib.h>
#include <zstd.h>

#include "base/fd.h"
#include "profile/format/chunk.h"
#include "profile/format/columns.h"
#include "profile/format/writer.h"
#include "read/import/importer.h"
#include "unit/support/scene.h"

#define HEADER_SIZE 16
#define BYTES(text) text, sizeof(text) - 1

typedef struct loaded {
	struct profile *profile;
	GArray *samples;
	struct recording_facts facts;
	GError *error;
} Loaded;

static void loaded_clear(struct loaded *loaded)
{
	profile_destroy(loaded->profile);
	g_array_unref(loaded->samples);
	g_clear_error(&loaded->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loaded, loaded_clear)

static bool keep_sample(void *samples, const struct profile_sample *sample, G_GNUC_UNUSED GError **error)
{
	g_array_append_vals(samples, sample, 1);
	return true;
}

static void load_more(struct loaded *loaded, int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(Recording) recording = recording_open(path, loaded->profile, &loaded->error);

	if (recording && recording_read_samples(recording, keep_sample, loaded->samples, &loaded->error))
		loaded->facts = *recording_facts(recording);
}

static struct loaded load(int fd)
{
	struct loaded loaded = { .profile = profile_create(),
				 .samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample)) };

	load_more(&loaded, fd);
	return loaded;
}

static struct loaded load_bytes(const void *bytes, size_t size)
{
	auto_fd fd = scratch_file(NULL);

	assert_int_equal(write(fd, bytes, size), size);
	return load(fd);
}

/* A recording of one chunk, whose checksums are right whatever @records hold. */
static struct loaded load_records(const void *records, size_t size)
{
	auto_fd fd = scratch_file(NULL);
	struct chunk_output output = { .fd = fd };

	assert_true(chunk_write_file_header(&output, FORMAT_MAJOR, FORMAT_MINOR + 7, NULL));
	assert_true(chunk_write(&output, records, size, NULL));
	return load(fd);
}

static void assert_refused(struct loaded loaded, const char *cause)
{
	assert_contains(loaded.error ? loaded.error->message : "it was accepted", cause);
	loaded_clear(&loaded);
}

static const struct profile_sample *sample_at(const GArray *samples, size_t index)
{
	assert_true(index < samples->len);
	return &g_array_index(samples, struct profile_sample, index);
}

static const char *leaf_name(const struct loaded *loaded, size_t index)
{
	const struct profile *profile = loaded->profile;
	profile_id location = profile_stack(profile, sample_at(loaded->samples, index)->stack)->location;

	return profile_string(profile,
			      profile_function(profile, profile_location(profile, location)->function)->name);
}

static void assert_same_tables(const struct profile *a, const struct profile *b)
{
	assert_int_equal(profile_string_end(a), profile_string_end(b));
	for (profile_id id = 0; id < profile_string_end(a); id++)
		assert_string_equal(profile_string(a, id), profile_string(b, id));
#define COMPARE(row)                                                                                         \
	assert_int_equal(profile_##row##_end(a), profile_##row##_end(b));                                    \
	assert_memory_equal(profile_##row(a, 0), profile_##row(b, 0),                                        \
			    profile_##row##_end(a) * sizeof(struct profile_##row));
	PROFILE_EACH_TABLE(COMPARE)
}

static void assert_same_samples(const GArray *written, const GArray *read)
{
	assert_int_equal(written->len, read->len);
	for (size_t i = 0; i < written->len; i++) {
		struct profile_sample expected = *sample_at(written, i);

		expected.time_ns -= expected.time_ns % 1000;
		assert_memory_equal(&expected, sample_at(read, i),
				    offsetof(struct profile_sample, unwound_in_kernel) + 1);
	}
}

/* Every field of every table gets a value that no other field of its row has. */
static void fill_every_field(struct scene *scene)
{
	struct profile *profile = scene->profile;

	scene_ticks(scene, "main;a;b;k:read", 1);
	profile_add_run(profile, &(struct profile_run){ 1, 2, 3, 4, 5, 6, 2, 6, UINT64_MAX, 14, 15, 16, 8,
							.counters = { 9, 10, 11, 12, 13, UINT64_MAX, 1 } });
	profile_add_event(profile, &(struct profile_event){ 2, 3, 4, .period = UINT64_MAX });
	profile_add_process(profile,
			    &(struct profile_process){ 2, UINT32_MAX, 4, 5, UINT64_MAX, .exec_id = 6 });
	profile_add_cgroup(profile, &(struct profile_cgroup){ 1, 2, 3 });
	profile_add_thread(profile, &(struct profile_thread){ 2, 3, 4, 1, UINT32_MAX - 1, 3 });
	profile_add_library(profile, &(struct profile_library){ 1, 2, 3, 99, 62, 4 });
	profile_add_function(profile, &(struct profile_function){ 4, 1, 2, 77, UINT64_MAX, 1 });
	profile_add_line(profile, &(struct profile_line){ .file = 3, .number = 4 });
	profile_add_line(profile, &(struct profile_line){ 1, 2, 3, 4, { 5 }, 1, { 7 }, 2 });
	profile_add_location(profile, &(struct profile_location){ 5, 2, UINT64_MAX });
	profile_add_waker(profile, &(struct profile_waker){ 77, 2, 3 });
	profile_add_note(profile, &(struct profile_note){ 1, 2, scene_string(scene, "\xff\n"), 3 });
}

static void what_is_written_is_read(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	auto_fd fd = scratch_file(NULL);

	fill_every_field(scene);
	/* More than one record's worth of strings, stacks and samples. */
	for (int i = 0; i < MAX_RECORD_ROWS + 5000; i++) {
		g_autofree char *name = g_strdup_printf("a_function_with_a_long_name_%d", i);
		profile_id caller = g_rand_int_range(random, 0, profile_stack_end(scene->profile));
		uint32_t bits = g_rand_int(random);

		scene->next = (struct profile_sample){
			.time_ns = (uint64_t)g_rand_int(random) << (bits % 33),
			.ticks = 1 + bits % 3,
			.weight = (uint64_t)g_rand_int(random) << (bits % 31),
			.cpu = bits % 5000,
			.event = 1 + bits / 8 % 2,
			.thread = bits / 16 % 3,
			.stop = bits >> 24,
			.has_user_stack = bits & 256,
			.unwound_in_kernel = bits & 512,
		};
		scene_ticks_at(scene,
			       scene_call(scene, caller, scene_function(scene, scene->app, name, bits)), 1);
	}
	scene_save(scene, fd);

	g_auto(Loaded) loaded = load(fd);

	assert_null(loaded.error);
	assert_true(loaded.facts.complete);
	assert_int_equal(loaded.facts.file_bytes, lseek(fd, 0, SEEK_END));
	assert_same_tables(scene->profile, loaded.profile);
	assert_same_samples(scene->samples, loaded.samples);

	/* Streaming it into a writer gives the same bytes again. */
	auto_fd copy = scratch_file(NULL);

	scene_save(&(struct scene){ .profile = loaded.profile, .samples = loaded.samples }, copy);

	g_autoptr(GBytes) first = scratch_bytes(fd);
	g_autoptr(GBytes) second = scratch_bytes(copy);

	assert_true(g_bytes_equal(first, second));
}

static void code_is_stored_once_and_read_back(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autofree uint8_t *bytes = g_malloc(PROFILE_MAX_CODE);
	profile_id function = scene_function(scene, scene->jit, "loop", 0);
	auto_fd fd = scratch_file(NULL);

	for (size_t i = 0; i < PROFILE_MAX_CODE; i++)
		bytes[i] = i % 251;
	/* More than a chunk can hold, and each piece twice. */
	for (uint64_t i = 0; i < 40; i++)
		profile_add_code(scene->profile, &(struct profile_code){ function, PROFILE_MAX_CODE - i / 2,
									 i / 2 << 32, bytes + i / 2 });
	scene_save(scene, fd);

	g_auto(Loaded) loaded = load(fd);

	assert_null(loaded.error);
	assert_int_equal(profile_code_end(loaded.profile), 21);
	for (uint64_t i = 0; i < 20; i++) {
		const struct profile_code *code = profile_code(loaded.profile, i + 1);

		assert_int_equal(code->function, function);
		assert_int_equal(code->offset, i << 32);
		assert_int_equal(code->size, PROFILE_MAX_CODE - i);
		assert_memory_equal(code->bytes, bytes + i, code->size);
	}
}

static void steady_ticks_take_under_two_bytes(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	const char *stacks[] = { "main;a", "main;b", "main;a;c", "main;k:read" };
	auto_fd fd = scratch_file(NULL);

	for (int i = 0; i < 20000; i++) {
		scene->next.cpu = i % 2;
		scene->next.time_ns = i / 2 * scene->next.weight + g_rand_int_range(random, 0, 20000);
		scene_ticks(scene, stacks[g_rand_int_range(random, 0, 4)], 1);
	}
	scene_save(scene, fd);
	assert_in_range(lseek(fd, 0, SEEK_END), 1, 2 * 20000);
}

static void ticks_that_compress_too_well_still_open(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	auto_fd fd = scratch_file(NULL);

	scene_ticks(scene, "main", 100000);
	scene_save(scene, fd);

	g_auto(Loaded) loaded = load(fd);

	assert_same_samples(scene->samples, loaded.samples);
}

#define CHUNKS 3

/* One tick in each of three chunks, then the end marker's. @ends gets the offset after each of the three. */
static GByteArray *small_recording(size_t ends[CHUNKS])
{
	g_autoptr(Scene) scene = scene_create();
	auto_fd fd = scratch_file(NULL);
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, scene->profile, NULL);

	for (int i = 0; i < CHUNKS; i++) {
		scene_ticks(scene, i ? "main;b" : "main;a", 1);
		assert_true(recording_writer_add(writer, sample_at(scene->samples, i), NULL));
		assert_true(recording_writer_flush(writer, NULL));
		ends[i] = recording_writer_bytes(writer);
	}
	assert_true(recording_writer_finish(writer, NULL));
	return g_bytes_unref_to_array(scratch_bytes(fd));
}

static void a_file_cut_anywhere_opens_up_to_its_last_whole_chunk(G_GNUC_UNUSED void **state)
{
	size_t ends[CHUNKS];
	g_autoptr(GByteArray) file = small_recording(ends);

	assert_refused(load_bytes(file->data, 0), "is empty");
	for (size_t size = 1; size < HEADER_SIZE; size++)
		assert_refused(load_bytes(file->data, size), "cut off inside its header");
	for (size_t size = HEADER_SIZE; size <= file->len; size++) {
		g_auto(Loaded) loaded = load_bytes(file->data, size);

		assert_null(loaded.error);
		assert_int_equal(loaded.samples->len,
				 (size >= ends[0]) + (size >= ends[1]) + (size >= ends[2]));
		assert_int_equal(loaded.facts.complete, size == file->len);
	}
}

static void every_flipped_bit_is_reported(G_GNUC_UNUSED void **state)
{
	size_t ends[CHUNKS];
	g_autoptr(GByteArray) file = small_recording(ends);

	for (size_t bit = 0; bit < 8 * file->len; bit++) {
		file->data[bit / 8] ^= 1 << bit % 8;
		assert_refused(load_bytes(file->data, file->len),
			       bit / 8 < RECORDING_MAGIC_SIZE ? "not a sysprof recording" : "is damaged");
		file->data[bit / 8] ^= 1 << bit % 8;
	}
}

static struct loaded load_spliced(const GByteArray *file, size_t head_end, size_t tail_start)
{
	g_autoptr(GByteArray) spliced = g_byte_array_new();

	g_byte_array_append(spliced, file->data, head_end);
	g_byte_array_append(spliced, file->data + tail_start, file->len - tail_start);
	return load_bytes(spliced->data, spliced->len);
}

static void dropped_repeated_and_trailing_chunks_are_noticed(G_GNUC_UNUSED void **state)
{
	size_t ends[CHUNKS];
	g_autoptr(GByteArray) file = small_recording(ends);

	assert_refused(load_spliced(file, ends[0], ends[1]), "missing or repeated");
	assert_refused(load_spliced(file, ends[1], ends[2]), "missing or repeated");
	assert_refused(load_spliced(file, ends[2], ends[1]), "missing or repeated");
	assert_refused(load_spliced(file, file->len, 0), "two files had been joined");
}

static void other_files_are_refused_by_name(G_GNUC_UNUSED void **state)
{
	auto_fd fd = scratch_file(NULL);

	assert_true(chunk_write_file_header(&(struct chunk_output){ .fd = fd }, 2, 0, NULL));
	assert_refused(load(fd), "format version 2, and this sysprof reads up to version 1");
	assert_refused(load_bytes(BYTES("\x1f\x8b\x08")), "its gzip data stops at byte 3");
	assert_refused(load_bytes(BYTES("main;a;hot\n")), "not a sysprof recording");
}

/* Spelled out byte by byte from docs/format.md, so that the writer and the reader cannot drift together. */
static void a_later_minor_version_is_read_as_far_as_it_is_known(G_GNUC_UNUSED void **state)
{
	static const char records[] =
		/* A record of kind 99. */
		"\x63\x03xyz"
		/* One string, and an extra column. */
		"\x01\x0a\x01\x01\x03\x03hot\x02??"
		/* A run with only its host. */
		"\x02\x03\x01\x01\x01"
		/* An event: 100 Hz, period 7. */
		"\x03\x09\x01\x01\x01\x00\x00\x01\x64\x01\x07"
		/* A function, a location in it, and a stack of that. */
		"\x08\x05\x01\x01\x00\x01\x01"
		"\x0a\x03\x01\x01\x01"
		"\x0b\x05\x01\x01\x00\x01\x01"
		/* Progress: 5 ticks lost, and two unknown counters. */
		"\x0e\x0f\x01\x01\x01\x01\x09\x00\x00\x01\x05\x00\x00\x00\x01\x2a\x00"
		/* Two samples, the first with an unknown flag and stop reason. */
		"\x0f\x13\x02\x02\x01\x02\x00\x02\x00\x03\x00\x02\x01\x02\x02\x05\x00\x03\xc8\x01\x00"
		/* The end marker. */
		"\x10\x00";
	g_auto(Loaded) loaded = load_records(BYTES(records));

	assert_null(loaded.error);
	assert_true(loaded.facts.complete);
	assert_int_equal(loaded.facts.minor, FORMAT_MINOR + 7);
	assert_int_equal(loaded.facts.unknown_records, 1);
	assert_int_equal(profile_run(loaded.profile, 1)->duration_ns, 9);
	assert_int_equal(profile_run(loaded.profile, 1)->counters[COUNTER_LOST], 5);
	assert_string_equal(leaf_name(&loaded, 1), "hot");
	assert_int_equal(sample_at(loaded.samples, 0)->stop, 200);
	assert_true(sample_at(loaded.samples, 0)->has_user_stack);
	assert_int_equal(sample_at(loaded.samples, 1)->time_ns, 19998000);
	assert_int_equal(sample_at(loaded.samples, 1)->ticks, 1);
	assert_int_equal(sample_at(loaded.samples, 1)->weight, 7);
}

static void ids_must_be_defined_earlier(G_GNUC_UNUSED void **state)
{
	assert_refused(load_records(BYTES("\x0b\x03\x01\x01\x01")),
		       "not defined"); /* a stack that calls itself */
	assert_refused(load_records(BYTES("\x09\x03\x01\x01\x01")),
		       "not defined"); /* a line inlined in itself */
	assert_refused(load_records(BYTES("\x02\x03\x01\x01\x02")), "not defined"); /* a run's host */
	assert_refused(load_records(BYTES("\x0d\x03\x01\x01\x00")), "not defined"); /* amending location 0 */
	assert_refused(load_records(BYTES("\x0e\x03\x01\x01\x00")), "not defined"); /* progress of run 0 */
	assert_refused(load_records(BYTES("\x0f\x07\x01\x01\x00\x00\x00\x01\x02")),
		       "not defined"); /* a sample's thread */
}

static void malformed_records_are_refused(G_GNUC_UNUSED void **state)
{
	assert_refused(load_records(BYTES("\x02\x09\x01")), "malformed");     /* longer than its chunk */
	assert_refused(load_records(BYTES("\x0f\x02\x7f\x00")), "malformed"); /* rows that cost no bytes */
	assert_refused(load_records(BYTES("\x02\x04\x01\x02\x00\x00")), "malformed"); /* a value too many */
	assert_refused(load_records(BYTES("\x01\x05\x01\x01\x01\x01\x00")),
		       "malformed");                                          /* NUL in a string */
	assert_refused(load_records(BYTES("\x10\x00\x63\x00")), "malformed"); /* a record after the end */
	assert_refused(load_records(BYTES("\x0f\x09\x01\x01\x00\x05\x80\x80\x80\x80\x10")),
		       "malformed"); /* CPU 2^32 */
}

static struct loaded load_chain(unsigned int frames, unsigned int lines)
{
	g_autoptr(Scene) scene = scene_create();
	auto_fd fd = scratch_file(NULL);

	for (profile_id id = 0; id < frames; id++)
		profile_add_stack(scene->profile, &(struct profile_stack){ .caller = id });
	for (profile_id id = 0; id < lines; id++)
		profile_add_line(scene->profile, &(struct profile_line){ .caller = id });
	scene_save(scene, fd);
	return load(fd);
}

static void limits_are_exact(G_GNUC_UNUSED void **state)
{
	g_auto(Loaded) deepest = load_chain(MAX_STACK_DEPTH, MAX_LINE_DEPTH);

	assert_null(deepest.error);
	assert_refused(load_chain(MAX_STACK_DEPTH + 1, 0), "limit of 8,192 frames");
	assert_refused(load_chain(0, MAX_LINE_DEPTH + 1), "limit of 1,024");
	assert_refused(load_records(BYTES("\x01\x05\x01\x03\x81\x80\x04")), "limit of 65,536 bytes");
	assert_refused(
		load_records(BYTES(
			"\x0f\x11\x01\x01\x00\x00\x00\x00\x00\x00\x00\x07\x80\x80\x80\x80\x80\x80\x40")),
		"limit of 2^48");
}

/* A chunk of 32 MiB of zeros that claims to unpack to @size. */
static struct loaded load_bomb(uint32_t size)
{
	g_autofree void *zeros = g_malloc0(2 * MAX_CHUNK_SIZE);
	uint8_t stored[4096];
	uint32_t stored_size = ZSTD_compress(stored, sizeof(stored), zeros, 2 * MAX_CHUNK_SIZE, 1);
	auto_fd fd = scratch_file(NULL);
	struct chunk_output output = { .fd = fd };

	assert_in_range(stored_size, 1, sizeof(stored));
	assert_true(chunk_write_file_header(&output, FORMAT_MAJOR, FORMAT_MINOR, NULL));

	uint32_t header[] = { stored_size, size, crc32(0, stored, stored_size), 0 };

	header[3] = crc32(output.chain, (const uint8_t *)header, 12);
	assert_int_equal(write(fd, header, sizeof(header)), sizeof(header));
	assert_int_equal(write(fd, stored, stored_size), stored_size);
	return load(fd);
}

static void zstd_bombs_are_refused(G_GNUC_UNUSED void **state)
{
	assert_refused(load_bomb(2 * MAX_CHUNK_SIZE), "limit of 16 MiB");
	assert_refused(load_bomb(MAX_CHUNK_SIZE), "limit of 64 times");
	assert_refused(load_bomb(1000), "does not unpack to its stated size");
}

static void amendments_reach_earlier_chunks_of_their_own_file_only(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	auto_fd plain = scratch_file(NULL);
	auto_fd amended = scratch_file(NULL);
	g_autoptr(RecordingWriter) writer = recording_writer_create(amended, scene->profile, NULL);

	scene_ticks(scene, "main;early", 1);
	scene_ticks(scene, "main;late", 1);
	scene_save(scene, plain);
	for (int i = 0; i < 2; i++)
		assert_true(recording_writer_add(writer, sample_at(scene->samples, i), NULL));
	assert_true(recording_writer_flush(writer, NULL));

	profile_id early = profile_stack(scene->profile, scene_stack(scene, "main;early"))->location;
	profile_id late = profile_stack(scene->profile, scene_stack(scene, "main;late"))->location;

	profile_amend_location(scene->profile, early, profile_location(scene->profile, late));
	assert_true(recording_writer_finish(writer, NULL));

	g_auto(Loaded) loaded = load(plain);

	load_more(&loaded, amended);
	load_more(&loaded, plain);
	assert_null(loaded.error);
	assert_string_equal(leaf_name(&loaded, 0), "early");
	assert_string_equal(leaf_name(&loaded, 2), "late");
	assert_string_equal(leaf_name(&loaded, 4), "early");
	assert_int_equal(sample_at(loaded.samples, 2)->stack, sample_at(loaded.samples, 3)->stack);
}

static void nothing_follows_a_failed_write(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	auto_fd file = scratch_file(NULL);
	auto_fd full = open("/dev/full", O_WRONLY);
	auto_fd fd = dup(file);
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, scene->profile, NULL);
	g_autoptr(GError) error = NULL;

	assert_int_equal(dup2(full, fd), fd);
	assert_false(recording_writer_flush(writer, NULL));
	assert_int_equal(dup2(file, fd), fd);
	assert_false(recording_writer_finish(writer, &error));
	assert_contains(error->message, g_strerror(ENOSPC));
	assert_int_equal(lseek(file, 0, SEEK_END), HEADER_SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read),
		cmocka_unit_test(code_is_stored_once_and_read_back),
		cmocka_unit_test(steady_ticks_take_under_two_bytes),
		cmocka_unit_test(ticks_that_compress_too_well_still_open),
		cmocka_unit_test(a_file_cut_anywhere_opens_up_to_its_last_whole_chunk),
		cmocka_unit_test(every_flipped_bit_is_reported),
		cmocka_unit_test(dropped_repeated_and_trailing_chunks_are_noticed),
		cmocka_unit_test(other_files_are_refused_by_name),
		cmocka_unit_test(a_later_minor_version_is_read_as_far_as_it_is_known),
		cmocka_unit_test(ids_must_be_defined_earlier),
		cmocka_unit_test(malformed_records_are_refused),
		cmocka_unit_test(limits_are_exact),
		cmocka_unit_test(zstd_bombs_are_refused),
		cmocka_unit_test(amendments_reach_earlier_chunks_of_their_own_file_only),
		cmocka_unit_test(nothing_follows_a_failed_write),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
