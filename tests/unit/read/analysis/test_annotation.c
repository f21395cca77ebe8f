/* The views of machine code, on made-up profiles. */
#include "unit/support/scene.h"

#include <elf.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/next_step.h"
#include "read/analysis/annotate/histogram.h"
#include "read/render/heading.h"
#include "read/render/listing.h"
#include "read/render/views.h"

/* 0: xor; 2: div; 5: dec; 7: jne 2; 9: call 0x2000; e: no instruction; f: ret */
static const uint8_t loop[16] = { 0x31, 0xc0, 0x48, 0xf7, 0xf1, 0xff, 0xce, 0x75,
				  0xf9, 0xe8, 0xf2, 0x0f, 0x00, 0x00, 0x06, 0xc3 };

struct fixture {
	struct scene *scene;
	profile_id library;
	profile_id function;
	char *folder;
	struct events *events;
	struct hot_code *code;
	GString *out;
};

static profile_id add_function(struct fixture *fixture, const char *name, uint64_t start)
{
	fixture->function = scene_function(fixture->scene, fixture->library, name, start);
	profile_add_code(fixture->scene->profile,
			 &(struct profile_code){ fixture->function, sizeof(loop), 0, loop });
	return fixture->function;
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = g_new0(struct fixture, 1);
	struct scene *scene = fixture->scene = scene_create();
	struct profile_library library = *profile_library(scene->profile, scene->app);

	library.machine = EM_X86_64;
	fixture->library = profile_add_library(scene->profile, &library);
	fixture->out = g_string_new(NULL);
	fixture->folder = g_dir_make_tmp("sysprof-test-XXXXXX", NULL);
	scene_function(scene, fixture->library, "callee", 0x2000);
	add_function(fixture, "hot", 0x1000);
	return 0;
}

static void forget_views(struct fixture *fixture)
{
	g_clear_pointer(&fixture->code, hot_code_destroy);
	g_clear_pointer(&fixture->events, events_destroy);
	g_string_truncate(fixture->out, 0);
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;
	g_autofree char *source = g_build_filename(fixture->folder, "a.c", NULL);

	unlink(source);
	rmdir(fixture->folder);
	forget_views(fixture);
	scene_destroy(fixture->scene);
	g_string_free(fixture->out, TRUE);
	g_free(fixture->folder);
	g_free(fixture);
	return 0;
}

static void tick(struct fixture *fixture, uint64_t offset, const char *file, uint32_t number,
		 unsigned int ticks)
{
	struct profile *profile = fixture->scene->profile;
	struct profile_line line = { .file = scene_string(fixture->scene, file), .number = number };
	profile_id location = profile_add_location(
		profile, &(struct profile_location){ fixture->function,
						     file ? profile_add_line(profile, &line) : 0, offset });

	scene_ticks_at(fixture->scene, profile_add_stack(profile, &(struct profile_stack){ 0, location }),
		       ticks);
}

static struct hot_code *view(struct fixture *fixture)
{
	forget_views(fixture);
	fixture->events = events_split(fixture->scene->profile, fixture->scene->tally);
	return fixture->code = hot_code_create(fixture->events, false);
}

static struct annotation *annotate(struct fixture *fixture)
{
	const struct hot_code *code = view(fixture);

	return annotation_create(code, code->functions->pdata[0]);
}

/* The hottest function's text. @directory may be NULL. */
static const char *listing(struct fixture *fixture, const char *directory, bool unfold)
{
	g_autoptr(Annotation) annotation = annotate(fixture);
	g_autoptr(Sources) sources = sources_create(NULL);

	assert_true(!directory || sources_add_directory(sources, directory, NULL));
	annotation_add_source(annotation, sources, UINT64_MAX);
	listing_text(fixture->out, annotation, (struct listing_style){ .unfold = unfold });
	return fixture->out->str;
}

static void every_tick_is_on_an_instruction(void **state)
{
	struct fixture *fixture = *state;

	tick(fixture, 5, "a.c", 2, 6);
	tick(fixture, 3, "a.c", 1, 2);
	tick(fixture, 14, NULL, 0, 1);
	tick(fixture, 99, NULL, 0, 1);
	assert_string_equal(
		listing(fixture, NULL, false),
		"hot in app: 10 ticks, 100.0% of cpu-clock\n"
		"  2 ticks fell inside an instruction, and count there. The code was patched, holds data, "
		"or jumps over a prefix.\n"
		"  a.c was not found. Give its folder with --source-dir.\n"
		"\n"
		"    self       %  hottest lines\n"
		"       6   60.0%  a.c:2\n"
		"       2   20.0%  a.c:1\n"
		"\n"
		"    self       %  native x86-64 code, 16 bytes\n"
		"                     +0x0  xor    %eax,%eax\n"
		"                  a.c:1\n"
		"       2   20.0%  >  +0x2  div    %rcx\n"
		"                  a.c:2\n"
		"       6   60.0%     +0x5  dec    %esi\n"
		"                  (no line)\n"
		"                     +0x7  jne    <+0x2>\n"
		"                     +0x9  call   <callee>\n"
		"       1   10.0%     +0xe  (bad)\n"
		"                     +0xf  ret\n"
		"       1   10.0%    +0x63\n");
}

static void inspection_counts_blocks_and_operands(void **state)
{
	struct fixture *fixture = *state;

	tick(fixture, 2, NULL, 0, 1);

	g_autoptr(Annotation) annotation = annotate(fixture);

	inspection_json(fixture->out, annotation);
	assert_contains(fixture->out->str,
			"\"bytes\": 16, \"instructions\": 7, \"basic_blocks\": 4, \"operands\": 6, "
			"\"bytes_per_instruction\": 2.29, \"sampled_bytes\": 3");
}

static const char *table(struct fixture *fixture, enum histogram_key key, double cutoff)
{
	g_autoptr(Histogram) histogram = histogram_create(view(fixture), key, false);

	heading_append(fixture->out, histogram->code->events);
	histogram_write(fixture->out, histogram, &(struct table_style){ .cutoff = cutoff });
	return fixture->out->str;
}

static void histograms_add_up(void **state)
{
	struct fixture *fixture = *state;

	tick(fixture, 5, "a.c", 2, 6);
	tick(fixture, 2, "a.c", 1, 1);
	scene_ticks(fixture->scene, "k:read", 3);
	assert_contains(table(fixture, HISTOGRAM_OPCODE, 20),
			"       6   60.0%  ff      dec\n"
			"       3   30.0%          [unknown]\n"
			"       1   10.0%  (1 more)\n"
			"Shown: 2 of 3 rows, with 9 ticks (90.0%); cutoff 20%\n");
	assert_contains(fixture->out->str, "10.0 s on 2 CPUs at 100 Hz (cpu-clock): 10 ticks");
	assert_contains(table(fixture, HISTOGRAM_OPCODE_PAIR, 0),
			"60.0%  f7      div            ff      dec\n");
	assert_contains(fixture->out->str, "10.0%          [block start]  f7      div\n");
	assert_contains(table(fixture, HISTOGRAM_LINE, 0),
			"60.0%  a.c:2      hot       app\n"
			"       3   30.0%  [unknown]            [kernel]\n");
}

static void shares_go_by_weight_and_events_have_columns(void **state)
{
	struct fixture *fixture = *state;
	struct scene *scene = fixture->scene;

	tick(fixture, 2, "a.c", 1, 3);
	scene->next.weight *= 9;
	tick(fixture, 5, "a.c", 2, 1);
	scene->next.event = profile_add_event(
		scene->profile,
		&(struct profile_event){ .run = scene->run, .name = scene_string(scene, "misses") });
	tick(fixture, 2, "a.c", 1, 5);
	assert_contains(listing(fixture, NULL, false), "  cpu-clock       %  misses       %  hottest lines\n"
						       "          1   75.0%                  a.c:2\n"
						       "          3   25.0%       5  100.0%  a.c:1\n");
}

static void compilations_are_apart_and_cold_code_is_folded(void **state)
{
	struct fixture *fixture = *state;
	struct profile *profile = fixture->scene->profile;
	struct profile_library jit = { .kind = CODE_JIT, .machine = EM_X86_64 };
	uint64_t second = UINT64_C(7) << 32;
	uint8_t nops[100];

	memset(nops, 0x90, sizeof(nops));
	fixture->function = profile_add_function(
		profile, &(struct profile_function){ profile_add_library(profile, &jit),
						     scene_string(fixture->scene, "js"), 0, 0, 0, 0 });
	profile_add_code(profile, &(struct profile_code){ fixture->function, sizeof(nops), second, nops });
	tick(fixture, second + 50, NULL, 0, 2);
	tick(fixture, 4, NULL, 0, 1);
	assert_contains(listing(fixture, NULL, false),
			"compilation 1 of 2, 2 ticks: JIT x86-64 code, 100 bytes\n"
			"                    ... 44 instructions without ticks\n");
	assert_contains(fixture->out->str,
			"+0x35  nop\n                    ... 46 instructions without ticks\n");
	assert_contains(fixture->out->str, "compilation 2 of 2, 1 tick: offset\n       1   33.3%    +0x4\n");
	assert_contains(fixture->out->str, "lacks this generated code");
	assert_lacks(listing(fixture, NULL, true), "without ticks");
}

static void functions_are_found_by_name(void **state)
{
	struct fixture *fixture = *state;
	g_autoptr(GError) error = NULL;

	tick(fixture, 0, NULL, 0, 1);
	add_function(fixture, "hot", 0x3000);
	tick(fixture, 0, NULL, 0, 1);
	add_function(fixture, NULL, 0x4000);
	tick(fixture, 0, NULL, 0, 1);

	g_autoptr(GPtrArray) twins = hot_code_find(view(fixture), "hot", NULL);
	g_autoptr(GPtrArray) unnamed = hot_code_find(fixture->code, "app+0x4000", NULL);

	assert_int_equal(twins->len, 2);
	assert_int_equal(unnamed->len, 1);
	assert_null(hot_code_find(fixture->code, "HO", &error));
	assert_contains(error->message, "Did you mean 'hot'");
}

static void hostile_names_stay_text(void **state)
{
	struct fixture *fixture = *state;
	const char *name = "=it's\033[2J\n\xff$(x)";

	add_function(fixture, name, 0x1000 - sizeof(loop));
	scene_function(fixture->scene, fixture->library, name, 0x2000 - sizeof(loop));
	tick(fixture, 9, name, 1, 1);
	assert_contains(listing(fixture, NULL, false), "call   <=it's\\x1b[2J\\x0a");
	assert_lacks(fixture->out->str, "\033");
	assert_true(g_utf8_validate(fixture->out->str, -1, NULL));
	assert_lacks(table(fixture, HISTOGRAM_LINE, 0), "\033");

	g_autoptr(Annotation) annotation = annotate(fixture);

	listing_json(fixture->out, annotation);

	g_autoptr(json_t) parsed = json_loads(fixture->out->str, 0, NULL);
	g_autoptr(Histogram) lines = histogram_create(fixture->code, HISTOGRAM_LINE, false);

	assert_non_null(parsed);
	histogram_write(g_string_truncate(fixture->out, 0), lines,
			&(struct table_style){ .format = TABLE_CSV });
	assert_contains(fixture->out->str, "\n\"'=it's\\x1b");

	g_autofree char *command = next_step(fixture->scene->profile, fixture->scene->tally, "-a b");
	g_auto(GStrv) words = NULL;

	assert_true(g_shell_parse_argv(command, NULL, &words, NULL));
	assert_string_equal(words[4], "./-a b");

	g_autoptr(GPtrArray) found = hot_code_find(fixture->code, words[3], NULL);

	assert_non_null(found);
}

/* Its time is that of the recording's start, and so before its end. */
static void write_source(const char *path, const char *text)
{
	struct timeval times[2] = { { .tv_sec = SCENE_START_NS / 1000000000 },
				    { .tv_sec = SCENE_START_NS / 1000000000 } };

	unlink(path);
	assert_true(g_file_set_contents(path, text, -1, NULL));
	assert_return_code(chmod(path, 0644) | utimes(path, times), 0);
}

static void source_is_read_as_saved(void **state)
{
	struct fixture *fixture = *state;
	g_autofree char *path = g_build_filename(fixture->folder, "a.c", NULL);

	tick(fixture, 2, path, 1, 2);
	tick(fixture, 5, path, 2, 1);
	write_source(path, "\xef\xbb\xbfone;\tx\r\n\ttwo \xe9\033[0m");
	assert_contains(listing(fixture, NULL, false), "a.c:1  one;    x\n");
	assert_contains(fixture->out->str, "a.c:2  two \xef\xbf\xbd\\x1b[0m\n");
}

static void wrong_source_is_withheld(void **state)
{
	struct fixture *fixture = *state;
	g_autofree char *path = g_build_filename(fixture->folder, "a.c", NULL);

	tick(fixture, 2, path, 2, 1);
	write_source(path, "wrong\n");
	assert_contains(listing(fixture, NULL, false), "it is too short");
	write_source(path, "wrong\n\nwrong\n");
	assert_contains(listing(fixture, fixture->folder, false), "code falls on empty lines");
	write_source(path, "one\nedited\n");
	assert_return_code(utimes(path, NULL), 0);
	assert_contains(listing(fixture, NULL, false), "was changed after it was compiled");
	assert_lacks(fixture->out->str, "edited");
	assert_contains(listing(fixture, fixture->folder, false), "a.c:2  edited");

	write_source(path, "one\nsecret\n");
	assert_return_code(chmod(path, 0600), 0);
	assert_int_equal(!strstr(listing(fixture, NULL, false), "secret"), geteuid() == 0);
}

static void special_files_are_no_source(void **state)
{
	struct fixture *fixture = *state;
	g_autofree char *fifo = g_build_filename(fixture->folder, "a.c", NULL);
	const char *const paths[] = { fifo, "/dev/zero", "/proc/self/status", "/sys/kernel/notes",
				      "../../etc/passwd" };

	assert_return_code(mkfifo(fifo, 0644), 0);

	g_autoptr(Sources) sources = sources_create(NULL);
	g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	assert_true(sources_add_directory(sources, fixture->folder, NULL));
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		char *objection = NULL;

		assert_null(sources_find(sources,
					 (struct source_request){ paths[i], UINT64_MAX, .numbers = numbers },
					 &objection));
		assert_null(objection);
	}
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void a_histogram_names_its_event(void **state)
{
	struct fixture *fixture = *state;
	struct scene *scene = fixture->scene;
	struct profile_event faults = { .run = scene->run, .name = scene_string(scene, "page-faults") };

	scene->next.event = profile_add_event(scene->profile, &faults);
	tick(fixture, 5, "a.c", 2, 6);

	g_autoptr(Events) events = events_create(scene->profile, "page-faults", NULL);

	tally_distribute(scene->tally, events->by_id);

	g_autoptr(HotCode) code = hot_code_create(events, false);
	g_autoptr(Histogram) histogram = histogram_create(code, HISTOGRAM_LINE, false);

	histogram_write(fixture->out, histogram, &(struct table_style){ 0 });
	histogram_write(fixture->out, histogram, &(struct table_style){ .format = TABLE_JSON });
	assert_contains(fixture->out->str, "Samples per line:");
	assert_contains(fixture->out->str, "\"event\": \"page-faults\", \"total_ticks\": 6,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_FIXTURE(every_tick_is_on_an_instruction),
		WITH_FIXTURE(inspection_counts_blocks_and_operands),
		WITH_FIXTURE(histograms_add_up),
		WITH_FIXTURE(shares_go_by_weight_and_events_have_columns),
		WITH_FIXTURE(compilations_are_apart_and_cold_code_is_folded),
		WITH_FIXTURE(functions_are_found_by_name),
		WITH_FIXTURE(hostile_names_stay_text),
		WITH_FIXTURE(source_is_read_as_saved),
		WITH_FIXTURE(wrong_source_is_withheld),
		WITH_FIXTURE(special_files_are_no_source),
		WITH_FIXTURE(a_histogram_names_its_event),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
