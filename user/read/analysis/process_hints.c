#include "read/analysis/process_hints.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/table.h"
#include "base/text.h"
#include "read/analysis/ranking.h"

#define MOST_LINES 5
#define MAX_NOTES_BYTES 400
/* Fewer affected ticks than this are no pattern. */
#define LEAST_AFFECTED 5

enum flaw {
	FLAW_UNNAMED,
	FLAW_TRUNCATED,
	FLAW_NO_RUNTIME_FRAMES,
	FLAW_COUNT
};

static const char *const flaw_words[FLAW_COUNT] = { "ticks are unnamed", "stacks are truncated",
						    "stacks lack its runtime's own functions" };

/* The ticks of one process that have one flaw for one reason. */
struct cause {
	profile_id process;
	uint32_t flaw;
	uint32_t stop;
	profile_id library; /* of the unnamed frame, or of the outermost frame of a truncated stack */
	uint64_t lacks_runtime_frames;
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
	bool uses_notes[FLAW_COUNT];
	char *notes; /* or NULL */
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

/* The unnamed ticks that the processes of one name have in one library. */
struct unnamed_code {
	profile_id program;
	profile_id library;
	uint64_t ticks;
	uint64_t called_ticks; /* by a function of a language */
	uint64_t language;
};

#define UNNAMED_SHAPE                                                                                        \
	((struct table_shape){ sizeof(struct unnamed_code), offsetof(struct unnamed_code, ticks) })

/* What a hint needs to know besides the ticks of its own process. */
struct surroundings {
	const struct profile *profile;
	GHashTable *notes; /* see notes_by_lifetime() */
	struct table unnamed;
	struct languages *languages;
};

/* A tally by task may have only stand-ins for its stacks, so callers must come from the main one. */
static void find_unnamed_code(struct surroundings *around, const struct tally *tally)
{
	const struct profile *profile = around->profile;
	g_autofree uint8_t *languages = languages_of_stacks(profile);
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		const struct profile_function *leaf = leaf_function(profile, entry->stack);

		if (leaf->name)
			continue;

		profile_id program =
			profile_process(profile, profile_thread(profile, entry->thread)->process)->name;
		struct unnamed_code *code =
			table_intern_row(&around->unnamed, UNNAMED_SHAPE,
					 &(struct unnamed_code){ program, .library = leaf->library });

		code->ticks += entry->cost.ticks;
		code->called_ticks += languages[entry->stack] ? entry->cost.ticks : 0;
		code->language = languages[entry->stack] ?: code->language;
	}
}

/* The language whose functions called most of the code of @cause, or none. */
static enum language calling_language(const struct surroundings *around, const struct cause *cause)
{
	struct unnamed_code key = { profile_process(around->profile, cause->process)->name,
				    .library = cause->library };
	const struct unnamed_code *code = table_row(&around->unnamed, UNNAMED_SHAPE,
						    *table_slot(&around->unnamed, UNNAMED_SHAPE, &key));

	return code->called_ticks > code->ticks / 2 ? code->language : LANGUAGE_NONE;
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

/* Generated code has no name in a tick whose runtime's frames were lost. That loss is then the flaw. */
static bool is_unnamed(const struct profile *profile, const struct tally_entry *entry)
{
	enum code_kind kind = leaf_library(profile, entry->stack)->kind;

	return !leaf_function(profile, entry->stack)->name && kind != CODE_KERNEL &&
	       !(kind == CODE_JIT && (entry->stop == STOP_BUFFER_FULL || entry->lacks_runtime_frames));
}

/* One for each process, by its id; to be freed. */
static struct diagnosis *diagnose(const struct profile *profile, const struct tally *tally)
{
	struct diagnosis *diagnoses = g_new0(struct diagnosis, profile_process_end(profile));
	struct table causes;
	size_t count;

	table_init(&causes, CAUSE_SHAPE);
	for (const struct tally_entry *entry = tally_entries(tally_by_task(tally), &count); count--;
	     entry++) {
		profile_id process = profile_thread(profile, entry->thread)->process;
		struct diagnosis *diagnosis = &diagnoses[process];
		const struct profile_function *leaf = leaf_function(profile, entry->stack);
		bool unnamed = is_unnamed(profile, entry);
		bool truncated = entry->stop != STOP_ROOT && entry->stop != STOP_NOT_UNWOUND;
		uint64_t ticks = entry->cost.ticks;

		diagnosis->all_ticks += ticks;
		diagnosis->flawed_ticks += unnamed || truncated || entry->lacks_runtime_frames ? ticks : 0;
		if (entry->lacks_runtime_frames && entry->stop != STOP_BUFFER_FULL)
			blame(diagnosis, &causes, (struct cause){ process, .flaw = FLAW_NO_RUNTIME_FRAMES },
			      ticks);
		if (unnamed)
			blame(diagnosis, &causes,
			      (struct cause){ process, FLAW_UNNAMED, 0, leaf->library,
					      entry->lacks_runtime_frames, 0 },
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

static char *explain_unnamed(const struct surroundings *around, const struct diagnosis *diagnosis)
{
	const struct profile *profile = around->profile;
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

	enum language caller = calling_language(around, cause);
	enum language interpreted = languages_of_library(around->languages, cause->library);
	/* A program that runs scripts is their interpreter, whatever it is called. */
	bool is_extension = !interpreted && strstr(name, ".so") && library->build_id;

	if (caller && !cause->lacks_runtime_frames)
		return g_strdup_printf(
			", chiefly in %s. `report --by function` counts them for their %s callers.%s", name,
			language_name(caller),
			is_extension ? " To name them, install its debug symbols and run `sysprof symbolize`."
				     : "");
	if (interpreted || cause->lacks_runtime_frames)
		return g_strdup_printf(", chiefly in %s. Debug symbols would name only its native functions.",
				       name);
	/* Without a build id, symbolize could not find its file. */
	return g_strdup_printf(
		", chiefly in %s. %s", name,
		library->build_id ? "Install its debug symbols and run `sysprof symbolize`."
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
	[STOP_NOT_READ] = "their threads were asleep, and their memory could not be read.",
	[STOP_LEFT_SCHEDULER] =
		("the threads were running again before their stacks could be taken, as can "
		 "happen on a real-time kernel or one that leaves a switch unreported. Their time is right."),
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
 * stop for want of a rule or of readable memory, or why no mapping is known.
 */
static bool notes_explain(const struct profile *profile, const struct cause *cause)
{
	if (cause->flaw == FLAW_UNNAMED)
		return profile_library(profile, cause->library)->kind == CODE_UNMAPPED;
	return cause->flaw == FLAW_NO_RUNTIME_FRAMES || cause->stop == STOP_NO_RULE ||
	       cause->stop == STOP_UNMAPPED || cause->stop == STOP_NOT_READ;
}

static struct process_hint *process_hint_create(const struct surroundings *around, profile_id process,
						const struct diagnosis *diagnosis)
{
	const struct profile *profile = around->profile;
	void *lifetime = lifetime_of(profile_process(profile, process));
	const char *notes = g_hash_table_lookup(around->notes, lifetime);
	struct process_hint *hint = g_new0(struct process_hint, 1);

	hint->process = process;
	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
		if (!matters(diagnosis, flaw))
			continue;

		bool is_noted = notes && notes_explain(profile, &diagnosis->chief[flaw]);

		/* A note may say that the usual advice for a short copy does not hold. */
		hint->uses_notes[flaw] =
			is_noted || (notes && diagnosis->chief[flaw].stop == STOP_COPY_ENDED);
		if (hint->uses_notes[flaw])
			hint->notes = hint->notes ?: g_strdup(notes);
		if (is_noted || flaw == FLAW_NO_RUNTIME_FRAMES)
			hint->explanations[flaw] = g_strdup(".");
		else if (flaw == FLAW_UNNAMED)
			hint->explanations[flaw] = explain_unnamed(around, diagnosis);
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
	g_free(hint->notes);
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

static GPtrArray *group_hints(const struct surroundings *around, const struct tally *tally)
{
	const struct profile *profile = around->profile;
	g_autofree struct diagnosis *diagnoses = diagnose(profile, tally);
	g_autoptr(GHashTable) by_words = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	GPtrArray *process_hints = g_ptr_array_new_with_free_func(process_hint_destroy);

	for (profile_id id = 0; id < profile_process_end(profile); id++) {
		if (!any_matters(&diagnoses[id]))
			continue;
		struct process_hint *own = process_hint_create(around, id, &diagnoses[id]);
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

static GPtrArray *find_process_hints(const struct profile *profile, const struct tally *tally)
{
	g_autoptr(GHashTable) notes = notes_by_lifetime(profile);
	g_autoptr(Languages) languages = languages_create(profile);
	struct surroundings around = { profile, notes, .languages = languages };

	table_init(&around.unnamed, UNNAMED_SHAPE);
	find_unnamed_code(&around, tally);

	GPtrArray *hints = group_hints(&around, tally);

	table_deinit(&around.unnamed);
	return hints;
}

/* Of all its flaws if @only is FLAW_COUNT. */
static char *describe(const struct profile *profile, const struct process_hint *hint, enum flaw only)
{
	g_autofree char *label = process_label(profile, hint->process, hint->processes);
	GString *line = g_string_append_c(g_string_new(label), ':');

	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++)
		if (hint->explanations[flaw] && (only == FLAW_COUNT || only == flaw))
			g_string_append_printf(line, " %.0f%% of %s%s",
					       percent(hint->sum.ticks[flaw], hint->sum.all_ticks),
					       flaw_words[flaw], hint->explanations[flaw]);
	if (hint->notes && (only == FLAW_COUNT || hint->uses_notes[only]))
		g_string_append(line, hint->notes);
	return g_string_free(line, FALSE);
}

/* Missing frames of a runtime hide more than missing names do, so on a tie the later flaw is the worse. */
static char *describe_briefly(const struct profile *profile, const struct process_hint *hint)
{
	g_autofree char *whole = describe(profile, hint, FLAW_COUNT);
	enum flaw worst = FLAW_COUNT;

	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++)
		if (hint->explanations[flaw] &&
		    (worst == FLAW_COUNT || hint->sum.ticks[flaw] >= hint->sum.ticks[worst]))
			worst = flaw;

	g_autofree char *part = describe(profile, hint, worst);

	return strlen(whole) <= BRIEF_HINT_BYTES || g_str_equal(whole, part)
		       ? g_steal_pointer(&whole)
		       : g_strconcat(part, MORE_IN_HINTS, NULL);
}

void process_hints_add(GPtrArray *hints, const struct profile *profile, const struct tally *tally,
		       enum hint_detail detail)
{
	g_autoptr(GPtrArray) process_hints = find_process_hints(profile, tally);
	unsigned int earlier = hints->len;
	struct process_hint rest = { 0 };

	for (size_t i = 0; i < process_hints->len; i++) {
		const struct process_hint *hint = process_hints->pdata[i];
		uint64_t ticks = hint->sum.flawed_ticks;

		if (detail == HINTS_ALL ||
		    (i < MOST_LINES &&
		     (ticks >= LEAST_AFFECTED || percent(ticks, tally_cost(tally).ticks) > 1))) {
			g_ptr_array_add(hints, detail == HINTS_BRIEF ? describe_briefly(profile, hint)
								     : describe(profile, hint, FLAW_COUNT));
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
			  "`sysprof report --hints` explains each.",
			  rest.sum.flawed_ticks, plural(rest.sum.flawed_ticks),
			  rest.sum.flawed_ticks == 1 ? "is" : "are", rest.processes,
			  hints->len > earlier ? "other " : "", nouns[are_names][rest.processes > 1]);
}
