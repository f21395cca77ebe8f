#include "fuzz/support/views.h"

#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "cli/cli.h"
#include "read/analysis/annotate/code_loader.h"
#include "read/analysis/annotate/sources.h"
#include "read/import/importer.h"

enum output {
	TEXT,
	JSON,
	/* JSON whose rows must add up to its total. */
	WHOLE_TABLE,
	BINARY,
	RECORDING,
};

/* From this number on there is no command, since a parser alone runs many times as fast. */
#define ONLY_IMPORT 128
#define WHOLE " --top 0 --format json"

/* A kept input names its command by position, so add to the end. */
static const struct view {
	int (*run)(int argc, char **argv);
	const char *arguments;
	enum output output;
} views[] = {
	{ command_report, "FILE", TEXT },
	{ command_report, "FILE OTHER --full-names --top 2", TEXT },
	{ command_report, "FILE --by process --top 0", TEXT },
	{ command_report, "FILE --by thread --format csv", TEXT },
	{ command_report, "FILE" WHOLE, WHOLE_TABLE },
	{ command_report, "FILE --by library --no-inline" WHOLE, WHOLE_TABLE },
	{ command_report, "FILE --by cpu --comm app" WHOLE, WHOLE_TABLE },
	{ command_report, "FILE --by cgroup --focus ^main --ignore gc" WHOLE, WHOLE_TABLE },
	{ command_report, "FILE --by host --label a=b --user" WHOLE, WHOLE_TABLE },
	{ command_report, "FILE --by line" WHOLE, WHOLE_TABLE },
	{ command_report, "FILE --by opcode" WHOLE, WHOLE_TABLE },
	{ command_report, "FILE --by opcode-pair", TEXT },
	{ command_report, "FILE --by bytecode --format csv", TEXT },
	{ command_report, "FILE --by bytecode-pair" WHOLE, WHOLE_TABLE },
	{ command_report, "FILE --by time", TEXT },
	{ command_report, "FILE OTHER --by time --format json", JSON },
	{ command_report, "FILE --tree", TEXT },
	{ command_report, "FILE --callers main --format json --no-native", JSON },
	{ command_report, "FILE --callees main --format csv --cutoff 0", TEXT },
	{ command_info, "FILE", TEXT },
	{ command_info, "FILE --format json --library app", JSON },
	{ command_export, "FILE --format folded", TEXT },
	{ command_export, "FILE --format pprof", BINARY },
	{ command_export, "FILE --format dot", TEXT },
	{ command_export, "FILE --format svg", TEXT },
	{ command_export, "FILE --format html", TEXT },
	{ command_diff, "OTHER FILE", TEXT },
	{ command_diff, "FILE OTHER --total --format json --fail-above 100000", JSON },
	{ command_diff, "OTHER FILE --basis share --format csv", TEXT },
	{ command_diff, "OTHER FILE --format html", TEXT },
	{ command_merge, "-o MERGED FILE", RECORDING },
	{ command_report, "FILE --since 1ms --until 2 --pid 7 --kernel", TEXT },
	{ command_export, "FILE --format html --since 1ms --event page-faults", TEXT },
	{ command_annotate, "FILE --all", TEXT },
	{ command_annotate, "FILE --symbol main --format json", JSON },
	{ command_inspect, "FILE", TEXT },
	{ command_inspect, "FILE --all --format json", JSON },
	{ command_export, "FILE --format firefox", BINARY },
};

const unsigned int view_count = G_N_ELEMENTS(views);

/* The linker sends calls here that would look for the files that a recording names. */
__typeof__(io_context_create) __wrap_io_context_create;
__typeof__(load_code) __wrap_load_code;
__typeof__(library_built_ns) __wrap_library_built_ns;
__typeof__(sources_find) __wrap_sources_find;

struct io_context *__wrap_io_context_create(void)
{
	return NULL;
}

void __wrap_load_code(G_GNUC_UNUSED struct code_loader loader, G_GNUC_UNUSED const GArray *functions)
{
}

uint64_t __wrap_library_built_ns(G_GNUC_UNUSED struct io_context *io,
				 G_GNUC_UNUSED const struct profile *profile,
				 G_GNUC_UNUSED profile_id library)
{
	return UINT64_MAX;
}

const struct source_file *__wrap_sources_find(G_GNUC_UNUSED struct sources *sources,
					      G_GNUC_UNUSED struct source_request request,
					      G_GNUC_UNUSED char **objection)
{
	return NULL;
}

typedef struct printed {
	char *text;
	size_t size;
} Printed;

static void printed_clear(struct printed *printed)
{
	free(printed->text);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Printed, printed_clear)

/* A failed assertion must be seen, though stderr is taken. */
static void print_to_descriptor(const char *text)
{
	dprintf(STDERR_FILENO, "%s", text);
}

static int run_captured(const struct view *view, GPtrArray *words, struct printed *out, struct printed *err)
{
	FILE *real_out = stdout, *real_err = stderr;

	g_set_printerr_handler(print_to_descriptor);
	stdout = open_memstream(&out->text, &out->size);
	stderr = open_memstream(&err->text, &err->size);

	int status = view->run(words->len, (char **)words->pdata);

	fclose(stdout);
	fclose(stderr);
	stdout = real_out;
	stderr = real_err;
	return status;
}

static void assert_escaped(const struct printed *printed, const char *allowed)
{
	g_assert(g_utf8_validate_len(printed->text, printed->size, NULL));
	for (const char *at = printed->text; *at; at = g_utf8_next_char(at))
		g_assert(!g_unichar_iscntrl(g_utf8_get_char(at)) || strchr(allowed, *at));
}

static void assert_json(const struct printed *printed, bool adds_up)
{
	/* Jansson's own integers end at 2^63, and weights go further. */
	json_t *value = json_loadb(printed->text, printed->size, JSON_DECODE_INT_AS_REAL, NULL), *row;
	double ticks = 0;
	size_t i;

	g_assert(value);
	json_array_foreach(json_object_get(value, "rows"), i, row)
		ticks += json_number_value(json_object_get(row, "self"));
	if (adds_up)
		g_assert_cmpfloat(ticks, ==, json_number_value(json_object_get(value, "total_ticks")));
	json_decref(value);
}

static bool count_ticks(void *ticks, const struct profile_sample *sample, G_GNUC_UNUSED GError **error)
{
	*(uint64_t *)ticks += sample->ticks;
	return true;
}

static uint64_t ticks_in(const char *path)
{
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(GError) error = NULL;
	g_autoptr(Recording) recording = recording_open(path, profile, &error);
	uint64_t ticks = 0;

	if (recording)
		recording_read_samples(recording, count_ticks, &ticks, &error);
	g_assert_no_error(error);
	return ticks;
}

bool view_run(unsigned int number, int fd, int other)
{
	const struct view *view = &views[number % view_count];
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *other_path = g_strdup_printf("/proc/self/fd/%d", other);
	g_autofree char *merged = g_build_filename(fuzz_folder(), "merged", NULL);
	g_auto(GStrv) arguments = g_strsplit(view->arguments, " ", 0);
	g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(0, NULL, TRUE);
	g_auto(Printed) out = { 0 };
	g_auto(Printed) err = { 0 };

	g_ptr_array_add(words, "sysprof");
	for (char **word = arguments; *word; word++)
		g_ptr_array_add(words, g_str_equal(*word, "FILE")     ? path
				       : g_str_equal(*word, "OTHER")  ? other_path
				       : g_str_equal(*word, "MERGED") ? merged
								      : *word);

	int status = run_captured(view, words, &out, &err);

	assert_escaped(&err, "\n");
	/* A gate that cannot decide exits with 3, after all its output. */
	if (status != EXIT_SUCCESS && !(view->run == command_diff && status == 3)) {
		g_assert(status == EXIT_FAILURE && strstr(err.text, "sysprof: "));
		return false;
	}
	if (view->output == TEXT)
		assert_escaped(&out, "\t\r\n");
	if (view->output == JSON || view->output == WHOLE_TABLE) {
		/* JSON has no need to escape DEL, which terminals ignore. */
		assert_escaped(&out, "\n\x7f");
		assert_json(&out, view->output == WHOLE_TABLE);
	}
	if (view->output == RECORDING)
		g_assert_cmpuint(ticks_in(merged), ==, ticks_in(path));
	return true;
}

static bool is_imported(int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(GError) error = NULL;
	g_autoptr(Recording) recording = recording_open(path, profile, &error);

	g_assert(!recording != !error);
	return recording;
}

bool view_run_on_import(struct cursor input)
{
	static const char stacks[] = "app;_start;main;parse 9\napp;_start;main;gc 900\n";
	unsigned int view = cursor_uint(&input, 1);
	auto_fd fd = memory_file(input);

	if (view >= ONLY_IMPORT)
		return is_imported(fd);

	auto_fd other = memory_file(cursor_over(stacks, strlen(stacks)));

	return view_run(view, fd, other);
}

/* Some commands refuse such a file, for what it lacks. */
void view_seed_imports(GPtrArray *seeds, const struct cursor *files, size_t count)
{
	unsigned int accepted = 0;

	for (unsigned int view = 0; view < view_count + count; view++) {
		GByteArray *seed = seed_new(seeds);
		struct cursor file = files[view % count];

		seed_uint(seed, view < view_count ? view : ONLY_IMPORT, 1);
		g_byte_array_append(seed, file.at, cursor_left(&file));
		if (view_run_on_import(cursor_over(seed->data, seed->len)))
			accepted++;
		else
			g_ptr_array_remove(seeds, seed);
	}
	g_assert_cmpuint(accepted, >, count + view_count * 3 / 4);
}
