#include "read/analysis/hints.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/table.h"
#include "base/text.h"
#include "read/analysis/ranking.h"
#include "read/analysis/summary.h"

#define BRIEF_LINES 5
#define MAX_NOTES_BYTES 400
/* Fewer affected ticks than this are no pattern. */
#define LEAST_AFFECTED 5
#define MAX_RUN_NOTES 10
/* A short run misses a tick or two at its edges, which says nothing about the machine. */
#define LEAST_MISSED 10

enum flaw {
	FLAW_UNNAMED,
	FLAW_TRUNCATED,
	FLAW_NO_RUNTIME_FRAMES,
	FLAW_COUNT
};

static const char *const flaw_words[FLAW_COUNT] = { "ticks are unnamed", "stacks are truncated",
						    "stacks lack its runtime's own functions" };

/* What an unnamed tick has to do with a language runtime. */
enum setting {
	IN_NATIVE_CODE,
	/* It is in an interpreter's own code, which a script's function was running. */
	UNDER_SCRIPT,
	/* It is in an interpreter that was running no script, or whose frames were not read. */
	BESIDE_SCRIPTS,
};

/* The ticks of one process that have one flaw for one reason. */
struct cause {
	profile_id process;
	uint32_t flaw;
	uint32_t stop;
	profile_id library; /* of the unnamed frame, or of the outermost frame of a truncated stack */
	uint64_t setting;
	uint64_t ticks;
};

#define CAUSE_SHAPE ((struct table_shape){ sizeof(struct cause), offsetof(struct cause, ticks) })

/* What the ticks of one process lack, and the chief cause of each flaw. */
struct diagnosis {
	uint64_t all_ticks;
	uint64_t flawed_ticks; /* with any flaw */
	uint64_t ticks[FLAW_COUNT];
	struct cause chief[FLAW_COUNT];
};

/* A line, which processes share if they have one name and would be told the same. */
struct process_hint {
	profile_id process; /* the first */
	uint32_t processes;
	struct diagnosis sum;           /* without causes */
	char *explanations[FLAW_COUNT]; /* NULL for a flaw that does not matter */
	const char *notes;              /* or NULL */
};

static void blame(struct diagnosis *diagnosis, struct table *causes, struct cause key, uint64_t ticks)
{
	struct cause *cause = table_intern_row(causes, CAUSE_SHAPE, &key);

	cause->ticks += ticks;
	diagnosis->ticks[key.flaw] += ticks;
	if (cause->ticks > diagnosis->chief[key.flaw].ticks)
		diagnosis->chief[key.flaw] = *cause;
}

static profile_id outermost_library(const struct profile *profile, profile_id stack)
{
	while (profile_stack(profile, stack)->caller)
		stack = profile_stack(profile, stack)->caller;
	return leaf_function(profile, stack)->library;
}

/* By library, and to be freed: whether it runs scripts. It then calls their stacks' outermost generated
 * frame. */
static bool *find_interpreters(const struct profile *profile)
{
	bool *interpreters = g_new0(bool, profile_library_end(profile));
	g_autofree profile_id *hosts = g_new0(profile_id, profile_stack_end(profile));

	for (profile_id id = 1; id < profile_stack_end(profile); id++) {
		profile_id caller = profile_stack(profile, id)->caller;
		const struct profile_library *library = leaf_library(profile, id);

		hosts[id] = hosts[caller];
		if (!hosts[id] && library->kind == CODE_JIT &&
		    leaf_library(profile, caller)->kind == CODE_NATIVE)
			hosts[id] = leaf_function(profile, caller)->library;
		interpreters[hosts[id]] |= library_is_script(library);
	}
	return interpreters;
}

static enum setting setting_of(const struct profile *profile, const bool *interpreters,
			       const struct tally_entry *entry)
{
	if (entry->lacks_runtime_frames)
		return BESIDE_SCRIPTS;
	if (!interpreters[leaf_function(profile, entry->stack)->library])
		return IN_NATIVE_CODE;
	return stack_has_script(profile, entry->stack) ? UNDER_SCRIPT : BESIDE_SCRIPTS;
}

/* A process keeps its run and serial when it renames itself, and so its notes. */
static void *lifetime_of(const struct profile_process *process)
{
	return GSIZE_TO_POINTER((uint64_t)process->run << 32 | process->serial);
}

/* Each value is all the notes of one process, each after a space. */
static GHashTable *notes_by_lifetime(const struct profile *profile)
{
	GHashTable *notes = g_hash_table_new_full(hash_number, NULL, NULL, g_free);

	for (profile_id id = 1; id < profile_note_end(profile); id++) {
		const struct profile_note *note = profile_note(profile, id);
		const char *text = profile_string(profile, note->text);
		void *lifetime = lifetime_of(profile_process(profile, note->process));
		const char *earlier = g_hash_table_lookup(notes, lifetime) ?: "";

		if (note->process && strlen(earlier) < MAX_NOTES_BYTES && !strstr(earlier, text))
			g_hash_table_insert(notes, lifetime, g_strconcat(earlier, " ", text, NULL));
	}
	return notes;
}

/* One for each process, by its id; to be freed. */
static struct diagnosis *diagnose(const struct profile *profile, const struct tally *tally)
{
	struct diagnosis *diagnoses = g_new0(struct diagnosis, profile_process_end(profile));
	g_autofree bool *interpreters = find_interpreters(profile);
	struct table causes;
	size_t count;

	table_init(&causes, CAUSE_SHAPE);
	for (const struct tally_entry *entry = tally_entries(tally_by_task(tally), &count); count--;
	     entry++) {
		profile_id process = profile_thread(profile, entry->thread)->process;
		struct diagnosis *diagnosis = &diagnoses[process];
		const struct profile_function *leaf = leaf_function(profile, entry->stack);
		bool unnamed = !leaf->name && profile_library(profile, leaf->library)->kind != CODE_KERNEL;
		bool truncated = entry->stop != STOP_ROOT && entry->stop != STOP_NOT_UNWOUND;
		uint64_t ticks = entry->cost.ticks;

		diagnosis->all_ticks += ticks;
		diagnosis->flawed_ticks += unnamed || truncated || entry->lacks_runtime_frames ? ticks : 0;
		if (entry->lacks_runtime_frames)
			blame(diagnosis, &causes, (struct cause){ process, .flaw = FLAW_NO_RUNTIME_FRAMES },
			      ticks);
		if (unnamed)
			blame(diagnosis, &causes,
			      (struct cause){ process, FLAW_UNNAMED, 0, leaf->library,
					      setting_of(profile, interpreters, entry), 0 },
			      ticks);
		if (truncated) {
			profile_id library =
				entry->stop == STOP_NO_RULE ? outermost_library(profile, entry->stack) : 0;

			blame(diagnosis, &causes,
			      (struct cause){ process, FLAW_TRUNCATED, entry->stop, .library = library },
			      ticks);
		}
	}
	table_deinit(&causes);
	return diagnoses;
}

static char *explain_unnamed(const struct profile *profile, const struct diagnosis *diagnosis)
{
	const struct cause *cause = &diagnosis->chief[FLAW_UNNAMED];
	const struct profile_library *library = profile_library(profile, cause->library);
	const char *name = name_or_unknown(profile, library->name);
	const char *problem = library->problem ? profile_string(profile, library->problem) : NULL;

	if (library->kind == CODE_JIT)
		return g_strdup_printf("%s JIT code. %s",
				       cause->ticks < diagnosis->ticks[FLAW_UNNAMED] ? ", chiefly in" : "",
				       problem ?: "Have its runtime write a perf map or a jitdump.");
	if (problem)
		return g_strdup_printf(", chiefly in %s: %s.", name, problem);
	if (library->kind == CODE_UNMAPPED)
		return g_strdup(
			", chiefly in no known mapping: it was gone before its mappings could be read. "
			"Record it again.");
	if (cause->setting == UNDER_SCRIPT)
		return g_strdup_printf(", chiefly in the runtime's own code in %s. `sysprof report "
				       "--no-native` counts them for the functions that it was running.",
				       name);
	if (cause->setting == BESIDE_SCRIPTS)
		return g_strdup_printf(", chiefly in %s. Debug symbols would name only its native functions.",
				       name);
	/* Without a build id, symbolize could not find its file. */
	return g_strdup_printf(
		", chiefly in %s, where no symbol covers them. %s", name,
		library->build_id ? "If it is stripped, install its debug symbols, or run `sysprof "
				    "symbolize FILE` with --debug-dir DIR or --debuginfod."
				  : "It has no build id, so if it is stripped, record an unstripped build.");
}

static const char *const stop_advice[STOP_REASON_COUNT] = {
	[STOP_DEPTH_LIMIT] = "they pass the limit of 1,024 frames, so their outermost callers are cut.",
	[STOP_UNREADABLE] = "stack memory was unreadable, perhaps swapped out. Try --unwind copy.",
	[STOP_MAPPING_CHANGED] = "code was replaced while they were unwound. Record with --unwind copy.",
	[STOP_COPY_ENDED] =
		("they go on beyond a stack copy. --unwind auto learns to follow native code, so record "
		 "with it for longer."),
	[STOP_BUFFER_FULL] = "a CPU's buffer was full. Record at a lower rate with -F.",
	[STOP_UNMAPPED] = ("a step led to no known code, as happens while an exception is thrown, or with "
			   "wrong unwind information. Their inner frames are right."),
	[STOP_TOO_COSTLY] = "its unwind information takes too long to follow. Record it with --unwind fp.",
	[STOP_DAMAGED] = "their frames were in a part of the window that was damaged on the disk.",
	[STOP_KERNEL_DEPTH] = "their kernel part is too deep. Run `sysctl kernel.perf_event_max_stack=255`.",
};

static char *explain_truncated(const struct profile *profile, const struct cause *cause)
{
	const struct profile_library *library = profile_library(profile, cause->library);
	const char *name = name_or_unknown(profile, library->name);
	profile_id run = profile_process(profile, cause->process)->run;

	if (g_str_equal(profile_string(profile, profile_run(profile, run)->unwind), "fp") &&
	    (cause->stop == STOP_NO_RULE || cause->stop == STOP_UNREADABLE || cause->stop == STOP_UNMAPPED))
		return g_strdup(": the chain of frame pointers breaks. Record with --unwind auto.");
	if (cause->stop >= STOP_REASON_COUNT)
		return g_strdup(": the reason is unknown to this version. Upgrade sysprof.");
	if (cause->stop != STOP_NO_RULE)
		return g_strconcat(": ", stop_advice[cause->stop], NULL);
	if (library->kind == CODE_JIT)
		return g_strdup(
			": they stop in JIT code that keeps no frame pointer. Have its runtime keep one.");
	if (library->problem)
		return g_strdup_printf(": they stop in %s: %s.", name,
				       profile_string(profile, library->problem));
	return g_strdup_printf(": they stop in %s, at code with no unwind rules. Build it with "
			       "-fasynchronous-unwind-tables.",
			       name);
}

static bool matters(const struct diagnosis *diagnosis, enum flaw flaw)
{
	return percent(diagnosis->ticks[flaw], diagnosis->all_ticks) > 1;
}

static bool any_matters(const struct diagnosis *diagnosis)
{
	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++)
		if (matters(diagnosis, flaw))
			return true;
	return false;
}

/*
 * Whether the notes of a process can explain @cause. They say why its runtime was not read, why its stacks
 * stop for want of a rule, or why no mapping is known.
 */
static bool notes_explain(const struct profile *profile, const struct cause *cause)
{
	if (cause->flaw == FLAW_UNNAMED)
		return profile_library(profile, cause->library)->kind == CODE_UNMAPPED;
	return cause->flaw == FLAW_NO_RUNTIME_FRAMES || cause->stop == STOP_NO_RULE ||
	       cause->stop == STOP_UNMAPPED;
}

static struct process_hint *process_hint_create(const struct profile *profile, profile_id process,
						const struct diagnosis *diagnosis, GHashTable *all_notes)
{
	void *lifetime = lifetime_of(profile_process(profile, process));
	const char *notes = g_hash_table_lookup(all_notes, lifetime);
	struct process_hint *hint = g_new0(struct process_hint, 1);

	hint->process = process;
	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
		if (!matters(diagnosis, flaw))
			continue;

		bool is_noted = notes && notes_explain(profile, &diagnosis->chief[flaw]);

		/* A note may say that the usual advice for a short copy does not hold. */
		if (is_noted || (notes && diagnosis->chief[flaw].stop == STOP_COPY_ENDED))
			hint->notes = notes;
		if (is_noted || flaw == FLAW_NO_RUNTIME_FRAMES)
			hint->explanations[flaw] = g_strdup(".");
		else if (flaw == FLAW_UNNAMED)
			hint->explanations[flaw] = explain_unnamed(profile, diagnosis);
		else
			hint->explanations[flaw] = explain_truncated(profile, &diagnosis->chief[flaw]);
	}
	return hint;
}

static void process_hint_destroy(void *data)
{
	struct process_hint *hint = data;

	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++)
		g_free(hint->explanations[flaw]);
	g_free(hint);
}

static void process_hint_add(struct process_hint *hint, const struct diagnosis *diagnosis, uint32_t processes)
{
	hint->processes += processes;
	hint->sum.all_ticks += diagnosis->all_ticks;
	hint->sum.flawed_ticks += diagnosis->flawed_ticks;
	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++)
		hint->sum.ticks[flaw] += diagnosis->ticks[flaw];
}

static int worst_first(const void *left, const void *right)
{
	uint64_t a = (*(struct process_hint *const *)left)->sum.flawed_ticks;
	uint64_t b = (*(struct process_hint *const *)right)->sum.flawed_ticks;

	return (a < b) - (a > b);
}

static GPtrArray *find_process_hints(const struct profile *profile, const struct tally *tally,
				     GHashTable *notes)
{
	g_autofree struct diagnosis *diagnoses = diagnose(profile, tally);
	g_autoptr(GHashTable) by_words = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	GPtrArray *process_hints = g_ptr_array_new_with_free_func(process_hint_destroy);

	for (profile_id id = 0; id < profile_process_end(profile); id++) {
		if (!any_matters(&diagnoses[id]))
			continue;
		struct process_hint *own = process_hint_create(profile, id, &diagnoses[id], notes);
		char *words = g_strdup_printf(
			"%u\n%s\n%s\n%s\n%s", profile_process(profile, id)->name,
			own->explanations[FLAW_UNNAMED] ?: "", own->explanations[FLAW_TRUNCATED] ?: "",
			own->explanations[FLAW_NO_RUNTIME_FRAMES] ?: "", own->notes ?: "");
		struct process_hint *shared = g_hash_table_lookup(by_words, words) ?: own;

		g_hash_table_insert(by_words, words, shared);
		process_hint_add(shared, &diagnoses[id], process_count(profile, id));
		if (shared == own)
			g_ptr_array_add(process_hints, own);
		else
			process_hint_destroy(own);
	}
	g_ptr_array_sort(process_hints, worst_first);
	return process_hints;
}

static char *describe(const struct profile *profile, const struct process_hint *hint)
{
	g_autofree char *label = process_label(profile, hint->process, hint->processes);
	GString *line = g_string_append_c(g_string_new(label), ':');

	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++)
		if (hint->explanations[flaw])
			g_string_append_printf(line, " %.0f%% of %s%s",
					       percent(hint->sum.ticks[flaw], hint->sum.all_ticks),
					       flaw_words[flaw], hint->explanations[flaw]);
	return g_string_free(g_string_append(line, hint->notes ?: ""), FALSE);
}

/*
 * Adds a line for each process with over 1% of its ticks unnamed, truncated or without its runtime's frames.
 * Unless @all are wanted, the worst few get theirs, and one more line counts the others.
 */
static void add_process_hints(GPtrArray *hints, const struct profile *profile, const struct tally *tally,
			      bool all)
{
	g_autoptr(GHashTable) notes = notes_by_lifetime(profile);
	g_autoptr(GPtrArray) process_hints = find_process_hints(profile, tally, notes);
	struct process_hint rest = { 0 };

	for (size_t i = 0; i < process_hints->len; i++) {
		const struct process_hint *hint = process_hints->pdata[i];
		uint64_t ticks = hint->sum.flawed_ticks;

		if (all || (i < BRIEF_LINES &&
			    (ticks >= LEAST_AFFECTED || percent(ticks, tally_cost(tally).ticks) > 1))) {
			g_ptr_array_add(hints, describe(profile, hint));
		} else {
			rest.process = hint->process;
			rest.processes += hint->processes;
			rest.sum.flawed_ticks += ticks;
		}
	}

	const struct profile_process *example = profile_process(profile, rest.process);
	bool are_names = example->is_pool && !example->pool_size;
	const char *const nouns[2][2] = { { "process", "processes" }, { "program", "programs" } };

	if (rest.processes)
		lines_add(hints,
			  "%" PRIu64 " tick%s without a name or callers %s in %u %s%s. "
			  "`sysprof report --by process --top 0` explains each.",
			  rest.sum.flawed_ticks, plural(rest.sum.flawed_ticks),
			  rest.sum.flawed_ticks == 1 ? "is" : "are", rest.processes,
			  hints->len ? "other " : "", nouns[are_names][rest.processes > 1]);
}

static void add_run_notes(GPtrArray *hints, const struct profile *profile)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (profile_id id = 1; id < profile_note_end(profile); id++) {
		const struct profile_note *note = profile_note(profile, id);

		if (!note->process && g_hash_table_add(seen, GUINT_TO_POINTER(note->text)) &&
		    g_hash_table_size(seen) <= MAX_RUN_NOTES)
			g_ptr_array_add(hints, g_strdup(profile_string(profile, note->text)));
	}

	unsigned int count = g_hash_table_size(seen);

	if (count > MAX_RUN_NOTES)
		lines_add(hints, "`sysprof info` lists %u more note%s.", count - MAX_RUN_NOTES,
			  plural(count - MAX_RUN_NOTES));
}

static bool has_note_on_kallsyms(const struct profile *profile)
{
	for (profile_id id = 1; id < profile_note_end(profile); id++)
		if (strstr(profile_string(profile, profile_note(profile, id)->text), "/proc/kallsyms"))
			return true;
	return false;
}

/* Unnamed kernel code is no process's fault, so it gets one line for all processes. */
static void add_kernel_hint(GPtrArray *hints, const struct profile *profile, const struct tally *tally)
{
	size_t count;
	uint64_t unnamed = 0;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++)
		if (leaf_library(profile, entry->stack)->kind == CODE_KERNEL &&
		    !leaf_function(profile, entry->stack)->name)
			unnamed += entry->cost.ticks;
	if (unnamed >= LEAST_AFFECTED && percent(unnamed, tally_cost(tally).ticks) > 1)
		lines_add(hints,
			  "%.0f%% of ticks are unnamed kernel code that /proc/kallsyms did not "
			  "list, such as a seccomp filter or a module just loaded.",
			  percent(unnamed, tally_cost(tally).ticks));
}

static void add_loss_hints(GPtrArray *hints, const struct profile *profile, const struct summary *summary)
{
	uint64_t lost = summary->counters[COUNTER_LOST];
	uint64_t missed = summary->counters[COUNTER_TIMER_MISSED];
	double missed_share = percent(missed, (double)summary_target_ticks(summary) + missed);
	/* A run's events share one count of what was lost. */
	g_autofree char *share =
		profile_event_end(profile) > profile_run_end(profile)
			? g_strdup("of all events together")
			: g_strdup_printf("%.1f%%", percent(lost, summary_target_ticks(summary)));

	if (lost)
		lines_add(hints,
			  "%" PRIu64 " tick%s (%s) came faster than sysprof could take "
			  "them, and were lost. Record at a lower rate with -F.",
			  lost, plural(lost), share);
	if (summary->counters[COUNTER_TASK_EVENTS_LOST])
		lines_add(hints,
			  "Reports of new code and processes came faster than sysprof could take them, and "
			  "%" PRIu64 " were lost. Processes that ended then may lack names and callers. "
			  "Record again when fewer are starting.",
			  summary->counters[COUNTER_TASK_EVENTS_LOST]);
	if (summary->event.is_clock && missed >= LEAST_MISSED && missed_share > 3)
		lines_add(hints,
			  "The timer missed %.0f%% of its ticks (stolen time, interrupts off or "
			  "throttling), so ticks understate CPU time. Try a lower rate with -F.",
			  missed_share);
}

static GPtrArray *find(const struct profile *profile, const struct tally *tally, bool all)
{
	GPtrArray *hints = g_ptr_array_new_with_free_func(g_free);
	struct summary summary = summarize(profile, tally);

	/* The recording was cut off before its first chunk ended, and loading it has said so. */
	if (!summary.ticks && !summary.skipped && profile_run_end(profile) == 1)
		return hints;
	if (!summary.ticks && summary.skipped)
		lines_add(hints,
			  "No tick passes the filters (%" PRIu64 " left out). `sysprof report` without "
			  "them shows the names, and `sysprof info` the times.",
			  summary.skipped);
	else if (!summary.ticks && !summary.event.is_clock)
		lines_add(hints,
			  "No samples of %s were recorded: the target caused too few. "
			  "Record it under load, or for longer with -d.",
			  summary.event.name);
	else if (!summary.ticks)
		lines_add(hints,
			  "No ticks were recorded: no task was a target, or it used too little CPU time. "
			  "Check the target, and record it under load, for longer with -d, or faster "
			  "with -F.");
	if (event_scale(&summary.event) > 1)
		lines_add(hints,
			  "The folded counts have fractions, so tables and pictures show "
			  "them multiplied by %.0f.",
			  event_scale(&summary.event));
	if (!event_has(&summary.event, RUN_COUNTERS)) {
		add_run_notes(hints, profile);
		return hints;
	}
	add_process_hints(hints, profile, tally, all);
	add_run_notes(hints, profile);
	if (!has_note_on_kallsyms(profile))
		add_kernel_hint(hints, profile, tally);
	add_loss_hints(hints, profile, &summary);
	return hints;
}

GPtrArray *hints_find(const struct profile *profile, const struct tally *tally)
{
	return find(profile, tally, false);
}

GPtrArray *hints_find_all(const struct profile *profile, const struct tally *tally)
{
	return find(profile, tally, true);
}
