#include "fleet/agent/uploader.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/hash.h"
#include "fleet/agent/log.h"
#include "fleet/agent/push.h"

#define WINDOWS_A_PUSH 32
#define FIRST_BACKOFF_NS NS_PER_SECOND
#define LONGEST_BACKOFF_NS (300 * NS_PER_SECOND)
/* Every host closes its windows at the same instant. */
#define LONGEST_SPREAD_NS (30 * NS_PER_SECOND)

struct uploader {
	struct uploader_parts parts;
	GThread *thread;
	int stop_fd;
	GMutex lock;
	GCond changed;
	bool has_news, hurried, stopped, ended;
	/* Only the uploader's thread uses the rest. */
	GPtrArray *names; /* of the push under way; NULL for those that have an answer */
	/* Names of the windows that failed on their own: in this pass over the backlog, and in any pass. */
	GHashTable *postponed, *ever_postponed;
	size_t postponed_again; /* in the push under way */
	uint64_t backoff_ns;
	char *complaint;
};

static void announce(struct uploader *uploader, bool *flag)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);

	*flag = true;
	g_cond_broadcast(&uploader->changed);
}

static bool is_set(struct uploader *uploader, const bool *flag)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);

	return *flag;
}

/* With the lock held. GLib's monotonic clock is ours. */
static void wait_for(struct uploader *uploader, const bool *flag, uint64_t deadline)
{
	while (!*flag && g_cond_wait_until(&uploader->changed, &uploader->lock, (int64_t)(deadline / 1000)))
		continue;
}

static void pause_between(struct uploader *uploader, uint64_t least_ns, uint64_t most_ns)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);

	wait_for(uploader, &uploader->hurried,
		 monotonic_ns() + (uint64_t)g_random_double_range((double)least_ns, (double)most_ns));
}

/* False if @deadline came first. */
static bool wait_for_news(struct uploader *uploader, uint64_t deadline)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);

	while (!uploader->has_news && !uploader->hurried)
		if (!g_cond_wait_until(&uploader->changed, &uploader->lock, (int64_t)(deadline / 1000)))
			return false;
	uploader->has_news = false;
	return true;
}

static void on_answer(void *context, size_t index, const char *refusal)
{
	struct uploader *uploader = context;
	g_autofree char *name = g_steal_pointer(&uploader->names->pdata[index]);

	if (name)
		spool_settle(uploader->parts.spool, uploader->parts.backend, name, refusal);
}

static void on_postponement(void *context, size_t index, const char *reason)
{
	struct uploader *uploader = context;
	g_autofree char *name = g_steal_pointer(&uploader->names->pdata[index]);

	if (!name)
		return;
	if (g_hash_table_contains(uploader->ever_postponed, name))
		uploader->postponed_again++;
	else
		agent_log("cannot deliver %s to %s, and will try again: %s", name,
			  backend_names[uploader->parts.backend], reason);
	spool_postpone(uploader->parts.spool, uploader->parts.backend, name);
	text_set_keep(uploader->postponed, name);
	text_set_keep(uploader->ever_postponed, name);
}

/* The first window without an answer goes to the back of the queue, in case it caused the failure. */
static void postpone_one(struct uploader *uploader)
{
	for (size_t i = 0; i < uploader->names->len; i++) {
		if (uploader->names->pdata[i]) {
			spool_postpone(uploader->parts.spool, uploader->parts.backend,
				       uploader->names->pdata[i]);
			return;
		}
	}
}

/* An outage is logged when it begins, changes and ends. */
static void log_outcome(struct uploader *uploader, const GError *error)
{
	const char *backend = backend_names[uploader->parts.backend];
	const char *complaint = error ? error->message : NULL;

	if (!g_strcmp0(complaint, uploader->complaint) || is_set(uploader, &uploader->stopped))
		return;
	if (complaint)
		agent_log("cannot deliver to %s, and will try again: %s", backend, complaint);
	else
		agent_log("delivering to %s again", backend);
	g_free(uploader->complaint);
	uploader->complaint = g_strdup(complaint);
}

static bool push_some(struct uploader *uploader)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) error = NULL;
	unsigned int postponed_before = g_hash_table_size(uploader->postponed);

	for (size_t i = 0; i < uploader->names->len; i++)
		g_ptr_array_add(paths, g_build_filename(uploader->parts.folder->path,
							uploader->names->pdata[i], NULL));
	if (!push_run(uploader->parts.command, paths,
		      (struct push_listener){ on_answer, on_postponement, uploader }, uploader->stop_fd,
		      &error))
		postpone_one(uploader);
	/* A push that only postponed its windows does not show that an outage is over. */
	if (error || g_hash_table_size(uploader->postponed) - postponed_before < paths->len)
		log_outcome(uploader, error);
	health_update(uploader->parts.health, NULL);
	return !error;
}

static GPtrArray *next_names(const struct uploader *uploader)
{
	GPtrArray *names = spool_due(uploader->parts.spool, uploader->parts.backend,
				     WINDOWS_A_PUSH + g_hash_table_size(uploader->postponed));

	for (unsigned int i = names->len; i--;)
		if (g_hash_table_contains(uploader->postponed, names->pdata[i]))
			g_ptr_array_remove_index(names, i);
	g_ptr_array_set_size(names, (int)MIN(names->len, WINDOWS_A_PUSH));
	return names;
}

/* Tries each window that is due, until the backend fails. Windows that were postponed stay due. */
static bool clear_backlog(struct uploader *uploader)
{
	if (!g_hash_table_size(uploader->postponed))
		g_hash_table_remove_all(uploader->ever_postponed);
	g_hash_table_remove_all(uploader->postponed);
	for (;;) {
		g_autoptr(GPtrArray) names = next_names(uploader);

		uploader->names = names;
		uploader->postponed_again = 0;
		if (!names->len)
			return true;
		if (is_set(uploader, &uploader->stopped) || !push_some(uploader))
			return false;
		/*
		 * Windows behind ones that failed again have failed at least as often, and can wait for the
		 * next pass. So can new ones, or a steady stream of them would never let this pass end.
		 */
		if (uploader->postponed_again == names->len || names->len < WINDOWS_A_PUSH)
			return true;
	}
}

static void *work(void *context)
{
	struct uploader *uploader = context;

	for (;;) {
		bool is_last = is_set(uploader, &uploader->hurried);
		uint64_t before =
			spool_figures(uploader->parts.spool).backends[uploader->parts.backend].delivered;
		bool cleared = clear_backlog(uploader);

		if (is_last)
			break;

		bool is_done = cleared && !g_hash_table_size(uploader->postponed);

		/* A backend that takes some windows is up, whatever became of the rest. */
		if (is_done ||
		    spool_figures(uploader->parts.spool).backends[uploader->parts.backend].delivered > before)
			uploader->backoff_ns = 0;
		if (!is_done)
			uploader->backoff_ns =
				CLAMP(2 * uploader->backoff_ns, FIRST_BACKOFF_NS, LONGEST_BACKOFF_NS);
		if (!cleared)
			pause_between(uploader, uploader->backoff_ns / 2, uploader->backoff_ns);
		else if (wait_for_news(uploader, is_done ? INT64_MAX : monotonic_ns() + uploader->backoff_ns))
			pause_between(uploader, 0, MIN(uploader->parts.window_ns / 2, LONGEST_SPREAD_NS));
	}
	announce(uploader, &uploader->ended);
	return NULL;
}

struct uploader *uploader_create(struct uploader_parts parts, GError **error)
{
	struct uploader *uploader = g_new0(struct uploader, 1);

	uploader->parts = parts;
	uploader->stop_fd = eventfd(0, EFD_CLOEXEC);
	uploader->postponed = text_set_create();
	uploader->ever_postponed = text_set_create();
	g_mutex_init(&uploader->lock);
	g_cond_init(&uploader->changed);
	if (uploader->stop_fd < 0)
		fail(error, "too few file descriptors; raise the limit with ulimit -n");
	else
		uploader->thread = g_thread_try_new("sysprof-courier", work, uploader, error);
	if (!uploader->thread)
		g_clear_pointer(&uploader, uploader_destroy);
	return uploader;
}

void uploader_destroy(struct uploader *uploader)
{
	announce(uploader, &uploader->stopped);
	uploader_hurry(uploader);
	eventfd_write(uploader->stop_fd, 1);
	g_clear_pointer(&uploader->thread, g_thread_join);
	close_fd(&uploader->stop_fd);
	g_cond_clear(&uploader->changed);
	g_mutex_clear(&uploader->lock);
	g_hash_table_unref(uploader->postponed);
	g_hash_table_unref(uploader->ever_postponed);
	g_free(uploader->complaint);
	g_free(uploader);
}

void uploader_wake(struct uploader *uploader)
{
	announce(uploader, &uploader->has_news);
}

void uploader_hurry(struct uploader *uploader)
{
	announce(uploader, &uploader->hurried);
}

void uploader_await(struct uploader *uploader, uint64_t deadline)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uploader->lock);

	wait_for(uploader, &uploader->ended, deadline);
}
