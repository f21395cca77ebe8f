/* What a target has in its memory, environment and arguments reaches no file that sysprof writes. */
#include <zlib.h>
#include <zstd.h>

#include "live/support/names.h"

#define PLANTED "planted_function"
#define HEADER_BYTES 16
#define MAX_UNPACKED (16 << 20)
/* An unwinder might take so much of a stack for an address. */
#define PART_BYTES 8
#define PAGE_DATA "type=\"application/octet-stream\">"

static void free_bytes(void *bytes)
{
	g_string_free(bytes, TRUE);
}

static GString *read_bytes(const char *path)
{
	g_autofree char *contents = NULL;
	size_t size;

	require(g_file_get_contents(path, &contents, &size, NULL), "cannot read %s", path);
	return until_test_ends(g_string_new_len(contents, (gssize)size), free_bytes);
}

static void append_chunks(GString *out, const GString *file)
{
	g_autofree char *records = g_malloc(MAX_UNPACKED);
	uint32_t stored;

	for (size_t at = HEADER_BYTES; at < file->len; at += HEADER_BYTES + stored) {
		memcpy(&stored, file->str + at, sizeof(stored));

		size_t size = ZSTD_decompress(records, MAX_UNPACKED, file->str + at + HEADER_BYTES, stored);

		require(!ZSTD_isError(size), "the chunk at byte %zu does not unpack", at);
		g_string_append_len(out, records, (gssize)size);
	}
}

/* Takes both gzip and zlib. */
static void append_inflated(GString *out, void *packed, size_t size)
{
	g_autofree uint8_t *bytes = g_malloc(MAX_UNPACKED);
	z_stream stream = {
		.next_in = packed, .avail_in = size, .next_out = bytes, .avail_out = MAX_UNPACKED
	};

	require(inflateInit2(&stream, 32 + MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END,
		"an export does not unpack");
	g_string_append_len(out, (char *)bytes, (gssize)stream.total_out);
	inflateEnd(&stream);
}

/* The file as it is, and then all that is packed in it. */
static const GString *unpacked(const char *path)
{
	GString *file = read_bytes(path), *all = read_bytes(path);

	if (g_str_has_suffix(path, ".sysprof")) {
		append_chunks(all, file);
	} else if (g_str_has_suffix(path, ".gz")) {
		append_inflated(all, file->str, file->len);
	} else if (g_str_has_suffix(path, ".html")) {
		char *data = strstr(file->str, PAGE_DATA);
		size_t size;

		require(data, "%s has no data", path);
		data += strlen(PAGE_DATA);
		*strchrnul(data, '<') = '\0';
		g_base64_decode_inplace(data, &size);
		append_inflated(all, data, size);
	}
	return all;
}

static bool holds(const GString *bytes, const void *part, size_t size)
{
	return memmem(bytes->str, bytes->len, part, size);
}

/* As text, and as a number that is printed or stored as a varint. */
static void assert_free_of(const char *path, const GString *bytes, const char *secret)
{
	for (const char *part = secret; strlen(part) >= PART_BYTES; part++) {
		uint8_t varint[PART_BYTES];
		uint64_t word;

		memcpy(&word, part, sizeof(word));
		for (size_t i = 0; i < sizeof(varint); i++)
			varint[i] = word >> 7 * i | 0x80;

		const char *hex = text("%jx", (uintmax_t)word);

		require(!holds(bytes, part, PART_BYTES) && !holds(bytes, varint, sizeof(varint)) &&
				!holds(bytes, hex, strlen(hex)),
			"%s holds the secret", path);
	}
}

static void assert_private(const char *path, const char *secret)
{
	const GString *bytes = unpacked(path);

	/* The control: the search does find what the target is meant to give away. */
	require(holds(bytes, PLANTED, strlen(PLANTED)), "%s does not hold " PLANTED, path);
	assert_free_of(path, bytes, secret);
}

static void assert_all_outputs_private(const char *secret)
{
	static const char *const exports[] = { "out.folded", "out.pb.gz", "out.dot", "out.svg", "out.html" };

	assert_private("profile.sysprof", secret);
	for (size_t i = 0; i < G_N_ELEMENTS(exports); i++) {
		run(text("sysprof export -o %s", exports[i]));
		assert_private(exports[i], secret);
	}
	run("sysprof merge -o merged.sysprof profile.sysprof");
	assert_private("merged.sysprof", secret);
	shell("for format in text json; do for reader in info report \"report --tree\" \"annotate --all\" "
	      "inspect; do "
	      "sysprof $reader --format $format; done; done >printed 2>&1");
	assert_private("printed", secret);
}

static const char *new_secret(void)
{
	return text("Zq%08xWk%08xXv", g_random_int(), g_random_int());
}

static const char *target(const char *language, const char *secret)
{
	const char *program = g_str_equal(language, "native") ? "secretive"
							      : text("/usr/bin/python3 -I -S '%s'",
								     built("tests/workloads/secretive.py"));

	return text("%s %u --password=%s", program, test_ms(), secret);
}

/* The secret is in sysprof's own arguments and environment too, and every tick brings a copy of the stack. */
TEST(of_a_command)
{
	const char *secret = new_secret();
	const struct child *recorder = run(
		text("env SECRET=%s sysprof record --unwind copy -- %s", secret, target(variant, secret)));

	write_file("screen", text("%s%s", recorder->out, recorder->err));
	assert_private("screen", secret);
	assert_all_outputs_private(secret);
}

TEST(of_a_running_process)
{
	const char *secret = new_secret();
	struct child *child = start_stopped(
		text("env SECRET=%s sh -c \"kill -STOP $$; exec %s\"", secret, target(variant, secret)));
	struct child *recorder = attach(child);

	complete(child);
	succeed(recorder);
	assert_all_outputs_private(secret);
}

LIVE_TESTS(VARIANT(of_a_command, "native"), VARIANT(of_a_command, "python"),
	   VARIANT(of_a_running_process, "native"), VARIANT(of_a_running_process, "python"))
