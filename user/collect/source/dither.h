/*
 * Chooses the periods of the timers that make one CPU's clock ticks.
 *
 * A timer with a fixed period meets periodic work at the same few phases again and again, so that work gets
 * far too many ticks, or none. The cure is to tick at random times, but a perf timer can only be given a new
 * period from user space, and doing that for each tick would cost more than the tick.
 *
 * So a CPU has three timers, whose rates are drawn at random and add up to the rate that was asked for. Any
 * stretch of time then holds its true number of ticks, give or take one or two, and all ticks weigh the same.
 * The rates are drawn anew after a few dozen ticks, which is an epoch. A draw that happens to be in step with
 * some workload therefore does not last, and over many draws no period is favoured.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * A tick also wakes a task whose sleep is within its timer slack of ending, which pulls a loop of short
 * sleeps into step with a timer. More timers disturb each other's pull, but count short bursts of work less
 * exactly.
 */
#define CLOCK_TIMERS 3

/* All times are in nanoseconds. */
struct dither {
	uint64_t periods[CLOCK_TIMERS];
	uint64_t epoch_start;
	/* Time that has passed and that no tick stands for. It is negative if the ticks are ahead. */
	int64_t owed;
};

/*
 * Ticks lag behind the time in each epoch, by a quarter of a tick for each timer on average. That cancels out
 * between two moments of a recording, but not from its start. To count from the start, give the time that a
 * tick stands for as @tick, and the first epoch makes up for it. Otherwise give 0.
 */
void dither_init(struct dither *dither, uint64_t tick);

/*
 * Draws the length of an epoch. @tick is the time that a tick stands for. @cost is the CPU time that it took
 * to restart all the machine's timers, which must stay a small part of an epoch.
 */
uint64_t dither_draw_epoch(GRand *random, uint64_t tick, uint64_t cost);

/* Draws the periods for an epoch of @length, with which the caller restarts the timers at once. */
void dither_draw_periods(struct dither *dither, GRand *random, uint64_t tick, uint64_t now, uint64_t length);
