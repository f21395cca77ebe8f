#include "collect/process/file_table.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/file.h"

/* A compiler that runs over and over should find its rules and symbols still there. */
#define UNUSED_KEPT_NS (10 * NS_PER_SECOND)
#define MAX_UNUSED_FILES 256
#define MAX_FILE_ID (1 << 28)

static guint hash_file(const void *key)
{
	const struct open_file *file = key;

	return file->identity.inode ^ file->identity.device;
}

static gboolean same_file(const void *left, const void *right)
{
	const struct open_file *a = left, *b = right;

	return a->identity.inode == b->identity.inode && a->identity.device == b->identity.device &&
	       g_str_equal(a->mapped_path, b->mapped_path);
}

struct file_table *file_table_create(struct io_context *io, file_closer *on_close, void *context)
{
	struct file_table *table = g_new0(struct file_table, 1);
	struct rlimit descriptors = { 0 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	table->finder.roots.io = io;
	root_table_note(&table->finder.roots, getpid());
	table->files = g_ptr_array_new();
	table->by_identity = g_hash_table_new(hash_file, same_file);
	table->max_unused = MIN(MAX_UNUSED_FILES, descriptors.rlim_cur / 8);
	table->on_close = on_close;
	table->context = context;
	return table;
}

static void close_file(struct file_table *table, size_t index)
{
	g_autofree struct open_file *file = g_ptr_array_steal_index_fast(table->files, index);

	if (g_hash_table_lookup(table->by_identity, file) == file)
		g_hash_table_remove(table->by_identity, file);
	table->on_close(file, table->context);
	binary_unref(file->binary);
	g_ref_string_release(file->mapped_path);
}

void file_table_destroy(struct file_table *table)
{
	while (table->files->len)
		close_file(table, 0);
	g_ptr_array_unref(table->files);
	g_hash_table_destroy(table->by_identity);
	root_table_deinit(&table->finder.roots);
	g_free(table);
}

/* The vDSO has no inode, but there is one for each word size. */
static struct file_identity identity_of(const struct mapping *mapping)
{
	if (mapping->kind == MAPPING_VDSO)
		return (struct file_identity){ .inode = mapping->end > UINT32_MAX + UINT64_C(1) };
	return mapping->identity;
}

static void attach(struct mapping *mapping, struct open_file *file)
{
	mapping->file = file;
	file->users++;
	file->last_used = monotonic_ns();
}

/* With no build id to go by, a file that has changed in any way is opened anew for a new mapping. */
static bool is_same_build(const struct open_file *file)
{
	const struct binary *known = file->binary;

	if (binary_is_stalled(known))
		return !file->has_recovered && file_changed_ns(known->fd) == known->changed_ns;
	return binary_is_intact(known) &&
	       (known->build_id || file_changed_ns(known->fd) == known->changed_ns);
}

/* The open file that has the identity and the path of @mapping, and is still the same build; or NULL. */
static struct open_file *find_candidate(struct file_table *table, const struct mapping *mapping)
{
	struct open_file wanted = { .mapped_path = mapping->path, .identity = identity_of(mapping) };
	struct open_file *file = g_hash_table_lookup(table->by_identity, &wanted);
	uint64_t generation = wanted.identity.generation;

	if (!file || (generation && file->identity.generation && generation != file->identity.generation))
		return NULL;
	return mapping->kind == MAPPING_VDSO ||
			       (is_same_build(file) && !rewritten_since(file->binary, mapping))
		       ? file
		       : NULL;
}

void file_table_match(struct file_table *table, struct mapping *mapping)
{
	if (mapping->file || mapping->kind == MAPPING_GENERATED)
		return;

	struct open_file *file = find_candidate(table, mapping);

	if (file && identity_is_proof(file->binary, file->file_system, mapping))
		attach(mapping, file);
}

/* Files in several subvolumes or layers can have one identity, and only the latest is found by it. */
static struct open_file *find_open(struct file_table *table, const struct binary *binary,
				   const struct mapping *mapping)
{
	struct open_file wanted = { .mapped_path = mapping->path, .identity = identity_of(mapping) };

	for (size_t i = 0; binary->fd >= 0 && i < table->files->len; i++) {
		struct open_file *file = table->files->pdata[i];
		const struct binary *known = file->binary;

		if (file->file_system != FILE_SYSTEM_PLAIN && same_file(file, &wanted) &&
		    known->device == binary->device && known->inode == binary->inode &&
		    known->changed_ns == binary->changed_ns && is_same_build(file))
			return file;
	}
	return NULL;
}

static struct open_file *add_file(struct file_table *table, struct binary *binary,
				  const struct mapping *mapping)
{
	struct open_file *file = g_new0(struct open_file, 1);

	table->last_id = table->last_id % (MAX_FILE_ID - 1) + 1;
	file->id = table->last_id;
	file->binary = binary_ref(binary);
	file->identity = identity_of(mapping);
	file->mapped_path = g_ref_string_acquire(mapping->path);
	if (binary->fd >= 0) {
		file->identity.generation = file_generation(binary->fd) ?: file->identity.generation;
		file->file_system = file_system_kind(binary->fd);
		g_hash_table_add(table->by_identity, file);
	}
	g_ptr_array_add(table->files, file);
	return file;
}

void file_table_open(struct file_table *table, uint32_t pid, uint32_t tid, struct mapping *mapping)
{
	file_table_match(table, mapping);
	if (mapping->file || mapping->kind == MAPPING_GENERATED)
		return;

	struct open_file *candidate = find_candidate(table, mapping);
	g_autoptr(Binary) binary =
		file_finder_open(&table->finder, pid, tid, mapping, candidate ? candidate->binary : NULL);

	/* Some JITs map one memfd twice, to write code through one mapping and run it through the other. */
	if (binary->is_not_elf && g_str_has_prefix(mapping->path, "/memfd:")) {
		mapping->kind = MAPPING_GENERATED;
		return;
	}
	attach(mapping, find_open(table, binary, mapping) ?: add_file(table, binary, mapping));
}

bool file_table_find_recovered(struct file_table *table)
{
	bool any = false;

	for (size_t i = 0; i < table->files->len; i++) {
		struct open_file *file = table->files->pdata[i];

		if (!file->has_recovered && binary_is_stalled(file->binary) &&
		    file_is_answering(table->finder.roots.io, file->binary->fd))
			any = file->has_recovered = true;
	}
	return any;
}

static int most_recent_first(const void *left, const void *right)
{
	const struct open_file *a = *(void *const *)left, *b = *(void *const *)right;

	return (a->last_used < b->last_used) - (a->last_used > b->last_used);
}

void file_table_expire(struct file_table *table, uint64_t now)
{
	size_t unused = 0;

	for (size_t i = 0; i < table->files->len; i++) {
		struct open_file *file = table->files->pdata[i];

		if (file->users)
			file->last_used = now;
		else
			unused++;
	}
	g_ptr_array_sort(table->files, most_recent_first);
	for (size_t i = table->files->len; i-- > 0;) {
		const struct open_file *file = table->files->pdata[i];

		if (!file->users && (unused > table->max_unused || file->last_used + UNUSED_KEPT_NS < now)) {
			close_file(table, i);
			unused--;
		}
	}
	root_table_expire(&table->finder.roots, now);
}
