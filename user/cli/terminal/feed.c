#include "cli/terminal/feed.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "cli/terminal/top_sink.h"

struct feed {
	struct session *session;
	struct batch_queue *batch_queue;
	GThread *drain;
	int stop_fd;
	int news_fd;
	uint64_t interval_ns;
	/* The relay's thread's. */
	struct window *window;
	uint64_t refresh_at;
	/* Shared. */
	struct snapshot *latest;
};

/* Refreshes keep to their beat, and one that is missed is skipped. */
static uint64_t next_refresh(const struct feed *feed, uint64_t now)
{
	return now + feed->interval_ns - (now - feed->session->start) % feed->interval_ns;
}

static bool take_batch(void *context, const struct batch *batch, GError **error G_GNUC_UNUSED)
{
	struct feed *feed = context;

	window_add(feed->window, batch);
	if (batch->horizon < feed->refresh_at)
		return true;
	feed->refresh_at = next_refresh(feed, batch->horizon);

	g_autoptr(Snapshot) untaken =
		__atomic_exchange_n(&feed->latest, window_refresh(feed->window), __ATOMIC_ACQ_REL);

	eventfd_write(feed->news_fd, 1);
	return true;
}

static void *drain(void *context)
{
	struct feed *feed = context;
	uint64_t measured_for = 0;

	for (eventfd_t count; eventfd_read(feed->stop_fd, &count);) {
		uint64_t refresh_at = next_refresh(feed, monotonic_ns());

		if (refresh_at != measured_for)
			session_measure_turns(feed->session);
		measured_for = refresh_at;
		session_step(feed->session, refresh_at, feed->stop_fd);
	}
	session_stop(feed->session);
	return NULL;
}

/* The drain inherits the priority that the session gives this thread. */
static bool start_threads(struct feed *feed, GError **error)
{
	int niceness = getpriority(PRIO_PROCESS, gettid());

	feed->batch_queue = batch_queue_create("sysprof-namer", take_batch, feed, error);
	if (!feed->batch_queue)
		return false;
	session_start_into(feed->session, feed->batch_queue);
	feed->drain = g_thread_try_new("sysprof-drain", drain, feed, error);
	setpriority(PRIO_PROCESS, gettid(), niceness);
	return feed->drain;
}

struct feed *feed_create(struct session *session, uint64_t interval_ns, GError **error)
{
	struct feed *feed = g_new(struct feed, 1);
	sigset_t all, mask;

	*feed = (struct feed){
		.session = session,
		.stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.interval_ns = interval_ns,
		.window = window_create(session),
		.refresh_at = session->start + interval_ns,
	};
	/* The terminal's handlers must run on the thread that draws. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);

	bool started = feed->stop_fd >= 0 && feed->news_fd >= 0
			       ? start_threads(feed, error)
			       : fail(error, "too few file descriptors; raise the limit with ulimit -n");

	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (!started)
		g_clear_pointer(&feed, feed_destroy);
	return feed;
}

static void stop_threads(struct feed *feed)
{
	eventfd_write(feed->stop_fd, 1);
	g_clear_pointer(&feed->drain, g_thread_join);
	g_clear_pointer(&feed->batch_queue, batch_queue_destroy);
}

void feed_destroy(struct feed *feed)
{
	stop_threads(feed);
	g_clear_pointer(&feed->latest, snapshot_destroy);
	window_destroy(feed->window);
	close_fd(&feed->stop_fd);
	close_fd(&feed->news_fd);
	g_free(feed);
}

int feed_fd(const struct feed *feed)
{
	return feed->news_fd;
}

struct snapshot *feed_take(struct feed *feed)
{
	eventfd_t count;

	eventfd_read(feed->news_fd, &count);
	return __atomic_exchange_n(&feed->latest, NULL, __ATOMIC_ACQ_REL);
}

struct snapshot *feed_finish(struct feed *feed)
{
	stop_threads(feed);
	window_finish(feed->window);
	return window_refresh(feed->window);
}
