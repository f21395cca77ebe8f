/*
 * CPython. Its walker, in bpf/runtime/python, sends each sample's frames as fingerprints, and copies of the
 * objects that describe them (see walker.h). This file keeps those functions, and names the frames.
 */
#include "collect/runtime/common/runtime.h"
#include "collect/runtime/python/function.h"
#include "collect/runtime/python/interleave.h"
#include "runtime/python/python.skel.h"

/* Past this the salt is changed, so that functions in use are sent again and the rest can be freed. */
#define MAX_HELD_BYTES (4 << 20)

struct python {
	struct runtime runtime;
	struct python_process process;
	/* NULL, or why this interpreter cannot be walked. */
	const char *refusal;
	/* By fingerprint: those of this salt, and of the one before, which undrained ticks still have. */
	GHashTable *functions;
	GHashTable *older;
	uint32_t salt;
	/* The last record of WALKER_STACK. */
	GByteArray *last_stack;
	struct user_stack named;
	bool has_had_stack;
};

static GHashTable *create_functions(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, python_function_destroy);
}

static void change_salt(struct python *python)
{
	static uint32_t last_salt;

	g_clear_pointer(&python->older, g_hash_table_unref);
	python->older = python->functions ?: create_functions();
	python->functions = create_functions();
	python->process.held_bytes = python->process.large_bytes = 0;
	python->salt = ++last_salt;
	python->process.code->process->space.stale_in_kernel = true;
}

static struct runtime *create(const struct process_code *code, const struct binary *binary, uint64_t bias)
{
	struct python *python = g_new0(struct python, 1);

	python->process.code = code;
	python->refusal = python_build_read(&python->process.build, binary, bias);
	python->last_stack = g_byte_array_new();
	change_salt(python);
	return &python->runtime;
}

static void destroy(struct runtime *runtime)
{
	struct python *python = (struct python *)runtime;

	user_stack_deinit(&python->named);
	g_byte_array_unref(python->last_stack);
	g_hash_table_unref(python->older);
	g_hash_table_unref(python->functions);
	g_free(python);
}

static void configure(const struct runtime *runtime, struct process_info *info)
{
	const struct python *python = (const struct python *)runtime;
	const struct python_build *build = &python->process.build;

	if (python->refusal)
		return;
	info->runtime.walker = runtime->walker;
	info->runtime.salt = python->salt;
	info->runtime.text_start = build->text_start;
	info->runtime.text_size = build->text_size;
	memcpy(info->runtime.opaque, &build->layout, sizeof(build->layout));
}

static struct python_function *find_function(const struct python *python, uint64_t fingerprint)
{
	return g_hash_table_lookup(python->functions, GSIZE_TO_POINTER(fingerprint))
		       ?: g_hash_table_lookup(python->older, GSIZE_TO_POINTER(fingerprint));
}

static void add_pieces(struct python *python, const struct walker_pieces *pieces)
{
	for (size_t at = 0; at < pieces->size;) {
		const struct walker_piece *piece = (const void *)&pieces->bytes[at];
		struct python_function *function = find_function(python, piece->fingerprint);

		if (!function) {
			function = python_function_create(piece->function);
			g_hash_table_insert(python->functions, GSIZE_TO_POINTER(piece->fingerprint),
					    function);
		}
		python_function_add(function, &python->process, piece, (const uint8_t *)(piece + 1));
		at += sizeof(*piece) + ((size_t)piece->size + 7) / 8 * 8;
	}
}

static void on_record(struct runtime *runtime, const struct process_code *code, const struct sample *record)
{
	struct python *python = (struct python *)runtime;
	const struct walker_stack *stack = sample_tail(record);

	python->process.code = code;
	if (stack->record == WALKER_PIECES)
		add_pieces(python, sample_tail(record));
	else if (stack->record == WALKER_STACK)
		g_byte_array_append(g_byte_array_set_size(python->last_stack, 0), (const uint8_t *)record,
				    (const uint8_t *)&stack->entries[stack->count] - (const uint8_t *)record);
}

static bool name_functions(struct python *python, const struct walker_stack *stack)
{
	const uint8_t *leaf_code = stack->has_leaf_code ? stack->leaf_code : NULL;
	const uint64_t *reads = python->process.code->reads;
	uint64_t most_reads = *reads + BURST_OF_WORK / WORK_PER_CODE_READ;

	for (const struct walker_entry *entry = stack->entries; entry < stack->entries + stack->count;
	     entry++) {
		struct user_frame frame = { .sp = entry->value };

		/* Work is charged only after the tick, and one stack can ask for seconds of it. */
		if (*reads > most_reads)
			return false;
		if (!entry->is_anchor) {
			struct python_function *function = find_function(python, entry->value);
			const uint8_t *own_leaf_code = g_steal_pointer(&leaf_code);

			if (!function && stack->salt == python->salt)
				change_salt(python);

			enum python_verdict verdict =
				function ? python_function_examine(function, &python->process)
					 : PYTHON_IS_NO_CODE;

			if (verdict == PYTHON_IS_NO_CODE)
				return false;
			if (verdict == PYTHON_IS_SHIM)
				continue;
			frame = (struct user_frame){ .info = python_function_info(function, &python->process,
										  entry->offset,
										  own_leaf_code) };
		}
		*user_stack_add(&python->named) = frame;
	}
	return true;
}

static void add_stack_pointers(struct user_stack *frames, const struct sample *record)
{
	for (size_t i = 0, taken = 0; i < frames->count && taken < record->user_frames; i++)
		if (user_stack_at(frames, i)->mapping)
			user_stack_at(frames, i)->sp = record->frames[taken++];
}

static bool add_functions(struct python *python, struct user_stack *frames)
{
	const struct process_code *code = python->process.code;
	const struct sample *record = (const void *)python->last_stack->data;

	if (!python->last_stack->len || record->time != code->time || record->task.tid != code->tid)
		return false;

	const struct walker_stack *stack = sample_tail(record);

	python->has_had_stack = true;
	add_stack_pointers(frames, record);
	user_stack_cut(&python->named, 0);
	return !process_code_is_overdrawn(code) && name_functions(python, stack) &&
	       python_interleave(&python->process.build, frames, &python->named, stack->is_cut);
}

static const char *explain_lack(const struct python *python)
{
	if (python->refusal)
		return python->refusal;
	if (python->process.code->by_frame_pointers)
		return "Python functions are not read with --unwind fp. Record with --unwind auto.";
	if (!python->runtime.walker)
		return WALKER_REFUSED;
	if (python->process.code->time < python->runtime.walker_loaded_at)
		return WALKER_LATE;
	if (!python->has_had_stack)
		return "A process's Python functions are read from its second tick on. Record at a higher "
		       "rate with -F. If all are missing, it is no standard build: start it with -X perf.";
	return "Its frames were changing, were not in memory or did not fit in a CPU's buffer; or it is no "
	       "standard build of CPython.";
}

/* Whether the walker's last stack accounts for fewer than @runs of the interpreter's native frames. */
static bool lacks_runs(const struct python *python, size_t runs)
{
	const struct walker_stack *stack = sample_tail((const struct sample *)python->last_stack->data);
	size_t anchors = 0;

	for (size_t i = 0; i < stack->count; i++)
		anchors += stack->entries[i].is_anchor;
	return anchors < runs && !stack->is_cut;
}

static void finish(struct runtime *runtime, const struct process_code *code, struct user_stack *frames)
{
	struct python *python = (struct python *)runtime;
	size_t runs = python_count_runs(&python->process.build, frames);
	const char *lack = NULL;

	python->process.code = code;
	if (!add_functions(python, frames))
		lack = runs ? explain_lack(python) : NULL;
	else if (lacks_runs(python, runs))
		lack = "Some of its frames were changing, or belong to another greenlet or to a "
		       "sub-interpreter that another thread made.";
	if (lack) {
		frames->lacks_runtime_frames = true;
		frames->advice = lack;
	}
	if (python->process.held_bytes > MAX_HELD_BYTES)
		change_salt(python);
}

const struct runtime_class python_runtime = {
	.phrases[PHRASE_LANGUAGE] = "Python",
	.phrases[PHRASE_INTERPRETER] = "CPython",
	.phrases[PHRASE_WITHOUT_BYTECODES] = "a Python function that a debugger or tracer has rewritten",
	.symbol = "_PyEval_EvalFrameDefault",
	.walker = python_bpf__elf_bytes,
	.usual_name = "python",
	.create = create,
	.destroy = destroy,
	.configure = configure,
	.on_record = on_record,
	.finish = finish,
};
