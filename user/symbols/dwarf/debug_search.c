#include "symbols/dwarf/debug_search.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/fd.h"
#include "io/file.h"
#include "symbols/dwarf/sandbox.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
#define OUR_ROOT (-1)
#define MAX_DOWNLOAD_ID_TEXT 256
#define MAX_LINK_BYTES 8192
/* The limit for one search, over all its candidates together. */
#define MAX_CHECKSUMMED_BYTES (256 << 20)
#define MAX_KNOWN_CHECKSUMS 1024
#define CHECKSUM_BLOCK (1 << 16)

/* What a candidate must be, and what has been found. */
struct criteria {
	struct debug_search *search;
	const char *build_id;
	uint32_t checksum; /* decides only where there is no build id */
	uint64_t checksummed_bytes;
	const char *wanted;
	struct binary *found;
	char *refusal;
};

struct debug_search *debug_search_create(struct io_context *io)
{
	struct debug_search *search = g_new0(struct debug_search, 1);

	search->io = io;
	search->directories = g_ptr_array_new_with_free_func(g_free);
	search->checksums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return search;
}

void debug_search_destroy(struct debug_search *search)
{
	g_ptr_array_unref(search->directories);
	g_clear_pointer(&search->by_build_id, g_hash_table_unref);
	g_hash_table_unref(search->checksums);
	g_free(search);
}

void debug_search_add_directory(struct debug_search *search, const char *path)
{
	g_ptr_array_add(search->directories, g_strdup(path));
	g_clear_pointer(&search->by_build_id, g_hash_table_unref);
}

/* Merely opening a device or a FIFO can block or do harm, and so can reading what /proc and /sys hold. */
static struct binary *open_candidate(struct io_context *io, int root_fd, const char *path)
{
	auto_fd handle = open_inside(io, root_fd == OUR_ROOT ? AT_FDCWD : root_fd, path, O_PATH);
	struct stat status;

	if (!is_ordinary_file(io, handle, &status) || status.st_size < (off_t)sizeof(Elf32_Ehdr))
		return NULL;
	int fd = reopen_regular(io, handle);

	return fd < 0 ? NULL : binary_create(io, fd, -1, path);
}

static uint32_t compute_checksum(const struct binary *file)
{
	g_autofree uint8_t *block = g_malloc(CHECKSUM_BLOCK);
	uLong checksum = 0;

	for (uint64_t offset = 0; offset < file->file_size; offset += CHECKSUM_BLOCK)
		checksum = crc32(checksum, block, binary_read_at(file, offset, block, CHECKSUM_BLOCK));
	return checksum;
}

/* A file is read once, however many hard links it has. False if it is too large. */
static bool find_checksum(struct criteria *criteria, const struct binary *file, uint32_t *checksum)
{
	g_autofree char *identity = binary_identity(file);
	void *known;

	if (g_hash_table_lookup_extended(criteria->search->checksums, identity, NULL, &known)) {
		*checksum = GPOINTER_TO_UINT(known);
		return true;
	}
	if (file->file_size > MAX_CHECKSUMMED_BYTES - criteria->checksummed_bytes)
		return false;
	criteria->checksummed_bytes += file->file_size;
	*checksum = compute_checksum(file);
	if (binary_is_stalled(file))
		return true;
	if (g_hash_table_size(criteria->search->checksums) == MAX_KNOWN_CHECKSUMS)
		g_hash_table_remove_all(criteria->search->checksums);
	g_hash_table_insert(criteria->search->checksums, g_steal_pointer(&identity),
			    GUINT_TO_POINTER(*checksum));
	return true;
}

/* NULL if @file is the one that is wanted, or else why it is not used. */
static const char *judge(struct criteria *criteria, const struct binary *file)
{
	uint32_t checksum = 0;

	if (!criteria->build_id && !find_checksum(criteria, file, &checksum))
		return "was not used, because at most 256 MiB are checked by CRC. Link the program with "
		       "--build-id";
	if (binary_is_stalled(file))
		return "was not used, because " BINARY_STALLED;
	if (criteria->build_id ? !g_strcmp0(file->build_id, criteria->build_id)
			       : checksum == criteria->checksum)
		return NULL;
	return "belongs to another build, and was not used. Give the matching debug file with --debug-dir";
}

G_GNUC_PRINTF(3, 4) static void try_path(struct criteria *criteria, int root_fd, const char *format, ...)
{
	va_list arguments;

	if (criteria->found)
		return;
	va_start(arguments, format);
	g_autofree char *path = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	g_autoptr(Binary) file = open_candidate(criteria->search->io, root_fd, path);

	if (!file || file->problem || !binary_section(file, criteria->wanted))
		return;
	const char *objection = judge(criteria, file);

	if (!objection)
		criteria->found = g_steal_pointer(&file);
	else if (!criteria->refusal)
		criteria->refusal = g_strdup_printf("%s %s.", path, objection);
}

static void index_file(struct debug_search *search, const char *path)
{
	g_autoptr(Binary) file = open_candidate(search->io, OUR_ROOT, path);

	if (!file || !file->build_id)
		return;
	GPtrArray *paths = g_hash_table_lookup(search->by_build_id, file->build_id);

	if (!paths) {
		paths = g_ptr_array_new_with_free_func(g_free);
		g_hash_table_insert(search->by_build_id, g_strdup(file->build_id), paths);
	}
	g_ptr_array_add(paths, g_strdup(path));
}

static void index_directory(struct debug_search *search, char *directory)
{
	FTS *walk = fts_open((char *[]){ directory, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

	if (!walk)
		return;
	for (FTSENT *entry; (entry = fts_read(walk));) {
		/* try_tree() finds the files in there by their names. */
		if (entry->fts_info == FTS_D && g_str_equal(entry->fts_name, ".build-id"))
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			index_file(search, entry->fts_path);
	}
	fts_close(walk);
}

static void try_folders(struct debug_search *search, struct criteria *criteria)
{
	if (!search->by_build_id) {
		uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		search->by_build_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							    (GDestroyNotify)g_ptr_array_unref);
		for (size_t i = 0; i < search->directories->len; i++)
			index_directory(search, search->directories->pdata[i]);
		search->listing_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	}
	GPtrArray *paths = g_hash_table_lookup(search->by_build_id, criteria->build_id);

	for (size_t i = 0; paths && i < paths->len; i++)
		try_path(criteria, OUR_ROOT, "%s", (char *)paths->pdata[i]);
}

static void try_tree(struct criteria *criteria, int root_fd, const char *tree)
{
	const char *id = criteria->build_id;

	try_path(criteria, root_fd, "%s/.build-id/%.2s/%s.debug", tree, id, id + 2);
	try_path(criteria, root_fd, "%s/.build-id/%.2s/%s", tree, id, id + 2);
}

static void try_build_id(struct debug_search *search, struct criteria *criteria, int root_fd)
{
	const char *id = criteria->build_id;

	if (!id || strlen(id) < 4 || id[strspn(id, "0123456789abcdef")])
		return;
	for (size_t i = 0; i < search->directories->len; i++) {
		const char *directory = search->directories->pdata[i];

		try_tree(criteria, OUR_ROOT, directory);
		try_path(criteria, OUR_ROOT, "%s/%.2s/%s.debug", directory, id, id + 2);
	}
	if (!criteria->found)
		try_folders(search, criteria);
	try_tree(criteria, OUR_ROOT, SYSTEM_DIRECTORY);
	if (root_fd != OUR_ROOT)
		try_tree(criteria, root_fd, SYSTEM_DIRECTORY);
}

/* A cursor over a section that links to another file. *@owner keeps its bytes. */
static struct cursor read_link(const struct binary *binary, const char *name, GBytes **owner)
{
	const struct binary_section *section = binary_section(binary, name);

	*owner = section ? binary_load_section(binary, section, MAX_LINK_BYTES) : NULL;
	return *owner ? cursor_over(g_bytes_get_data(*owner, NULL), g_bytes_get_size(*owner))
		      : cursor_over("", 0);
}

static void try_debuglink(struct debug_search *search, struct criteria *criteria, const struct binary *binary)
{
	g_autoptr(GBytes) owner = NULL;
	struct cursor link = read_link(binary, ".gnu_debuglink", &owner);
	const char *name = cursor_string(&link);
	g_autofree char *directory = g_path_get_dirname(binary->path);

	cursor_bytes(&link, 3 - strlen(name) % 4);
	criteria->checksum = cursor_uint(&link, 4);
	if (link.failed || strchr(name, '/'))
		return;
	for (size_t i = 0; i < search->directories->len; i++)
		try_path(criteria, OUR_ROOT, "%s/%s", (char *)search->directories->pdata[i], name);
	try_path(criteria, binary->root_fd, "%s/%s", directory, name);
	try_path(criteria, binary->root_fd, "%s/.debug/%s", directory, name);
	try_path(criteria, binary->root_fd, SYSTEM_DIRECTORY "%s/%s", directory, name);
}

static struct binary *conclude(struct criteria *criteria, char **refusal)
{
	if (refusal && !criteria->found)
		*refusal = g_steal_pointer(&criteria->refusal);
	g_free(criteria->refusal);
	return criteria->found;
}

struct binary *debug_search_find(struct debug_search *search, const struct binary *binary, const char *wanted,
				 char **refusal)
{
	struct criteria criteria = { .search = search, .build_id = binary->build_id, .wanted = wanted };

	try_build_id(search, &criteria, binary->root_fd);
	if (!criteria.found)
		try_debuglink(search, &criteria, binary);
	return conclude(&criteria, refusal);
}

struct binary *debug_search_find_build(struct debug_search *search, const char *build_id, const char *path,
				       const char *wanted)
{
	struct criteria criteria = { .search = search, .build_id = build_id, .wanted = wanted };

	try_build_id(search, &criteria, OUR_ROOT);
	if (path && g_path_is_absolute(path))
		try_path(&criteria, OUR_ROOT, "%s", path);
	return conclude(&criteria, NULL);
}

/* The link is a path and then a build id. */
char *debug_shared_build_id(const struct binary *debug)
{
	g_autoptr(GBytes) owner = NULL;
	struct cursor link = read_link(debug, ".gnu_debugaltlink", &owner);

	cursor_string(&link);
	return cursor_left(&link) ? build_id_text(link.at, MIN(cursor_left(&link), MAX_BUILD_ID)) : NULL;
}

struct binary *debug_search_find_shared(struct debug_search *search, const struct binary *binary,
					const struct binary *debug)
{
	g_autoptr(GBytes) owner = NULL;
	struct cursor link = read_link(debug, ".gnu_debugaltlink", &owner);
	const char *path = cursor_string(&link);
	g_autofree char *build_id = debug_shared_build_id(debug);
	g_autofree char *directory = g_path_get_dirname(debug->path);
	struct criteria criteria = { .search = search, .build_id = build_id, .wanted = ".debug_str" };

	if (!build_id)
		return NULL;
	try_build_id(search, &criteria, binary->root_fd);
	try_path(&criteria, binary->root_fd, "%s/%s", g_path_is_absolute(path) ? "" : directory, path);
	return conclude(&criteria, NULL);
}

/* Downloads */

/* The library brings some 30 others with it, so it is loaded only here. Returns a descriptor or -errno. */
static int fetch(const char *build_id)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

	if (!library)
		return -ELIBACC;
	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *client, const char *build_id, int binary_size, char **path) =
		dlsym(library, "debuginfod_find_debuginfo");
	void *client = begin && find ? begin() : NULL;

	return client ? find(client, build_id, 0, NULL) : -ELIBACC;
}

static void download_main(int channel, const int files[WORKER_MAX_FILES] G_GNUC_UNUSED)
{
	char build_id[MAX_DOWNLOAD_ID_TEXT + 1] = { 0 };

	if (recv(channel, build_id, MAX_DOWNLOAD_ID_TEXT, 0) <= 0 || !sandbox_become_user())
		return;
	int result = fetch(build_id);

	message_send(channel, &result, sizeof(result), &result, result >= 0);
}

int download_start(struct fork_server *fork_server, const char *build_id)
{
	int channel = fork_server_start(fork_server, download_main, NULL, 0);

	if (!message_send(channel, build_id, strlen(build_id), NULL, 0))
		close_fd(&channel);
	return channel;
}

static const char *explain(int result)
{
	if (result == -ENOENT)
		return "no server has it";
	return result == -ELIBACC ? "libdebuginfod is not installed" : g_strerror(-result);
}

bool download_collect(int channel, const char *build_id, struct binary **file, const char **problem)
{
	int fds[MESSAGE_MAX_FDS];
	int result = -ECANCELED;

	if (message_receive(channel, &result, sizeof(result), fds) < 0 && errno == EAGAIN)
		return false;
	*file = fds[0] < 0 ? NULL : binary_create(NULL, g_steal_fd(&fds[0]), -1, build_id);
	*problem = *file ? "the server sent another file" : explain(result);
	if (*file && g_strcmp0((*file)->build_id, build_id))
		g_clear_pointer(file, binary_unref);
	message_close_fds(fds);
	return true;
}
