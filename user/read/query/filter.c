#include "read/query/filter.h"

#include "base/table.h"
#include "profile/labels.h"
#include "profile/sample_time.h"
#include "read/query/scripts.h"

/* What is known of a symbol, a location or a stack. */
enum mark {
	MARK_FOCUSED = 1,
	MARK_IGNORED = 2,
	MARK_KNOWN = 4,
};

/* Every verdict is worked out beforehand, so that a sample costs a few array lookups. */
struct filter {
	const struct profile *profile;
	struct span span;
	bool has_span;
	unsigned int states;
	bool *runs;
	bool *threads;
	bool *stacks;
	/* NULL, or by stack: its innermost frame that is not native, or 0. */
	profile_id *runtime_leaves;
};

void filter_options_clear(struct filter_options *options)
{
	g_clear_pointer(&options->pids, g_array_unref);
	g_clear_pointer(&options->tids, g_array_unref);
	g_clear_pointer(&options->users, g_ptr_array_unref);
	g_clear_pointer(&options->comms, g_ptr_array_unref);
	g_clear_pointer(&options->units, g_ptr_array_unref);
	g_clear_pointer(&options->containers, g_ptr_array_unref);
	g_clear_pointer(&options->hosts, g_ptr_array_unref);
	g_clear_pointer(&options->libraries, g_ptr_array_unref);
	g_clear_pointer(&options->labels, g_ptr_array_unref);
	g_clear_pointer(&options->focus, g_ptr_array_unref);
	g_clear_pointer(&options->ignore, g_ptr_array_unref);
}

static bool is_listed(GPtrArray *names, const struct profile *profile, profile_id one, profile_id other)
{
	return !names ||
	       g_ptr_array_find_with_equal_func(names, name_or_unknown(profile, one), g_str_equal, NULL) ||
	       (other &&
		g_ptr_array_find_with_equal_func(names, profile_string(profile, other), g_str_equal, NULL));
}

static bool has_id(const GArray *ids, uint32_t id)
{
	for (unsigned int i = 0; ids && i < ids->len; i++) {
		if (g_array_index(ids, uint32_t, i) == id)
			return true;
	}
	return !ids;
}

static bool has_a_prefix(const GPtrArray *prefixes, const char *text)
{
	for (unsigned int i = 0; prefixes && i < prefixes->len; i++) {
		if (g_str_has_prefix(text, prefixes->pdata[i]))
			return true;
	}
	return !prefixes;
}

static bool has_user(GPtrArray *users, const struct profile *profile, const struct profile_thread *thread)
{
	if (is_listed(users, profile, thread->user, 0))
		return true;

	g_autofree char *number = g_strdup_printf("%u", thread->uid);

	return thread->user && g_ptr_array_find_with_equal_func(users, number, g_str_equal, NULL);
}

bool filter_is_on_threads(const struct filter_options *options)
{
	return options->pids || options->tids || options->users || options->comms || options->units ||
	       options->containers;
}

bool filter_takes_thread(const struct filter_options *options, const struct profile *profile, profile_id id)
{
	const struct profile_thread *thread = profile_thread(profile, id);
	const struct profile_process *process = profile_process(profile, thread->process);
	const struct profile_cgroup *cgroup = profile_cgroup(profile, thread->cgroup);

	return has_id(options->pids, process->pid) && has_id(options->tids, thread->tid) &&
	       has_user(options->users, profile, thread) &&
	       is_listed(options->comms, profile, process->name, thread->name) &&
	       is_listed(options->units, profile, cgroup->unit, 0) &&
	       has_a_prefix(options->containers, profile_string(profile, cgroup->container));
}

static bool any_matches(const GPtrArray *patterns, const char *name)
{
	for (unsigned int i = 0; patterns && i < patterns->len; i++) {
		if (g_regex_match(patterns->pdata[i], name, 0, NULL))
			return true;
	}
	return false;
}

static uint8_t mark_symbol(const struct filter_options *options, const char *name)
{
	uint8_t mark = options->verdicts ? GPOINTER_TO_UINT(g_hash_table_lookup(options->verdicts, name)) : 0;

	if (mark)
		return mark;

	g_autofree char *valid = g_utf8_make_valid(name, -1);

	mark = MARK_KNOWN | (any_matches(options->focus, valid) ? MARK_FOCUSED : 0) |
	       (any_matches(options->ignore, valid) ? MARK_IGNORED : 0);
	if (options->verdicts)
		g_hash_table_insert(options->verdicts, g_strdup(name), GUINT_TO_POINTER(mark));
	return mark;
}

static uint8_t *mark_locations(const struct profile *profile, const struct filter_options *options,
			       struct naming naming)
{
	uint8_t *marks = g_new0(uint8_t, profile_location_end(profile));

	if (!options->focus && !options->ignore)
		return marks;

	g_autoptr(SymbolIndex) index = symbol_index_create(profile, naming);
	g_autoptr(GArray) symbol_marks = g_array_new(FALSE, TRUE, sizeof(uint8_t));

	for (profile_id id = 0; id < profile_location_end(profile); id++) {
		size_t count;
		const uint32_t *symbols = symbol_index_location(index, id, &count);

		for (size_t i = 0; i < count; i++) {
			uint8_t *mark = array_slot(symbol_marks, symbols[i], sizeof(*mark));

			if (!*mark)
				*mark = mark_symbol(options, symbol_index_symbol(index, symbols[i]).name);
			marks[id] |= *mark;
		}
	}
	return marks;
}

/* A script's function is in its own file, even where it was inlined into another's. */
static bool is_in_listed_library(const struct profile *profile, GPtrArray *listed, profile_id stack,
				 struct naming naming)
{
	const struct profile_library *library = leaf_library(profile, stack);
	profile_id line = profile_location(profile, profile_stack(profile, stack)->location)->line;
	profile_id script = listed && library->kind == CODE_JIT && !naming.no_inline
				    ? script_function_inlined(profile, line).path
				    : 0;

	if (!script || script == library->path)
		return is_listed(listed, profile, library->name, library->path);

	g_autofree char *name = g_path_get_basename(profile_string(profile, script));

	return is_listed(listed, profile, script, script) ||
	       g_ptr_array_find_with_equal_func(listed, name, g_str_equal, NULL);
}

static bool leaf_passes(const struct profile *profile, const struct filter_options *options, profile_id stack,
			struct naming naming)
{
	return !(leaf_library(profile, stack)->kind == CODE_KERNEL ? options->user_only
								   : options->kernel_only) &&
	       is_in_listed_library(profile, options->libraries, stack, naming);
}

static bool *choose_stacks(const struct profile *profile, const struct filter_options *options,
			   struct naming naming)
{
	g_autofree uint8_t *location_marks = mark_locations(profile, options, naming);
	g_autofree uint8_t *marks = g_new0(uint8_t, profile_stack_end(profile));
	bool *chosen = g_new(bool, profile_stack_end(profile));

	/* A caller's id is lower than its callees'. */
	for (profile_id id = 0; id < profile_stack_end(profile); id++) {
		const struct profile_stack *stack = profile_stack(profile, id);

		marks[id] = location_marks[stack->location] | (stack->caller ? marks[stack->caller] : 0);
		chosen[id] = (!options->focus || (marks[id] & MARK_FOCUSED)) && !(marks[id] & MARK_IGNORED) &&
			     leaf_passes(profile, options, id, naming);
	}
	return chosen;
}

static profile_id *find_runtime_leaves(const struct profile *profile, bool ends_in_scripts)
{
	profile_id *leaves = g_new0(profile_id, profile_stack_end(profile));

	for (profile_id id = 1; id < profile_stack_end(profile); id++) {
		const struct profile_library *library = leaf_library(profile, id);
		profile_id above = leaves[profile_stack(profile, id)->caller];
		bool gives_way = ends_in_scripts && !library_is_script(library) &&
				 library_is_script(leaf_library(profile, above));

		leaves[id] = library->kind == CODE_JIT && !gives_way ? id : above;
	}
	return leaves;
}

bool filter_keep_stack(const struct filter *filter, profile_id *stack)
{
	bool passes = filter->stacks[*stack];

	if (filter->runtime_leaves && filter->runtime_leaves[*stack])
		*stack = filter->runtime_leaves[*stack];
	return passes;
}

struct filter *filter_create(const struct profile *profile, const struct filter_options *options,
			     struct naming naming)
{
	struct filter *filter = g_new0(struct filter, 1);

	filter->profile = profile;
	filter->span = options->has_span ? options->span : (struct span){ 0, UINT64_MAX };
	filter->has_span = options->has_span;
	filter->states = options->states;
	filter->runs = g_new(bool, profile_run_end(profile));
	for (profile_id id = 0; id < profile_run_end(profile); id++)
		filter->runs[id] = is_listed(options->hosts, profile, profile_run(profile, id)->host, 0) &&
				   (!options->labels || run_has_labels(profile, id, options->labels));
	filter->threads = g_new(bool, profile_thread_end(profile));
	for (profile_id id = 0; id < profile_thread_end(profile); id++)
		filter->threads[id] = filter_takes_thread(options, profile, id);
	filter->stacks = choose_stacks(profile, options, naming);
	filter->runtime_leaves =
		naming.no_native ? find_runtime_leaves(profile, naming.ends_in_scripts) : NULL;
	return filter;
}

void filter_destroy(struct filter *filter)
{
	g_free(filter->runs);
	g_free(filter->threads);
	g_free(filter->stacks);
	g_free(filter->runtime_leaves);
	g_free(filter);
}

bool filter_keep_state(const struct filter *filter, uint8_t state)
{
	return !filter->states || (state < STATE_COUNT && (filter->states & 1U << state));
}

static bool cut_to_span(const struct filter *filter, profile_id run, struct profile_sample *sample)
{
	uint64_t start = profile_run(filter->profile, run)->start_ns;

	*sample = sample_within(filter->profile, sample, MAX(filter->span.since, start) - start,
				MAX(filter->span.until, start) - start);
	return sample->ticks;
}

bool filter_keep(const struct filter *filter, struct profile_sample *sample)
{
	profile_id run = profile_event(filter->profile, sample->event)->run;

	return filter_keep_stack(filter, &sample->stack) && filter->runs[run] &&
	       filter->threads[sample->thread] && filter_keep_state(filter, sample->state) &&
	       (!filter->has_span || cut_to_span(filter, run, sample));
}

void filter_tally(const struct filter *filter, const struct profile_sample *sample, struct tally *tally)
{
	struct profile_sample kept = *sample;

	if (!filter_keep(filter, &kept)) {
		tally_skip(tally, sample);
		return;
	}
	tally_add(tally, &kept);
	tally_skip_rest(tally, sample, &kept);
}

struct run_cover filter_cover(const struct filter *filter, profile_id run)
{
	const struct profile_run *row = profile_run(filter->profile, run);
	uint64_t since = MAX(row->start_ns, filter->span.since);
	uint64_t until = MIN(row->start_ns + row->duration_ns, filter->span.until);

	if (!filter->runs[run] || since > until || (since == until && row->duration_ns))
		return (struct run_cover){ 0 };
	return (struct run_cover){ .chosen = true,
				   .whole = until - since == row->duration_ns,
				   .duration_ns = until - since,
				   .start_ns = since };
}

void run_cover_pool(struct run_cover *first, struct run_cover *cover)
{
	if (cover == first || cover->is_pooled)
		return;
	cover->is_pooled = true;
	first->pooled_runs++;
	first->pooled_ns += cover->duration_ns;
}
