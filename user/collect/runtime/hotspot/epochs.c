#include "collect/runtime/hotspot/epochs.h"

#include "base/clock.h"
#include "collect/runtime/hotspot/jvm.h"

static bool count_is(struct jvm *jvm, enum epoch_kind kind, uint64_t epoch)
{
	uint64_t now;

	if (!jvm_read_afresh(&jvm->memory, jvm->variables.epochs[kind], &now, sizeof(now)))
		return false;
	jvm->epochs.latest[kind] = now;
	return now == epoch;
}

uint64_t jvm_last_safepoint(struct jvm *jvm)
{
	struct epochs *epochs = &jvm->epochs;
	uint64_t count = UINT64_MAX;

	if (!jvm_read_afresh(&jvm->memory, jvm->variables.safepoints, &count, sizeof(count)) ||
	    count != epochs->safepoints)
		epochs->safepoints_since = monotonic_ns();
	epochs->safepoints = count;
	epochs->safepoints_read_at = jvm->memory.moment;
	return epochs->safepoints_since;
}

void epochs_begin_tick(struct jvm *jvm, const struct stack_copy *copy)
{
	struct epochs *epochs = &jvm->epochs;

	if (epochs->tick_time == jvm_tick_time(jvm))
		return;
	epochs->tick_time = jvm_tick_time(jvm);
	if (epochs->safepoints_read_at != jvm->memory.moment)
		jvm_last_safepoint(jvm);
	for (enum epoch_kind kind = 0; kind < EPOCH_KINDS; kind++) {
		bool came_with_tick = copy && (copy->has_watched >> kind & 1);

		if (came_with_tick)
			epochs->earlier[kind] = copy->watched[kind];
		else
			epochs->earlier[kind] = MAX(epochs->earlier[kind], jvm->variables.first_epochs[kind]);
		/* The counts only grow, so one that is the same before and after a tick is that tick's. */
		epochs->of_tick[kind] = came_with_tick || count_is(jvm, kind, epochs->earlier[kind])
						? epochs->earlier[kind]
						: UNKNOWN_EPOCH;
	}
}

bool epoch_has_ended(const struct jvm *jvm, enum epoch_kind kind)
{
	return jvm->epochs.of_tick[kind] == UNKNOWN_EPOCH ||
	       jvm->epochs.latest[kind] > jvm->epochs.of_tick[kind];
}

bool epoch_lasts(struct jvm *jvm, enum epoch_kind kind)
{
	return !epoch_has_ended(jvm, kind) && count_is(jvm, kind, jvm->epochs.of_tick[kind]);
}
