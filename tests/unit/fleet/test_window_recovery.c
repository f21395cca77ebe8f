/* Open windows that were cut off or damaged: what is kept, and that the rest is logged and counted. */
#include <fcntl.h>

#include "unit/support/scene.h"
/* It has the same name as the product's. */
#undef fail

#include "base/clock.h"
#include "base/fd.h"
#include "fleet/agent/log.h"
#include "fleet/agent/window_recovery.h"
#include "profile/format/chunk.h"
#include "profile/format/writer.h"
#include "read/import/importer.h"

#define CHUNKS 3

static struct {
	char *path;
	struct folder folder;
	struct spool *spool;
	struct recovery_figures figures;
	GString *log;
	/* Where each chunk of the window starts, and then its size. */
	off_t offsets[CHUNKS + 1];
} world;

static void keep_log(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED,
		     const char *message, void *unused G_GNUC_UNUSED)
{
	g_string_append_printf(world.log, "%s\n", message);
}

static int set_up(void **state G_GNUC_UNUSED)
{
	world = (typeof(world)){ .path = g_dir_make_tmp(NULL, NULL), .log = g_string_new(NULL) };
	assert_true(folder_init(&world.folder, world.path, NULL));
	world.spool = spool_create(&world.folder, (struct spool_options){ 0 }, NULL);
	return !world.spool;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	g_autoptr(GPtrArray) names = folder_list(world.folder.fd);

	for (unsigned int i = 0; i < names->len; i++)
		unlinkat(world.folder.fd, names->pdata[i], 0);
	spool_destroy(world.spool);
	folder_deinit(&world.folder);
	rmdir(world.path);
	g_free(world.path);
	g_string_free(world.log, TRUE);
	return 0;
}

static void flush(struct scene *scene, struct recording_writer *writer, unsigned int chunk)
{
	for (unsigned int i = 0; i < scene->samples->len; i++)
		assert_true(recording_writer_add(
			writer, &g_array_index(scene->samples, struct profile_sample, i), NULL));
	g_array_set_size(scene->samples, 0);
	profile_update_run(scene->profile, scene->run, (chunk + 1) * NS_PER_SECOND,
			   (uint64_t[COUNTER_COUNT]){ 0 });
	assert_true(recording_writer_flush(writer, NULL));
	world.offsets[chunk + 1] = (off_t)recording_writer_bytes(writer);
}

/* Its chunks have 1, 10 and 300 ticks. Returns its descriptor. */
static int write_open_window(void)
{
	g_autoptr(Scene) scene = scene_create();
	int fd = folder_create_file(&world.folder, world.folder.fd, ".open-1");
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, scene->profile, NULL);

	world.offsets[0] = HEADER_SIZE;
	scene_ticks(scene, "main;first", 1);
	flush(scene, writer, 0);
	scene_ticks(scene, "main;second", 10);
	flush(scene, writer, 1);
	scene_ticks(scene, "main;first", 100);
	scene_ticks(scene, "main;second", 100);
	scene_switch(scene, "late", 200);
	scene_ticks(scene, "main;third", 100);
	flush(scene, writer, 2);
	return fd;
}

static void flip_byte(int fd, off_t offset)
{
	uint8_t byte;

	assert_int_equal(pread(fd, &byte, 1, offset), 1);
	byte ^= 0x55;
	assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
}

struct listing {
	const struct profile *profile;
	GString *text;
	char *place;
	unsigned int ticks;
	uint64_t time_ns;
};

static void end_series(struct listing *listing)
{
	if (listing->place)
		g_string_append_printf(listing->text, "%s %u, ", listing->place, listing->ticks);
	g_clear_pointer(&listing->place, g_free);
	listing->ticks = 0;
}

static bool list_sample(void *context, const struct profile_sample *sample, GError **error G_GNUC_UNUSED)
{
	struct listing *listing = context;
	const struct profile *profile = listing->profile;
	profile_id function =
		profile_location(profile, profile_stack(profile, sample->stack)->location)->function;
	profile_id process = profile_thread(profile, sample->thread)->process;
	char *place =
		g_strdup_printf("%s:%s", profile_string(profile, profile_process(profile, process)->name),
				profile_string(profile, profile_function(profile, function)->name));

	if (g_strcmp0(place, listing->place))
		end_series(listing);
	g_free(listing->place);
	listing->place = place;
	listing->ticks += sample->ticks;
	assert_int_equal(sample->stop == STOP_DAMAGED, g_str_has_suffix(place, ":[damaged]"));
	assert_in_range(sample->time_ns, listing->time_ns, 10 * NS_PER_SECOND);
	listing->time_ns = sample->time_ns;
	return true;
}

/* Recovers the window, and returns the ticks of all windows as "PROCESS:FUNCTION TICKS, ". To be freed. */
static char *recover(void)
{
	windows_recover(&world.folder, world.spool, &world.figures);

	g_autoptr(GPtrArray) names = folder_list(world.folder.fd);
	GString *text = g_string_new(NULL);

	for (unsigned int i = 0; i < names->len; i++) {
		assert_false(g_str_has_prefix(names->pdata[i], ".open-"));
		if (!g_str_has_suffix(names->pdata[i], ".sysprof"))
			continue;

		g_autofree char *path = g_build_filename(world.path, names->pdata[i], NULL);
		g_autoptr(Profile) profile = profile_create();
		g_autoptr(Recording) recording = recording_open(path, profile, NULL);
		struct listing listing = { .profile = profile, .text = text };

		assert_non_null(recording);
		assert_true(recording_facts(recording)->complete);
		assert_true(recording_read_samples(recording, list_sample, &listing, NULL));
		end_series(&listing);
	}
	return g_string_free(text, FALSE);
}

#define TWO_CHUNKS "app:first 1, app:second 10, "
#define WHOLE TWO_CHUNKS "app:first 100, app:second 100, late:third 100, "

static void a_torn_last_chunk_is_counted(void **state G_GNUC_UNUSED)
{
	auto_fd fd = write_open_window();

	assert_int_equal(ftruncate(fd, world.offsets[2] + 20), 0);

	g_autofree char *ticks = recover();

	assert_string_equal(ticks, TWO_CHUNKS);
	assert_int_equal(world.figures.damaged_bytes, 20);
	assert_contains(world.log->str, "had 20 torn or damaged bytes");
	assert_contains(world.log->str, "recovered 2.0 s");
}

static void ticks_after_a_damaged_chunk_are_kept(void **state G_GNUC_UNUSED)
{
	auto_fd fd = write_open_window();

	flip_byte(fd, world.offsets[2] - 1);

	g_autofree char *ticks = recover();

	assert_string_equal(ticks, "app:first 101, app:[damaged] 100, [damaged]:[damaged] 100, ");
	assert_int_equal(world.figures.damaged_bytes, world.offsets[2] - world.offsets[1]);
	assert_contains(world.log->str, "300 later ticks were kept, 200 of them under [damaged]");
	assert_contains(world.log->str, "recovered 3.0 s");
}

static void ticks_without_their_run_are_counted(void **state G_GNUC_UNUSED)
{
	auto_fd fd = write_open_window();

	flip_byte(fd, world.offsets[1] - 1);

	g_autofree char *ticks = recover();

	assert_string_equal(ticks, "");
	assert_int_equal(world.figures.discarded, 1);
	assert_contains(world.log->str, "310 later ticks");
}

static void a_damaged_file_header_costs_nothing(void **state G_GNUC_UNUSED)
{
	auto_fd fd = write_open_window();

	flip_byte(fd, 3);

	g_autofree char *ticks = recover();

	assert_string_equal(ticks, WHOLE);
}

static void no_damage_goes_unreported(void **state)
{
	for (off_t offset = HEADER_SIZE; offset == HEADER_SIZE || offset < world.offsets[CHUNKS];
	     offset += 7) {
		tear_down(state);
		set_up(state);

		auto_fd fd = write_open_window();

		flip_byte(fd, offset);
		g_free(recover());
		assert_int_equal(world.figures.recovered + world.figures.discarded, 1);
		assert_contains(world.log->str, "torn or damaged");
	}
}

static void a_window_of_the_same_name_is_not_replaced(void **state G_GNUC_UNUSED)
{
	close(write_open_window());
	g_free(recover());
	close(write_open_window());

	g_autofree char *ticks = recover();

	assert_string_equal(ticks, WHOLE WHOLE);
	assert_int_equal(spool_figures(world.spool).windows, 2);
}

static void an_open_window_that_cannot_be_closed_is_logged_once(void **state G_GNUC_UNUSED)
{
	close(write_open_window());
	assert_int_equal(linkat(world.folder.fd, ".open-1", world.folder.fd, "link", 0), 0);
	windows_recover(&world.folder, world.spool, &world.figures);
	assert_contains(world.log->str, "cannot recover .open-1");
	g_string_truncate(world.log, 0);
	windows_recover(&world.folder, world.spool, &world.figures);
	assert_string_equal(world.log->str, "");
	assert_int_equal(world.figures.waiting, 1);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_torn_last_chunk_is_counted),
		CASE(ticks_after_a_damaged_chunk_are_kept),
		CASE(ticks_without_their_run_are_counted),
		CASE(a_damaged_file_header_costs_nothing),
		CASE(no_damage_goes_unreported),
		CASE(a_window_of_the_same_name_is_not_replaced),
		CASE(an_open_window_that_cannot_be_closed_is_logged_once),
	};

	g_log_set_handler(AGENT_LOG_DOMAIN, G_LOG_LEVEL_MESSAGE, keep_log, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
