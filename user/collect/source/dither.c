#include "collect/source/dither.h"

#include <math.h>

#include "base/clock.h"
#include "settings.h"

/* A loop of sleeps is pulled into step in some twenty periods, so no timer should run for much longer. */
#define EPOCH_TICKS (16 * CLOCK_TIMERS)
#define SHORTEST_EPOCH_NS (30 * NS_PER_MS)
/* An epoch is at least this many times as long as it takes to start one, up to a limit. */
#define EPOCH_PER_COST 50
#define LONGEST_COSTLY_EPOCH_NS NS_PER_SECOND

void dither_init(struct dither *dither, uint64_t tick)
{
	*dither = (struct dither){ .owed = (int64_t)(tick * CLOCK_TIMERS / 4) };
}

uint64_t dither_draw_epoch(GRand *random, uint64_t tick, uint64_t cost)
{
	uint64_t usual = MAX(EPOCH_TICKS * tick, SHORTEST_EPOCH_NS);

	usual = MAX(usual, MIN(EPOCH_PER_COST * cost, LONGEST_COSTLY_EPOCH_NS));
	return (uint64_t)((double)usual * g_rand_double_range(random, 0.5, 1.5));
}

/* What is owed beyond the limit has been settled by the BPF program, which drops ticks that are far ahead. */
static void end_epoch(struct dither *dither, uint64_t tick, uint64_t now)
{
	uint64_t elapsed = now - dither->epoch_start;
	int64_t limit = (MOST_CLOCK_DRIFT - 1) * (int64_t)tick;

	dither->owed += (int64_t)elapsed;
	for (size_t i = 0; i < CLOCK_TIMERS; i++)
		dither->owed -= (int64_t)(elapsed / dither->periods[i] * tick);
	dither->owed = CLAMP(dither->owed, -limit, limit);
}

void dither_draw_periods(struct dither *dither, GRand *random, uint64_t tick, uint64_t now, uint64_t length)
{
	if (dither->epoch_start)
		end_epoch(dither, tick, now);
	dither->epoch_start = now;

	/*
	 * The next restart will cut each timer's last period short, which loses half a tick on average. It
	 * may also come late, so the timers must never be slow: a surplus can be dropped, but a shortfall is
	 * lost.
	 */
	double extra = MAX((double)dither->owed / (double)tick + CLOCK_TIMERS / 2.0, 0);
	double ticks = (double)length / (double)tick + extra;
	double shares[CLOCK_TIMERS], sum = 0;

	for (size_t i = 0; i < CLOCK_TIMERS; i++) {
		shares[i] = g_rand_double_range(random, 0.5, 1.5);
		sum += shares[i];
	}
	for (size_t i = 0; i < CLOCK_TIMERS; i++)
		dither->periods[i] = llround((double)length / (ticks * shares[i] / sum));
}
