#include "collect/runtime/common/frame_info.h"

#include "arch/arch.h"
#include "collect/jit/sites.h"

static void release_string(const char *text)
{
	if (text)
		g_ref_string_release((char *)text);
}

struct runtime_function *runtime_function_create(void)
{
	return g_atomic_rc_box_new0(struct runtime_function);
}

static void clear_function(void *data)
{
	struct runtime_function *function = data;

	release_string(function->name);
	release_string(function->full_name);
	release_string(function->library);
	release_string(function->library_path);
	g_bytes_unref(function->code);
}

void runtime_function_unref(struct runtime_function *function)
{
	g_atomic_rc_box_release_full(function, clear_function);
}

struct frame_info *frame_info_create(struct runtime_function *function, size_t line_count)
{
	struct frame_info *place =
		g_atomic_rc_box_alloc0(sizeof(*place) + line_count * sizeof(*place->lines));

	place->function = g_atomic_rc_box_acquire(function);
	place->line_count = line_count;
	return place;
}

struct frame_info *frame_info_ref(struct frame_info *place)
{
	return g_atomic_rc_box_acquire(place);
}

static void clear_place(void *data)
{
	struct frame_info *place = data;

	for (size_t i = 0; i < place->line_count; i++) {
		release_string(place->lines[i].name);
		release_string(place->lines[i].file);
	}
	runtime_function_unref(place->function);
}

void frame_info_unref(struct frame_info *place)
{
	g_atomic_rc_box_release_full(place, clear_place);
}

static profile_id add_function(struct profile *profile, const struct runtime_function *function)
{
	struct profile_library library = { .kind = CODE_JIT, .machine = arch_elf_machine };
	struct profile_function row = { .tier = function->tier };

	library.name = profile_add_string(profile, function->library);
	library.path = profile_add_string(profile, function->library_path);
	library.problem = profile_add_string(profile, function->explanation);
	row.library = profile_add_library(profile, &library);
	row.name = profile_add_string(profile, function->name);
	row.linkage_name = profile_add_string(profile, function->full_name);
	return profile_add_function(profile, &row);
}

static profile_id add_lines(struct profile *profile, const struct frame_info *place)
{
	struct profile_line line = { 0 };

	for (size_t i = place->line_count; i-- > 0;) {
		line.name = i + 1 < place->line_count ? profile_add_string(profile, place->lines[i].name) : 0;
		line.file = profile_add_string(profile, place->lines[i].file);
		line.number = place->lines[i].number;
		if (i)
			line.caller = profile_add_line(profile, &line);
	}
	line.bytecode = place->bytecode.number;
	line.bytecode_name = profile_add_string(profile, place->bytecode.name);
	line.previous_bytecode = place->previous.number;
	line.previous_bytecode_name = profile_add_string(profile, place->previous.name);
	return place->line_count || line.bytecode_name ? profile_add_line(profile, &line) : 0;
}

profile_id frame_info_locate(struct frame_info *place, struct profile *profile, uint64_t generation)
{
	if (place->generation == generation)
		return place->location;

	uint64_t start = compilation_offset(place->function->compilation);
	struct profile_location location = { .function = add_function(profile, place->function),
					     .offset = start + place->offset };

	location.line = add_lines(profile, place);
	store_generated_code(profile, location.function, start, place->function->code);
	place->generation = generation;
	place->location = profile_add_location(profile, &location);
	return place->location;
}
