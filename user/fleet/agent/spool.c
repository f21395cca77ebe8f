#include "fleet/agent/spool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "fleet/agent/log.h"
#include "fleet/agent/marks.h"
#include "fleet/agent/window_ages.h"
#include "profile/window_name.h"

/* A full folder loses a window for each new one, so deletions are summed up in the log. */
#define DELETION_LOG_INTERVAL_NS (3600 * NS_PER_SECOND)
/* Looking for files that have gone takes time for each window, so a larger folder is checked less often. */
#define CHECK_INTERVAL_PER_WINDOW_NS (50 * NS_PER_MS)

struct spool {
	const struct folder *folder;
	struct retention retention;
	GMutex lock;
	/* Of struct spooled_window, oldest first. After a step of the clock, their names sort differently. */
	GPtrArray *windows;
	GHashTable *by_name;
	struct spool_figures figures;
	struct deletion_log {
		uint64_t logged; /* of the count in the figures */
		uint64_t quiet_until;
	} deletion_logs[DELETION_CAUSES];
	uint64_t next_check;
	bool needs_loading;
	bool needs_restart;
};

static const char *const deletion_reasons[DELETION_CAUSES] = {
	[DELETED_FOR_AGE] = "it passed --max-age",
	[DELETED_FOR_SIZE] = "the folder reached --max-size",
	[DELETED_FOR_DISK] = "the disk is full",
};

static void free_window(void *pointer)
{
	struct spooled_window *window = pointer;

	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		g_free(window->deliveries[backend].unwritten_mark);
	g_free(window->name);
	g_free(window);
}

/* NULL if @name is not a window's file. One that cannot be examined just now is taken for a window. */
static struct spooled_window *examine(const struct spool *spool, const char *name)
{
	struct spooled_window window = { 0 };
	struct statx status = { 0 };

	if (!window_name_parse(name, &window.start_ns, &window.end_ns) ||
	    (statx(spool->folder->fd, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status)
		     ? errno == ENOENT
		     : !S_ISREG(status.stx_mode)))
		return NULL;
	window.name = g_strdup(name);
	window.bytes = MAX(status.stx_size, status.stx_blocks * S_BLKSIZE);
	window.changed_ns = status.stx_ctime.tv_sec * NS_PER_SECOND;
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		window.deliveries[backend].fate =
			spool->figures.backends[backend].is_fed ? FATE_DUE : FATE_NOT_WANTED;
	return g_memdup2(&window, sizeof(window));
}

static void take_in(struct spool *spool, struct spooled_window *window)
{
	g_ptr_array_add(spool->windows, window);
	g_hash_table_insert(spool->by_name, window->name, window);
	spool->figures.bytes += window->bytes;
}

static void forget(struct spool *spool, struct spooled_window *window, const char *reason)
{
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++) {
		if (window->deliveries[backend].fate != FATE_DUE)
			continue;
		spool->figures.backends[backend].dropped++;
		agent_log("dropped %s before it was delivered to %s: %s", window->name,
			  backend_names[backend], reason);
	}
	marks_remove_all(spool->folder, window->name);
	spool->figures.bytes -= window->bytes;
	g_hash_table_remove(spool->by_name, window->name);
	g_ptr_array_remove(spool->windows, window);
}

static bool forget_if_gone(struct spool *spool, struct spooled_window *window)
{
	bool is_gone = faccessat(spool->folder->fd, window->name, F_OK, AT_EACCESS) && errno == ENOENT;

	if (is_gone)
		forget(spool, window, "something else deleted it");
	return is_gone;
}

static void forget_all_that_are_gone(struct spool *spool)
{
	for (unsigned int i = 0; i < spool->windows->len;)
		i += !forget_if_gone(spool, spool->windows->pdata[i]);
	spool->next_check = monotonic_ns() + spool->windows->len * CHECK_INTERVAL_PER_WINDOW_NS;
}

/* Applies one kind of mark to the windows of @found, and removes the marks that no longer mean anything. */
static bool read_marks(struct spool *spool, GHashTable *found, enum mark_kind kind, enum backend_kind backend,
		       GError **error)
{
	g_autoptr(GPtrArray) names = marks_list(spool->folder, kind, backend, error);

	for (unsigned int i = 0; names && i < names->len; i++) {
		const char *name = names->pdata[i];
		struct spooled_window *window = g_hash_table_lookup(found, name);
		enum fate *fate = window ? &window->deliveries[backend].fate : NULL;

		if (g_hash_table_contains(spool->by_name, name))
			continue;
		if (!fate || *fate == FATE_DELIVERED ||
		    (kind == MARK_REFUSED && mark_blames_reading(spool->folder, backend, name)))
			mark_remove(spool->folder, kind, backend, name);
		else if (kind != MARK_PARTIAL)
			*fate = kind == MARK_DELIVERED ? FATE_DELIVERED : FATE_REFUSED;
	}
	return names;
}

static int compare_ages(const void *left, const void *right)
{
	const struct spooled_window *a = *(struct spooled_window *const *)left;
	const struct spooled_window *b = *(struct spooled_window *const *)right;

	return a->ended_at == b->ended_at ? strcmp(a->name, b->name) : a->ended_at < b->ended_at ? -1 : 1;
}

/* Takes in the folder's windows that are not known yet: all of them with their marks, or none. */
static bool load(struct spool *spool, GError **error)
{
	g_autoptr(GPtrArray) names = folder_list(spool->folder->fd);

	if (!names)
		return fail(error, "cannot list %s: %s", spool->folder->path, g_strerror(errno));

	g_autoptr(GPtrArray) windows = g_ptr_array_new_with_free_func(free_window);
	g_autoptr(GHashTable) found = g_hash_table_new(hash_text, g_str_equal);

	for (unsigned int i = 0; i < names->len; i++) {
		struct spooled_window *window = g_hash_table_contains(spool->by_name, names->pdata[i])
							? NULL
							: examine(spool, names->pdata[i]);

		if (!window)
			continue;
		g_ptr_array_add(windows, window);
		g_hash_table_insert(found, window->name, window);
	}
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		for (enum mark_kind kind = 0; spool->figures.backends[backend].is_fed && kind < MARK_KINDS;
		     kind++)
			if (!read_marks(spool, found, kind, backend, error))
				return false;
	window_ages_load(spool->folder, windows, spool->retention.max_age_ns);
	while (windows->len)
		take_in(spool, g_ptr_array_steal_index(windows, windows->len - 1));
	g_ptr_array_sort(spool->windows, compare_ages);
	return true;
}

static bool delete_window(void *context, struct spooled_window *window, enum deletion_cause cause)
{
	struct spool *spool = context;

	if (unlinkat(spool->folder->fd, window->name, 0) && errno != ENOENT) {
		if (!window->cannot_be_deleted)
			agent_log("cannot delete %s: %s", window->name, g_strerror(errno));
		window->cannot_be_deleted = true;
		return false;
	}
	spool->figures.deleted[cause]++;
	forget(spool, window, deletion_reasons[cause]);
	return true;
}

static void log_deletions(struct spool *spool, bool is_last_chance)
{
	for (enum deletion_cause cause = 0; cause < DELETION_CAUSES; cause++) {
		struct deletion_log *log = &spool->deletion_logs[cause];
		uint64_t count = spool->figures.deleted[cause] - log->logged;

		if (!count || (monotonic_ns() < log->quiet_until && !is_last_chance))
			continue;

		g_autofree char *deleted =
			g_strdup_printf("deleted %" PRIu64 " window%s", count, plural(count));

		if (cause == DELETED_FOR_DISK)
			agent_log("cannot write more in %s without making room, as its disk is full: %s",
				  spool->folder->path, deleted);
		else
			agent_log("%s to keep within %s", deleted,
				  cause == DELETED_FOR_AGE ? "--max-age" : "--max-size");
		log->logged += count;
		log->quiet_until = monotonic_ns() + DELETION_LOG_INTERVAL_NS;
	}
}

/*
 * Until the mark is on the disk, the record of the parts that were sent is what spares a second delivery. A
 * refused window keeps that record, because some parts may have got in, and the user may have it tried again.
 */
static void write_mark(struct spool *spool, struct spooled_window *window, enum backend_kind backend)
{
	struct window_delivery *delivery = &window->deliveries[backend];
	enum mark_kind kind = delivery->fate == FATE_DELIVERED ? MARK_DELIVERED : MARK_REFUSED;

	if (!delivery->unwritten_mark ||
	    !mark_write(spool->folder, kind, backend, window->name, delivery->unwritten_mark))
		return;
	g_clear_pointer(&delivery->unwritten_mark, g_free);
	if (kind == MARK_DELIVERED)
		mark_remove(spool->folder, MARK_PARTIAL, backend, window->name);
}

static void write_missing_marks(struct spool *spool)
{
	for (unsigned int i = 0; i < spool->windows->len; i++)
		for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
			write_mark(spool, spool->windows->pdata[i], backend);
}

struct spool *spool_create(const struct folder *folder, struct spool_options options, GError **error)
{
	struct spool *spool = g_new0(struct spool, 1);

	spool->folder = folder;
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		spool->figures.backends[backend].is_fed = options.feeds[backend];
	spool->windows = g_ptr_array_new_with_free_func(free_window);
	spool->by_name = g_hash_table_new(hash_text, g_str_equal);
	spool->retention = (struct retention){ .windows = spool->windows,
					       .delete_window = delete_window,
					       .context = spool,
					       .max_bytes = options.max_bytes,
					       .max_age_ns = options.max_age_ns,
					       .started_at = (int64_t)monotonic_ns() };
	g_mutex_init(&spool->lock);
	if (!load(spool, error))
		g_clear_pointer(&spool, spool_destroy);
	return spool;
}

void spool_destroy(struct spool *spool)
{
	write_missing_marks(spool);
	log_deletions(spool, true);
	g_hash_table_unref(spool->by_name);
	g_ptr_array_unref(spool->windows);
	g_mutex_clear(&spool->lock);
	g_free(spool);
}

static bool follow_folder(struct spool *spool, GError **error)
{
	if (!folder_is_current(spool->folder)) {
		if (!folder_reopen(spool->folder, &spool->needs_restart, error))
			return false;
		agent_log("%s was removed or replaced; going on in the folder that is there now",
			  spool->folder->path);
		forget_all_that_are_gone(spool);
		spool->needs_loading = true;
	}
	/* New windows can be written meanwhile, so a failure here only means another try. */
	if (spool->needs_loading)
		spool->needs_loading = !load(spool, NULL);
	return true;
}

bool spool_follow_folder(struct spool *spool, GError **error)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);

	return follow_folder(spool, error);
}

bool spool_needs_restart(struct spool *spool)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);

	return spool->needs_restart;
}

void spool_add(struct spool *spool, const char *name, uint64_t ended_at)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);
	struct spooled_window *window =
		g_hash_table_contains(spool->by_name, name) ? NULL : examine(spool, name);

	if (!window)
		return;
	/* A window that had this name before, and was deleted by hand, may have left its marks. */
	marks_remove_all(spool->folder, name);
	window->ended_at = (int64_t)ended_at;
	take_in(spool, window);
	g_ptr_array_sort(spool->windows, compare_ages);
}

bool spool_has_start(struct spool *spool, uint64_t start_ns)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);

	for (unsigned int i = 0; i < spool->windows->len; i++)
		if (((const struct spooled_window *)spool->windows->pdata[i])->start_ns == start_ns)
			return true;
	return false;
}

static void retain(struct spool *spool, uint64_t open_bytes)
{
	if (monotonic_ns() >= spool->next_check)
		forget_all_that_are_gone(spool);
	retention_apply_limits(&spool->retention, spool->figures.bytes + open_bytes);
	log_deletions(spool, false);
}

void spool_retain(struct spool *spool, uint64_t open_bytes)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);

	if (follow_folder(spool, NULL))
		retain(spool, open_bytes);
}

uint64_t spool_make_room(struct spool *spool, uint64_t wanted)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);
	uint64_t freed = retention_make_room(&spool->retention, spool->folder, wanted);

	log_deletions(spool, false);
	return freed;
}

/* Marks, ages and the record of the parts that were sent all need room, and the open window takes any. */
static void keep_spare_room(struct spool *spool)
{
	uint64_t missing = folder_missing_room(spool->folder);

	if (missing)
		retention_make_room(&spool->retention, spool->folder, missing);
	log_deletions(spool, false);
}

void spool_maintain(struct spool *spool)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);

	if (!follow_folder(spool, NULL))
		return;
	retain(spool, 0);
	keep_spare_room(spool);
	write_missing_marks(spool);
	if (!spool->needs_loading)
		window_ages_save(spool->folder, spool->windows);
}

static int by_failures(const void *left, const void *right, void *backend)
{
	enum backend_kind kind = *(enum backend_kind *)backend;
	unsigned int a = (*(struct spooled_window *const *)left)->deliveries[kind].failures;
	unsigned int b = (*(struct spooled_window *const *)right)->deliveries[kind].failures;

	return (a > b) - (a < b);
}

GPtrArray *spool_due(struct spool *spool, enum backend_kind backend, size_t most)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);
	g_autoptr(GPtrArray) due = g_ptr_array_new();
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	/* A delivery finds its windows by the folder's path. */
	if (!follow_folder(spool, NULL))
		return names;
	keep_spare_room(spool);
	for (unsigned int i = 0; i < spool->windows->len; i++)
		if (((const struct spooled_window *)spool->windows->pdata[i])->deliveries[backend].fate ==
		    FATE_DUE)
			g_ptr_array_add(due, spool->windows->pdata[i]);
	/* The sort is stable. */
	g_ptr_array_sort_with_data(due, by_failures, &backend);
	for (size_t i = 0; i < due->len && names->len < most; i++) {
		struct spooled_window *window = due->pdata[i];

		if (!forget_if_gone(spool, window))
			g_ptr_array_add(names, g_strdup(window->name));
	}
	return names;
}

/* A window may be deleted while it is being delivered, and the delivery may leave a mark after that. */
static struct spooled_window *find_after_delivery(struct spool *spool, enum backend_kind backend,
						  const char *name)
{
	struct spooled_window *window = g_hash_table_lookup(spool->by_name, name);

	if (!window)
		mark_remove(spool->folder, MARK_PARTIAL, backend, name);
	return window;
}

void spool_settle(struct spool *spool, enum backend_kind backend, const char *name, const char *refusal)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);
	struct backend_figures *figures = &spool->figures.backends[backend];
	struct spooled_window *window = find_after_delivery(spool, backend, name);

	/* If the delivery did not find the file, the backend has refused nothing. */
	if (!window || (refusal && (!folder_is_current(spool->folder) || forget_if_gone(spool, window))))
		return;

	struct window_delivery *delivery = &window->deliveries[backend];

	delivery->fate = refusal ? FATE_REFUSED : FATE_DELIVERED;
	delivery->unwritten_mark = refusal ? g_strconcat(refusal, "\n", NULL) : g_strdup("");
	++*(refusal ? &figures->refused : &figures->delivered);
	write_mark(spool, window, backend);
	if (refusal)
		agent_log("%s refused %s, which is set aside: %s", backend_names[backend], name, refusal);
}

void spool_postpone(struct spool *spool, enum backend_kind backend, const char *name)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);
	struct spooled_window *window = find_after_delivery(spool, backend, name);

	spool->figures.backends[backend].failures++;
	if (window)
		window->deliveries[backend].failures++;
}

struct spool_figures spool_figures(struct spool *spool)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);
	struct spool_figures figures = spool->figures;

	figures.windows = spool->windows->len;
	for (unsigned int i = 0; i < spool->windows->len; i++) {
		const struct spooled_window *window = spool->windows->pdata[i];

		for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++) {
			struct backend_figures *each = &figures.backends[backend];
			enum fate fate = window->deliveries[backend].fate;

			each->set_aside += fate == FATE_REFUSED;
			if (fate == FATE_DUE && !each->backlog++)
				each->oldest_end_ns = window->end_ns;
		}
	}
	return figures;
}
