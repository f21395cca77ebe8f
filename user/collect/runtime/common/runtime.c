#include "collect/runtime/common/runtime.h"

#include "binary/dynamic.h"
#include "collect/runtime/common/walked.h"

/* No runtime that generates code is smaller. */
#define LEAST_RUNTIME_BYTES (1 << 20)

#define EACH_RUNTIME(runtime, process)                                                                       \
	for (struct runtime * (runtime) = (process)->runtimes; (runtime); (runtime) = (runtime)->next)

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

static const struct runtime_class *class_of_file(struct open_file *file)
{
	for (const struct runtime_class *const *each = runtime_classes;
	     *each && !file->runtime_known && !file->runtime; each++)
		if (is_in_file(*each, file->binary))
			file->runtime = *each;
	file->runtime_known = true;
	return file->runtime;
}

/* Sets the members of @runtime that say whether it has a walker in the kernel. */
static void load_walker(const struct walker_loader *loader, struct runtime *runtime)
{
	uint32_t id = 1;
	size_t size;
	const void *elf = runtime->class->walker ? runtime->class->walker(&size) : NULL;

	while (runtime_classes[id - 1] != runtime->class)
		id++;
	runtime->walker_loaded_at = elf ? loader->load(loader->context, id, elf, size) : 0;
	runtime->walker = runtime->walker_loaded_at ? id : 0;
}

void runtimes_expect(const struct walker_loader *loader, const char *text)
{
	for (const struct runtime_class *const *each = runtime_classes; *each; each++)
		if ((*each)->walker && strstr(text, (*each)->usual_name))
			load_walker(loader, &(struct runtime){ .class = *each });
}

static struct runtime *create_walked(const struct process_code *code, const struct open_file *file,
				     uint64_t bias)
{
	const struct walked_class *class = file->runtime->walked;
	struct walked_build *build = walked_build_read(class, file->binary);
	struct runtime *runtime = walked_create(class, build, bias);

	runtime->class = file->runtime;
	if (!build->refusal && !code->by_frame_pointers)
		load_walker(code->walkers, runtime);
	walked_build_unref(class, build);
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
	process->runtimes = runtime;
	process->space.stale_in_kernel = true;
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
		if (runtime->walker)
			walked_configure(runtime, info);
		if (runtime->class->configure)
			runtime->class->configure(runtime, info);
	}
}

static void on_record(const struct process_code *code, const struct sample *record)
{
	EACH_RUNTIME(runtime, code->process)
		if (runtime->walker == record->runtime)
			walked_on_record(runtime, code, record);
}

static void finish(const struct process_code *code, struct user_stack *frames)
{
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
