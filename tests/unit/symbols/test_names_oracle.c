/* Functions, lines and inlined calls at random addresses of real programs, against llvm-symbolizer. */
#include "unit/support/names_rig.h"

#include <dlfcn.h>
#include <jansson.h>
#include <stdio.h>

#include "symbols/demangle.h"

#define ADDRESSES 10000
#define MOST_DISAGREEMENTS (ADDRESSES / 1000)

struct trial {
	struct rig *rig;
	GHashTable *symbols; /* "START NAME" for each function symbol */
	uint64_t addresses[ADDRESSES];
	profile_id locations[ADDRESSES];
};

static char *symbol_key(uint64_t start, const char *name)
{
	return g_strdup_printf("%" G_GINT64_MODIFIER "x %.*s", start, (int)strcspn(name, "@"), name);
}

/* Every byte of every function is as likely as any other. */
static void choose_addresses(struct trial *trial, const char *symbol_file)
{
	g_auto(GStrv) lines = g_strsplit_set(
		shell("llvm-nm -S --defined-only %s | grep -i ' [twi] '", symbol_file), "\n", 0);
	g_autoptr(GArray) bytes = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GString) list = g_string_new(NULL);
	g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);

	for (char **line = lines; *line; line++) {
		char *rest;
		uint64_t start = strtoull(*line, &rest, 16);
		uint64_t end = start + strtoull(rest, &rest, 16);

		g_hash_table_add(trial->symbols, symbol_key(start, rest + 3));
		if (end > start && g_hash_table_add(starts, GSIZE_TO_POINTER(start)))
			for (uint64_t address = start; address < end; address++)
				g_array_append_val(bytes, address);
	}
	for (size_t i = 0; i < ADDRESSES; i++) {
		trial->addresses[i] = g_array_index(bytes, uint64_t, g_rand_int_range(random, 0, bytes->len));
		g_string_append_printf(list, "%#" G_GINT64_MODIFIER "x\n", trial->addresses[i]);
	}
	assert_true(g_file_set_contents("addresses", list->str, -1, NULL));
}

static const char *text_of(const json_t *frame, const char *key)
{
	return json_string_value(json_object_get(frame, key));
}

static bool same_position(const struct profile *profile, const struct profile_line *line, const json_t *frame)
{
	g_autofree char *ours = g_path_get_basename(profile_string(profile, line->file));
	g_autofree char *theirs = g_path_get_basename(text_of(frame, "FileName"));

	/* For code without DWARF, llvm-symbolizer offers line 0 of the object file's name. */
	return line->number == json_integer_value(json_object_get(frame, "Line")) &&
	       (g_str_equal(ours, theirs) || (!line->file && !line->number));
}

static bool same_inlined_name(const char *ours, const json_t *frame, const json_t *short_frame)
{
	const char *linkage_name = text_of(frame, "FunctionName");
	g_autofree char *readable = demangle(linkage_name);

	return g_str_equal(ours, g_str_equal(readable, linkage_name) ? text_of(short_frame, "FunctionName")
								     : readable);
}

/* Two names are aliases if nm gives both the function's start. */
static bool same_function(const struct trial *trial, profile_id location, const json_t *frame)
{
	const struct profile *profile = trial->rig->profile;
	const struct profile_function *function = function_at(profile, location);
	const char *name = profile_string(profile, function->linkage_name ?: function->name);
	g_autofree char *ours = symbol_key(function->start, name);
	g_autofree char *theirs = symbol_key(function->start, text_of(frame, "FunctionName"));

	return g_hash_table_contains(trial->symbols, ours) && g_hash_table_contains(trial->symbols, theirs);
}

static bool agrees(const struct trial *trial, profile_id location, const char *answer,
		   const char *short_answer)
{
	json_auto_t *parsed = json_loads(answer, 0, NULL);
	json_auto_t *short_parsed = json_loads(short_answer, 0, NULL);
	const json_t *frames = json_object_get(parsed, "Symbol");
	const struct profile *profile = trial->rig->profile;
	const struct profile_line *line = profile_line(profile, profile_location(profile, location)->line);

	for (size_t i = 0; i < json_array_size(frames); i++, line = profile_line(profile, line->caller)) {
		const json_t *frame = json_array_get(frames, i);

		if (!same_position(profile, line, frame))
			return false;
		if (!line->caller)
			return i + 1 == json_array_size(frames) && same_function(trial, location, frame);
		if (!same_inlined_name(profile_string(profile, line->name), frame,
				       json_array_get(json_object_get(short_parsed, "Symbol"), i)))
			return false;
	}
	return false;
}

static char **ask_llvm(const char *path, const char *names)
{
	char **answers = g_strsplit_set(
		shell("llvm-symbolizer --obj=%s --output-style=JSON --no-demangle --functions=%s <addresses",
		      path, names),
		"\n", 0);

	assert_int_equal(g_strv_length(answers), ADDRESSES);
	return answers;
}

static void compare(const char *path, const char *debug_path)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary(path);
	g_autoptr(GHashTable) symbols = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree struct trial *trial = g_new(struct trial, 1);
	size_t disagreements = 0;
	size_t inlined = 0;

	trial->rig = rig;
	trial->symbols = symbols;
	choose_addresses(trial, debug_path);
	for (size_t i = 0; i < ADDRESSES; i++)
		trial->locations[i] = rig_locate(rig, binary, trial->addresses[i]);
	rig_finish(rig);
	g_auto(GStrv) answers = ask_llvm(debug_path, "linkage");
	g_auto(GStrv) short_answers = ask_llvm(debug_path, "short");

	for (size_t i = 0; i < ADDRESSES; i++) {
		profile_id location = trial->locations[i];

		inlined +=
			profile_line(rig->profile, profile_location(rig->profile, location)->line)->caller !=
			0;
		if (!agrees(trial, location, answers[i], short_answers[i]) &&
		    disagreements++ < MOST_DISAGREEMENTS)
			print_message("ours: %.300s\nllvm: %.600s\n", chain_at(rig->profile, location),
				      answers[i]);
	}
	print_message("%s: %zu of %d agree; %zu are in inlined code\n", path, ADDRESSES - disagreements,
		      ADDRESSES, inlined);
	assert_in_range(disagreements, 0, MOST_DISAGREEMENTS);
	assert_in_range(inlined, ADDRESSES / 10, ADDRESSES);
}

static void libc_agrees(void **state G_GNUC_UNUSED)
{
	Dl_info library;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
	g_autoptr(Binary) libc = open_binary(library.dli_fname);

	compare(libc->path, keep_string(g_strdup_printf("/usr/lib/debug/.build-id/%.2s/%s.debug",
							libc->build_id, libc->build_id + 2)));
}

static void cxx_agrees(void **state G_GNUC_UNUSED)
{
	shell("g++ -O2 -g \"$SRC/program.cc\" -o cxx");
	compare("cxx", "cxx");
}

static void rust_agrees(void **state G_GNUC_UNUSED)
{
	shell("rustc -O -g \"$SRC/program.rs\" -o rust");
	compare("rust", "rust");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libc_agrees),
		cmocka_unit_test(cxx_agrees),
		cmocka_unit_test(rust_agrees),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
