/*
 * Recordings that earlier releases made must keep their meaning. Each folder of tests/compat has one, and in
 * cases.txt a line for each of its reports: the file that holds it, and the command. None of these files may
 * change.
 */
#include <unistd.h>

#include "unit/support/commands.h"

static char *compat;

/* The path to the first value of @old that @new lacks or has changed, to be freed; or NULL. Keys may be
 * added. */
static char *find_change(json_t *old, json_t *new)
{
	const char *key;
	json_t *value;
	size_t index;

	if (!json_is_object(old) && !json_is_array(old))
		return json_equal(old, new) ? NULL : g_strdup("");
	if (!new || json_typeof(old) != json_typeof(new) || json_array_size(old) != json_array_size(new))
		return g_strdup("");
	json_object_foreach(old, key, value)
	{
		g_autofree char *inner = find_change(value, json_object_get(new, key));

		if (inner)
			return g_strconcat(".", key, inner, NULL);
	}
	json_array_foreach(old, index, value) {
		g_autofree char *inner = find_change(value, json_array_get(new, index));

		if (inner)
			return g_strdup_printf("[%zu]%s", index, inner);
	}
	return NULL;
}

static char *change_between(const char *old_text, const char *new_text)
{
	json_t *old = json_loads(old_text, 0, NULL), *new = json_loads(new_text, 0, NULL);

	assert_non_null(old);
	assert_non_null(new);

	char *path = find_change(old, new);

	json_decref(old);
	json_decref(new);
	return path;
}

static void only_added_keys_are_allowed(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "{\"a\": [{\"b\": 1, \"c\": 2}], \"d\": 3}", NULL },
		{ "{\"a\": [{\"b\": 2}]}", ".a[0].b" },
		{ "{\"a\": [{\"b\": \"1\"}]}", ".a[0].b" },
		{ "{\"a\": [{}]}", ".a[0].b" },
		{ "{\"a\": [{\"b\": 1}, {\"b\": 1}]}", ".a" },
		{ "{}", ".a" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *path = change_between("{\"a\": [{\"b\": 1}]}", cases[i][0]);

		assert_string_equal(path ?: "none", cases[i][1] ?: "none");
	}
}

static void check_case(const char *version, const char *name, const char *command, const char *recording)
{
	g_autofree char *path = g_build_filename(compat, version, name, NULL);
	g_autofree char *line = g_strconcat(command, " ", recording, NULL);
	g_autofree char *expected = NULL;

	read_into(&expected, path);
	succeeds(line);
	if (!g_str_has_suffix(name, ".json")) {
		assert_string_equal(out, expected);
		return;
	}

	g_autofree char *change = change_between(expected, out);

	if (change)
		fail_msg("`%s` differs from %s at '%s':\n%s", line, path, change, out);
}

/* Also once this release has written it anew. */
static void check_version(const char *version)
{
	g_autofree char *recording = g_build_filename(compat, version, "recording.sysprof", NULL);
	g_autofree char *list = g_build_filename(compat, version, "cases.txt", NULL);
	g_autofree char *text = NULL;

	assert_int_equal(symlink(recording, "old"), 0);
	succeeds("merge -o rewritten old");
	read_into(&text, list);

	g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", 0);

	assert_non_null(*lines);
	for (char **line = lines; *line; line++) {
		char *command = *line;
		const char *name = strsep(&command, " ");

		check_case(version, name, command, "old");
		if (g_str_has_prefix(command, "export ") || g_str_has_prefix(command, "annotate "))
			check_case(version, name, command, "rewritten");
	}
	unlink("old");
}

static void version_1_reads_as_it_did(G_GNUC_UNUSED void **state)
{
	check_version("v1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_added_keys_are_allowed),
		cmocka_unit_test(version_1_reads_as_it_did),
	};

	compat = g_canonicalize_filename("tests/compat", NULL);
	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
