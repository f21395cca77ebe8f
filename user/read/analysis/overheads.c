#include "read/analysis/overheads.h"

#include "read/query/symbol_index.h"

/* The functions under which all work is of one kind. */
static const struct {
	const char *library;  /* how its name starts */
	const char *function; /* likewise */
	enum overhead overhead;
} marks[] = {
	{ "libjvm.", "GangWorker::", OVERHEAD_GARBAGE },
	{ "libjvm.", "WorkerThread::run", OVERHEAD_GARBAGE },
	{ "libjvm.", "ConcurrentGCThread::run", OVERHEAD_GARBAGE },
	{ "libjvm.", "VM_G1", OVERHEAD_GARBAGE },
	{ "libjvm.", "VM_GenCollect", OVERHEAD_GARBAGE },
	{ "libjvm.", "VM_ParallelGC", OVERHEAD_GARBAGE },
	{ "", "runtime.gcBgMarkWorker", OVERHEAD_GARBAGE },
	{ "", "runtime.gcAssistAlloc", OVERHEAD_GARBAGE },
	{ "", "runtime.bgsweep", OVERHEAD_GARBAGE },
	{ "", "v8::internal::Heap::CollectGarbage", OVERHEAD_GARBAGE },
	{ "", "v8::internal::ScavengerCollector::", OVERHEAD_GARBAGE },
	{ "", "v8::internal::ConcurrentMarking::", OVERHEAD_GARBAGE },
	{ "", "gc_collect_main", OVERHEAD_GARBAGE },
	{ "", "zend_gc_collect_cycles", OVERHEAD_GARBAGE },
	{ "libjvm.", "CompileBroker::compiler_thread_loop", OVERHEAD_COMPILER },
	{ "", "v8::internal::OptimizedCompilationJob::", OVERHEAD_COMPILER },
	{ "[kernel]", "kernel_clone", OVERHEAD_PROCESSES },
	{ "[kernel]", "do_execveat_common", OVERHEAD_PROCESSES },
	{ "[kernel]", "do_exit", OVERHEAD_PROCESSES },
};

const char *overhead_name(enum overhead overhead)
{
	static const char *const names[OVERHEAD_COUNT] = {
		[OVERHEAD_GARBAGE] = "garbage collection",
		[OVERHEAD_COMPILER] = "JIT compilation",
		[OVERHEAD_PROCESSES] = "starting and ending processes or threads",
	};

	return names[overhead];
}

static const char *library_name_of(const struct profile *profile, const struct profile_function *function)
{
	return profile_string(profile, profile_library(profile, function->library)->name);
}

static enum overhead overhead_of(const struct profile *profile, const struct profile_function *function)
{
	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
		if (g_str_has_prefix(profile_string(profile, function->name), marks[i].function) &&
		    g_str_has_prefix(library_name_of(profile, function), marks[i].library))
			return marks[i].overhead;
	return OVERHEAD_NONE;
}

/* The dynamic loader is often stripped, but it is the root of a stack only until the program starts. */
static bool is_loader(const struct profile *profile, const struct profile_function *function)
{
	return g_str_has_prefix(library_name_of(profile, function), "ld-linux");
}

struct stack_marks {
	uint8_t overhead;
	bool starts_in_loader;
};

/* By stack, and to be freed. */
static struct stack_marks *mark_stacks(const struct profile *profile)
{
	g_autofree uint8_t *of_functions = g_new0(uint8_t, profile_function_end(profile));
	struct stack_marks *of_stacks = g_new0(struct stack_marks, profile_stack_end(profile));

	for (profile_id id = 1; id < profile_function_end(profile); id++)
		of_functions[id] = overhead_of(profile, profile_function(profile, id));
	/* A caller's id is lower than its callees'. */
	for (profile_id id = 1; id < profile_stack_end(profile); id++) {
		const struct profile_stack *stack = profile_stack(profile, id);
		struct stack_marks above = of_stacks[stack->caller];

		of_stacks[id].overhead =
			above.overhead ?: of_functions[profile_location(profile, stack->location)->function];
		of_stacks[id].starts_in_loader = stack->caller
							 ? above.starts_in_loader
							 : is_loader(profile, leaf_function(profile, id));
	}
	return of_stacks;
}

struct overheads overheads_sum(const struct profile *profile, const struct tally *tally)
{
	g_autofree struct stack_marks *of_stacks = mark_stacks(profile);
	struct overheads sums = { 0 };
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		struct stack_marks found = of_stacks[entry->stack];
		bool is_loading = found.starts_in_loader && entry->stop == STOP_ROOT;

		cost_add(&sums.costs[is_loading ? OVERHEAD_PROCESSES : found.overhead], entry->cost);
	}
	return sums;
}
