#include "profile/frame_info.h"

#include "arch/arch.h"

#define MAX_STORED_CODE_BYTES (64 << 20)
/* Keeps offsets exact in JSON, whose readers hold numbers in 53 bits. */
#define COMPILATION_MASK ((1 << 20) - 1)

struct runtime_function *runtime_function_create(void)
{
	return g_atomic_rc_box_new0(struct runtime_function);
}

static void clear_function(void *data)
{
	struct runtime_function *function = data;

	g_clear_pointer(&function->name, g_ref_string_release);
	g_clear_pointer(&function->full_name, g_ref_string_release);
	g_clear_pointer(&function->library, g_ref_string_release);
	g_clear_pointer(&function->library_path, g_ref_string_release);
	g_bytes_unref(function->code);
}

void runtime_function_unref(struct runtime_function *function)
{
	g_atomic_rc_box_release_full(function, clear_function);
}

struct frame_info *frame_info_create(struct runtime_function *function, size_t line_count)
{
	struct frame_info *info = g_atomic_rc_box_alloc0(sizeof(*info) + line_count * sizeof(*info->lines));

	info->function = g_atomic_rc_box_acquire(function);
	info->line_count = line_count;
	return info;
}

struct frame_info *frame_info_ref(struct frame_info *info)
{
	return g_atomic_rc_box_acquire(info);
}

static void clear_info(void *data)
{
	struct frame_info *info = data;

	for (size_t i = 0; i < info->line_count; i++) {
		g_clear_pointer((char **)&info->lines[i].name, g_ref_string_release);
		g_clear_pointer((char **)&info->lines[i].file, g_ref_string_release);
	}
	runtime_function_unref(info->function);
}

void frame_info_unref(struct frame_info *info)
{
	g_atomic_rc_box_release_full(info, clear_info);
}

uint64_t compilation_offset(uint64_t hash)
{
	return (hash & COMPILATION_MASK) << 32;
}

profile_id store_generated_code(struct profile *profile, profile_id function, uint64_t offset, GBytes *bytes)
{
	size_t size = bytes ? g_bytes_get_size(bytes) : 0;

	if (!size || size > PROFILE_MAX_CODE || profile_code_bytes(profile) + size > MAX_STORED_CODE_BYTES)
		return 0;
	return profile_add_code(
		profile, &(struct profile_code){ function, size, offset, g_bytes_get_data(bytes, NULL) });
}

profile_id runtime_function_add(struct profile *profile, const struct runtime_function *function)
{
	struct profile_library library = { .kind = CODE_JIT, .machine = arch_elf_machine };
	struct profile_function row = { .tier = function->tier,
					.start = script_start(function->start.line, function->start.column) };

	library.name = profile_add_string(profile, function->library);
	library.path = profile_add_string(profile, function->library_path);
	library.problem = profile_add_string(profile, function->explanation);
	row.library = profile_add_library(profile, &library);
	row.name = profile_add_string(profile, function->name);
	row.linkage_name = profile_add_string(profile, function->full_name);
	return profile_add_function(profile, &row);
}

profile_id generated_function(struct profile *profile, const char *name, enum code_tier tier,
			      const char *explanation)
{
	return runtime_function_add(profile, &(struct runtime_function){ .name = (char *)name,
									 .library = GENERATED_LIBRARY,
									 .tier = tier,
									 .explanation = explanation });
}

static profile_id add_lines(struct profile *profile, const struct frame_info *info)
{
	struct profile_line line = { 0 };

	for (size_t i = info->line_count; i-- > 0;) {
		line.name = i + 1 < info->line_count ? profile_add_string(profile, info->lines[i].name) : 0;
		line.file = profile_add_string(profile, info->lines[i].file);
		line.number = info->lines[i].number;
		line.start_line = line.name ? info->lines[i].start.line : 0;
		line.start_column = line.name ? info->lines[i].start.column : 0;
		if (i)
			line.caller = profile_add_line(profile, &line);
	}
	if (!line.name) {
		line.bytecode = info->bytecode.number;
		line.bytecode_name = profile_add_string(profile, info->bytecode.name);
		line.previous_bytecode = info->previous.number;
		line.previous_bytecode_name = profile_add_string(profile, info->previous.name);
	}
	return info->line_count || line.bytecode_name ? profile_add_line(profile, &line) : 0;
}

profile_id frame_info_locate(struct frame_info *info, struct profile *profile, uint64_t generation)
{
	if (info->generation == generation)
		return info->location;

	uint64_t start = compilation_offset(info->function->compilation);
	struct profile_location location = { .function = runtime_function_add(profile, info->function),
					     .offset = start + info->offset };

	location.line = add_lines(profile, info);
	store_generated_code(profile, location.function, start, info->function->code);
	info->generation = generation;
	info->location = profile_add_location(profile, &location);
	return info->location;
}
