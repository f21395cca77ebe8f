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

struct courier {
	struct courier_parts parts;
	GThread *thread;
	int stop_fd;
	GMutex lock;
	GCond changed;
	bool has_news, hurried, stopped, ended;
	/* The thread's own. */
	GPtrArray *names; /* of the push under way; NULL for those that have an answer */
	/* Names of the windows that failed on their own: in this pass over the backlog, and in any pass. */
	GHashTable *postponed, *ever_postponed;
	size_t postponed_again; /* in the push under way */
	uint64_t backoff_ns;
	char *complaint;
};

static void announce(struct courier *courier, bool *flag)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);

	*flag = true;
	g_cond_broadcast(&courier->changed);
}

static bool is_set(struct courier *courier, const bool *flag)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);

	return *flag;
}

/* With the lock held. GLib's monotonic clock is ours. */
static void wait_for(struct courier *courier, const bool *flag, uint64_t deadline)
{
	while (!*flag && g_cond_wait_until(&courier->changed, &courier->lock, (int64_t)(deadline / 1000)))
		continue;
}

static void pause_between(struct courier *courier, uint64_t least_ns, uint64_t most_ns)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);

	wait_for(courier, &courier->hurried,
		 monotonic_ns() + (uint64_t)g_random_double_range((double)least_ns, (double)most_ns));
}

/* False if @deadline came first. */
static bool wait_for_news(struct courier *courier, uint64_t deadline)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);

	while (!courier->has_news && !courier->hurried)
		if (!g_cond_wait_until(&courier->changed, &courier->lock, (int64_t)(deadline / 1000)))
			return false;
	courier->has_news = false;
	return true;
}

static void on_answer(void *context, size_t index, const char *refusal)
{
	struct courier *courier = context;
	g_autofree char *name = g_steal_pointer(&courier->names->pdata[index]);

	if (name)
		spool_settle(courier->parts.spool, courier->parts.backend, name, refusal);
}

static void on_postponement(void *context, size_t index, const char *reason)
{
	struct courier *courier = context;
	g_autofree char *name = g_steal_pointer(&courier->names->pdata[index]);

	if (!name)
		return;
	if (g_hash_table_contains(courier->ever_postponed, name))
		courier->postponed_again++;
	else
		agent_log("cannot deliver %s to %s, and will try again: %s", name,
			  backend_names[courier->parts.backend], reason);
	spool_postpone(courier->parts.spool, courier->parts.backend, name);
	text_set_keep(courier->postponed, name);
	text_set_keep(courier->ever_postponed, name);
}

/* The first without an answer goes to the back, in case it is the cause. */
static void postpone_one(struct courier *courier)
{
	for (size_t i = 0; i < courier->names->len; i++) {
		if (courier->names->pdata[i]) {
			spool_postpone(courier->parts.spool, courier->parts.backend,
				       courier->names->pdata[i]);
			return;
		}
	}
}

/* An outage is logged when it begins, changes and ends. */
static void log_outcome(struct courier *courier, const GError *error)
{
	const char *backend = backend_names[courier->parts.backend];
	const char *complaint = error ? error->message : NULL;

	if (!g_strcmp0(complaint, courier->complaint) || is_set(courier, &courier->stopped))
		return;
	if (complaint)
		agent_log("cannot deliver to %s, and will try again: %s", backend, complaint);
	else
		agent_log("delivering to %s again", backend);
	g_free(courier->complaint);
	courier->complaint = g_strdup(complaint);
}

static bool push_some(struct courier *courier)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) error = NULL;
	unsigned int postponed_before = g_hash_table_size(courier->postponed);

	for (size_t i = 0; i < courier->names->len; i++)
		g_ptr_array_add(
			paths, g_build_filename(courier->parts.folder->path, courier->names->pdata[i], NULL));
	if (!push_run(courier->parts.command, paths,
		      (struct push_listener){ on_answer, on_postponement, courier }, courier->stop_fd,
		      &error))
		postpone_one(courier);
	/* A push that only postponed its windows does not show that an outage is over. */
	if (error || g_hash_table_size(courier->postponed) - postponed_before < paths->len)
		log_outcome(courier, error);
	health_update(courier->parts.health, NULL);
	return !error;
}

static GPtrArray *next_names(const struct courier *courier)
{
	GPtrArray *names = spool_due(courier->parts.spool, courier->parts.backend,
				     WINDOWS_A_PUSH + g_hash_table_size(courier->postponed));

	for (unsigned int i = names->len; i--;)
		if (g_hash_table_contains(courier->postponed, names->pdata[i]))
			g_ptr_array_remove_index(names, i);
	g_ptr_array_set_size(names, (int)MIN(names->len, WINDOWS_A_PUSH));
	return names;
}

/* Tries each window that is due, until the backend fails. Windows that were postponed stay due. */
static bool clear_backlog(struct courier *courier)
{
	if (!g_hash_table_size(courier->postponed))
		g_hash_table_remove_all(courier->ever_postponed);
	g_hash_table_remove_all(courier->postponed);
	for (;;) {
		g_autoptr(GPtrArray) names = next_names(courier);

		courier->names = names;
		courier->postponed_again = 0;
		if (!names->len)
			return true;
		if (is_set(courier, &courier->stopped) || !push_some(courier))
			return false;
		/* The windows behind these have failed at least as often, and can wait for the next pass. */
		if (courier->postponed_again == names->len)
			return true;
		/* New windows wait for the next pass too, or a steady stream of them would keep it from
		 * coming. */
		if (names->len < WINDOWS_A_PUSH)
			return true;
	}
}

static void *work(void *context)
{
	struct courier *courier = context;

	for (;;) {
		bool is_last = is_set(courier, &courier->hurried);
		uint64_t before =
			spool_figures(courier->parts.spool).backends[courier->parts.backend].delivered;
		bool cleared = clear_backlog(courier);

		if (is_last)
			break;

		bool is_done = cleared && !g_hash_table_size(courier->postponed);

		/* A backend that takes some windows is up, whatever became of the rest. */
		if (is_done ||
		    spool_figures(courier->parts.spool).backends[courier->parts.backend].delivered > before)
			courier->backoff_ns = 0;
		if (!is_done)
			courier->backoff_ns =
				CLAMP(2 * courier->backoff_ns, FIRST_BACKOFF_NS, LONGEST_BACKOFF_NS);
		if (!cleared)
			pause_between(courier, courier->backoff_ns / 2, courier->backoff_ns);
		else if (wait_for_news(courier, is_done ? INT64_MAX : monotonic_ns() + courier->backoff_ns))
			pause_between(courier, 0, MIN(courier->parts.window_ns / 2, LONGEST_SPREAD_NS));
	}
	announce(courier, &courier->ended);
	return NULL;
}

struct courier *courier_create(struct courier_parts parts, GError **error)
{
	struct courier *courier = g_new0(struct courier, 1);

	courier->parts = parts;
	courier->stop_fd = eventfd(0, EFD_CLOEXEC);
	courier->postponed = text_set_create();
	courier->ever_postponed = text_set_create();
	g_mutex_init(&courier->lock);
	g_cond_init(&courier->changed);
	if (courier->stop_fd < 0)
		fail(error, "too few file descriptors; raise the limit with ulimit -n");
	else
		courier->thread = g_thread_try_new("sysprof-courier", work, courier, error);
	if (!courier->thread)
		g_clear_pointer(&courier, courier_destroy);
	return courier;
}

void courier_destroy(struct courier *courier)
{
	announce(courier, &courier->stopped);
	courier_hurry(courier);
	eventfd_write(courier->stop_fd, 1);
	g_clear_pointer(&courier->thread, g_thread_join);
	close_fd(&courier->stop_fd);
	g_cond_clear(&courier->changed);
	g_mutex_clear(&courier->lock);
	g_hash_table_unref(courier->postponed);
	g_hash_table_unref(courier->ever_postponed);
	g_free(courier->complaint);
	g_free(courier);
}

void courier_wake(struct courier *courier)
{
	announce(courier, &courier->has_news);
}

void courier_hurry(struct courier *courier)
{
	announce(courier, &courier->hurried);
}

void courier_await(struct courier *courier, uint64_t deadline)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&courier->lock);

	wait_for(courier, &courier->ended, deadline);
}
