#include "symbols/files.h"

#include <poll.h>

#include "base/clock.h"
#include "io/file.h"
#include "symbols/dwarf/lookup.h"
#include "symbols/library.h"

/* A helper holds its file's DWARF in memory, and a new one has to read it again. */
#define MAX_WORKERS 8
#define MAX_WORKERS_AT_FINISH 32
#define IDLE_WORKER_LIFE (30 * NS_PER_SECOND)
#define UNMAPPED_WORKER_LIFE (3 * NS_PER_SECOND)
/* A file whose helper was ended waits this long for the next, so that too many files cannot thrash. */
#define RESTART_DELAY (20 * NS_PER_SECOND)
#define PROGRESS_INTERVAL (50 * NS_PER_MS)

/* What is remembered of files that nothing maps. */
#define MAX_UNMAPPED 128
#define MAX_UNMAPPED_ITEMS (1 << 19)

struct entry {
	struct file *file;
	struct lookup *lookup;
	char *identity; /* NULL if it was adopted or disowned */
	unsigned int users;
	uint64_t restart_ns;
	GList link;
};

struct files {
	const struct naming_context *naming;
	struct fork_server *fork_server;
	bool may_download;
	GHashTable *by_binary; /* holds a reference to each */
	/* NULL, or what was last found in it. Most frames are in the file of the one before. */
	const struct binary *last_binary;
	struct entry *last_entry;
	GHashTable *by_identity;
	GQueue entries; /* all of them; those that nothing maps are in the order of their last use */
};

struct files *files_create(const struct naming_context *naming)
{
	struct files *files = g_new0(struct files, 1);

	files->naming = naming;
	files->fork_server = io_context_fork_server(naming->io);
	files->by_binary = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)binary_unref, NULL);
	files->by_identity = g_hash_table_new(g_str_hash, g_str_equal);
	return files;
}

/* No other binary will be given it. */
static void disown(struct files *files, struct entry *entry)
{
	if (entry->identity)
		g_hash_table_remove(files->by_identity, entry->identity);
	g_clear_pointer(&entry->identity, g_free);
}

static void remove_entry(struct files *files, struct entry *entry)
{
	disown(files, entry);
	g_queue_unlink(&files->entries, &entry->link);
	lookup_destroy(entry->lookup);
	file_destroy(entry->file);
	g_free(entry);
}

void files_clear(struct files *files)
{
	while (files->entries.head)
		remove_entry(files, files->entries.head->data);
	g_hash_table_remove_all(files->by_binary);
	files->last_binary = NULL;
}

void files_destroy(struct files *files)
{
	files_clear(files);
	g_hash_table_unref(files->by_binary);
	g_hash_table_unref(files->by_identity);
	g_free(files);
}

void files_allow_downloads(struct files *files)
{
	files->may_download = true;
}

static struct entry *add_entry(struct files *files, struct file *file)
{
	struct entry *entry = g_new0(struct entry, 1);

	entry->file = file;
	entry->lookup = lookup_create(file, files->fork_server, files->may_download);
	entry->link.data = entry;
	g_queue_push_tail_link(&files->entries, &entry->link);
	return entry;
}

void files_adopt(struct files *files, struct file *file)
{
	add_entry(files, file);
}

static char *identify(const struct binary *binary)
{
	g_autofree char *contents = binary_identity(binary);

	return g_strjoin(" ", contents, binary->problem ?: "-", binary->path, NULL);
}

static bool has_recovered(const struct entry *entry)
{
	const struct binary *binary = entry->file->binary;

	return binary && binary_is_stalled(binary) && file_is_answering(binary->io, binary->fd);
}

struct file *files_get(struct files *files, struct binary *mapped)
{
	struct entry *entry = mapped == files->last_binary ? files->last_entry
							   : g_hash_table_lookup(files->by_binary, mapped);

	if (entry && !has_recovered(entry)) {
		files->last_binary = mapped;
		files->last_entry = entry;
		return entry->file;
	}
	/* The capture thread gives up on a slow server sooner than this one needs to. */
	bool has_stalled = entry || (mapped->problem && mapped->fd >= 0);
	g_autoptr(Binary) binary = has_stalled ? binary_reopen(files->naming->io, mapped)
					       : binary_share(files->naming->io, mapped);

	if (entry) {
		disown(files, entry);
		files_forget(files, mapped);
	}
	g_autofree char *identity = identify(binary);

	entry = g_hash_table_lookup(files->by_identity, identity);
	if (!entry) {
		profile_id library = library_add(files->naming->profile, binary, binary->problem);

		entry = add_entry(files, file_create(files->naming, library, binary));
		entry->identity = g_steal_pointer(&identity);
		g_hash_table_insert(files->by_identity, entry->identity, entry);
	} else if (!entry->file->binary) {
		file_resume(entry->file, binary);
	}
	entry->users++;
	g_hash_table_insert(files->by_binary, binary_ref(mapped), entry);
	return entry->file;
}

static size_t items_of(const struct file *file)
{
	size_t locations;

	id_map_entries(file->locations, &locations);
	return locations + (file->functions ? functions_symbol_count(file->functions) : 0);
}

/* Forgets the files that have been unmapped longest, and for choice those that wait for nothing. */
static void trim(struct files *files)
{
	size_t items = 0;
	size_t kept = 0;

	for (GList *link = files->entries.tail; link;) {
		struct entry *entry = link->data;

		link = link->prev;
		if (entry->users)
			continue;
		items += items_of(entry->file);
		if (++kept > 2 * MAX_UNMAPPED ||
		    (!lookup_pending(entry->lookup) && (kept > MAX_UNMAPPED || items > MAX_UNMAPPED_ITEMS))) {
			lookup_note_unfinished(entry->lookup);
			items -= items_of(entry->file);
			kept--;
			remove_entry(files, entry);
		}
	}
}

static void release_if_done(struct files *files, struct entry *entry)
{
	if (entry->users || !entry->file->binary || lookup_pending(entry->lookup))
		return;
	if (binary_is_stalled(entry->file->binary))
		disown(files, entry);
	file_suspend(entry->file);
}

void files_forget(struct files *files, struct binary *binary)
{
	struct entry *entry = g_hash_table_lookup(files->by_binary, binary);

	if (!entry)
		return;
	g_hash_table_remove(files->by_binary, binary);
	files->last_binary = NULL;
	if (--entry->users)
		return;
	entry->restart_ns = 0;
	g_queue_unlink(&files->entries, &entry->link);
	g_queue_push_tail_link(&files->entries, &entry->link);
	lookup_prepare(entry->lookup);
	release_if_done(files, entry);
	trim(files);
}

static bool has_idle_worker(const struct entry *entry)
{
	return lookup_channel(entry->lookup) >= 0 && !lookup_pending(entry->lookup);
}

static void retire_worker(struct entry *entry, uint64_t now_ns)
{
	lookup_stop_worker(entry->lookup);
	entry->restart_ns = now_ns + RESTART_DELAY;
}

/* Ends the helper that has been idle longest. False if they are all at work. */
static bool make_room(struct files *files, uint64_t now_ns)
{
	struct entry *idlest = NULL;

	for (GList *link = files->entries.head; link; link = link->next) {
		struct entry *entry = link->data;

		if (has_idle_worker(entry) &&
		    (!idlest || lookup_active_ns(entry->lookup) < lookup_active_ns(idlest->lookup)))
			idlest = entry;
	}
	if (idlest)
		retire_worker(idlest, now_ns);
	return idlest;
}

/* Returns how many helpers are left running. */
static size_t tend_workers(struct files *files, uint64_t now_ns, bool finishing)
{
	size_t running = 0;

	for (GList *link = files->entries.head; link; link = link->next) {
		struct entry *entry = link->data;

		lookup_advance(entry->lookup, now_ns, finishing);
		if (has_idle_worker(entry) &&
		    now_ns - lookup_active_ns(entry->lookup) >
			    (entry->users ? IDLE_WORKER_LIFE : UNMAPPED_WORKER_LIFE))
			retire_worker(entry, now_ns);
		running += lookup_channel(entry->lookup) >= 0;
	}
	return running;
}

static void advance(struct files *files, uint64_t now_ns, bool finishing)
{
	size_t most = finishing ? MAX_WORKERS_AT_FINISH : MAX_WORKERS;
	size_t running = tend_workers(files, now_ns, finishing);

	for (GList *link = files->entries.head; link; link = link->next) {
		struct entry *entry = link->data;

		if ((finishing || now_ns >= entry->restart_ns) && lookup_prepare(entry->lookup)) {
			if (running >= most && make_room(files, now_ns))
				running--;
			if (running < most) {
				lookup_start_worker(entry->lookup, now_ns);
				running++;
			}
		}
		release_if_done(files, entry);
	}
}

void files_poll(struct files *files)
{
	if (!files->naming->skips_dwarf)
		advance(files, monotonic_ns(), false);
}

/* Gathers the channels that an answer is due on. Returns the entry that waits for most, or NULL. */
static const struct entry *survey(const struct files *files, GArray *channels, size_t *pending)
{
	const struct entry *slowest = NULL;

	*pending = 0;
	for (const GList *link = files->entries.head; link; link = link->next) {
		const struct entry *entry = link->data;
		struct pollfd channel = { .fd = lookup_channel(entry->lookup), .events = POLLIN };
		size_t count = lookup_pending(entry->lookup);

		*pending += count;
		if (count && channel.fd >= 0)
			g_array_append_val(channels, channel);
		if (count > (slowest ? lookup_pending(slowest->lookup) : 0))
			slowest = entry;
	}
	return slowest;
}

static bool wait_for_answers(struct files *files, uint64_t deadline_ns, symbolizer_progress *progress,
			     void *context)
{
	const struct profile *profile = files->naming->profile;
	uint64_t report_ns = monotonic_ns() + PROGRESS_INTERVAL;

	for (;;) {
		g_autoptr(GArray) channels = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
		size_t pending;

		advance(files, monotonic_ns(), true);
		const struct entry *slowest = survey(files, channels, &pending);
		uint64_t now_ns = monotonic_ns();

		if (!slowest || now_ns >= deadline_ns)
			return !slowest;
		if (now_ns >= report_ns) {
			profile_id name = profile_library(profile, slowest->file->library)->name;

			if (progress && !progress(context, pending, profile_string(profile, name)))
				return false;
			report_ns = now_ns + PROGRESS_INTERVAL;
		}
		poll((struct pollfd *)channels->data, channels->len,
		     (int)((MIN(deadline_ns, report_ns) - now_ns) / NS_PER_MS) + 1);
	}
}

bool files_finish(struct files *files, uint64_t deadline_ns, symbolizer_progress *progress, void *context)
{
	fork_server_hurry(files->fork_server, true);
	bool finished = wait_for_answers(files, deadline_ns, progress, context);

	fork_server_hurry(files->fork_server, false);
	for (GList *link = files->entries.head; link; link = link->next)
		lookup_note_unfinished(((struct entry *)link->data)->lookup);
	trim(files);
	return finished;
}
