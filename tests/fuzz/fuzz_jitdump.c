/* A jitdump that is written in two goes. The input is the runtime, the size of the first go, and the file. */
#include "base/clock.h"
#include "base/fd.h"
#include "fuzz/support/jit_rig.h"

/* Every machine has been up for a few of these, so such times are plausible. */
#define STEP_NS (100 * NS_PER_MS)
#define STEPS 4

enum {
	LOAD,
	MOVE,
	LINES,
	CLOSE
};

bool fuzz_one(struct cursor input)
{
	auto_fd fd = memory_file(cursor_over("", 0));
	struct jit_rig rig = jit_rig_create(fd, &input);
	struct cursor first = part_take(&input);
	struct cursor all = cursor_over(first.at, cursor_left(&first) + cursor_left(&input));

	append_to(fd, first);
	for (int step = 1; step <= STEPS; step++)
		jit_rig_sample(&rig, step * STEP_NS);
	append_to(fd, input);
	jit_rig_fork(&rig, STEPS * STEP_NS);
	jit_rig_sample(&rig, monotonic_ns());
	return jit_rig_finish(&rig, all);
}

static void put_record(GByteArray *dump, uint32_t kind, uint64_t time, const uint64_t *words, size_t count,
		       const GByteArray *tail)
{
	seed_uint(dump, kind, 4);
	seed_uint(dump, 16 + 8 * count + tail->len, 4);
	seed_uint(dump, time, 8);
	g_byte_array_append(dump, (const uint8_t *)words, 8 * count);
	g_byte_array_append(dump, tail->data, tail->len);
}

static void put_load(GByteArray *dump, uint64_t time, uint64_t start, const char *name)
{
	static const char code[] =
		"\x55\x48\x89\xe5\x48\xff\xc8\x75\xfb\xe8\x01\x01\x01\x01\x5d\xc3\x90\x90\x90\x90";
	g_autoptr(GByteArray) tail = g_byte_array_new();

	seed_string(tail, name);
	seed_text(tail, code);
	put_record(dump, LOAD, time, (uint64_t[]){ 7, start, start, strlen(code), 1 }, 5, tail);
}

static void put_lines(GByteArray *dump, uint64_t start, uint64_t skew)
{
	static const char *const files[] = { "a.js", "\xff", "b.js" };
	g_autoptr(GByteArray) tail = g_byte_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		seed_uint(tail, start + skew + 4 * i, 8);
		seed_uint(tail, 10 + i, 8);
		seed_string(tail, files[i]);
	}
	put_record(dump, LINES, 1, (uint64_t[]){ start, G_N_ELEMENTS(files) }, 2, tail);
}

static void add_seed(GPtrArray *seeds, enum jit_rig_runtime runtime, uint64_t flags, size_t first_go)
{
	g_autoptr(GByteArray) none = g_byte_array_new();
	GByteArray *dump = seed_new(seeds);

	seed_uint(dump, runtime, 1);
	seed_uint(dump, first_go, 2);
	seed_text(dump, "DTiJ");
	seed_uint(dump, 1, 4);
	seed_uint(dump, 40, 4);
	seed_uint(dump, 62, 8);
	seed_uint(dump, 7, 4);
	seed_uint(dump, 1, 8);
	seed_uint(dump, flags, 8);
	put_lines(dump, JIT_RIG_CODE, runtime == JIT_RIG_V8 ? 0x40 : 0);
	put_load(dump, 1, JIT_RIG_CODE, "JS:*first");
	put_load(dump, STEP_NS + 1, JIT_RIG_CODE + 0x100, "JS:^second");
	put_record(dump, MOVE, 2 * STEP_NS + 1,
		   (uint64_t[]){ 7, 0, JIT_RIG_CODE, JIT_RIG_CODE + 0x200, 20, 1 }, 6, none);
	put_load(dump, 3 * STEP_NS + 1, JIT_RIG_CODE + 0x104, "third");
	put_record(dump, CLOSE, 4 * STEP_NS, NULL, 0, none);
}

void fuzz_seeds(GPtrArray *seeds)
{
	add_seed(seeds, JIT_RIG_UNKNOWN, 0, UINT16_MAX);
	add_seed(seeds, JIT_RIG_V8, 0, 250);
	add_seed(seeds, JIT_RIG_HOTSPOT, 1, 20);
}
