#include "read/analysis/annotate/sources.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "io/file.h"
#include "read/analysis/annotate/script_files.h"

#define MAX_FILE_MIB 16
#define MAX_TOTAL_BYTES (256 << 20)
#define MAX_SOURCE_LINE_BYTES 1024
#define TAB_WIDTH 8
/*
 * Generated code and #line put the odd instruction on a blank line. But if more than one line in this many is
 * blank, the file has changed since it was compiled.
 */
#define LINES_A_BLANK 8

struct source_file {
	const char *problem; /* or NULL */
	bool was_pointed_to; /* it is in a folder that the user named */
	uint64_t modified_ns;
	char *text;
	GPtrArray *lines; /* into the text */
};

struct sources {
	struct io_context *io;
	GArray *directories; /* descriptors */
	GHashTable *files;   /* by process and recorded path; NULL for what is nowhere */
	size_t bytes;
};

static void source_file_destroy(void *data)
{
	struct source_file *file = data;

	if (!file)
		return;
	g_ptr_array_unref(file->lines);
	g_free(file->text);
	g_free(file);
}

struct sources *sources_create(struct io_context *io)
{
	struct sources *sources = g_new0(struct sources, 1);

	sources->io = io;
	sources->directories = g_array_new(FALSE, FALSE, sizeof(int));
	g_array_set_clear_func(sources->directories, (GDestroyNotify)close_fd);
	sources->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, source_file_destroy);
	return sources;
}

void sources_destroy(struct sources *sources)
{
	g_array_unref(sources->directories);
	g_hash_table_unref(sources->files);
	g_free(sources);
}

bool sources_add_directory(struct sources *sources, const char *path, GError **error)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return fail(error, "%s: %s", path, g_strerror(errno));
	g_array_append_val(sources->directories, fd);
	return true;
}

static bool has_text(const struct sources *sources, int handle, struct stat *status)
{
	return is_ordinary_file(sources->io, handle, status) && status->st_size > 0;
}

static int find_in_directories(const struct sources *sources, const char *path)
{
	for (const char *end = path; end; end = strchr(end + 1, '/')) {
		for (size_t i = 0; i < sources->directories->len; i++) {
			auto_fd handle = open_inside(sources->io, g_array_index(sources->directories, int, i),
						     end, O_PATH);
			struct stat status;

			if (has_text(sources, handle, &status))
				return g_steal_fd(&handle);
		}
	}
	return -1;
}

/* Whoever built a program chose its paths, and must not get root to print its secrets. */
static bool is_private_from_root(const struct stat *status)
{
	g_autofree char *owner = g_strdup_printf("%u", status->st_uid);

	return geteuid() == 0 && !(status->st_mode & S_IROTH) && g_strcmp0(owner, g_getenv("SUDO_UID")) != 0;
}

/* As for compilers, a line ends in LF, CRLF or a lone CR. */
static void split_lines(struct source_file *file)
{
	char *at = file->text + bom_length(file->text);

	while (*at) {
		char *end = at + strcspn(at, "\r\n");

		g_ptr_array_add(file->lines, at);
		at = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != 0);
		*end = 0;
	}
}

/* Returns NULL, or the problem. */
static const char *read_text(struct sources *sources, struct source_file *file, int handle,
			     const struct stat *status)
{
	size_t size = status->st_size;

	if (!file->was_pointed_to && is_private_from_root(status))
		return "is private, and root shows such a file only from a --source-dir";
	if (size > MAX_FILE_MIB << 20)
		return "is larger than " G_STRINGIFY(MAX_FILE_MIB) " MiB";
	if (sources->bytes + size > MAX_TOTAL_BYTES)
		return "is one source file too many. Annotate fewer functions at once";

	auto_fd fd = reopen_regular(sources->io, handle);

	sources->bytes += size;
	file->text = g_malloc0(size + 1);
	if (fd < 0 || file_read(sources->io, fd, file->text, size, 0) != (ssize_t)size)
		return "cannot be read";
	if (strlen(file->text) != size)
		return "is not text in UTF-8 or a one-byte encoding";
	split_lines(file);
	return NULL;
}

static struct source_file *load(struct sources *sources, struct source_request request)
{
	auto_fd handle = find_in_directories(sources, request.path);
	bool was_pointed_to = handle >= 0, is_out_of_reach = false;
	struct stat status;

	if (handle < 0 && request.thread)
		handle = script_file_open(sources->io, request.profile, request.thread, request.path,
					  &is_out_of_reach);
	/* A compiler's relative path is relative to a folder that nobody recorded. */
	else if (handle < 0 && g_path_is_absolute(request.path))
		handle = open_inside(sources->io, AT_FDCWD, request.path, O_PATH);

	bool is_found = has_text(sources, handle, &status);

	if (!is_found && !is_out_of_reach)
		return NULL;

	struct source_file *file = g_new0(struct source_file, 1);

	file->was_pointed_to = was_pointed_to;
	file->modified_ns = is_found ? timespec_ns(status.st_mtim) : 0;
	file->lines = g_ptr_array_new();
	file->problem = is_found ? read_text(sources, file, handle, &status)
				 : "is in a container that has ended, is on another machine, or only root "
				   "may enter. Give its folder with --source-dir";
	return file;
}

static const char *find_mismatch(const struct source_file *file, struct source_request request)
{
	size_t blank = 0;

	/*
	 * A fresh checkout is newer than any build, so a file in a folder that the user named is shown
	 * whatever its time.
	 */
	if (!file->was_pointed_to && file->modified_ns > request.compiled_ns)
		return "was changed after it was compiled. If its text is the same, name its folder with "
		       "--source-dir";
	for (size_t i = 0; i < request.numbers->len; i++) {
		uint32_t number = g_array_index(request.numbers, uint32_t, i);

		if (!number || number > file->lines->len)
			return "is not the version that was compiled: it is too short. Give that with "
			       "--source-dir";

		const char *line = file->lines->pdata[number - 1];

		line += strspn(line, " \t\f");
		blank += !*line || g_str_has_prefix(line, "//");
	}
	/* A runtime may give any line while it compiles a script, and the script's time has been checked. */
	if (blank * LINES_A_BLANK > request.numbers->len && (!request.thread || file->was_pointed_to))
		return "is not the version that was compiled: code falls on empty lines. Give that with "
		       "--source-dir";
	return NULL;
}

const struct source_file *sources_find(struct sources *sources, struct source_request request,
				       char **objection)
{
	if (!*request.path)
		return NULL;

	profile_id process = request.thread ? profile_thread(request.profile, request.thread)->process : 0;
	g_autofree char *key = g_strdup_printf("%u %s", process, request.path);
	void *found;

	if (!g_hash_table_lookup_extended(sources->files, key, NULL, &found)) {
		found = load(sources, request);
		g_hash_table_insert(sources->files, g_steal_pointer(&key), found);
	}

	const struct source_file *file = found;
	const char *problem = file ? file->problem ?: find_mismatch(file, request) : NULL;

	if (problem)
		*objection = g_strdup_printf("%s is not shown, because it %s.", request.path, problem);
	return problem ? NULL : file;
}

char *sources_explain_absence(const char *path)
{
	/* A runtime's names such as <string>, (eval), -e and SCHEME:NAME are in no folder. */
	if (strchr("<([-", *path) || path[strcspn(path, ":/")] == ':')
		return NULL;
	return g_strdup_printf("%s was not found. Give its folder with --source-dir.", path);
}

uint32_t source_file_length(const struct source_file *file)
{
	return file->lines->len;
}

char *source_file_line(const struct source_file *file, uint32_t number)
{
	const char *at = number && number <= file->lines->len ? file->lines->pdata[number - 1] : "";
	GString *out = g_string_new(NULL);

	for (size_t column = 0; *at && out->len < MAX_SOURCE_LINE_BYTES; at++) {
		if (*at != '\t') {
			g_string_append_c(out, *at);
			column += (*at & 0xc0) != 0x80;
			continue;
		}
		do
			g_string_append_c(out, ' ');
		while (++column % TAB_WIDTH);
	}
	if (*at)
		g_string_append(out, "...");
	return g_strchomp(g_string_free(out, FALSE));
}
