#include "collect/capture/capture.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "collect/capture/machine.h"
#include "collect/capture/sample_processor.h"
#include "collect/capture/seccomp.h"
#include "collect/capture/side_band.h"
#include "collect/process/procfs.h"
#include "collect/runtime/common/runtime.h"
#include "collect/source/source.h"
#include "collect/sweep/sweep.h"

#define DRAIN_INTERVAL_NS (50 * NS_PER_MS)
#define UNHURRIED_DRAIN_INTERVAL_NS (250 * NS_PER_MS)
/* Waking costs more than handling a few ticks, so a small batch with nothing perishable delays the next. */
#define SMALL_BATCH_TICKS 500
#define FIRST_HURRIED_DRAINS 20
/* On a machine with very many processes, the rest are read at their first ticks. */
#define PROC_READING_NS (50 * NS_PER_MS)
/* Likewise for their runtimes, whose walkers take a while to load. */
#define RUNTIME_FINDING_NS (250 * NS_PER_MS)
#define CPU_CHECK_INTERVAL_NS (250 * NS_PER_MS)
#define LEAST_BUFFER_BYTES (256 << 10)
#define USUAL_BUFFER_BYTES (1 << 20)
#define MOST_BUFFER_BYTES (2 << 20)
#define ALL_BUFFERS_BYTES (64 << 20)
#define USUAL_COPY_BYTES (16 << 10)
/* About 170 execs of a program with ten libraries. */
#define SIDE_BAND_BYTES (256 << 10)

struct capture {
	struct capture_facts facts;
	struct program *program;
	struct walker_loader walkers;
	GArray *cpus; /* of struct cpu_buffers */
	/* For CPUs that come later. With none chosen, all are sampled. */
	GArray *chosen_cpus;
	struct event_set events;
	size_t buffer_bytes;
	/* One for each class that the events name, and then NULL. */
	struct source *sources[MAX_EVENTS + 1];
	uint64_t cpus_checked_at;
	struct sample_processor *processor;
	/* NULL unless waits are sampled. */
	struct sweep *sweep;
	/* The latest time at which the map of waiters is known to have been full. */
	uint64_t full_noted_at;
	bool unhurried;
	bool is_calm;
	uint64_t drains;
	int epoll_fd;
	/* -1 until it is watched. */
	int callers_fd;
};

const char *const unwind_method_names[] = { "auto", "copy", "fp", "none", NULL };

bool capture_check(uint32_t hz, GError **error)
{
	return machine_check_kernel(error) && machine_check_privileges(error) && machine_check_btf(error) &&
	       machine_check_lockdown(error) && machine_check_proc(error) && machine_check_rate(hz, error);
}

static void choose_unwind(struct capture_facts *facts, enum unwind_method wanted)
{
	g_autoptr(GError) danger = NULL;

	facts->unwind = wanted;
	if ((wanted == UNWIND_AUTO || wanted == UNWIND_COPY) && !machine_check_user_reads(&danger)) {
		facts->unwind = UNWIND_FP;
		facts->warning = g_strdup(danger->message);
	} else if (wanted == UNWIND_AUTO && !program_can_walk()) {
		facts->unwind = UNWIND_COPY;
	}
}

static void warn_of_refused_calls(struct capture_facts *facts)
{
	g_autoptr(GError) refusal = NULL;

	if (seccomp_check_optional(&refusal))
		return;

	g_autofree char *earlier = facts->warning;

	facts->warning = g_strjoin("; ", refusal->message, earlier, NULL);
}

/* Room for two drains' worth of ticks that all need a copy, as far as that is modest. */
static size_t buffer_bytes(const struct event_set *set, uint32_t cpus)
{
	size_t wanted = set->fixed_period ? SIZE_MAX
					  : 2 * DRAIN_INTERVAL_NS * set->hz * set->count / NS_PER_SECOND *
						    USUAL_COPY_BYTES;
	size_t size = LEAST_BUFFER_BYTES;

	while (size < MAX(wanted, USUAL_BUFFER_BYTES) && size < MOST_BUFFER_BYTES &&
	       2 * size * cpus <= ALL_BUFFERS_BYTES)
		size *= 2;
	return size;
}

static bool watch(struct capture *capture, int fd)
{
	return !epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd,
			  &(struct epoll_event){ .events = EPOLLIN, .data.fd = fd });
}

static void close_buffers(void *cpu)
{
	perf_ring_deinit(&((struct cpu_buffers *)cpu)->samples);
	perf_ring_deinit(&((struct cpu_buffers *)cpu)->side_band);
}

static void close_cpu(struct capture *capture, size_t index)
{
	for (struct source **source = capture->sources; *source; source++)
		(*source)->class->remove_cpu(*source, cpu_buffers_at(capture->cpus, index)->cpu);
	g_array_remove_index(capture->cpus, index);
}

static bool sample_cpu(struct capture *capture, struct cpu_buffers *buffers, GError **error)
{
	const struct perf_event_attr output = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_type = PERF_SAMPLE_RAW,
		.sample_period = 1,
	};

	if (!perf_ring_init(&buffers->samples, output, buffers->cpu, capture->buffer_bytes, error))
		return false;
	if (bpf_map_update_elem(capture->program->samples_fd, &buffers->cpu, &buffers->samples.fd, BPF_ANY))
		return perf_refused(buffers->cpu, error);
	for (struct source **source = capture->sources; *source; source++)
		if (!(*source)->class->add_cpu(*source, buffers->cpu, error))
			return false;
	watch(capture, buffers->samples.fd);
	return true;
}

static bool open_cpu(struct capture *capture, uint32_t cpu, GError **error)
{
	bool is_sampled = !capture->chosen_cpus->len || cpu_list_has(capture->chosen_cpus, cpu);
	size_t index = capture->cpus->len;

	g_array_append_val(capture->cpus, (struct cpu_buffers){ .cpu = cpu });

	struct cpu_buffers *buffers = cpu_buffers_at(capture->cpus, index);

	if (!perf_ring_init(&buffers->side_band, side_band_attributes(), cpu, SIDE_BAND_BYTES, error) ||
	    (is_sampled && !sample_cpu(capture, buffers, error))) {
		close_cpu(capture, index);
		return false;
	}
	watch(capture, buffers->side_band.fd);
	return true;
}

static bool open_cpus(struct capture *capture, const GArray *online, GError **error)
{
	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll_fd < 0 || !watch(capture, capture->program->doorbell_fd))
		return fail(error, "cannot wait for samples (%s); raise the limit with ulimit -n",
			    g_strerror(errno));
	for (size_t i = 0; i < online->len; i++)
		if (!open_cpu(capture, g_array_index(online, uint32_t, i), error))
			return false;
	return true;
}

static bool is_empty(const struct perf_ring *ring)
{
	return !ring->control || perf_ring_head(ring) == ring->tail;
}

/*
 * Whether the CPU has been offline, which ends its perf events for good, and their last records have been
 * read. The kernel does not report that, but a dead event's time stands still.
 */
static bool is_spent(const struct cpu_buffers *buffers)
{
	struct {
		uint64_t count, enabled;
	} first = { 0 }, second = { 0 };

	if (read(buffers->side_band.fd, &first, sizeof(first)) < 0 ||
	    read(buffers->side_band.fd, &second, sizeof(second)) < 0)
		return false;
	return first.enabled == second.enabled && is_empty(&buffers->side_band) &&
	       is_empty(&buffers->samples);
}

/* Reading an event interrupts its CPU, so one that has ticked since the last check is left alone. */
static void close_spent_cpus(struct capture *capture)
{
	for (size_t i = capture->cpus->len; i-- > 0;) {
		struct cpu_buffers *buffers = cpu_buffers_at(capture->cpus, i);
		uint64_t seen = buffers->tick_seen;

		buffers->tick_seen = __atomic_load_n(&capture->program->reports[buffers->cpu].counted_until,
						     __ATOMIC_RELAXED);
		if (buffers->tick_seen == seen && is_spent(buffers))
			close_cpu(capture, i);
	}
}

/* Whatever was mapped on a CPU before it had events went unreported. One that refuses is tried again. */
static void open_new_cpus(struct capture *capture)
{
	if (capture->cpus->len == (size_t)capture->program->possible_cpus)
		return;

	g_autoptr(GArray) online = machine_online_cpus(NULL);
	g_autofree bool *is_open = g_new0(bool, capture->program->possible_cpus);

	for (size_t i = 0; i < capture->cpus->len; i++)
		is_open[cpu_buffers_at(capture->cpus, i)->cpu] = true;
	for (size_t i = 0; online && i < online->len; i++) {
		uint32_t cpu = g_array_index(online, uint32_t, i);

		if (cpu < (uint32_t)capture->program->possible_cpus && !is_open[cpu] &&
		    open_cpu(capture, cpu, NULL))
			sample_processor_missed_events(capture->processor);
	}
}

static void add_targets(struct capture *capture, const GArray *ids, uint64_t kind)
{
	for (size_t i = 0; i < ids->len; i++) {
		uint32_t id = g_array_index(ids, uint32_t, i), pid;

		program_add_target(capture->program, id, kind);
		if (procfs_status_number(id, "Tgid:", &pid)) {
			sample_processor_add_running(capture->processor, pid);
			sample_processor_expect_running(capture->processor, pid);
		}
	}
}

/* The newest come first, being the likeliest to exit before their first tick is handled. */
static void read_processes(struct capture *capture, const GArray *pids)
{
	uint64_t deadline = monotonic_ns() + PROC_READING_NS;

	for (size_t i = pids->len; i-- > 0 && monotonic_ns() < deadline;)
		sample_processor_add_running(capture->processor, g_array_index(pids, uint32_t, i));
}

static void expect_runtimes(struct capture *capture, const GArray *pids)
{
	uint64_t deadline = monotonic_ns() + RUNTIME_FINDING_NS;

	for (size_t i = pids->len; i-- > 0 && monotonic_ns() < deadline;)
		sample_processor_expect_running(capture->processor, g_array_index(pids, uint32_t, i));
}

static uint32_t choose_source(const struct event_set *set, const struct source_class *class,
			      const struct source_class **classes, struct settings *settings)
{
	while (*classes && *classes != class)
		classes++;
	if (*classes || !class)
		return 0;
	*classes = class;
	return class->configure(set, settings);
}

/* Lists and configures the classes that @set names, once each. Returns the descriptors that a CPU needs. */
static uint32_t choose_sources(const struct event_set *set, const struct source_class **classes,
			       struct settings *settings)
{
	/* A CPU has two buffers. */
	uint32_t descriptors = 2;

	for (const struct event *event = set->events; event < set->events + set->count; event++) {
		/* Waits come first, since starting a clock takes a few ticks' time. */
		descriptors += choose_source(set, event->wait_source, classes, settings);
		descriptors += choose_source(set, event->source, classes, settings);
	}
	return descriptors;
}

static bool add_sweep(struct capture *capture, struct io_context *io, GError **error)
{
	capture->sweep = sweep_create(io, capture->program, capture->processor, capture->facts.unwind, error);
	if (capture->sweep)
		watch(capture, sweep_fd(capture->sweep));
	return capture->sweep;
}

static bool set_up(struct capture *capture, struct io_context *io, const struct capture_options *options,
		   GError **error)
{
	const struct target *target = options->target;
	g_autoptr(GArray) online = machine_online_cpus(error);
	const GArray *sampled = target->cpus->len ? target->cpus : online;
	struct settings settings = {
		.period_ns = NS_PER_SECOND / options->events.hz,
		.event_count = options->events.count,
		.max_kernel_frames =
			MIN(machine_setting("perf_event_max_stack", USUAL_PERF_FRAMES), MAX_KERNEL_FRAMES),
	};
	const struct source_class *classes[MAX_EVENTS + 1] = { 0 };
	uint32_t descriptors = choose_sources(&options->events, classes, &settings);

	if (settings.samples_waits && target->cpus->len)
		return fail(error, "--wall cannot go with -C, since a thread that waits is on no CPU");
	if (!online || !machine_check_descriptors(online->len * descriptors, error) ||
	    !target_configure(target, &settings, error))
		return false;
	for (size_t i = 0; i < sampled->len; i++)
		if (!cpu_list_has(online, g_array_index(sampled, uint32_t, i)))
			return fail(error, "CPU %u is not online; lscpu lists those that are",
				    g_array_index(sampled, uint32_t, i));
	choose_unwind(&capture->facts, options->unwind);
	warn_of_refused_calls(&capture->facts);
	settings.unwind = capture->facts.unwind;
	capture->buffer_bytes = buffer_bytes(&options->events, sampled->len);
	/* One tick may take two fifths of a buffer. */
	if (settings.unwind == UNWIND_AUTO)
		settings.outer_copies =
			MIN(capture->buffer_bytes * 2 / 5 / MAX_SAMPLE_BYTES, MAX_OUTER_COPIES);
	capture->facts.cpus = sampled->len;
	capture->program = program_load(settings, error);
	if (!capture->program)
		return false;
	for (size_t i = 0; classes[i]; i++)
		capture->sources[i] = classes[i]->create(capture->program, &capture->events);
	if (!open_cpus(capture, online, error))
		return false;

	bool reads_runtimes = !options->no_runtimes && settings.unwind != UNWIND_NONE;

	capture->walkers = (struct walker_loader){ program_load_walker, capture->program };
	capture->processor = sample_processor_create(io, capture->program, capture->cpus,
						     reads_runtimes ? &capture->walkers : NULL,
						     settings.unwind != UNWIND_FP);
	if (target->command) {
		g_autofree char *text = target_command_text(target, io);

		sample_processor_expect_command(capture->processor, text);
	}

	/* Side-band records are flowing by now, so no change can fall between them and /proc. */
	add_targets(capture, target->pids, TARGET_PROCESS);
	add_targets(capture, target->tids, TARGET_THREAD);

	g_autoptr(GArray) existing = target_add_existing(target, capture->program, error);

	if (!existing)
		return false;
	read_processes(capture, existing);
	expect_runtimes(capture, existing);
	return !settings.samples_waits || add_sweep(capture, io, error);
}

/* Root may lack the capability to go past a hard limit, and may well not need to. */
static void raise_limit(int resource)
{
	struct rlimit limit;

	if (setrlimit(resource, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }) &&
	    !getrlimit(resource, &limit))
		setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

struct capture *capture_create(struct io_context *io, const struct capture_options *options, GError **error)
{
	g_autoptr(Capture) capture = g_new0(struct capture, 1);

	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_MEMLOCK);
	capture->epoll_fd = capture->callers_fd = -1;
	capture->unhurried = options->unhurried;
	capture->events = options->events;
	capture->chosen_cpus = g_array_copy(options->target->cpus);
	capture->cpus = g_array_new(FALSE, TRUE, sizeof(struct cpu_buffers));
	g_array_set_clear_func(capture->cpus, close_buffers);
	return set_up(capture, io, options, error) ? g_steal_pointer(&capture) : NULL;
}

void capture_destroy(struct capture *capture)
{
	g_clear_pointer(&capture->sweep, sweep_destroy);
	g_clear_pointer(&capture->processor, sample_processor_destroy);
	for (struct source **source = capture->sources; *source; source++)
		(*source)->class->destroy(*source);
	g_array_unref(capture->cpus);
	g_array_unref(capture->chosen_cpus);
	close_fd(&capture->epoll_fd);
	g_clear_pointer(&capture->program, program_destroy);
	g_free(capture->facts.warning);
	g_free(capture);
}

const struct capture_facts *capture_facts(const struct capture *capture)
{
	return &capture->facts;
}

void capture_run(struct capture *capture, bool run)
{
	for (struct source **source = capture->sources; *source; source++)
		(*source)->class->run(*source, run);
}

double capture_coverage(const struct capture *capture, uint32_t event)
{
	for (struct source *const *source = capture->sources; *source; source++)
		if ((*source)->class == capture->events.events[event].source)
			return (*source)->class->coverage(*source, event);
	return 1;
}

/* Returns whether it was the buffers or the sweep alone that ended the wait. */
static bool await_work(struct capture *capture, uint64_t until, int callers_fd)
{
	struct epoll_event ready[64];
	uint64_t end = capture->sweep ? MIN(until, sweep_next_step(capture->sweep)) : until, now, wake;
	int count;

	/* No tick comes just after a source is tended. A drain at that wake-up would never be sampled. */
	do {
		wake = end;
		for (struct source **source = capture->sources; *source; source++) {
			uint64_t due = (*source)->class->tend(*source);

			wake = MIN(wake, due);
		}
		now = monotonic_ns();
		count = epoll_wait(capture->epoll_fd, ready, G_N_ELEMENTS(ready),
				   (int)((MAX(wake, now) - now + NS_PER_MS - 1) / NS_PER_MS));
	} while (!count && wake < end);

	for (int i = 0; i < count; i++)
		if (ready[i].data.fd == callers_fd)
			return false;
	return (count > 0 || end < until) && now < until;
}

static uint64_t drain_now(struct capture *capture)
{
	ring_buffer__consume(capture->program->doorbell);

	uint64_t horizon = sample_processor_drain(capture->processor);

	if (capture->sweep)
		sweep_step(capture->sweep, horizon);
	return horizon;
}

static uint64_t settled(const struct capture *capture)
{
	return capture->sweep ? sweep_settled(capture->sweep) : UINT64_MAX;
}

/* What is urgent is done here, and waits in the batch, so that no other thread is woken for it. */
static void work_until_due(struct capture *capture, uint64_t deadline, int fd)
{
	uint64_t start = monotonic_ns(), settled_before = settled(capture);
	uint64_t busy_due = start + (capture->unhurried ? UNHURRIED_DRAIN_INTERVAL_NS : DRAIN_INTERVAL_NS);
	uint64_t due = capture->is_calm ? start + UNHURRIED_DRAIN_INTERVAL_NS : busy_due;

	for (; settled(capture) == settled_before && await_work(capture, MIN(deadline, due), fd);
	     due = busy_due)
		drain_now(capture);
}

void capture_wait(struct capture *capture, uint64_t deadline, int fd)
{
	if (capture->callers_fd < 0 && watch(capture, fd))
		capture->callers_fd = fd;
	work_until_due(capture, deadline, fd);
}

void capture_ask_to_settle(struct capture *capture, uint64_t time)
{
	if (capture->sweep)
		sweep_request(capture->sweep, time);
}

bool capture_finish_waits(struct capture *capture)
{
	if (!capture->sweep || settled(capture) >= capture->program->wall_span->end)
		return false;
	/* It may stay readable from now on. */
	epoll_ctl(capture->epoll_fd, EPOLL_CTL_DEL, capture->callers_fd, NULL);
	sweep_request(capture->sweep, capture->program->wall_span->end);
	work_until_due(capture, UINT64_MAX, -1);
	return true;
}

/* The last sweep goes on after the stop, but finds no tick from after it. */
static void describe_sweep(struct capture *capture, struct batch *batch)
{
	batch->horizon = MIN(batch->horizon, capture->program->wall_span->end);
	batch->unsettled_ns = batch->horizon - MIN(settled(capture), batch->horizon);
	batch->warning = sweep_take_warning(capture->sweep);
	if (!batch->warning && capture->program->wall_span->full_at > capture->full_noted_at) {
		capture->full_noted_at = capture->program->wall_span->full_at;
		batch->warning =
			"Tens of thousands of threads were born during the recording, and there was no room "
			"to follow them all, so the waits of the last are missing. A recording that starts "
			"once they exist has room for them.";
	}
}

struct batch *capture_drain(struct capture *capture)
{
	struct batch *batch = sample_processor_take_batch(capture->processor, drain_now(capture));

	capture->is_calm = ++capture->drains > FIRST_HURRIED_DRAINS && batch->ticks < SMALL_BATCH_TICKS &&
			   !batch->is_perishable;
	if (batch->horizon - capture->cpus_checked_at >= CPU_CHECK_INTERVAL_NS) {
		capture->cpus_checked_at = batch->horizon;
		close_spent_cpus(capture);
		open_new_cpus(capture);
	}
	for (size_t i = 0; i < capture->cpus->len; i++)
		batch->cpus += cpu_buffers_at(capture->cpus, i)->samples.control != NULL;
	for (int cpu = 0; cpu < capture->program->possible_cpus; cpu++) {
		const volatile struct cpu_report *report = &capture->program->reports[cpu];

		batch->counters[COUNTER_IDLE] += report->idle;
		batch->counters[COUNTER_OTHER_TASKS] += report->other_tasks;
		batch->counters[COUNTER_LOST] += report->lost;
		batch->counters[COUNTER_TIMER_MISSED] += report->timer_missed;
	}
	if (capture->sweep)
		describe_sweep(capture, batch);
	return batch;
}
