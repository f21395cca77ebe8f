#include "collect/runtime/common/runtime.h"

#include "collect/runtime/common/attach.h"
#include "collect/runtime/common/rivals.h"
#include "collect/runtime/common/walked.h"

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
		/* The settings are its rival's. */
		if (runtime->is_waiting)
			continue;
		if (runtime->walker)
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

static void finish(const struct process_code *code, struct user_stack *frames)
{
	rivals_count_sample(code->process, frames);
	EACH_RUNTIME(runtime, code->process) {
		if (runtime->class->walked)
			walked_finish(runtime, code, frames);
		if (runtime->class->finish)
			runtime->class->finish(runtime, code, frames);
	}
}

const struct runtime_hooks runtime_hooks = {
	.find_generator = find_generator,
	.on_mapping = attach_on_mapping,
	.claims = claims,
	.step = step,
	.fixed_frame = fixed_frame,
	.before_upload = attach_before_upload,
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
