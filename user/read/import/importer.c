#include "read/import/importer.h"

#include <errno.h>

#include "base/error.h"
#include "base/fd.h"

#define MOST_HEAD_BYTES 256

extern const struct importer folded_importer;

/* Folded stacks come last, because they take any text. */
const struct importer *const importers[] = { &folded_importer, NULL };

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

static struct recording *import_file(const struct importer *importer, FILE *file, struct profile *profile,
				     GError **error)
{
	g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	struct import import = { file, profile, .samples = samples };

	if (!importer->import(&import, error))
		return NULL;

	struct imported *imported = g_new(struct imported, 1);
	struct recording_facts facts = { .complete = true,
					 .file_bytes = import.bytes,
					 .imported_bytes = import.bytes };

	*imported = (struct imported){ { facts, visit_imported, close_imported }, g_steal_pointer(&samples) };
	return &imported->recording;
}

/* A pipe cannot be rewound, so the head is pushed back. glibc takes back any number of bytes. */
static const struct importer *choose_importer(FILE *file)
{
	g_autoptr(GString) head = g_string_new(NULL);
	const struct importer *const *importer = importers;

	for (int byte = 0; byte != '\n' && head->len < MOST_HEAD_BYTES && (byte = getc(file)) != EOF;)
		g_string_append_c(head, (char)byte);
	for (size_t i = head->len; i--;)
		ungetc((uint8_t)head->str[i], file);
	while (*importer && !(*importer)->recognizes(head))
		importer++;
	return *importer;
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

	const struct importer *importer = choose_importer(file);
	struct recording *recording = importer ? import_file(importer, file, profile, error)
					       : recording_read(&file, path, profile, runs_only, error);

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
