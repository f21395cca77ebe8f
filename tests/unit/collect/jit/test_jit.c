/* Perf maps and jitdumps as files, through to the names that ticks end up with. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/fd.h"
#include "collect/jit/jit_symbolizer.h"
#include "collect/jit/perf_map.h"
#include "collect/runtime/common/runtime.h"
#include "unit/support/scene.h"

#define MAP_NAME "perf-7.map"
#define SERIAL 1
/* Longer than a jitdump may take to announce code that is running. */
#define LATER (100 * NS_PER_MS)

extern const struct runtime_class v8_runtime, hotspot_runtime;

/* One process, whose /tmp is a new folder. */
typedef struct rig {
	struct profile *profile;
	struct jit_symbolizer *symbolizer;
	struct jit_origin origin;
	char *folder;
	int dump;
} Rig;

static struct rig rig_create_for(uint32_t pid, bool has_dump)
{
	struct rig rig = { .profile = profile_create(),
			   .folder = g_dir_make_tmp("sysprof-jit-XXXXXX", NULL) };

	rig.symbolizer = jit_symbolizer_create(NULL, rig.profile, 0);
	rig.dump = scratch_file(NULL);
	rig.origin = (struct jit_origin){ .serial = SERIAL,
					  .pid = pid,
					  .inner_pid = 7,
					  .uid = getuid(),
					  .began_wall = clock_ns(CLOCK_REALTIME) - 10 * NS_PER_SECOND,
					  .tmp_fd = open(rig.folder, O_PATH),
					  .dump_fd = has_dump ? rig.dump : -1 };

	struct jit_origin copy = rig.origin;

	copy.tmp_fd = dup(copy.tmp_fd);
	jit_symbolizer_add_process(rig.symbolizer, &copy);
	return rig;
}

static struct rig rig_create(void)
{
	return rig_create_for(700, true);
}

static void rig_clear(struct rig *rig)
{
	jit_symbolizer_destroy(rig->symbolizer);
	profile_destroy(rig->profile);
	unlinkat(rig->origin.tmp_fd, MAP_NAME, 0);
	rmdir(rig->folder);
	close(rig->origin.tmp_fd);
	close(rig->dump);
	g_free(rig->folder);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

static void write_all(int fd, const void *bytes, size_t size)
{
	assert_int_equal(write(fd, bytes, size), size);
}

/* @mode is O_APPEND or O_TRUNC. */
static int open_map(const struct rig *rig, int mode)
{
	return openat(rig->origin.tmp_fd, MAP_NAME, O_WRONLY | O_CREAT | mode, 0600);
}

/* Waits until the file's date is surely in the past. */
static void write_map(const struct rig *rig, int mode, const char *lines)
{
	auto_fd fd = open_map(rig, mode);

	write_all(fd, lines, strlen(lines));
	g_usleep(file_clock_slack() / 1000 + 1000);
}

static profile_id tick_at(struct rig *rig, uint64_t address, uint64_t time)
{
	profile_id location = jit_symbolizer_locate(rig->symbolizer, SERIAL, address, time);

	jit_symbolizer_poll(rig->symbolizer, time);
	return location;
}

static profile_id tick(struct rig *rig, uint64_t address)
{
	return tick_at(rig, address, monotonic_ns());
}

static const struct profile_function *function_of(const struct rig *rig, profile_id location)
{
	return profile_function(rig->profile, profile_location(rig->profile, location)->function);
}

static const char *name_of(const struct rig *rig, profile_id location)
{
	return profile_string(rig->profile, function_of(rig, location)->name);
}

static const char *problem_of(const struct rig *rig, profile_id location)
{
	return profile_string(rig->profile,
			      profile_library(rig->profile, function_of(rig, location)->library)->problem);
}

static const char *only_note(struct rig *rig)
{
	jit_symbolizer_finish(rig->symbolizer);
	assert_int_equal(profile_note_end(rig->profile), 2);
	return profile_string(rig->profile, profile_note(rig->profile, 1)->text);
}

#define assert_tick(rig, address, name) assert_string_equal(name_of(rig, tick(rig, address)), name)

static void lines_load_however_they_are_spelled(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	g_autofree char *endless = g_strnfill(200000, 'a');

	write_map(&rig, O_APPEND,
		  "\xef\xbb\xbf"
		  "100 10 plain\r\n\r\n0x0000000000000200 0X10 long a.B(int, int)  \n"
		  "  3A0\t10\ttabs\n400 0 empty\n"
		  "START SIZE NAME\n500 10\n-600 10 signed\nffffffffffffff00 200 wraps\n7x0 10 odd\n");
	write_map(&rig, O_APPEND, endless);
	write_map(&rig, O_APPEND, " 10 endless\n800 10 half");
	assert_tick(&rig, 0x100, "plain");
	assert_tick(&rig, 0x20f, "long a.B(int, int)");
	assert_tick(&rig, 0x210, "");
	assert_tick(&rig, 0x3a0, "tabs");

	profile_id waiting = tick(&rig, 0x800);

	assert_string_equal(name_of(&rig, waiting), "");
	write_map(&rig, O_APPEND, " and half\n");
	assert_contains(only_note(&rig), "Process 700: skipped 6 bad lines in /tmp/perf-7.map");
	assert_string_equal(name_of(&rig, waiting), "half and half");
}

static void a_line_that_is_never_finished_is_reported(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();

	write_map(&rig, O_APPEND, "100 10 whole\n200 10 ha");

	profile_id location = tick(&rig, 0x200);

	assert_contains(only_note(&rig), "has no newline");
	assert_string_equal(name_of(&rig, location), "");
}

static void a_redefinition_splits_ticks_and_ranges(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();

	write_map(&rig, O_APPEND, "100 100 old\n");

	profile_id before = tick(&rig, 0x150);
	uint64_t meanwhile = monotonic_ns();

	write_map(&rig, O_APPEND, "140 20 new\n900 10 old\n");
	assert_contains(problem_of(&rig, tick_at(&rig, 0x150, meanwhile)), "replaced other code");
	assert_string_equal(name_of(&rig, tick_at(&rig, 0x13f, meanwhile)), "old");
	assert_tick(&rig, 0x150, "new");
	assert_tick(&rig, 0x160, "old");
	assert_string_equal(name_of(&rig, before), "old");

	profile_id recompiled = tick(&rig, 0x900);

	assert_ptr_equal(function_of(&rig, recompiled), function_of(&rig, before));
}

/* As when the CPU that keeps the time is held up, which dates the write six timer ticks early. */
static void a_date_that_lags_gives_no_earlier_tick_the_new_name(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	struct timespec timer_tick;

	clock_getres(CLOCK_REALTIME_COARSE, &timer_tick);
	write_map(&rig, O_APPEND, "100 10 old\n");
	tick(&rig, 0x100);
	g_usleep(7 * timespec_ns(timer_tick) / 1000);

	uint64_t in_old = monotonic_ns(), date = clock_ns(CLOCK_REALTIME) - 6 * timespec_ns(timer_tick);
	struct timespec early = { .tv_sec = date / NS_PER_SECOND, .tv_nsec = date % NS_PER_SECOND };

	write_map(&rig, O_APPEND, "100 10 new\n");
	utimensat(rig.origin.tmp_fd, MAP_NAME, (struct timespec[]){ early, early }, 0);
	assert_string_equal(name_of(&rig, tick_at(&rig, 0x100, in_old)), "");
	assert_tick(&rig, 0x100, "new");
}

static void a_late_map_with_two_names_gives_neither(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	profile_id once = tick(&rig, 0x100), twice = tick(&rig, 0x200);

	write_map(&rig, O_APPEND, "100 10 only\n200 10 one\n200 10 other\n");
	jit_symbolizer_finish(rig.symbolizer);
	assert_string_equal(name_of(&rig, once), "only");
	assert_string_equal(name_of(&rig, twice), "");
}

static void a_rewritten_map_speaks_only_of_its_own_time(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	profile_id freed = tick(&rig, 0x400), early = tick(&rig, 0x201);

	write_map(&rig, O_TRUNC, "100 10 kept\n200 10 replaced\n300 10 dropped\n");

	profile_id kept = tick(&rig, 0x100), between = tick(&rig, 0x200), fresh = tick(&rig, 0x500);

	write_map(&rig, O_TRUNC, "");
	tick(&rig, 0x900);
	write_map(&rig, O_APPEND, "100 10 kept\n200 10 successor\n400 10 newcomer\n500 10 fresh\n");
	assert_tick(&rig, 0x200, "successor");
	assert_tick(&rig, 0x300, "");
	assert_tick(&rig, 0x400, "newcomer");
	assert_string_equal(name_of(&rig, kept), "kept");
	assert_string_equal(name_of(&rig, early), "replaced");
	assert_string_equal(name_of(&rig, between), "");
	assert_string_equal(name_of(&rig, freed), "");
	assert_string_equal(name_of(&rig, fresh), "fresh");

	write_map(&rig, O_TRUNC,
		  "100 10 a longer file, which was never seen short\n200 10 successor\n500 10 fresh\n");
	assert_tick(&rig, 0x100, "a longer file, which was never seen short");
}

static void only_what_is_added_to_a_stale_map_counts(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	struct timespec hour_ago = { .tv_sec = time(NULL) - 3600 };

	write_map(&rig, O_APPEND, "100 10 dead\n");
	utimensat(rig.origin.tmp_fd, MAP_NAME, (struct timespec[]){ hour_ago, hour_ago }, 0);
	assert_contains(problem_of(&rig, tick(&rig, 0x100)), "older than the process");
	write_map(&rig, O_APPEND, "200 10 alive\n");
	assert_tick(&rig, 0x200, "alive");
	assert_tick(&rig, 0x100, "");
}

static void a_child_outlives_its_parents_names(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();

	write_map(&rig, O_APPEND, "100 10 shared\n");
	tick(&rig, 0x100);
	/* A child, and its child. */
	for (uint32_t serial = SERIAL + 1; serial <= SERIAL + 2; serial++)
		jit_symbolizer_add_process(rig.symbolizer, &(struct jit_origin){ .serial = serial,
										 .forked_from = serial - 1,
										 .began = monotonic_ns(),
										 .tmp_fd = -1,
										 .dump_fd = -1 });
	tick(&rig, 0x100);
	write_map(&rig, O_APPEND, "100 10 parent's\n200 10 parent's\n");
	jit_symbolizer_end_process(rig.symbolizer, SERIAL, monotonic_ns());
	jit_symbolizer_end_process(rig.symbolizer, SERIAL + 1, monotonic_ns());
	jit_symbolizer_poll(rig.symbolizer, monotonic_ns() + NS_PER_SECOND);

	uint64_t now = monotonic_ns();
	profile_id shared = jit_symbolizer_locate(rig.symbolizer, SERIAL + 2, 0x100, now);
	profile_id later = jit_symbolizer_locate(rig.symbolizer, SERIAL + 2, 0x200, now);

	jit_symbolizer_finish(rig.symbolizer);
	assert_string_equal(name_of(&rig, shared), "shared");
	assert_string_equal(name_of(&rig, later), "");
}

static void a_giant_map_is_refused_unread(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	auto_fd fd = open_map(&rig, O_TRUNC);

	assert_int_equal(ftruncate(fd, GROWING_MAX_BYTES + 1), 0);
	assert_contains(problem_of(&rig, tick(&rig, 0x100)), "over the limit of 4 GiB");
}

static void a_giant_jitdump_is_refused_unread(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();

	assert_int_equal(ftruncate(rig.dump, GROWING_MAX_BYTES + 1), 0);
	assert_contains(problem_of(&rig, tick(&rig, 0x100)), "jitdump is over the limit of 4 GiB");
}

/* Reads the map with @room bytes, and a deadline that has always passed but for the first lines. */
static enum file_state read_within(struct rig *rig, int64_t room, const char *name_at_0x1000)
{
	const int64_t whole = room;
	struct perf_map perf_map;
	struct code_map map;
	bool in_doubt = false;

	perf_map_init(NULL, &perf_map, &rig->origin);
	code_map_init(&map, &room, NULL, NULL);
	perf_map_advance(&perf_map, &rig->origin, &map, UINT64_MAX, UINT64_MAX, 0);
	assert_int_equal(perf_map.file.state, FILE_BEHIND);
	perf_map_advance(&perf_map, &rig->origin, &map, UINT64_MAX, UINT64_MAX, UINT64_MAX);
	assert_string_equal(code_map_find(&map, 0x1000, UINT64_MAX, &in_doubt)->name, name_at_0x1000);
	code_map_deinit(&map);
	perf_map_deinit(&perf_map);
	assert_int_equal(room, whole);
	return perf_map.file.state;
}

static void memory_follows_live_ranges(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	auto_fd fd = open_map(&rig, O_APPEND);
	g_autoptr(GString) rounds = g_string_new(NULL);

	for (int line = 0; line < 2000; line++)
		g_string_append_printf(rounds, "%x 10 %c\n", 0x1000 + line % 1000 * 16, 'a' + line / 1000);
	for (int i = 0; i < 2500; i++)
		write_all(fd, rounds->str, rounds->len);
	assert_int_equal(read_within(&rig, 300000, "b"), FILE_DONE);
	assert_int_equal(read_within(&rig, 100000, "a"), FILE_FAILED);
}

static void the_map_agrees_with_an_array(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	int64_t room = 1 << 20;
	uint64_t starts[600] = { 0 };
	struct code_map map;
	bool in_doubt = false;

	code_map_init(&map, &room, NULL, NULL);
	for (int turn = 0; turn < 2000; turn++) {
		uint64_t start = g_rand_int_range(random, 1, 500),
			 end = start + g_rand_int_range(random, 1, 60);
		g_autoptr(JitCode) code = turn % 7 ? jit_code_create(start, end - start, "f", 1) : NULL;

		code_map_define(&map, (struct definition){ .start = start, .end = end, .code = code });
		for (uint64_t at = 0; at < G_N_ELEMENTS(starts); at++) {
			const struct jit_code *found = code_map_find(&map, at, 0, &in_doubt);

			if (at >= start && at < end)
				starts[at] = code ? start : 0;
			assert_int_equal(found ? found->start : 0, starts[at]);
		}
	}
	code_map_deinit(&map);
	assert_int_equal(room, 1 << 20);
}

#define PUT(out, type, ...)                                                                                  \
	(g_string_append_len)(out, (const char *)(type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

static void put_record(GString *out, uint32_t kind, uint32_t body_size, uint64_t time)
{
	PUT(out, uint32_t, kind, 16 + body_size);
	PUT(out, uint64_t, time);
}

/* Its 16 bytes of code are its name's first letter. */
static void put_load(GString *out, uint64_t time, uint64_t start, const char *name)
{
	put_record(out, 0, 40 + strlen(name) + 1 + 16, time);
	PUT(out, uint64_t, 0, start, start, 16, 0);
	g_string_append_len(out, name, (gssize)strlen(name) + 1);
	for (int i = 0; i < 16; i++)
		g_string_append_c(out, name[0]);
}

/* "moves" is at 0x100 from @time, and at 0x200 from 10 ns later. LATER, "heir" is at 0x100. */
static GString *make_dump(uint64_t time, uint64_t flags)
{
	GString *out = g_string_new(NULL);

	PUT(out, uint32_t, 0x4a695444, 1, 40, 0, 0, 7);
	PUT(out, uint64_t, 0, flags);
	put_record(out, 2, 16 + 16 + 4 + 16 + 2, time);
	PUT(out, uint64_t, 0x100, 2, 0x102, 5);
	g_string_append_len(out, "a.x", 4);
	PUT(out, uint64_t, 0x108, 6);
	g_string_append_len(out, "\xff", 2);
	put_record(out, 99, 0, 0);
	put_load(out, time, 0x100, "moves");
	put_record(out, 1, 48, time + 10);
	PUT(out, uint64_t, 0, 0x200, 0x100, 0x200, 16, 0);
	put_load(out, time + LATER, 0x100, "heir");
	return out;
}

static void assert_line(const struct rig *rig, profile_id location, const char *file, uint32_t number)
{
	const struct profile_line *line =
		profile_line(rig->profile, profile_location(rig->profile, location)->line);

	assert_string_equal(profile_string(rig->profile, line->file), file);
	assert_int_equal(line->number, number);
}

static void assert_every_instruction_gets_a_line(struct rig *rig, uint64_t time)
{
	size_t unsampled = 0;

	for (uint64_t address = 0x102; address <= 0x104; address++)
		tick_at(rig, address, time);
	for (profile_id id = 1; id < profile_location_end(rig->profile); id++) {
		uint32_t offset = profile_location(rig->profile, id)->offset;

		if (offset > 4) {
			assert_line(rig, id, "a.x", offset < 8 ? 5 : 6);
			unsampled++;
		}
	}
	assert_true(unsampled > 0);
}

static void hot_code_has_a_line_for_every_instruction(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	uint64_t time = monotonic_ns() - 2 * LATER;
	g_autoptr(GString) dump = make_dump(time, 0);

	write_all(rig.dump, dump->str, dump->len);
	assert_every_instruction_gets_a_line(&rig, time + 1);

	/* And again in the next profile. */
	g_autoptr(Profile) old = rig.profile;

	rig.profile = profile_create();
	jit_symbolizer_move(rig.symbolizer, rig.profile);
	assert_every_instruction_gets_a_line(&rig, time + 2);
}

static void a_jitdump_is_the_same_wherever_it_was_torn(G_GNUC_UNUSED void **state)
{
	for (size_t cut = 0, size = 1; cut <= size; cut++) {
		g_auto(Rig) rig = rig_create();
		uint64_t time = monotonic_ns() - 2 * LATER;
		g_autoptr(GString) dump = make_dump(time, 0);

		size = dump->len;
		write_all(rig.dump, dump->str, cut);

		profile_id lineless = tick_at(&rig, 0x101, time + 1), first = tick_at(&rig, 0x107, time + 2);
		profile_id left = tick_at(&rig, 0x103, time + 11), moved = tick_at(&rig, 0x208, time + 12);
		profile_id heir = tick_at(&rig, 0x104, time + LATER + 1);

		write_all(rig.dump, dump->str + cut, size - cut);
		jit_symbolizer_finish(rig.symbolizer);
		assert_string_equal(name_of(&rig, first), "moves");
		assert_string_equal(name_of(&rig, left), "");
		assert_string_equal(name_of(&rig, moved), "moves");
		assert_string_equal(name_of(&rig, heir), "heir");
		assert_line(&rig, lineless, "", 0);
		assert_line(&rig, first, "a.x", 5);
		assert_line(&rig, moved, "a.x", 6);
		assert_line(&rig, heir, "", 0);
		assert_int_equal(profile_note_end(rig.profile), 1);
		assert_int_equal(profile_code_end(rig.profile), 3);

		const struct profile_code *code = profile_code(rig.profile, 1);

		if (code->function != profile_location(rig.profile, moved)->function)
			code++;
		assert_memory_equal(code->bytes, "mmmmmmmmmmmmmmmm", 16);
		assert_int_equal(profile_location(rig.profile, moved)->offset, code->offset + 8);
	}
}

static void v8_lines_are_skewed_by_an_elf_header(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	uint64_t time = monotonic_ns() - 2 * LATER;
	g_autoptr(GString) dump = make_dump(time, 0);

	put_record(dump, 2, 16 + 16 + 4, time + LATER + 2);
	PUT(dump, uint64_t, 0x300, 1, 0x340, 9);
	g_string_append_len(dump, "a.j", 4);
	put_load(dump, time + LATER + 2, 0x300, "JS:*f");
	/* As V8 has been seen to write it: with freed memory for a name. */
	put_record(dump, 2, 16 + 16 + 4, time + LATER + 2);
	PUT(dump, uint64_t, 0x400, 1, 0x440, 9);
	g_string_append_len(dump, "\xa6\xb7.", 4);
	put_load(dump, time + LATER + 2, 0x400, "JS:*g");
	write_all(rig.dump, dump->str, dump->len);

	rig.origin.dialect = v8_runtime.dialect;
	jit_symbolizer_add_process(rig.symbolizer, &rig.origin);

	profile_id garbled = jit_symbolizer_locate(rig.symbolizer, SERIAL, 0x400, time + LATER + 3);
	profile_id location = jit_symbolizer_locate(rig.symbolizer, SERIAL, 0x300, time + LATER + 3);

	jit_symbolizer_finish(rig.symbolizer);
	assert_line(&rig, location, "a.j", 9);
	assert_line(&rig, garbled, "", 0);
	assert_int_equal(function_of(&rig, location)->tier, TIER_OPTIMISED);
}

static void ticks_that_span_a_late_record_lose_their_name(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	uint64_t time = monotonic_ns() - 2 * LATER;
	g_autoptr(GString) dump = make_dump(time, 0);
	profile_id spanning = tick_at(&rig, 0x100, time + 1);

	tick_at(&rig, 0x100, time + LATER + 1);
	write_all(rig.dump, dump->str, dump->len);
	jit_symbolizer_finish(rig.symbolizer);
	assert_contains(problem_of(&rig, spanning), "replaced other code");
}

static void other_clocks_fall_back_to_file_order(G_GNUC_UNUSED void **state)
{
	const uint64_t cases[][2] = { { 0, 0 }, { clock_ns(CLOCK_REALTIME), 0 }, { monotonic_ns(), 1 } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(Rig) rig = rig_create();
		g_autoptr(GString) dump = make_dump(cases[i][0], cases[i][1]);

		write_all(rig.dump, dump->str, dump->len);
		g_usleep(file_clock_slack() / 1000 + 1000);
		assert_tick(&rig, 0x100, "heir");
		assert_tick(&rig, 0x200, "moves");
		assert_contains(only_note(&rig), "read in file order");
	}
}

/* Sixteen bytes of this process's executable memory, which are all @letter, as in put_load(). */
static uint64_t generate(char letter)
{
	static uint8_t *area;

	area = area
		       ?: mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			       -1, 0);
	assert_ptr_not_equal(area, MAP_FAILED);
	memset(area, letter, 16);
	return (uintptr_t)area;
}

static void list_code(const struct rig *rig, uint64_t address, const char *name)
{
	g_autofree char *line = g_strdup_printf("%" G_GINT64_MODIFIER "x 10 %s\n", address, name);

	write_map(rig, O_APPEND, line);
}

static void a_late_line_does_not_name_the_code_before_its_own(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create_for(getpid(), false);
	uint64_t at = generate('a');
	profile_id unlisted = tick(&rig, at), sampled_once = tick(&rig, at + 9);

	generate('b');

	profile_id meanwhile = tick(&rig, at), listed = tick(&rig, at);

	list_code(&rig, at, "b");
	jit_symbolizer_finish(rig.symbolizer);
	assert_string_equal(name_of(&rig, unlisted), "");
	assert_string_equal(name_of(&rig, sampled_once), "");
	assert_contains(problem_of(&rig, meanwhile), "did not say so in time");
	assert_string_equal(name_of(&rig, listed), "b");
}

static void changed_code_has_no_name_until_the_map_shows_that_it_was_patched(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create_for(getpid(), false);
	uint64_t at = generate('a');

	list_code(&rig, at, "a");

	profile_id before = tick(&rig, at);

	((uint8_t *)at)[12]++;
	tick(&rig, at);

	profile_id after = tick(&rig, at);

	assert_contains(problem_of(&rig, after), "flush each line");
	list_code(&rig, 0x100, "other");
	jit_symbolizer_finish(rig.symbolizer);
	assert_string_equal(name_of(&rig, before), "a");
	assert_string_equal(name_of(&rig, after), "a");
}

static void a_new_jump_target_or_compilation_costs_no_name(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create_for(getpid(), false);
	uint64_t at = generate('a');

	memcpy((void *)at, arch_elf_machine == EM_X86_64 ? "\xe9\1\1\1" : "\1\1\1\x14", 4);
	list_code(&rig, at, "a");
	assert_tick(&rig, at, "a");
	((uint8_t *)at)[1]++;
	assert_tick(&rig, at, "a");
	generate('b');
	list_code(&rig, at, "a");
	assert_tick(&rig, at, "a");
}

static void a_jitdump_names_only_its_own_bytes_until_it_is_complete(G_GNUC_UNUSED void **state)
{
	/* What the rest of the file turns out to be. */
	enum {
		LOST,
		CLOSING,
		OTHER_CODE,
		SUCCESSOR
	};
	static const char *const names[] = { "", "a", "a", "b" };

	for (int rest = LOST; rest <= SUCCESSOR; rest++) {
		g_auto(Rig) rig = rig_create_for(getpid(), true);
		uint64_t at = generate('b'), start = monotonic_ns() - 2 * LATER;
		g_autoptr(GString) dump = make_dump(start, 0);

		put_load(dump, start + LATER, at, "a");
		write_all(rig.dump, dump->str, dump->len);

		profile_id location = tick(&rig, at);

		assert_contains(problem_of(&rig, location), "flush each line or record");
		g_string_truncate(dump, 0);
		if (rest == CLOSING)
			put_record(dump, 3, 0, monotonic_ns());
		else if (rest == OTHER_CODE)
			put_load(dump, monotonic_ns(), 0x900, "other");
		else if (rest == SUCCESSOR)
			put_load(dump, start + LATER + 1, at, "b");
		write_all(rig.dump, dump->str, dump->len);
		jit_symbolizer_finish(rig.symbolizer);
		assert_string_equal(name_of(&rig, location), names[rest]);
	}
}

static void a_torn_jitdump_does_not_name_later_code_that_cannot_be_read(G_GNUC_UNUSED void **state)
{
	g_auto(Rig) rig = rig_create();
	uint64_t time = monotonic_ns() - 2 * LATER;
	g_autoptr(GString) dump = make_dump(time, 0);

	write_all(rig.dump, dump->str, dump->len - 1);

	profile_id before = tick_at(&rig, 0x101, time + 1), after = tick(&rig, 0x200);

	jit_symbolizer_finish(rig.symbolizer);
	assert_string_equal(name_of(&rig, before), "moves");
	assert_contains(problem_of(&rig, after), "flush each line or record");
}

/* A process begins after the file was created, and has written "100 10 first\n200 10 last\n" with @mode. */
static void assert_names_in_older_map(int mode, const char *at_0x100)
{
	g_auto(Rig) older = rig_create();

	write_map(&older, O_APPEND, "300 10 dead\n");

	struct jit_origin origin = { .serial = SERIAL + 1,
				     .pid = getpid(),
				     .inner_pid = 7,
				     .uid = getuid(),
				     .began_wall = clock_ns(CLOCK_REALTIME),
				     .tmp_fd = dup(older.origin.tmp_fd),
				     .dump_fd = -1 };
	jit_symbolizer_add_process(older.symbolizer, &origin);

	auto_fd fd = open_map(&older, mode);
	profile_id locations[3];

	dprintf(fd, "100 10 first\n200 10 last\n");
	for (size_t i = 0; i < G_N_ELEMENTS(locations); i++)
		locations[i] =
			jit_symbolizer_locate(older.symbolizer, SERIAL + 1, 0x100 * (i + 1), monotonic_ns());
	jit_symbolizer_finish(older.symbolizer);
	assert_string_equal(name_of(&older, locations[0]), at_0x100);
	assert_string_equal(name_of(&older, locations[1]), "last");
	assert_string_equal(name_of(&older, locations[2]), "");
}

static void lines_of_a_dead_process_are_not_taken_for_those_added_to_them(G_GNUC_UNUSED void **state)
{
	assert_names_in_older_map(O_APPEND, "");
	assert_names_in_older_map(O_TRUNC, "first");
}

/* The sanitizers judge most of this. */
static void damage_costs_only_names(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(4);
	unsigned int named = 0, refused = 0;

	for (int turn = 0; turn < 1500; turn++) {
		g_auto(Rig) rig = rig_create();
		g_autoptr(GString) bytes = turn % 3 ? make_dump(monotonic_ns() - 2 * LATER, 0)
						    : g_string_new("100 10 a\n0x108 200 b c\r\n200 10 d\n");
		auto_fd fd = turn % 3 ? dup(rig.dump) : open_map(&rig, O_TRUNC);

		for (int i = 0; i < 4; i++)
			bytes->str[g_rand_int_range(random, 0, bytes->len)] = (char)g_rand_int(random);
		write_all(fd, bytes->str, bytes->len);

		profile_id location = tick(&rig, 0x208);

		jit_symbolizer_finish(rig.symbolizer);
		assert_true(*name_of(&rig, location) || *problem_of(&rig, location));
		named += !!*name_of(&rig, location);
		refused += !!strstr(problem_of(&rig, location), "no header");
	}
	assert_true(named > 100 && refused > 10);
}

static void tiers_come_from_the_runtimes_own_marks(G_GNUC_UNUSED void **state)
{
	assert_int_equal(hotspot_runtime.dialect->tier("Interpreter"), TIER_INTERPRETED);

	g_auto(Rig) unknown = rig_create();

	write_map(&unknown, O_APPEND, "100 10 JS:*f\n");

	profile_id location = tick_at(&unknown, 0x100, monotonic_ns());

	assert_string_equal(profile_string(unknown.profile, function_of(&unknown, location)->name), "JS:*f");
	assert_int_equal(function_of(&unknown, location)->tier, TIER_UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_load_however_they_are_spelled),
		cmocka_unit_test(a_line_that_is_never_finished_is_reported),
		cmocka_unit_test(a_redefinition_splits_ticks_and_ranges),
		cmocka_unit_test(a_date_that_lags_gives_no_earlier_tick_the_new_name),
		cmocka_unit_test(a_late_map_with_two_names_gives_neither),
		cmocka_unit_test(a_rewritten_map_speaks_only_of_its_own_time),
		cmocka_unit_test(only_what_is_added_to_a_stale_map_counts),
		cmocka_unit_test(a_child_outlives_its_parents_names),
		cmocka_unit_test(a_giant_map_is_refused_unread),
		cmocka_unit_test(a_giant_jitdump_is_refused_unread),
		cmocka_unit_test(memory_follows_live_ranges),
		cmocka_unit_test(the_map_agrees_with_an_array),
		cmocka_unit_test(hot_code_has_a_line_for_every_instruction),
		cmocka_unit_test(a_jitdump_is_the_same_wherever_it_was_torn),
		cmocka_unit_test(v8_lines_are_skewed_by_an_elf_header),
		cmocka_unit_test(ticks_that_span_a_late_record_lose_their_name),
		cmocka_unit_test(other_clocks_fall_back_to_file_order),
		cmocka_unit_test(a_late_line_does_not_name_the_code_before_its_own),
		cmocka_unit_test(changed_code_has_no_name_until_the_map_shows_that_it_was_patched),
		cmocka_unit_test(a_new_jump_target_or_compilation_costs_no_name),
		cmocka_unit_test(a_jitdump_names_only_its_own_bytes_until_it_is_complete),
		cmocka_unit_test(a_torn_jitdump_does_not_name_later_code_that_cannot_be_read),
		cmocka_unit_test(lines_of_a_dead_process_are_not_taken_for_those_added_to_them),
		cmocka_unit_test(damage_costs_only_names),
		cmocka_unit_test(tiers_come_from_the_runtimes_own_marks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
