#include "fleet/backends/pyroscope/upload.h"

#include "base/clock.h"
#include "base/error.h"
#include "fleet/backends/backend.h"

#define FIRST_PAUSE_MS 500
#define LAST_PAUSE_MS 4000

/* By Pyroscope's defaults a write may take 5 s, and one whose index entry failed shows 15 s later. */
#define LANDING_S 20
/* After an outage pushes can work before queries do. The wait must end well before a part is too old. */
#define RECOVERY_S 900

/*
 * Pyroscope answers a push only at its next flush, about half a second later. Parts go one at a time, which
 * leaves at most one in doubt, unless that would take too much of a window's own length.
 */
#define LONGEST_SERIAL_NS (10 * NS_PER_SECOND)
#define SLOW_PUSH_NS (100 * NS_PER_MS)
#define LEAST_PUSHERS 8
#define MOST_PUSHERS 32

/* The worst comes first. */
enum trouble {
	TROUBLE_OUTAGE,   /* no further part is tried */
	TROUBLE_OVERLOAD, /* the server may well decline other recordings too */
	TROUBLE_PASSING,
	TROUBLE_FINAL,
	TROUBLES
};

struct upload {
	struct ledger *ledger;
	GPtrArray *queue;
	bool checks_taken; /* the server may have lost what the ledger says that it took */
	GMutex lock;
	/* The lock guards the rest. */
	unsigned int next;
	unsigned int held; /* parts that the server has */
	struct upload_counts counts;
	uint64_t quickest_push_ns;
	bool is_throttled;
	bool last_failed;
	GError *troubles[TROUBLES]; /* the first of each kind */
};

struct pusher {
	struct upload *upload;
	struct pyroscope_client client;
	GThread *thread;
};

/* With the lock held. */
static void add_trouble(struct upload *upload, enum trouble trouble, const char *message)
{
	if (!upload->troubles[trouble])
		fail(&upload->troubles[trouble], "%s", message);
}

static void give_up(struct upload *upload, enum trouble trouble, const char *cause, const GError *detail)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&upload->lock);
	g_autofree char *message = g_strconcat(cause, detail ? detail->message : "", NULL);

	add_trouble(upload, trouble, message);
}

static void count_as_held(struct upload *upload)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&upload->lock);

	upload->held++;
}

static enum trouble trouble_of(enum push_result result, bool last_failed)
{
	if (result == PUSH_INVALID || result == PUSH_TOO_OLD)
		return TROUBLE_FINAL;
	if (result == PUSH_TOO_NEW || result == PUSH_SERIES_LIMIT)
		return TROUBLE_PASSING;
	/* One such failure may be the part's own. */
	if (result == PUSH_UNAVAILABLE || result == PUSH_ERROR)
		return last_failed ? TROUBLE_OUTAGE : TROUBLE_OVERLOAD;
	return result == PUSH_RATE_LIMIT ? TROUBLE_OVERLOAD : TROUBLE_OUTAGE;
}

static void take_result(struct upload *upload, enum push_result result, uint64_t took_ns, const GError *error)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&upload->lock);

	if (result == PUSH_TAKEN) {
		upload->held++;
		upload->counts.sent++;
		upload->quickest_push_ns = MIN(upload->quickest_push_ns ?: took_ns, took_ns);
	} else {
		add_trouble(upload, trouble_of(result, upload->last_failed), error->message);
	}
	/* All the parts have about the same time. */
	if (result == PUSH_TOO_OLD || result == PUSH_TOO_NEW)
		upload->next = upload->queue->len;
	upload->last_failed = result == PUSH_UNAVAILABLE || result == PUSH_ERROR;
	upload->is_throttled = result == PUSH_RATE_LIMIT;
}

static bool is_throttled(struct upload *upload)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&upload->lock);

	return upload->is_throttled;
}

/* A rate limit is waited out. Once it has outlasted that, parts get one try each until one gets in. */
static enum push_result send_part(const struct pusher *pusher, const struct pyroscope_part *part)
{
	for (unsigned long pause_ms = FIRST_PAUSE_MS;; pause_ms *= 2) {
		g_autoptr(GError) error = NULL;
		uint64_t start_ns = monotonic_ns();
		enum push_result result =
			pyroscope_push(&pusher->client, part, pusher->upload->ledger, &error);

		if (result != PUSH_RATE_LIMIT || pause_ms > LAST_PAUSE_MS || is_throttled(pusher->upload)) {
			take_result(pusher->upload, result, monotonic_ns() - start_ns, error);
			return result;
		}
		g_usleep(pause_ms * G_TIME_SPAN_MILLISECOND * g_random_double_range(0.5, 1));
	}
}

static int64_t age_s(struct ledger_entry entry)
{
	return MAX(0, g_get_real_time() / G_USEC_PER_SEC - entry.time_s);
}

/* That the server lacks a part proves nothing while its write may still be under way. */
static enum query_result look_for(const struct pyroscope_client *client, const struct pyroscope_part *part,
				  struct ledger_entry entry, GError **error)
{
	int64_t left_s = entry.state == PART_DECLINED ? 0 : LANDING_S - age_s(entry);

	for (int64_t pause_s = 1;; left_s -= pause_s, pause_s *= 2) {
		enum query_result result = pyroscope_query(client, part, error);

		if (result != QUERY_ABSENT || left_s <= 0)
			return result;
		g_usleep(MIN(pause_s, left_s) * G_USEC_PER_SEC);
	}
}

static bool is_worth_asking_again(enum query_result result, struct ledger_entry entry)
{
	if (result == QUERY_BUSY)
		return (entry.state == PART_UNANSWERED || entry.state == PART_FAILED) &&
		       age_s(entry) < RECOVERY_S;
	return result == QUERY_FAILED && entry.state == PART_UNANSWERED && age_s(entry) < LANDING_S;
}

static void settle_doubt(const struct pusher *pusher, const struct pyroscope_part *part,
			 struct ledger_entry entry)
{
	struct upload *upload = pusher->upload;
	g_autoptr(GError) error = NULL;
	enum query_result result = look_for(&pusher->client, part, entry, &error);

	if (result == QUERY_PRESENT || result == QUERY_ABSENT)
		ledger_record(upload->ledger, part->key, result == QUERY_PRESENT ? PART_TAKEN : PART_DECLINED,
			      part->ticks);
	if (result == QUERY_PRESENT || (result != QUERY_ABSENT && entry.state == PART_TAKEN)) {
		count_as_held(upload);
	} else if (is_worth_asking_again(result, entry)) {
		/* If the clock was set back, the wait starts afresh, rather than last until it catches up. */
		if (!age_s(entry))
			ledger_record(upload->ledger, part->key, entry.state, part->ticks);
		give_up(upload, TROUBLE_PASSING,
			"a profile may have got in, and the server does not say yet whether it has it: ",
			error);
	} else if (send_part(pusher, part) == PUSH_TAKEN) {
		g_mutex_lock(&upload->lock);
		upload->counts.resent_in_doubt += result != QUERY_ABSENT && entry.state == PART_UNANSWERED;
		g_mutex_unlock(&upload->lock);
	}
}

static void settle(const struct pusher *pusher, const struct pyroscope_part *part)
{
	struct upload *upload = pusher->upload;
	struct ledger_entry entry = ledger_find(upload->ledger, part->key);
	bool was_sent = entry.state != PART_UNKNOWN && entry.state != PART_DECLINED;

	if (!part->pprof)
		give_up(upload, TROUBLE_FINAL, "a single stack is too large for Pyroscope", NULL);
	else if (was_sent && entry.ticks != part->ticks)
		give_up(upload, TROUBLE_FINAL,
			"the server was sent a longer or shorter copy of this run, and would add the two up",
			NULL);
	else if (entry.state == PART_TAKEN && !upload->checks_taken)
		count_as_held(upload);
	else if (was_sent || ledger_has_gaps(upload->ledger))
		settle_doubt(pusher, part, entry);
	else
		send_part(pusher, part);
}

static const struct pyroscope_part *next_part(struct upload *upload)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&upload->lock);

	return upload->next < upload->queue->len && !upload->troubles[TROUBLE_OUTAGE]
		       ? upload->queue->pdata[upload->next++]
		       : NULL;
}

static void *work(void *context)
{
	struct pusher *pusher = context;

	for (const struct pyroscope_part *part; (part = next_part(pusher->upload));)
		settle(pusher, part);
	g_clear_pointer(&pusher->client.http, http_destroy);
	return NULL;
}

/* The client's own connection is closed first, since it would be idle. */
static void work_in_parallel(struct upload *upload, struct pyroscope_client *client, uint64_t count)
{
	struct pusher pushers[MOST_PUSHERS];
	struct http *unconnected = http_copy(client->http);

	http_destroy(client->http);
	client->http = unconnected;
	for (struct pusher *pusher = pushers; pusher < pushers + count; pusher++) {
		*pusher = (struct pusher){ upload, *client, NULL };
		pusher->client.http = http_copy(client->http);
		pusher->thread = g_thread_try_new("sysprof-push", work, pusher, NULL);
	}
	for (struct pusher *pusher = pushers; pusher < pushers + count; pusher++) {
		g_clear_pointer(&pusher->thread, g_thread_join);
		http_destroy(pusher->client.http);
	}
}

/* Sends the remaining parts several at a time, if one at a time would be too slow. */
static void hurry_if_slow(struct upload *upload, struct pyroscope_client *client, uint64_t duration_ns)
{
	unsigned int left = upload->queue->len - upload->next;
	uint64_t serial_ns = upload->quickest_push_ns * left;
	uint64_t allowed_ns = CLAMP(duration_ns / 2, 1, LONGEST_SERIAL_NS);
	uint64_t pushers = CLAMP(serial_ns / allowed_ns + 1, LEAST_PUSHERS, MOST_PUSHERS);

	if (upload->quickest_push_ns > SLOW_PUSH_NS && serial_ns > allowed_ns)
		work_in_parallel(upload, client, MIN(pushers, left));
}

/* Parts that were taken need no request, and those that have failed must not hold up the untried. */
static int compare_turns(const void *left, const void *right, void *ledger)
{
	static const int turns[PART_STATES] = { [PART_TAKEN] = 0,
						[PART_UNKNOWN] = 1,
						[PART_DECLINED] = 2,
						[PART_FAILED] = 2,
						[PART_UNANSWERED] = 3 };
	struct ledger_entry a = ledger_find(ledger, (*(const struct pyroscope_part *const *)left)->key);
	struct ledger_entry b = ledger_find(ledger, (*(const struct pyroscope_part *const *)right)->key);

	return turns[a.state] - turns[b.state] ?: (a.time_s > b.time_s) - (a.time_s < b.time_s);
}

/* A run that was delivered whole is pushed again either by mistake, or since the server has lost it. */
static bool server_has_lost(const struct upload *upload, const struct pyroscope_client *client)
{
	const struct pyroscope_part *first = upload->queue->pdata[0];
	const struct pyroscope_part *last = upload->queue->pdata[upload->queue->len - 1];

	return ledger_find(upload->ledger, last->key).state == PART_TAKEN &&
	       pyroscope_query(client, first, NULL) == QUERY_ABSENT;
}

static bool conclude(const struct upload *upload, GError **error)
{
	GError *const *troubles = upload->troubles;
	const GError *passing = troubles[TROUBLE_OVERLOAD] ?: troubles[TROUBLE_PASSING];

	if (troubles[TROUBLE_OUTAGE] || (troubles[TROUBLE_OVERLOAD] && !upload->held))
		return fail(error, "%s", (troubles[TROUBLE_OUTAGE] ?: troubles[TROUBLE_OVERLOAD])->message);
	if (passing)
		g_set_error_literal(error, BACKEND_POSTPONED, 0, passing->message);
	else if (troubles[TROUBLE_FINAL] && upload->held)
		g_set_error(error, BACKEND_REFUSED, 0, "%u of its %u profiles got in. Of the rest, %s",
			    upload->held, upload->queue->len, troubles[TROUBLE_FINAL]->message);
	else if (troubles[TROUBLE_FINAL])
		g_set_error_literal(error, BACKEND_REFUSED, 0, troubles[TROUBLE_FINAL]->message);
	return !passing && !troubles[TROUBLE_FINAL];
}

bool pyroscope_upload(struct pyroscope_client *client, const GPtrArray *parts, uint64_t duration_ns,
		      struct ledger *ledger, struct upload_counts *counts, GError **error)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new();
	struct upload upload = { .ledger = ledger,
				 .queue = queue,
				 .quickest_push_ns = client->quickest_push_ns };

	g_mutex_init(&upload.lock);
	g_ptr_array_extend(queue, (GPtrArray *)parts, NULL, NULL);
	g_ptr_array_sort_with_data(queue, compare_turns, ledger);
	upload.checks_taken = server_has_lost(&upload, client);
	hurry_if_slow(&upload, client, duration_ns);
	for (const struct pyroscope_part *part; (part = next_part(&upload));) {
		settle(&(struct pusher){ &upload, *client, NULL }, part);
		hurry_if_slow(&upload, client, duration_ns);
	}
	client->quickest_push_ns = upload.quickest_push_ns;

	bool is_whole = conclude(&upload, error);

	*counts = upload.counts;
	for (enum trouble trouble = 0; trouble < TROUBLES; trouble++)
		g_clear_error(&upload.troubles[trouble]);
	g_mutex_clear(&upload.lock);
	return is_whole;
}
