#include "collect/runtime/common/runtime.h"

#include "base/clock.h"
#include "binary/dynamic.h"
#include "collect/runtime/common/known_files.h"

/* No runtime that generates code is smaller. */
#define LEAST_RUNTIME_BYTES (1 << 20)

/* Counts of recent samples are halved at this. A runtime must lead by the other to take the walker's turn. */
#define MOST_RECENT_SAMPLES 128
#define LEAST_LEAD 8

#define EACH_RUNTIME(each, process)                                                                          \
	for (struct runtime * (each) = (process)->runtimes; (each); (each) = (each)->next)

static void find_generator(const struct process_code *code)
{
	struct code_generator *generator = &code->process->generator;
	const struct address_space *space = &code->process->space;

	if (generator->class || generator->mappings_searched == space->mappings->len)
		return;
	generator->mappings_searched = space->mappings->len;
	for (size_t i = 0; i < space->mappings->len; i++) {
		struct mapping *mapping = address_space_at(space, i);

		for (const struct runtime_class *const *each = runtime_classes; *each; each++) {
			if ((*each)->is_engine && (*each)->is_engine(code, mapping)) {
				generator->class = *each;
				generator->frames = (*each)->frames(code);
				generator->builtins_file = (*each)->has_builtins ? mapping->file->id : 0;
				return;
			}
		}
	}
}

void runtimes_describe_generator(const struct process_code *code, struct jit_origin *origin)
{
	const struct process *process = code->process;
	const struct runtime_class *class = process->generator.class;

	origin->dialect = class ? class->dialect : NULL;
	if (!class || !class->dialect->occupants)
		return;
	for (size_t i = 0; i < process->space.mappings->len && !origin->engine; i++) {
		struct mapping *mapping = address_space_at(&process->space, i);

		if (!class->is_engine(code, mapping))
			continue;
		file_table_open(code->files, process->pid, code->tid, mapping);
		if (mapping->file && mapping_find_bias(mapping, mapping->file->binary, &origin->engine_bias))
			origin->engine = binary_ref(mapping->file->binary);
	}
}

static bool is_in_file(const struct runtime_class *class, const struct binary *binary)
{
	struct exported_symbol symbol;

	return (class->symbol && dynamic_symbol_find(binary, class->symbol, &symbol)) ||
	       (class->is_in_file && !binary->problem && binary->is_64_bit && class->is_in_file(binary));
}

static const struct runtime_class *class_of_binary(const struct binary *binary)
{
	const struct runtime_class *const *each = runtime_classes;

	while (*each && !is_in_file(*each, binary))
		each++;
	return *each;
}

static const struct runtime_class *class_of_file(struct open_file *file)
{
	if (!file->runtime_known)
		file->runtime = class_of_binary(file->binary);
	file->runtime_known = true;
	return file->runtime;
}

/* Sets the members of @runtime that say whether it has a walker in the kernel. */
static void load_walker(const struct walker_loader *loader, struct runtime *runtime)
{
	uint32_t id = 1;
	size_t size;
	const void *elf = runtime->class->walker(&size);

	while (runtime_classes[id - 1] != runtime->class)
		id++;
	runtime->walker_loaded_at = loader->load(loader->context, id, elf, size);
	runtime->walker = runtime->walker_loaded_at ? id : 0;
}

bool runtimes_expect_file(const struct process_code *code, const struct binary *file,
			  const struct binary *program)
{
	struct runtime runtime = { .class = class_of_binary(file) };

	if (!runtime.class || !runtime.class->walked)
		return runtime.class;

	struct walked_build *build = known_files_read(code->known_files, runtime.class->walked, file);

	if (!build->refusal)
		load_walker(code->walkers, &runtime);
	if (runtime.walker)
		known_files_add(code->known_files, runtime.walker, build, file, program);
	walked_build_unref(build);
	return true;
}

/* The kernel maps a program below its libraries, unless the stack has no limit. NULL if it is not there. */
static const struct binary *find_program(const struct process_code *code)
{
	const struct address_space *space = &code->process->space;

	for (size_t i = 0; i < space->mappings->len; i++) {
		struct mapping *mapping = address_space_at(space, i);

		if (mapping->kind != MAPPING_FILE)
			continue;
		file_table_open(code->files, code->process->pid, code->tid, mapping);
		return mapping->file && !mapping->file->binary->problem ? mapping->file->binary : NULL;
	}
	return NULL;
}

static uint64_t make_known(const struct process_code *code, uint32_t walker, const struct walked_build *build,
			   const struct binary *file)
{
	const struct binary *program = file->is_program ? file : find_program(code);

	return program ? known_files_add(code->known_files, walker, build, file, program) : 0;
}

static struct runtime *create_walked(const struct process_code *code, const struct open_file *file,
				     uint64_t bias)
{
	struct walked_build *build = known_files_read(code->known_files, file->runtime->walked, file->binary);
	struct runtime *runtime = walked_create(build, bias);

	runtime->class = file->runtime;
	if (!build->refusal && !code->by_frame_pointers)
		load_walker(code->walkers, runtime);
	if (runtime->walker && code->known_files)
		((struct walked_process *)runtime)->known_since =
			make_known(code, runtime->walker, build, file->binary);
	walked_build_unref(build);
	return runtime;
}

/* A runtime may map a part of its code once more, elsewhere. That part's address does not give the file's. */
static const struct mapping *largest_mapping(const struct process *process, const struct mapping *mapping)
{
	for (size_t i = 0; i < process->space.mappings->len; i++) {
		const struct mapping *other = address_space_at(&process->space, i);

		if (other->kind == MAPPING_FILE && other->identity.inode == mapping->identity.inode &&
		    !g_strcmp0(other->path, mapping->path) &&
		    other->end - other->start > mapping->end - mapping->start)
			mapping = other;
	}
	return mapping;
}

/* The walker that was there first goes on, until the new runtime proves to be the busier. */
static void meet_rivals(struct runtime *newcomer)
{
	for (struct runtime *other = newcomer->next; other && newcomer->walker; other = other->next) {
		if (other->walker && !other->is_waiting) {
			other->rival = newcomer->class;
			newcomer->rival = other->class;
			newcomer->is_waiting = true;
		}
	}
}

/* Begins to read the runtime that the file of @mapping holds, if it holds one that is not being read. */
static void attach(const struct process_code *code, const struct mapping *mapping)
{
	const struct runtime_class *class = class_of_file(mapping->file);
	struct process *process = code->process;
	uint64_t bias;

	/* A runtime that steps over frames needs a stack copy, and --unwind fp makes none. */
	if (!class || (!class->walked && class->step && code->by_frame_pointers))
		return;
	EACH_RUNTIME(runtime, process)
		if (runtime->class == class)
			return;
	if (!mapping_find_bias(largest_mapping(process, mapping), mapping->file->binary, &bias))
		return;

	struct runtime *runtime = class->walked ? create_walked(code, mapping->file, bias)
						: class->create(code, mapping->file->binary, bias);

	runtime->class = class;
	runtime->next = process->runtimes;
	meet_rivals(runtime);
	process->runtimes = runtime;
	process->space.stale_in_kernel = true;
}

static void attach_if_walked(const struct process_code *code, const struct mapping *mapping)
{
	const struct runtime_class *class = mapping && mapping->file ? class_of_file(mapping->file) : NULL;

	if (class && class->walked)
		attach(code, mapping);
}

bool runtimes_has_usual_name(const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

	name += g_str_has_prefix(name, "lib") ? strlen("lib") : 0;
	for (const struct runtime_class *const *each = runtime_classes; *each; each++)
		if ((*each)->walked && g_str_has_prefix(name, (*each)->usual_name))
			return true;
	return false;
}

void runtimes_expect_running(const struct process_code *code)
{
	for (size_t i = 0; i < code->process->space.mappings->len; i++) {
		const struct mapping *mapping = address_space_at(&code->process->space, i);

		if (mapping->kind == MAPPING_FILE && runtimes_has_usual_name(mapping->path))
			attach_if_walked(code, process_code_mapping(code, mapping->start));
	}
}

/* Another process may have had all the rules uploaded that this one needs. */
static void before_upload(const struct process_code *code)
{
	for (size_t i = 0; i < code->process->space.mappings->len; i++) {
		struct mapping *mapping = address_space_at(&code->process->space, i);

		file_table_match(code->files, mapping);
		if (mapping->file && mapping->file->runtime)
			attach_if_walked(code, mapping);
	}
}

static void attach_to_large_files(const struct process_code *code)
{
	struct process *process = code->process;

	if (process->mappings_searched == process->space.mappings->len)
		return;
	process->mappings_searched = process->space.mappings->len;
	for (size_t i = 0; i < process->space.mappings->len; i++) {
		struct mapping *mapping = address_space_at(&process->space, i);

		if (mapping->kind != MAPPING_FILE || mapping->end - mapping->start < LEAST_RUNTIME_BYTES)
			continue;
		file_table_open(code->files, process->pid, code->tid, mapping);
		if (mapping->file)
			attach(code, mapping);
	}
}

/* A stack that starts in generated code may never get as far as the file of the runtime that made it. */
static void on_mapping(const struct process_code *code, const struct mapping *mapping)
{
	if (mapping->file)
		attach(code, mapping);
	else
		attach_to_large_files(code);
}

GArray *runtimes_list_functions(const struct binary *binary)
{
	for (const struct runtime_class *const *each = runtime_classes; *each; each++)
		if ((*each)->list_functions && is_in_file(*each, binary))
			return (*each)->list_functions(binary);
	return NULL;
}

void runtimes_destroy(struct process *process)
{
	for (struct runtime *runtime; (runtime = process->runtimes);) {
		process->runtimes = runtime->next;
		(runtime->class->walked ? walked_destroy : runtime->class->destroy)(runtime);
	}
}

static bool is_claimed_by(const struct runtime *runtime, const struct mapping *mapping)
{
	return runtime->class->claims && runtime->class->claims(runtime, mapping);
}

static bool claims(const struct process *process, const struct mapping *mapping)
{
	EACH_RUNTIME(runtime, process)
		if (is_claimed_by(runtime, mapping))
			return true;
	return false;
}

static int step(const struct process_code *code, struct user_stack *frames, struct registers *registers,
		struct stack_memory *stack)
{
	int status = STEP_DECLINED;

	EACH_RUNTIME(runtime, code->process)
		if (status == STEP_DECLINED && is_claimed_by(runtime, user_stack_last(frames)->mapping))
			status = runtime->class->step(runtime, code, frames, registers, stack);
	return status;
}

static bool fixed_frame(const struct process_code *code, const struct mapping *mapping,
			struct fixed_frame *frame)
{
	if (mapping->kind != MAPPING_GENERATED)
		return false;
	EACH_RUNTIME(runtime, code->process) {
		*frame = (struct fixed_frame){ 0 };
		if (runtime->class->fixed_frame && runtime->class->fixed_frame(runtime, code, mapping, frame))
			return true;
	}
	return false;
}

static void configure(const struct process *process, struct process_info *info)
{
	EACH_RUNTIME(runtime, process) {
		if (runtime->walker && !runtime->is_waiting)
			walked_configure(runtime, info);
		if (runtime->class->configure)
			runtime->class->configure(runtime, info);
	}
}

static void on_record(const struct process_code *code, const struct sample *record)
{
	if (record->guessed_text)
		attach_if_walked(code, process_code_mapping(code, record->guessed_text));
	EACH_RUNTIME(runtime, code->process)
		if (runtime->walker == record->runtime)
			walked_on_record(runtime, code, record);
}

/* Counts the sample at hand for @busy. */
static void share_walker(struct process *process, struct runtime *busy)
{
	bool is_full = ++busy->recent_samples >= MOST_RECENT_SAMPLES;

	EACH_RUNTIME(other, process) {
		if (busy->is_waiting && other->walker && !other->is_waiting &&
		    busy->recent_samples >= other->recent_samples + LEAST_LEAD) {
			busy->is_waiting = false;
			busy->waited_until = monotonic_ns();
			other->is_waiting = true;
			other->rival = busy->class;
			process->space.stale_in_kernel = true;
		}
	}
	EACH_RUNTIME(each, process)
		each->recent_samples >>= is_full;
}

/* Of the runtimes that have a rival, the one whose code is nearest to the leaf; or NULL. */
static struct runtime *innermost_rival(const struct process *process, const struct user_stack *frames)
{
	struct runtime *innermost = NULL;
	size_t end = frames->count;

	EACH_RUNTIME(runtime, process) {
		const struct walked_process *walked = (const struct walked_process *)runtime;

		for (size_t i = 0; runtime->rival && i < end; i++) {
			if (walked_range_holds(walked, walked->build->text,
					       user_stack_at(frames, i)->address)) {
				innermost = runtime;
				end = i;
			}
		}
	}
	return innermost;
}

static void finish(const struct process_code *code, struct user_stack *frames)
{
	struct runtime *busy = innermost_rival(code->process, frames);

	if (busy)
		share_walker(code->process, busy);
	EACH_RUNTIME(runtime, code->process) {
		if (runtime->class->walked)
			walked_finish(runtime, code, frames);
		if (runtime->class->finish)
			runtime->class->finish(runtime, code, frames);
	}
}

const struct runtime_hooks runtime_hooks = {
	.find_generator = find_generator,
	.on_mapping = on_mapping,
	.claims = claims,
	.step = step,
	.fixed_frame = fixed_frame,
	.before_upload = before_upload,
	.configure = configure,
	.on_record = on_record,
	.finish = finish,
};

const char *runtimes_opaque_advice(const struct process *process)
{
	static const struct mapping generated = { .kind = MAPPING_GENERATED };
	const struct code_generator *generator = &process->generator;

	return generator->class && generator->frames == FRAMES_OPAQUE && !claims(process, &generated)
		       ? generator->class->opaque_advice
		       : NULL;
}

char *runtimes_join_phrases(enum runtime_phrase phrase, const char *separator)
{
	GString *text = g_string_new(NULL);

	for (const struct runtime_class *const *each = runtime_classes; *each; each++)
		if ((*each)->phrases[phrase])
			g_string_append_printf(text, "%s%s", text->len ? separator : "",
					       (*each)->phrases[phrase]);
	return g_string_free(text, FALSE);
}
