#include "io/context.h"

#include <glib.h>
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fd.h"
#include "io/message.h"

#define HURRIED_PATIENCE_NS (100 * NS_PER_MS)
#define USUAL_PATIENCE_NS (2 * NS_PER_SECOND)
/* An answer from the page cache takes less, and costs no patience. */
#define PROMPT_NS (2 * NS_PER_MS)
/* For a porter to start, or to be given a CPU. */
#define SCHEDULING_NS (5 * NS_PER_SECOND)
#define MAX_PORTERS 48
#define IDLE_LIFE_NS (30 * NS_PER_SECOND)

struct porter {
	int channel;
	pid_t pid;
	/* Of its last errand. */
	struct hazard hazard;
	uint64_t sent_at;
	bool is_busy;
	/* Closing those can hang too, so it then serves no other hazard. */
	bool has_files;
	/* Waiting adds to it, and half of all time that passes is taken off, so a slow server counts as hung.
	 */
	uint64_t waited_ns;
	uint64_t waited_at;
};

struct crew {
	GArray *io_workers;
	struct io_answer answer;
};

static void crew_destroy(void *data)
{
	g_array_unref(((struct crew *)data)->io_workers);
	g_free(data);
}

static GPrivate crews = G_PRIVATE_INIT(crew_destroy);
static __thread bool in_hurry;
static struct fork_server *server;
static pid_t server_parent;
static int any_started;

static void stop_server(void)
{
	if (getpid() == server_parent)
		fork_server_destroy(server);
}

void io_workers_prepare(void)
{
	if (g_once_init_enter(&server)) {
		struct fork_server *fork_server = fork_server_create();

		server_parent = getpid();
		fork_server_hurry(fork_server, true);
		g_once_init_leave(&server, fork_server);
		atexit(stop_server);
	}
}

void io_workers_set_hurry(bool hurry)
{
	in_hurry = hurry;
}

bool io_workers_hurry(void)
{
	return in_hurry;
}

uint64_t io_workers_cpu_ns(void)
{
	return g_atomic_int_get(&any_started) ? fork_server_cpu_ns(server) : 0;
}

static void dismiss(void *porter)
{
	close_fd(&((struct porter *)porter)->channel);
}

static struct crew *own_crew(void)
{
	struct crew *crew = g_private_get(&crews);

	if (!crew) {
		crew = g_new(struct crew, 1);
		crew->io_workers = g_array_new(FALSE, FALSE, sizeof(struct porter));
		g_array_set_clear_func(crew->io_workers, dismiss);
		g_private_set(&crews, crew);
	}
	return crew;
}

static uint64_t full_patience(void)
{
	return in_hurry ? HURRIED_PATIENCE_NS : USUAL_PATIENCE_NS;
}

static uint64_t patience_left(struct porter *porter)
{
	uint64_t now = monotonic_ns();

	porter->waited_ns -= MIN(porter->waited_ns, (now - porter->waited_at) / 2);
	porter->waited_at = now;
	return full_patience() - MIN(porter->waited_ns, full_patience());
}

static bool is_readable(const struct porter *porter, uint64_t deadline)
{
	struct pollfd channel = { .fd = porter->channel, .events = POLLIN };
	int ready;

	do {
		uint64_t left = deadline - MIN(deadline, monotonic_ns());

		ready = ppoll(
			&channel, 1,
			&(struct timespec){ (time_t)(left / NS_PER_SECOND), (long)(left % NS_PER_SECOND) },
			NULL);
	} while (ready < 0 && errno == EINTR);
	return ready > 0;
}

/* Returns the descriptor that came with it, or -1. A porter that has died is dismissed. */
static int take_answer(struct crew *crew, struct porter *porter)
{
	int fds[MESSAGE_MAX_FDS];

	if (message_receive(porter->channel, &crew->answer, sizeof(crew->answer), fds) <= 0) {
		crew->answer.result = -ETIMEDOUT;
		dismiss(porter);
	}
	porter->is_busy = false;
	return fds[0];
}

/* Takes a late answer, which nobody wants any more. */
static bool becomes_free(struct crew *crew, struct porter *porter, uint64_t deadline)
{
	if (porter->is_busy && is_readable(porter, deadline)) {
		int unwanted = take_answer(crew, porter);

		close_fd(&unwanted);
	}
	return !porter->is_busy;
}

static bool serves(const struct porter *porter, struct hazard hazard)
{
	if (hazard.device || porter->hazard.device || hazard.task == porter->hazard.task)
		return hazard.device == porter->hazard.device;
	if (!porter->is_busy)
		return false;

	g_autofree char *sibling = g_strdup_printf("/proc/%u/task/%u", porter->hazard.task, hazard.task);

	return !access(sibling, F_OK);
}

static struct porter *find_porter(struct crew *crew, struct hazard hazard)
{
	for (size_t i = crew->io_workers->len; i-- > 0;) {
		struct porter *porter = &g_array_index(crew->io_workers, struct porter, i);

		if (porter->channel < 0 ||
		    (becomes_free(crew, porter, 0) && monotonic_ns() - porter->sent_at > IDLE_LIFE_NS))
			g_array_remove_index(crew->io_workers, i);
	}
	for (size_t i = 0; i < crew->io_workers->len; i++)
		if (serves(&g_array_index(crew->io_workers, struct porter, i), hazard))
			return &g_array_index(crew->io_workers, struct porter, i);
	return NULL;
}

static struct porter *spare_porter(struct crew *crew)
{
	for (size_t i = 0; i < crew->io_workers->len; i++) {
		struct porter *porter = &g_array_index(crew->io_workers, struct porter, i);

		if (!porter->is_busy && !porter->has_files) {
			porter->waited_ns = 0;
			return porter;
		}
	}
	if (crew->io_workers->len == MAX_PORTERS)
		return NULL;
	io_workers_prepare();
	g_atomic_int_set(&any_started, true);

	struct porter porter = { .channel = fork_server_start(server, io_worker_main, NULL, 0) };

	if (porter.channel < 0 || !is_readable(&porter, monotonic_ns() + SCHEDULING_NS)) {
		dismiss(&porter);
		return NULL;
	}
	take_answer(crew, &porter);
	porter.pid = (pid_t)crew->answer.result;
	g_array_append_val(crew->io_workers, porter);
	return &g_array_index(crew->io_workers, struct porter, crew->io_workers->len - 1);
}

static bool is_runnable(const struct porter *porter)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", porter->pid);
	g_autofree char *status = NULL;

	return g_file_get_contents(path, &status, NULL, NULL) && strstr(status, "\nState:\tR");
}

/* One that lacks only a CPU is waited for: this thread would have fared no better. */
static bool is_answered(struct porter *porter, uint64_t deadline)
{
	for (; !is_readable(porter, deadline); deadline = monotonic_ns() + PROMPT_NS)
		if (!is_runnable(porter) || deadline > porter->sent_at + SCHEDULING_NS)
			return is_readable(porter, 0);
	return true;
}

static bool deliver(struct crew *crew, struct porter *porter, struct hazard hazard,
		    const struct io_request *io_request, int handle)
{
	uint64_t start = monotonic_ns(), deadline = start + PROMPT_NS + patience_left(porter);
	bool answered = false;

	if (becomes_free(crew, porter, MIN(deadline, porter->sent_at + full_patience()))) {
		porter->hazard = hazard;
		porter->sent_at = monotonic_ns();
		porter->has_files |= io_request->kind == IO_REQUEST_READ;
		porter->is_busy = message_send(porter->channel, io_request,
					       offsetof(struct io_request, path) + strlen(io_request->path),
					       &handle, handle >= 0);
		if (!porter->is_busy)
			dismiss(porter);
		answered = porter->is_busy && is_answered(porter, deadline);
	}
	porter->waited_ns += MAX(MIN(monotonic_ns(), deadline) - start, PROMPT_NS) - PROMPT_NS;
	return answered;
}

ssize_t io_workers_run(struct hazard hazard, const struct io_request *io_request, int handle, void *bytes)
{
	struct crew *crew = own_crew();
	struct porter *porter = find_porter(crew, hazard) ?: spare_porter(crew);

	if (!porter || !deliver(crew, porter, hazard, io_request, handle)) {
		errno = porter || crew->io_workers->len == MAX_PORTERS ? ETIMEDOUT : ECHILD;
		return -1;
	}

	int opened = take_answer(crew, porter);

	if (crew->answer.result < 0) {
		errno = (int)-crew->answer.result;
		return -1;
	}
	if (io_request->kind == IO_REQUEST_OPEN || io_request->kind == IO_REQUEST_COPY) {
		errno = EMFILE; /* if it did not arrive */
		return opened;
	}
	memcpy(bytes, crew->answer.bytes, MIN((uint64_t)crew->answer.result, io_request->size));
	return crew->answer.result;
}

ssize_t io_workers_read(struct hazard hazard, int handle, void *buffer, size_t size, uint64_t offset)
{
	struct io_request io_request = { .kind = handle < 0 ? IO_REQUEST_READ_MEMORY : IO_REQUEST_READ,
					 .task = hazard.task };
	size_t done = 0;

	for (ssize_t got = IO_REQUEST_MAX_BYTES; done < size && got == IO_REQUEST_MAX_BYTES; done += got) {
		io_request.offset = offset + done;
		io_request.size = size - done;
		got = io_workers_run(hazard, &io_request, handle, (uint8_t *)buffer + done);
		if (got < 0) {
			errno = errno == ECHILD ? ETIMEDOUT : errno;
			return -1;
		}
	}
	return (ssize_t)done;
}

bool io_workers_are_held_up(struct hazard hazard)
{
	struct porter *porter = find_porter(own_crew(), hazard);

	return porter && (porter->is_busy || patience_left(porter) < full_patience() / 2);
}
