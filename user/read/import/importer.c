#include "read/import/importer.h"

#include <errno.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/fd.h"
#include "read/import/decoder.h"

#define MOST_HEAD_BYTES 16384

extern const struct importer pprof_importer, perf_script_importer, folded_importer;

/* Folded stacks come last, because they take any text. */
const struct importer *const importers[] = { &pprof_importer, &perf_script_importer, &folded_importer, NULL };

/* A recording whose samples are all in memory. */
struct imported {
	struct recording recording;
	GArray *samples;
};

static bool visit_imported(const struct recording *recording, sample_visitor *visit, void *context,
			   GError **error)
{
	const GArray *samples = ((const struct imported *)recording)->samples;

	for (unsigned int i = 0; i < samples->len; i++) {
		if (!visit(context, &g_array_index(samples, struct profile_sample, i), error))
			return false;
	}
	return true;
}

static void close_imported(struct recording *recording)
{
	g_array_unref(((struct imported *)recording)->samples);
	g_free(recording);
}

/* A file, and the streams that decode it. */
typedef struct input {
	FILE *stream; /* the one to read */
	GString *head;
	FILE *unpacked;
	FILE *converted;
	struct decoding gzip;
	struct decoding utf16;
} Input;

static void input_clear(struct input *input)
{
	g_clear_pointer(&input->converted, fclose);
	g_clear_pointer(&input->unpacked, fclose);
	g_string_free(input->head, TRUE);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_clear)

/* A pipe cannot be rewound, so the head is pushed back. glibc takes back any number of bytes. */
static void input_take(struct input *input, FILE *stream)
{
	GString *head = input->head;

	input->stream = stream;
	g_string_set_size(head, MOST_HEAD_BYTES);
	g_string_truncate(head, stream ? fread(head->str, 1, MOST_HEAD_BYTES, stream) : 0);
	for (size_t i = head->len; i--;)
		ungetc((uint8_t)head->str[i], stream);
}

static void input_decode(struct input *input, FILE *file)
{
	input_take(input, file);
	if (is_gzip(input->head)) {
		input->unpacked = decoder_open_gzip(file, &input->gzip);
		input_take(input, input->unpacked);
	}
	if (utf16_encoding(input->head)) {
		input->converted =
			decoder_open_utf16(input->stream, utf16_encoding(input->head), &input->utf16);
		input_take(input, input->converted);
	}
}

/* A decoder's fault is the cause of whatever the importer made of the bytes, so it replaces @error. */
static bool input_check(const struct input *input, bool is_read, GError **error)
{
	const char *fault = *input->gzip.fault ? input->gzip.fault : input->utf16.fault;

	if (!*fault && (is_read || !input->gzip.is_cut_off))
		return is_read;
	g_clear_error(error);
	if (*fault)
		return fail(error, "%s", fault);
	return fail(error, "is cut off: its gzip data stops at byte %" PRIu64 ". Copy it again",
		    input->gzip.source_bytes);
}

static bool refuse_perf_data(const char *path, GError **error)
{
	const char *name =
		g_str_has_prefix(path, "/dev/") || g_str_has_prefix(path, "/proc/") ? "perf.data" : path;
	g_autofree char *word = name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._/-")]
					? g_shell_quote(name)
					: g_strdup(name);

	return fail(error,
		    "is perf's own format. Convert it, where it was recorded, and read the text: "
		    "perf script --header --show-lost-events -F +pid,+ip,+sym,+dso -i %s > %s.txt",
		    word, word);
}

/* gperftools writes these, and so does Go with debug=1. */
static bool is_old_pprof(const GString *head)
{
	static const char cpu_header[] = "\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0";
	static const char *const starts[] = {
		"heap profile:", "goroutine profile:", "threadcreate profile:", "--- contention",
		"--- mutex",     "--- heapz",          "--- threadz",           "heap_v2/"
	};

	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
		if (g_str_has_prefix(head->str, starts[i]))
			return true;
	}
	return head->len >= sizeof(cpu_header) && !memcmp(head->str, cpu_header, sizeof(cpu_header));
}

static bool run_importer(const struct input *input, const char *path, struct import *import, GError **error)
{
	if (g_str_has_prefix(input->head->str, "PERFILE2") || g_str_has_prefix(input->head->str, "2ELIFREP"))
		return input->unpacked
			       ? fail(error, "is a perf.data that is compressed. Unpack it with gunzip")
			       : refuse_perf_data(path, error);
	if (is_old_pprof(input->head))
		return fail(error,
			    "is in one of pprof's old formats. Convert it with `go tool pprof -proto -output "
			    "NEW.pb.gz PROGRAM FILE`");
	for (const struct importer *const *each = importers; *each; each++) {
		if ((*each)->recognizes(input->head))
			return (*each)->import(import, error);
	}
	return fail(error, input->head->len ? "may be a recording that is compressed. Unpack it with gunzip"
					    : "is empty, once it is unpacked");
}

static struct recording *import_file(FILE *file, const char *path, struct profile *profile, GError **error)
{
	g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	g_auto(Input) input = { .head = g_string_new(NULL) };

	input_decode(&input, file);

	struct import import = { input.stream, profile, .samples = samples };

	if (!input_check(&input, run_importer(&input, path, &import, error), error))
		return NULL;

	struct imported *imported = g_new(struct imported, 1);
	uint64_t bytes = input.gzip.source_bytes ?: input.utf16.source_bytes ?: import.bytes;
	struct recording_facts facts = {
		.complete = !import.is_cut_off && !input.gzip.is_cut_off && !input.utf16.is_cut_off,
		.file_bytes = bytes,
		.imported_bytes = bytes,
	};

	*imported = (struct imported){ { facts, visit_imported, close_imported }, g_steal_pointer(&samples) };
	return &imported->recording;
}

/* No other format starts with the first byte of a recording. Its reader also explains an empty file. */
static bool may_be_recording(FILE *file)
{
	int byte = ungetc(getc(file), file);

	return byte == EOF || byte == (uint8_t)RECORDING_MAGIC[0];
}

static void fail_to_open(const char *path, int code, GError **error)
{
	bool is_absent = code == ENOENT || code == ENOTDIR || code == ENAMETOOLONG || code == ELOOP;
	const char *fix = code == ENOENT   ? "Name a recording, or make one with `sysprof record`"
			  : code == EACCES ? "Read it as its owner, or with sudo"
					   : "Check the path";

	g_set_error(error, is_absent ? SYSPROF_ERROR : RECORDING_UNREADABLE, 0, "cannot open %s: %s. %s",
		    path, g_strerror(code), fix);
}

struct recording *recording_open_file(const char *path, struct profile *profile, bool runs_only,
				      GError **error)
{
	g_autoptr(FILE) file = fopen(path, "rbe");

	if (!file) {
		fail_to_open(path, errno, error);
		return NULL;
	}

	struct recording *recording = may_be_recording(file)
					      ? recording_read(&file, path, profile, runs_only, error)
					      : import_file(file, path, profile, error);

	if (!recording && error) {
		g_prefix_error(error, "%s ", path);
		if (ferror(file))
			(*error)->domain = RECORDING_UNREADABLE;
	}
	return recording;
}

struct recording *recording_open(const char *path, struct profile *profile, GError **error)
{
	return recording_open_file(path, profile, false, error);
}
