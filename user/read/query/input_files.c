#include "read/query/input_files.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/error.h"
#include "profile/window_name.h"
#include "read/import/importer.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* A path that stat() fails on is listed too, so that the attempt to read it can say what is wrong. */
static bool may_be_file(const char *path)
{
	struct stat status;

	return stat(path, &status) || S_ISREG(status.st_mode);
}

/* Sets errno on failure. */
static bool find_in_folder(const char *folder, const char *suffix, GPtrArray *found)
{
	g_autoptr(DIR) dir = opendir(folder);

	for (const struct dirent *entry; dir && (errno = 0, entry = readdir(dir));) {
		g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);

		/* Hidden files were left by editors or other systems, or are still being written. */
		if (entry->d_name[0] != '.' && g_str_has_suffix(entry->d_name, suffix) && may_be_file(path))
			g_ptr_array_add(found, g_steal_pointer(&path));
	}
	return !errno;
}

static GPtrArray *list_folder(const char *folder, GError **error)
{
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) others = g_string_new(NULL);
	bool listed = find_in_folder(folder, ".sysprof", found);
	size_t formats = 0;

	while (importers[formats])
		formats++;
	/* Files of other formats that lie beside recordings are most likely exports of them. */
	while (formats-- && listed && !found->len) {
		const char *const *extensions = importers[formats]->extensions;

		g_string_append_printf(others, "%s*%s", others->len ? " or " : "", *extensions);
		for (; *extensions && listed; extensions++)
			listed = find_in_folder(folder, *extensions, found);
	}
	if (!listed) {
		fail(error, "cannot list the folder %s: %s. %s", folder, g_strerror(errno),
		     errno == EACCES ? "Read it as its owner, or with sudo" : "Check the path and the disk");
		return NULL;
	}
	if (!found->len) {
		fail(error,
		     "the folder %s holds no *.sysprof file, and no %s. Name a recording, or a folder of "
		     "them",
		     folder, others->str);
		return NULL;
	}
	g_ptr_array_sort(found, compare_paths);
	return g_steal_pointer(&found);
}

/* NULL if there is no such file. */
static char *identity_of(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return NULL;
	return g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

bool is_same_path_target(const char *one, const char *other)
{
	g_autofree char *first = identity_of(one);
	g_autofree char *second = identity_of(other);

	return first && !g_strcmp0(first, second);
}

static void add_file(GPtrArray *files, GHashTable *by_identity, const char *path, bool is_named)
{
	g_autofree char *identity = identity_of(path);
	g_autofree char *name = g_path_get_basename(path);
	struct input_file *file = identity ? g_hash_table_lookup(by_identity, identity) : NULL;

	if (!file) {
		file = g_new0(struct input_file, 1);
		file->path = g_strdup(path);
		file->is_window = window_name_parse(name, &file->span.since, &file->span.until);
		g_ptr_array_add(files, file);
		if (identity)
			g_hash_table_insert(by_identity, g_steal_pointer(&identity), file);
	}
	file->is_named |= is_named;
}

bool input_file_is_gone(const struct input_file *file)
{
	struct stat status;

	return lstat(file->path, &status) && errno == ENOENT;
}

void input_file_close(struct input_file *file)
{
	g_clear_pointer(&file->recording, recording_close);
	g_clear_pointer(&file->profile, profile_destroy);
}

static void input_file_destroy(void *data)
{
	struct input_file *file = data;

	input_file_close(file);
	g_free(file->failure);
	g_free(file->path);
	g_free(file);
}

GPtrArray *input_files_list(const GPtrArray *arguments, GError **error)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(input_file_destroy);
	g_autoptr(GHashTable) by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (unsigned int i = 0; i < arguments->len; i++) {
		const char *path = arguments->pdata[i];

		if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
			add_file(files, by_identity, g_str_equal(path, "-") ? "/dev/stdin" : path, true);
			continue;
		}

		g_autoptr(GPtrArray) found = list_folder(path, error);

		if (!found)
			return NULL;
		for (unsigned int at = 0; at < found->len; at++)
			add_file(files, by_identity, found->pdata[at], false);
	}
	return g_steal_pointer(&files);
}
