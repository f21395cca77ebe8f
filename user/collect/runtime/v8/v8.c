/*
 * V8, the engine of Node.js. Its generated code keeps frame pointers, and its bytecode interpreter is among
 * the builtins in its file, so the native stack has a frame for each JavaScript function. Its walker, in
 * bpf/runtime/v8, reads from the heap which function that is. Other generated code is named by the perf map
 * or the jitdump that V8 writes on request.
 */
#include "collect/runtime/v8/build.h"
#include "collect/runtime/v8/builtins.h"
#include "collect/runtime/v8/dialect.h"
#include "collect/runtime/v8/function.h"
#include "collect/runtime/v8/layout.h"
#include "collect/runtime/v8/lines.h"
#include "collect/runtime/v8/placement.h"
#include "runtime/v8/v8.skel.h"

/* No build of V8 has less code, so smaller files need not be searched for it. */
#define LEAST_ENGINE_BYTES (4 << 20)
#define MAX_DYNAMIC_NAMES (64 << 20)

static bool holds_v8(const struct binary *binary)
{
	static const char name[] = "_ZN2v87Isolate";
	const struct binary_section *section = binary_section(binary, ".dynstr");
	g_autoptr(GBytes) names = section ? binary_load_section(binary, section, MAX_DYNAMIC_NAMES) : NULL;

	return names && memmem(g_bytes_get_data(names, NULL), g_bytes_get_size(names), name, strlen(name));
}

static bool is_engine(const struct process_code *code, struct mapping *mapping)
{
	if (mapping->kind != MAPPING_FILE || mapping->end - mapping->start < LEAST_ENGINE_BYTES)
		return false;
	file_table_open(code->files, code->process->pid, code->tid, mapping);
	return mapping->file && holds_v8(mapping->file->binary);
}

static enum generated_frames frames(const struct process_code *code G_GNUC_UNUSED)
{
	return FRAMES_KEEP_POINTER;
}

static GArray *list_functions(const struct binary *binary)
{
	uint64_t start, end;

	return v8_builtins_find(binary, &start, &end) ? v8_builtins_list(binary, start, end) : NULL;
}

static const char *read_build(struct walked_build *common, const struct binary *binary)
{
	struct v8_build *build = (struct v8_build *)common;
	const char *refusal = v8_layout_read(&build->layout, binary);
	uint64_t start, end;

	if (!v8_builtins_find(binary, &start, &end))
		return refusal
			       ?: "V8's builtins were not found in its file, so it is no standard build of "
				  "Node.js.";
	build->builtins.size = binary_extent(binary, start, end - start, &build->builtins.start);
	v8_heap_layout_read(&build->heap, binary);
	common->layout = &build->layout;
	common->layout_size = sizeof(build->layout);
	return refusal;
}

static void clear_process(struct walked_process *process)
{
	v8_placeholders_clear(process);
	v8_scripts_clear(&((struct v8_process *)process)->scripts);
}

static const struct walked_class walked = {
	.build_size = sizeof(struct v8_build),
	.process_size = sizeof(struct v8_process),
	.read_build = read_build,
	.examine = v8_function_examine,
	.refine = v8_lines_refine,
	.create_info = v8_lines_create_info,
	.place = v8_place,
	.role_of = v8_role_of,
	.clear_process = clear_process,
	.free_own = v8_lines_free_own,
	.if_incomplete =
		"Some of its functions were not in memory, or their descriptions did not fit in a CPU's "
		"buffer, or native code had hidden their frames; or compiled code was gone before the "
		"functions that were inlined in it could be read.",
};

host_walker walk_v8;

const struct runtime_class v8_runtime = {
	.phrases[PHRASE_LANGUAGE] = "JavaScript",
	.is_engine = is_engine,
	.frames = frames,
	.dialect = &v8_dialect,
	.has_builtins = true,
	.list_functions = list_functions,
	.symbol = "v8dbg_TaggedSize",
	.walked = &walked,
	.walker = v8_bpf__elf_bytes,
	.walk_on_host = walk_v8,
	.usual_name = "node",
};
