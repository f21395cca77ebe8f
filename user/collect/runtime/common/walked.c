#include "collect/runtime/common/walked.h"

#include "base/hash.h"
#include "binary/dynamic.h"
#include "collect/process/procfs.h"
#include "collect/runtime/common/placement.h"

/* As the unwinder counts work: a read of another process costs as much as this many of its code. */
#define READS_IN_A_FETCH 32

struct code_range code_range_of(const struct binary *binary)
{
	uint64_t start = UINT64_MAX, end = 0;

	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct binary_segment *segment = &binary->segments[i];

		if (segment->executable) {
			start = MIN(start, segment->address);
			end = MAX(end, segment->address + segment->size);
		}
	}
	return (struct code_range){ start, end > start ? end - start : 0 };
}

struct code_range exported_range(const struct binary *binary, const char *name)
{
	struct exported_symbol symbol = { 0 };

	dynamic_symbol_find(binary, name, &symbol);
	return (struct code_range){ symbol.address, symbol.size };
}

struct walked_build *walked_build_read(const struct walked_class *class, const struct binary *binary)
{
	struct walked_build *build = g_rc_box_alloc0(MAX(class->build_size, sizeof(*build)));

	build->class = class;
	build->text = code_range_of(binary);
	build->refusal = class->read_build(build, binary);
	g_assert(build->layout_size <= RUNTIME_OPAQUE_BYTES);
	build->check = hash_add(hash_add(hash_seed, build->text.start), build->text.size);
	for (size_t i = 0; i < build->layout_size; i++)
		build->check = hash_add(build->check, ((const uint8_t *)build->layout)[i]);
	return build;
}

void walked_build_unref(struct walked_build *build)
{
	g_rc_box_release_full(build, (GDestroyNotify)build->class->clear_build);
}

void walked_build_configure(const struct walked_build *build, uint64_t bias,
			    struct runtime_settings *settings)
{
	settings->bias = bias;
	settings->text_start = build->text.start + bias;
	settings->text_size = build->text.size;
	if (build->layout)
		memcpy(settings->opaque, build->layout, build->layout_size);
}

struct runtime *walked_create(struct walked_build *build, uint64_t bias)
{
	struct walked_process *process = g_malloc0(MAX(build->class->process_size, sizeof(*process)));

	process->build = g_rc_box_acquire(build);
	process->bias = bias;
	process->last_stack = g_byte_array_new();
	function_table_init(&process->functions);
	return &process->runtime;
}

void walked_destroy(struct runtime *runtime)
{
	struct walked_process *process = (struct walked_process *)runtime;
	const struct walked_class *class = walked_class_of(process);

	function_table_deinit(&process->functions);
	if (class->clear_process)
		class->clear_process(process);
	g_byte_array_unref(process->last_stack);
	g_clear_pointer(&process->path, g_ref_string_release);
	g_clear_pointer(&process->predecessor, walked_destroy);
	walked_build_unref((struct walked_build *)process->build);
	g_free(process);
}

bool walked_is_interpreter(const struct walked_process *process, const struct user_frame *frame)
{
	if (!frame->mapping || !walked_range_holds(process, process->build->text, frame->address))
		return false;
	for (size_t i = 0; i < MAX_INTERPRETER_RANGES; i++)
		if (walked_range_holds(process, process->build->interpreter[i], frame->address))
			return true;
	return false;
}

bool walked_fetch(const struct walked_process *process, uint64_t address, void *buffer, size_t size)
{
	*process->code->reads += READS_IN_A_FETCH;
	walked_charge(process, size);
	return process_memory_read(process->code->process->io, process->code->tid, address, buffer, size);
}

void walked_configure(const struct runtime *runtime, struct process_info *info)
{
	const struct walked_process *process = (const struct walked_process *)runtime;

	info->runtime.walker = runtime->walker;
	info->runtime.salt = process->functions.salt;
	walked_build_configure(process->build, process->bias, &info->runtime);
}

static bool is_wrong_guess(const struct walked_process *process, const struct sample *record)
{
	return record->guessed_text && (record->guessed_text != process->build->text.start + process->bias ||
					record->guessed_check != process->build->check);
}

void walked_on_record(struct runtime *runtime, const struct process_code *code G_GNUC_UNUSED,
		      const struct sample *record)
{
	struct walked_process *process = (struct walked_process *)runtime;
	const struct walker_stack *stack = sample_tail(record);

	if (is_wrong_guess(process, record))
		return;
	if (stack->record == WALKER_PIECES)
		function_table_add(&process->functions, sample_tail(record),
				   walked_class_of(process)->free_own);
	else if (stack->record == WALKER_STACK)
		g_byte_array_append(g_byte_array_set_size(process->last_stack, 0), (const uint8_t *)record,
				    (const uint8_t *)&stack->entries[stack->count] - (const uint8_t *)record);
}

static void change_salt(struct walked_process *process)
{
	function_table_change_salt(&process->functions);
	process->code->process->space.stale_in_kernel = true;
}

const struct sample *walked_record(const struct walked_process *process)
{
	const struct sample *record = (const void *)process->last_stack->data;

	return process->last_stack->len && record->time == process->code->time &&
			       record->task.tid == process->code->tid
		       ? record
		       : NULL;
}

/* If it is missing its pieces were lost, or none could be read, and the walker must send them again. */
static struct walked_function *find_function(struct walked_process *process, const struct walker_stack *stack,
					     uint64_t fingerprint)
{
	struct walked_function *function = function_table_find(&process->functions, fingerprint);

	if (!function && stack->salt == process->functions.salt)
		change_salt(process);
	return function;
}

enum function_verdict walked_find_frame(struct walked_process *process, const struct walker_stack *stack,
					size_t index, struct walked_frame *frame)
{
	const struct walker_entry *entry = &stack->entries[index];
	struct walked_function *function = find_function(process, stack, entry->value);

	if (!function || entry->tier > TIER_OPTIMISED)
		return VERDICT_UNSOUND;
	*frame = (struct walked_frame){
		.function = function, .offset = entry->offset, .tier = entry->tier, .flags = entry->flags
	};
	if (index + 1 < stack->count && entry[1].kind == ENTRY_DETAIL)
		frame->detail = function_table_find(&process->functions, entry[1].value);
	if (function->verdict == VERDICT_NONE_YET)
		function->verdict = walked_class_of(process)->examine(process, function);
	return function->verdict;
}

/* Returns false if the stack is not to be believed. */
static bool list_entries(struct walked_process *process, const struct walker_stack *stack,
			 struct placed_list *list)
{
	const uint8_t *leaf_code = stack->has_leaf_code ? stack->leaf_code : NULL;

	for (size_t i = 0; i < stack->count; i++) {
		struct placed_entry *entry = &list->entries[list->count];
		enum function_verdict verdict = VERDICT_FUNCTION;

		entry->kind = stack->entries[i].kind;
		entry->anchor = stack->entries[i].value;
		if (entry->kind == ENTRY_FUNCTION) {
			verdict = walked_find_frame(process, stack, i, &entry->frame);
			entry->frame.leaf_code = g_steal_pointer(&leaf_code);
		}
		if (verdict == VERDICT_UNSOUND || *process->code->reads > list->most_reads)
			return false;
		list->count += verdict == VERDICT_FUNCTION && entry->kind != ENTRY_DETAIL;
	}
	return true;
}

static void add_stack_pointers(struct user_stack *frames, const struct sample *record)
{
	for (size_t i = 0, taken = 0; i < frames->count && taken < record->user_frames; i++)
		if (user_stack_at(frames, i)->mapping)
			user_stack_at(frames, i)->sp = record->frames[taken++];
}

static enum placement place_runs(struct walked_process *process, const struct walker_stack *stack,
				 struct user_stack *frames)
{
	/* align() may add one. */
	g_autofree struct placed_entry *entries = g_new(struct placed_entry, stack->count + 1);
	struct placed_list list = { .entries = entries,
				    .is_cut = stack->is_cut,
				    .is_partial = stack->failure,
				    .most_reads = walked_most_reads(process) };

	if (!list_entries(process, stack, &list))
		return PLACED_NONE;
	if (walked_class_of(process)->align && !walked_class_of(process)->align(process, &list, frames))
		return PLACED_NONE;
	return placement_place(process, &list, frames);
}

static enum placement place(struct walked_process *process, const struct sample *record,
			    struct user_stack *frames)
{
	add_stack_pointers(frames, record);
	if (process_code_is_overdrawn(process->code))
		return PLACED_NONE;
	return (walked_class_of(process)->place ?: place_runs)(process, sample_tail(record), frames);
}

/* Whether native frames alone show that the runtime's functions were running. */
static bool is_running(const struct walked_process *process, const struct user_stack *frames)
{
	if (walked_class_of(process)->role_of || process->build->interpreter[0].size)
		return placement_count_runs(process, frames);
	for (size_t i = 0; i < frames->count; i++)
		if (walked_range_holds(process, process->build->text, user_stack_at(frames, i)->address))
			return true;
	return false;
}

/* The result is static. */
G_GNUC_PRINTF(1, 2)
static const char *keep_sentences(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	return g_intern_string(text);
}

static const char *if_unreadable(const struct walked_process *process)
{
	return walked_class_of(process)->if_unreadable
		       ?: "Its frames were changing, were not in memory or did not fit in a CPU's buffer; or "
			  "it is no standard build.";
}

/* For a sample that the walker sent nothing for. */
static const char *explain_silence(const struct walked_process *process)
{
	const struct runtime *runtime = &process->runtime;
	const char *language = runtime->class->phrases[PHRASE_LANGUAGE];

	if (process->build->refusal)
		return process->build->refusal;
	if (process->code->by_frame_pointers)
		return keep_sentences(
			"%s functions are not read with --unwind fp. Record with --unwind auto.", language);
	if (!runtime->walker)
		return "The kernel refused the BPF program that reads them. Set G_MESSAGES_DEBUG=sysprof to "
		       "see why.";
	if (runtime->rival && (runtime->is_waiting || process->code->time < runtime->waited_until))
		return keep_sentences(
			"It runs both %s and %s, and only one language of a process is read at a time: "
			"the one that has lately run most.",
			language, runtime->rival->phrases[PHRASE_LANGUAGE]);
	if (process->code->time < runtime->walker_loaded_at)
		return "The BPF program that reads them had not been loaded yet. That takes some "
		       "milliseconds, when a recording first finds their runtime. Record for longer.";
	if (!process->has_had_stack && (!process->known_since || process->code->time < process->known_since))
		return keep_sentences(
			"sysprof learns that a program runs %s from a tick in it, so that process is "
			"read from its second tick on. Record for longer. If all are missing, it is no "
			"standard build.",
			language);
	return if_unreadable(process);
}

/* Returns NULL, or why frames are missing. */
static const char *add_functions(struct walked_process *process, struct user_stack *frames)
{
	const struct walked_class *class = walked_class_of(process);
	const struct sample *record = walked_record(process);

	if (!record)
		return is_running(process, frames) ? explain_silence(process) : NULL;

	const struct walker_stack *stack = sample_tail(record);

	process->has_had_stack = true;
	process->has_had_entries |= stack->count;
	/* A walker that never finds anything must not pass for an interpreter that is being entered. */
	if (class->leaf_may_differ && !process->has_had_entries && !stack->failure &&
	    placement_count_runs(process, frames))
		return if_unreadable(process);

	enum placement placement =
		stack->failure && !stack->count ? PLACED_NONE : place(process, record, frames);

	if (stack->failure)
		return stack->failure < class->failure_count && class->failures[stack->failure]
			       ? class->failures[stack->failure]
			       : if_unreadable(process);
	if (placement == PLACED_SOME)
		return class->if_incomplete ?: "Some of its frames were changing.";
	return placement == PLACED_NONE ? if_unreadable(process) : NULL;
}

void walked_finish(struct runtime *runtime, const struct process_code *code, struct user_stack *frames)
{
	struct walked_process *process = (struct walked_process *)runtime;

	process->code = code;

	const char *lack = add_functions(process, frames);

	if (lack) {
		frames->lacks_runtime_frames = true;
		frames->advice = lack;
	}
	if (function_table_is_full(&process->functions))
		change_salt(process);
}
