/*
 * Sampling, from the BPF program to batches of ticks. Sources (see source/source.h) make the program write
 * samples to each CPU's buffer. A drain empties those buffers, and the sample processor makes a batch of what
 * it finds. All of this is for one thread, the capture thread, which should do nothing slow.
 */
#pragma once

#include "collect/capture/batch.h"
#include "collect/capture/target.h"
#include "collect/source/event.h"

typedef struct capture Capture;

struct capture_options {
	const struct target *target;
	struct event_set events;
	enum unwind_method unwind;
	/* Language runtimes are left as the native and generated code that they are. */
	bool no_runtimes;
	/* Gives batches less often, for a low rate at which waking up is the main cost. */
	bool unhurried;
};

/* What capture_create() chose, given the options and the machine. */
struct capture_facts {
	uint32_t cpus;
	enum unwind_method unwind;
	/* NULL, or why stacks will be worse than was asked for. */
	char *warning;
};

/* By enum unwind_method, and then NULL. */
extern const char *const unwind_method_names[];

/* The checks of the machine that need no set-up. capture_create() assumes them. */
bool capture_check(uint32_t hz, GError **error);

/* Takes no tick yet. @io is for the capture thread alone, and must outlive the capture. */
struct capture *capture_create(struct io_context *io, const struct capture_options *options, GError **error);
/* The frames of its batches are of no further use after this. */
void capture_destroy(struct capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_destroy)

const struct capture_facts *capture_facts(const struct capture *capture);

void capture_run(struct capture *capture, bool run);

/* The share of the time for which an event was counted. Hardware events take turns if counters are few. */
double capture_coverage(const struct capture *capture, uint32_t event);

/* Sleeps until a drain is due, @deadline has come, or @fd is readable. @fd must be the same each time. */
void capture_wait(struct capture *capture, uint64_t deadline, int fd);

/* Has the waits that are going on at @time counted up to then. batch_settled() shows when that is done. */
void capture_ask_to_settle(struct capture *capture, uint64_t time);

/* Once sampling has stopped, counts the waits that never ended. While it returns true, drain and call it
 * again. */
bool capture_finish_waits(struct capture *capture);

struct batch *capture_drain(struct capture *capture);
