/*
 * V8, the engine of Node.js. Its memory is not read: its generated code keeps frame pointers, and is named by
 * the perf map or the jitdump that it writes on request. Its bytecode interpreter is among the builtins in
 * its file.
 */
#include "collect/runtime/common/runtime.h"
#include "collect/runtime/v8/dialect.h"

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

const struct runtime_class v8_runtime = {
	.is_engine = is_engine,
	.frames = frames,
	.dialect = &v8_dialect,
	.has_builtins = true,
};
