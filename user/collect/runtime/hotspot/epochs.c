#include "collect/runtime/hotspot/epochs.h"

#include "base/clock.h"
#include "collect/runtime/hotspot/jvm.h"

static bool count_is(struct jvm *jvm, enum era_kind kind, uint64_t era)
{
	uint64_t now;

	if (!jvm_read_afresh(&jvm->memory, jvm->variables.eras[kind], &now, sizeof(now)))
		return false;
	jvm->eras.latest[kind] = now;
	return now == era;
}

uint64_t jvm_last_safepoint(struct jvm *jvm)
{
	struct eras *eras = &jvm->eras;
	uint64_t count = UINT64_MAX;

	if (!jvm_read_afresh(&jvm->memory, jvm->variables.safepoints, &count, sizeof(count)) ||
	    count != eras->safepoints)
		eras->safepoints_since = monotonic_ns();
	eras->safepoints = count;
	eras->safepoints_read_at = jvm->memory.moment;
	return eras->safepoints_since;
}

void eras_turn_to(struct jvm *jvm, const struct stack_copy *copy)
{
	struct eras *eras = &jvm->eras;

	if (eras->tick_time == jvm_tick_time(jvm))
		return;
	eras->tick_time = jvm_tick_time(jvm);
	if (eras->safepoints_read_at != jvm->memory.moment)
		jvm_last_safepoint(jvm);
	for (enum era_kind kind = 0; kind < ERA_KINDS; kind++) {
		bool came_with_tick = copy && (copy->has_watched >> kind & 1);

		if (came_with_tick)
			eras->earlier[kind] = copy->watched[kind];
		else
			eras->earlier[kind] = MAX(eras->earlier[kind], jvm->variables.first_eras[kind]);
		/* The counts only grow, so one that is the same before and after a tick is that tick's. */
		eras->of_tick[kind] = came_with_tick || count_is(jvm, kind, eras->earlier[kind])
					      ? eras->earlier[kind]
					      : UNKNOWN_ERA;
	}
}

bool era_has_ended(const struct jvm *jvm, enum era_kind kind)
{
	return jvm->eras.of_tick[kind] == UNKNOWN_ERA || jvm->eras.latest[kind] > jvm->eras.of_tick[kind];
}

bool era_lasts(struct jvm *jvm, enum era_kind kind)
{
	return !era_has_ended(jvm, kind) && count_is(jvm, kind, jvm->eras.of_tick[kind]);
}
