#include "collect/jit/code_check.h"

#include "base/clock.h"
#include "collect/jit/jitdump.h"

/* In a large function, only this much on each side of a tick is watched. */
#define WATCHED_BYTES 8192

static uint64_t last_change_near(struct code_check *check, uint64_t start, uint64_t end, uint64_t address,
				 uint64_t time)
{
	return live_code_last_change(&check->live, address - MIN(address - start, WATCHED_BYTES),
				     address + MIN(end - address, WATCHED_BYTES), time);
}

/* Where the two files differ, the perf map is the newer. */
static enum map_source deciding_source(struct checked_tick tick)
{
	return tick.codes[SOURCE_PERF_MAP] ? SOURCE_PERF_MAP : SOURCE_JITDUMP;
}

static bool is_announced_at_once(const struct code_check *check, struct checked_tick tick)
{
	const struct jit_code *code = tick.codes[SOURCE_PERF_MAP];

	return code && check->dialect->is_flushed && check->dialect->is_flushed(code->name);
}

/* A perf map has no bytes, so those that are there when its code is first sampled stand for them. */
static void read_first(struct code_check *check, struct checked_tick tick, struct jit_code *code)
{
	g_autoptr(GBytes) announced = jitdump_code_bytes(code, PROFILE_MAX_CODE);

	last_change_near(check, code->start, code->start + code->size, tick.address, monotonic_ns());
	if (announced) {
		g_autoptr(GBytes) present = live_code_read(&check->live, code->start, code->size);

		if (!present)
			return;
		code->began_in_doubt = !is_same_code(announced, present);
	} else {
		code->began_in_doubt = check->doubts_earlier_lists && !code->dump_fd && !tick.is_hindsight;
	}
	code->first_read_at = monotonic_ns();
}

/*
 * Code with no name is watched only if an announcement without a time may still come. That would name earlier
 * ticks, as far back as the code is known to have been there.
 */
static uint64_t change_of_unnamed(struct code_check *check, struct checked_tick tick)
{
	uint64_t word = tick.address - tick.address % sizeof(uint64_t);

	if (check->progress.has_timed_dump ||
	    (check->dialect->has_map_from_start && !check->progress.has_perf_map))
		return 0;
	return live_code_last_change(&check->live, word, word + sizeof(uint64_t), tick.time);
}

uint64_t code_check_find_change(struct code_check *check, struct checked_tick tick)
{
	enum map_source source = deciding_source(tick);
	struct jit_code *code = tick.codes[source];

	if (!code)
		return change_of_unnamed(check, tick);
	if (is_announced_at_once(check, tick) || tick.time <= check->progress.complete_until[source])
		return 0;
	if (!code->first_read_at)
		read_first(check, tick, code);

	uint64_t last =
		last_change_near(check, code->start, code->start + code->size, tick.address, tick.time);

	if (code->first_read_at && last > code->first_read_at)
		return last;
	return code->began_in_doubt ? code->first_read_at : 0;
}

bool code_check_trusts(const struct code_check *check, struct checked_tick tick, uint64_t changed_at)
{
	enum map_source source = deciding_source(tick);
	uint64_t complete_until = check->progress.complete_until[source];

	if (!tick.codes[source] || tick.time <= complete_until)
		return true;
	if (changed_at)
		return changed_at <= complete_until;
	/* The rest of a torn jitdump may have replaced code that could not be read. */
	return source != SOURCE_JITDUMP || !check->progress.dump_is_torn || tick.codes[source]->first_read_at;
}

bool code_check_was_there(struct code_check *check, const struct definition *news, uint64_t address,
			  uint64_t time)
{
	return news->is_timed ||
	       last_change_near(check, news->start, news->end, address, news->latest) <= time;
}
