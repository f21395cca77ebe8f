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
	IN_GENERATED,
	IN_NATIVE,
	IN_KERNEL,
	REASON_COUNT
};

static const char *const sentences[REASON_COUNT] = {
	[UNDER_RUNTIME] =
		"With --no-native, an interpreter's own code counts for the line that it was running.",
	[IN_SCRIPT] = ("In scripts, " WHY_SCRIPTS_LACK_LINES),
	[IN_UNREAD_RUNTIME] = "A runtime's own functions were not read, and `sysprof report` says why.",
	[IN_GENERATED] =
		"A runtime's stubs and C functions have none, nor has code that only a perf map names.",
	[IN_NATIVE] =
		"For native code, build with -g, or install debug packages and run `sysprof symbolize`.",
	[IN_KERNEL] = "--user leaves out the kernel, which has none.",
};

static enum reason reason_for(const struct profile *profile, const struct tally_entry *entry)
{
	const struct profile_library *library = leaf_library(profile, entry->stack);

	if (library->kind == CODE_JIT)
		return library_is_script(library) ? IN_SCRIPT : IN_GENERATED;
	if (library->kind == CODE_KERNEL)
		return IN_KERNEL;
	if (entry->lacks_runtime_frames)
		return IN_UNREAD_RUNTIME;
	for (profile_id frame = entry->stack; frame; frame = profile_stack(profile, frame)->caller)
		if (library_is_script(leaf_library(profile, frame)))
			return UNDER_RUNTIME;
	return IN_NATIVE;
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
		if (reason == IN_GENERATED && *for_generated)
			g_string_append_printf(text, " For more lines in compiled code, %s.", for_generated);
	}
	return g_string_free(text, FALSE);
}
