/* What the command relies on in every exporter of the list, so a new one is checked without a change here. */
#include "read/export/exporter.h"
#include "unit/support/scene.h"

static void each_is_found_by_its_name_and_by_every_extension(G_GNUC_UNUSED void **state)
{
	for (const struct exporter *const *each = exporters; *each; each++) {
		const struct exporter *exporter = *each;

		assert_ptr_equal(exporter_called(exporter->name), exporter);
		/* The shells' completions pick the names out of an error message. */
		assert_true(g_regex_match_simple("^[a-z-]+$", exporter->name, 0, 0));
		assert_non_null(exporter->extensions[0]);
		assert_null(exporter->extensions[G_N_ELEMENTS(exporter->extensions) - 1]);
		for (const char *const *extension = exporter->extensions; *extension; extension++) {
			g_autofree char *upper = g_ascii_strup(*extension, -1);
			g_autofree char *path = g_strconcat("out/profile", upper, NULL);

			assert_int_equal(**extension, '.');
			assert_ptr_equal(exporter_of_file(path), exporter);
		}
	}
	assert_null(exporter_called("sysprof"));
	assert_null(exporter_of_file("profile.sysprof"));
}

static void each_has_the_help_that_its_options_need(G_GNUC_UNUSED void **state)
{
	for (const struct exporter *const *each = exporters; *each; each++) {
		assert_non_null((*each)->help);
		assert_int_equal(!!(*each)->cutoff_help, !!((*each)->options & EXPORT_TAKES_CUTOFF));
	}
}

/* It gets a timeline only if it asks for one. */
static GString *export_scene(const struct exporter *exporter, const struct scene *scene, const char *title)
{
	g_autoptr(Events) events = events_split(scene->profile, scene->tally);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) skipped = g_array_new(FALSE, FALSE, sizeof(struct skipped_file));
	g_autofree struct run_cover *covers = g_new0(struct run_cover, profile_run_end(scene->profile));
	struct query_result result = {
		.profile = scene->profile,
		.events = events,
		.tally = events->each->tally,
		.timeline = exporter->wants_timeline ? timeline_create_timeless(events) : NULL,
		.input = { .skipped = skipped, .covers = covers, .files.complete = true },
	};
	GString *out = g_string_new(NULL);

	exporter->write(out, &(struct export_request){
				     .result = &result, .notes = notes, .title = title, .cutoff = -1 });
	timeline_destroy(result.timeline);
	return out;
}

static void each_writes_what_it_declares(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;serve;k:write", 3);
	scene->next.stop = STOP_NO_RULE;
	scene_ticks(scene, "not\xffutf8\033", 1);
	for (const struct exporter *const *each = exporters; *each; each++) {
		g_autoptr(GString) plain = export_scene(*each, scene, NULL);
		g_autoptr(GString) titled = export_scene(*each, scene, "A title");

		assert_true(plain->len > 0);
		assert_int_equal(!g_string_equal(plain, titled), !!((*each)->options & EXPORT_TAKES_TITLE));
		if (!(*each)->is_binary) {
			assert_true(g_utf8_validate_len(plain->str, plain->len, NULL));
			assert_lacks(plain->str, "\033");
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_is_found_by_its_name_and_by_every_extension),
		cmocka_unit_test(each_has_the_help_that_its_options_need),
		cmocka_unit_test(each_writes_what_it_declares),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
