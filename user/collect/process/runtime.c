#include "collect/process/runtime.h"

#include "collect/process/procfs.h"

/* No build of V8 has less code, so smaller files need not be searched for it. */
#define V8_LEAST_BYTES (4 << 20)
#define MAX_DYNAMIC_NAMES (64 << 20)

static bool holds_v8(const struct binary *binary)
{
	static const char name[] = "_ZN2v87Isolate";
	const struct binary_section *section = binary_section(binary, ".dynstr");
	g_autoptr(GBytes) names = section ? binary_load_section(binary, section, MAX_DYNAMIC_NAMES) : NULL;

	return names && memmem(g_bytes_get_data(names, NULL), g_bytes_get_size(names), name, strlen(name));
}

/* Updates @value from the last mention of the JVM's flag in /proc/@tid/@name. */
static void read_frame_pointer_flag(struct io_context *io, uint32_t tid, const char *name, bool *value)
{
	static const char flag[] = "PreserveFramePointer";
	size_t size = 0;
	g_autofree char *text = procfs_read(io, tid, name, &size);

	for (const char *at = text; at && (at = memmem(at, text + size - at, flag, strlen(flag))); at++)
		if (at > text && (at[-1] == '+' || at[-1] == '-'))
			*value = at[-1] == '+';
}

static enum generated_frames hotspot_frames(struct io_context *io, uint32_t tid)
{
	bool preserved = false;

	read_frame_pointer_flag(io, tid, "environ", &preserved);
	read_frame_pointer_flag(io, tid, "cmdline", &preserved);
	return preserved ? FRAMES_KEEP_POINTER : FRAMES_OPAQUE;
}

void runtime_identify(struct code_generator *runtime, struct address_space *space, struct file_table *files,
		      uint32_t pid, uint32_t tid)
{
	if (runtime->kind != RUNTIME_UNKNOWN || runtime->mappings_examined == space->mappings->len)
		return;
	runtime->mappings_examined = space->mappings->len;

	for (size_t i = 0; i < space->mappings->len && runtime->kind == RUNTIME_UNKNOWN; i++) {
		struct mapping *mapping = address_space_at(space, i);

		if (g_str_has_suffix(mapping->path, "/libjvm.so")) {
			runtime->kind = RUNTIME_HOTSPOT;
			runtime->frames = hotspot_frames(file_table_io(files), tid);
		} else if (mapping->kind == MAPPING_FILE && mapping->end - mapping->start >= V8_LEAST_BYTES) {
			file_table_open(files, pid, tid, mapping);
			if (mapping->file && holds_v8(mapping->file->binary)) {
				runtime->kind = RUNTIME_V8;
				runtime->frames = FRAMES_KEEP_POINTER;
				runtime->engine_file = mapping->file->id;
			}
		}
	}
}
