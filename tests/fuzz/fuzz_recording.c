/* A recording, through every reader. The first byte picks the command, and the second what the rest is. */
#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/fd.h"
#include "fuzz/support/loose_rows.h"
#include "fuzz/support/views.h"
#include "profile/format/chunk.h"

enum form {
	/* See loose_rows.h. */
	FORM_ROWS,
	FORM_ROWS_CUT_OFF,
	/* What a chunk unpacks to. */
	FORM_RECORDS,
	/* A file. Its checksums are put right, so damage reaches the sizes and zstd. */
	FORM_CHUNKS,
	FORM_FILE,
	FORM_COUNT
};

static int file_of_records(struct cursor records, bool complete)
{
	struct chunk_output output = { .fd = memory_file(cursor_over("", 0)) };

	g_assert_true(chunk_write_file_header(&output, FORMAT_MAJOR, FORMAT_MINOR, NULL));
	g_assert_true(chunk_write(&output, records.at, cursor_left(&records), NULL));
	if (complete)
		g_assert_true(chunk_write(&output, (char[]){ RECORD_END, 0 }, 2, NULL));
	return output.fd;
}

static int file_with_checksums(struct cursor input)
{
	int fd = memory_file(cursor_over("", 0));
	uint32_t header[HEADER_SIZE / sizeof(uint32_t)], chain = 0;

	for (bool first = true; cursor_left(&input) >= HEADER_SIZE; first = false) {
		memcpy(header, cursor_bytes(&input, HEADER_SIZE), HEADER_SIZE);

		struct cursor stored = cursor_take(&input, first ? 0 : MIN(header[0], cursor_left(&input)));

		if (!first)
			header[2] = crc32(0, stored.at, cursor_left(&stored));
		chain = header[3] = crc32(chain, (const uint8_t *)header, HEADER_SIZE - sizeof(chain));
		append_to(fd, cursor_over(header, HEADER_SIZE));
		append_to(fd, stored);
	}
	return fd;
}

static int file_of(enum form form, struct cursor input)
{
	if (form == FORM_FILE)
		return memory_file(input);
	if (form == FORM_CHUNKS)
		return file_with_checksums(input);
	if (form == FORM_RECORDS)
		return file_of_records(input, true);

	g_autoptr(GString) records = g_string_new(NULL);

	loose_rows_to_records(input, records);
	return file_of_records(cursor_over(records->str, records->len), form == FORM_ROWS);
}

#define ADD(table, ...) profile_add_##table(profile, &(struct profile_##table){ __VA_ARGS__ })
#define TEXT(text) profile_add_string(profile, text)

/* Stacks of every kind of frame. Each calls the next, and the first is main's. */
static void add_stacks(struct profile *profile, const char *build_id)
{
	static const char x86[] =
		"\x55\x48\x8d\x05\x08\x01\x01\x01\xff\xc9\x75\xfc\xe8\x0f\x00\x00\x00\x5d\xc3";
	static const uint32_t arm[] = { 0xa9bf7bfd, 0xf1000400, 0x54ffffe1, 0x94000005, 0xd65f03c0 };
	profile_id app = ADD(library, TEXT("app"), TEXT("/app"), TEXT(build_id), CODE_NATIVE, EM_X86_64, 0);
	profile_id other = ADD(library, TEXT("b.so"), TEXT("/b.so"), TEXT("bb"), CODE_NATIVE, EM_AARCH64, 0);
	profile_id script = ADD(library, TEXT("a.py"), TEXT("/a/a.py"), .kind = CODE_JIT);
	profile_id jit = ADD(library, TEXT("[jit]"), 0, 0, CODE_JIT, EM_X86_64, TEXT("Why."));
	profile_id kernel = ADD(library, .name = TEXT("[kernel]"), .kind = CODE_KERNEL);
	profile_id line = ADD(line, .file = TEXT("a.c"), .number = 3);
	const struct profile_location frames[] = {
		{ ADD(function, app, TEXT("main"), TEXT("_Z4mainv"), 0, 0x1000, sizeof(x86) - 1), line, 12 },
		{ 1, ADD(line, .caller = line, .name = TEXT("inlined"), .file = TEXT("a.h"), .number = 9),
		  8 },
		{ ADD(function, other, 0, 0, 0, 0x2000, sizeof(arm)), 0, 4 },
		{ ADD(function, .library = script, .name = TEXT("gc"), .tier = TIER_INTERPRETED),
		  ADD(line, 0, 0, TEXT("a.py"), 5, { 1 }, TEXT("CALL"), { 2 }, TEXT("LOAD")), 6 },
		{ ADD(function, .library = script, .name = TEXT("gc"), .start = script_start(7, 2)),
		  ADD(line, .caller = line, .name = TEXT("gc"), .file = TEXT("/b/a.py"), .number = 4,
		      .start_line = 3),
		  0 },
		{ ADD(function, .library = jit, .name = TEXT("<&\"\x1b;"), .tier = TIER_OPTIMISED), 0,
		  UINT64_C(1) << 32 },
		{ ADD(function, .library = jit), 0, 0 },
		{ ADD(function, kernel, TEXT("read"), 0, 0, 0x10, 0x10), 0, 1 },
	};
	profile_id stack = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
		stack = ADD(stack, stack, profile_add_location(profile, &frames[i]));
	ADD(function, app, TEXT("callee"), 0, 0, 0x1020, 8);
	ADD(code, frames[0].function, sizeof(x86) - 1, 0, (const uint8_t *)x86);
	ADD(code, frames[2].function, sizeof(arm), 0, (const uint8_t *)arm);
	ADD(code, frames[4].function, 8, frames[4].offset, (const uint8_t *)x86);
	ADD(note, 1, 0, TEXT("No lines."), other);
}

static void put_rows(GByteArray *rows, const char *host, const char *build_id)
{
	g_autoptr(Profile) profile = profile_create();
	profile_id run =
		ADD(run, TEXT(host), TEXT("6.1"), TEXT("x86_64"), TEXT("all"), TEXT("auto"), 2, TEXT("a=b\n"),
		    0, NS_PER_SECOND, 0, 0, 0, 3 * NS_PER_SECOND, .counters = { 5, 4, 3, 2, 1, 9, 0 });
	profile_id process = ADD(process, run, 7, 1, .name = TEXT("app"));

	ADD(event, run, TEXT("cpu-clock"), TEXT("nanoseconds"), 100, .period = 10 * NS_PER_MS);
	ADD(event, run, TEXT("page-faults"), TEXT("count"), .period = 1);
	ADD(thread, process, 7, TEXT("app"), ADD(cgroup, TEXT("/a.service"), TEXT("c1"), TEXT("a.service")),
	    33, TEXT("www"));
	ADD(thread, ADD(process, run, 8, 2, .name = TEXT("=app")), 9, .name = TEXT("worker"));
	add_stacks(profile, build_id);
	ADD(note, run, process, TEXT("It stops."), 0);
	loose_rows_put_profile(rows, profile);
	loose_row_put(rows, RECORD_AMENDMENTS, &(struct amendment){ 3, *profile_location(profile, 3) });
	for (uint32_t i = 0; i < 2 * profile_stack_end(profile); i++) {
		struct coded_sample sample = { .event = 1 + (i % 5 == 4),
					       .cpu = i % 2,
					       .time = 200000 * i,
					       .thread = 2 + 2 * (i % 3 == 0),
					       .stack = i / 2,
					       .flags = i % 8,
					       .stop = i % 4 ? 0 : i / 2,
					       .extra_ticks = 20 * i };

		loose_row_put(rows, RECORD_SAMPLES, &sample);
	}
}

static int other_file(void)
{
	static int fd = -1;

	if (fd < 0) {
		g_autoptr(GByteArray) rows = g_byte_array_new();

		put_rows(rows, "beta", "ab");
		fd = file_of(FORM_ROWS, cursor_over(rows->data, rows->len));
	}
	return fd;
}

bool fuzz_one(struct cursor input)
{
	unsigned int view = cursor_uint(&input, 1);
	enum form form = cursor_uint(&input, 1) % FORM_COUNT;
	auto_fd fd = file_of(form, input);

	return view_run(view, fd, other_file());
}

static void put_as(GByteArray *seed, enum form form, struct cursor rows)
{
	if (form == FORM_ROWS || form == FORM_ROWS_CUT_OFF) {
		g_byte_array_append(seed, rows.at, cursor_left(&rows));
	} else if (form == FORM_RECORDS) {
		g_autoptr(GString) records = g_string_new(NULL);

		loose_rows_to_records(rows, records);
		g_byte_array_append(seed, (const uint8_t *)records->str, records->len);
	} else {
		auto_fd fd = file_of(FORM_ROWS, rows);
		g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);

		g_byte_array_append(seed, (const uint8_t *)g_mapped_file_get_contents(file),
				    g_mapped_file_get_length(file));
	}
}

void fuzz_seeds(GPtrArray *seeds)
{
	g_autoptr(GByteArray) rows = g_byte_array_new();

	put_rows(rows, "alpha", "aa");
	for (unsigned int i = 0; i < view_count + FORM_COUNT; i++) {
		enum form form = i < view_count ? FORM_ROWS : i - view_count;
		GByteArray *seed = seed_new(seeds);

		seed_uint(seed, i, 1);
		seed_uint(seed, form, 1);
		put_as(seed, form, cursor_over(rows->data, rows->len));
	}
}
