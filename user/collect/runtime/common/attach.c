#include "collect/runtime/common/attach.h"

#include "binary/dynamic.h"
#include "collect/runtime/common/known_files.h"
#include "collect/runtime/common/rivals.h"

/* No runtime that generates code is smaller. */
#define LEAST_RUNTIME_BYTES (1 << 20)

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

static struct runtime *create_walked(const struct process_code *code, const struct mapping *mapping,
				     uint64_t bias)
{
	const struct open_file *file = mapping->file;
	struct walked_build *build = known_files_read(code->known_files, file->runtime->walked, file->binary);
	struct runtime *runtime = walked_create(build, bias);
	struct walked_process *walked = (struct walked_process *)runtime;

	runtime->class = file->runtime;
	walked->path = g_ref_string_acquire(mapping->path);
	walked->file = file->id;
	walked->mapped_since = mapping->since;
	if (!build->refusal && !code->by_frame_pointers)
		load_walker(code->walkers, runtime);
	if (runtime->walker && code->known_files)
		walked->known_since = make_known(code, runtime->walker, build, file->binary);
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

/*
 * A host may unload a runtime's library and load it again, as Apache does when it restarts. The kernel
 * reports no unmapping, so the sign is a newer mapping of that path, at another address or of another file.
 */
static bool was_reloaded(struct walked_process *walked, const struct process *process,
			 const struct mapping *mapping)
{
	uint64_t bias;

	if (mapping->since <= walked->mapped_since || !g_str_equal(mapping->path, walked->path))
		return false;
	walked->mapped_since = mapping->since;
	return mapping_find_bias(largest_mapping(process, mapping), mapping->file->binary, &bias) &&
	       (bias != walked->bias || mapping->file->id != walked->file);
}

/* Returns the link in the process's list that points to its runtime of @class, or else to NULL. */
static struct runtime **link_to(struct process *process, const struct runtime_class *class)
{
	struct runtime **link = &process->runtimes;

	while (*link && (*link)->class != class)
		link = &(*link)->next;
	return link;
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

	struct runtime **link = link_to(process, class);
	struct walked_process *old = (struct walked_process *)*link;

	if (old && (!class->walked || !was_reloaded(old, process, mapping)))
		return;
	if (!mapping_find_bias(largest_mapping(process, mapping), mapping->file->binary, &bias))
		return;

	struct runtime *runtime = class->walked ? create_walked(code, mapping, bias)
						: class->create(code, mapping->file->binary, bias);

	if (old) {
		*link = old->runtime.next;
		g_clear_pointer(&old->predecessor, walked_destroy);
		((struct walked_process *)runtime)->predecessor = &old->runtime;
	}
	runtime->class = class;
	runtime->next = process->runtimes;
	rivals_meet(runtime);
	process->runtimes = runtime;
	process->space.stale_in_kernel = true;
}

void attach_if_walked(const struct process_code *code, const struct mapping *mapping)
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
void attach_before_upload(const struct process_code *code)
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
void attach_on_mapping(const struct process_code *code, const struct mapping *mapping)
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
