#include "read/analysis/annotate/missing_lines.h"

#include "base/text.h"
#include "read/analysis/annotate/annotation.h"
#include "read/query/symbol_index.h"

/* A reason for a smaller percentage of the ticks without a line is not mentioned. */
#define CHIEF_PERCENT 15

enum reason {
	UNDER_RUNTIME,
	IN_SCRIPT,
	IN_UNREAD_RUNTIME,
	IN_COMPILED,
	IN_GENERATED,
	IN_NATIVE,
	IN_KERNEL,
	REASON_COUNT
};

static const char *const sentences[REASON_COUNT] = {
	[UNDER_RUNTIME] = "With --no-native, native code counts for the line of the script that ran it.",
	[IN_COMPILED] = "A runtime's compiler may keep lines for only some of its code.",
	[IN_SCRIPT] = ("In scripts, " WHY_SCRIPTS_LACK_LINES),
	[IN_UNREAD_RUNTIME] = "A runtime's own functions were not read, and `sysprof report` says why.",
	[IN_GENERATED] = "A runtime's stubs have none, nor has code that only a perf map names.",
	[IN_NATIVE] =
		"For native code, build with -g, or install debug packages and run `sysprof symbolize`.",
	[IN_KERNEL] = "--user leaves out the kernel, which has none.",
};

static enum reason reason_for(const struct profile *profile, const struct tally_entry *entry)
{
	const struct profile_library *library = leaf_library(profile, entry->stack);

	if (library_is_script(library))
		return IN_SCRIPT;
	if (library->kind == CODE_KERNEL)
		return IN_KERNEL;
	if (entry->lacks_runtime_frames)
		return IN_UNREAD_RUNTIME;
	if (stack_has_script(profile, entry->stack))
		return UNDER_RUNTIME;
	if (library->kind != CODE_JIT)
		return IN_NATIVE;
	return leaf_function(profile, entry->stack)->tier > TIER_INTERPRETED ? IN_COMPILED : IN_GENERATED;
}

char *missing_lines_explain(const struct profile *profile, const struct tally *tally,
			    const char *for_generated)
{
	uint64_t weights[REASON_COUNT] = { 0 }, all = 0;
	GString *text = g_string_new(NULL);
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		const struct profile_location *leaf =
			profile_location(profile, profile_stack(profile, entry->stack)->location);
		const struct profile_line *line = profile_line(profile, leaf->line);

		if (line->file && line->number)
			continue;
		weights[reason_for(profile, entry)] += entry->cost.weight;
		all += entry->cost.weight;
	}
	for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
		if (percent(weights[reason], all) < CHIEF_PERCENT)
			continue;
		g_string_append_printf(text, " %s", sentences[reason]);
		if (reason == IN_COMPILED && *for_generated)
			g_string_append_printf(text, " For more, %s.", for_generated);
	}
	return g_string_free(text, FALSE);
}
