#include "fleet/backends/clickhouse/stack_rows.h"

#include "profile/format/format.h"

/* The fields of a line, in the order of its columns. */
static const struct {
	size_t offset;
	bool is_string;
} line_fields[] = {
	{ offsetof(struct profile_line, name), true },
	{ offsetof(struct profile_line, file), true },
	{ offsetof(struct profile_line, number), false },
	{ offsetof(struct profile_line, bytecode), false },
	{ offsetof(struct profile_line, bytecode_name), true },
	{ offsetof(struct profile_line, previous_bytecode), false },
	{ offsetof(struct profile_line, previous_bytecode_name), true },
};

static void put_lines(GString *row, const struct profile *profile, profile_id innermost)
{
	size_t count = 0;

	for (profile_id at = innermost; at; at = profile_line(profile, at)->caller)
		count++;
	for (size_t field = 0; field < G_N_ELEMENTS(line_fields); field++) {
		put_count(row, count);
		for (profile_id at = innermost; at; at = profile_line(profile, at)->caller) {
			uint32_t value = G_STRUCT_MEMBER(uint32_t, profile_line(profile, at),
							 line_fields[field].offset);

			if (line_fields[field].is_string)
				put_string(row, profile, value);
			else
				put_number(row, value, 4);
		}
	}
}

static profile_id take_lines(struct cursor *rows, struct profile *profile)
{
	struct cursor ahead = *rows;
	size_t count = take_count(&ahead);
	profile_id caller = 0;

	if (count > MAX_LINE_DEPTH) {
		cursor_fail(rows);
		return 0;
	}

	g_autofree struct profile_line *lines = g_new0(struct profile_line, count);

	for (size_t field = 0; field < G_N_ELEMENTS(line_fields); field++) {
		if (take_count(rows) != count)
			cursor_fail(rows);
		for (size_t i = 0; i < count; i++)
			G_STRUCT_MEMBER(uint32_t, &lines[i], line_fields[field].offset) =
				line_fields[field].is_string ? take_string(rows, profile)
							     : cursor_uint(rows, 4);
	}
	while (count--) {
		lines[count].caller = caller;
		caller = profile_add_line(profile, &lines[count]);
	}
	return caller;
}

void put_frame(GString *row, const struct profile *profile, profile_id location)
{
	const struct profile_location *own = profile_location(profile, location);
	const struct profile_function *function = profile_function(profile, own->function);
	const struct profile_library *library = profile_library(profile, function->library);

	put_string(row, profile, library->name);
	put_string(row, profile, library->path);
	put_string(row, profile, library->build_id);
	put_number(row, library->kind, 4);
	put_number(row, library->machine, 4);
	put_string(row, profile, library->problem);
	put_string(row, profile, function->name);
	put_string(row, profile, function->linkage_name);
	put_number(row, function->tier, 4);
	put_number(row, function->start, 8);
	put_number(row, function->size, 8);
	put_lines(row, profile, own->line);
}

profile_id take_frame(struct cursor *rows, struct profile *profile)
{
	struct profile_library library;
	struct profile_function function;
	struct profile_location location = { 0 };

	library.name = take_string(rows, profile);
	library.path = take_string(rows, profile);
	library.build_id = take_string(rows, profile);
	library.kind = cursor_uint(rows, 4);
	library.machine = cursor_uint(rows, 4);
	library.problem = take_string(rows, profile);
	function.library = profile_add_library(profile, &library);
	function.name = take_string(rows, profile);
	function.linkage_name = take_string(rows, profile);
	function.tier = cursor_uint(rows, 4);
	function.start = cursor_uint(rows, 8);
	function.size = cursor_uint(rows, 8);
	location.function = profile_add_function(profile, &function);
	location.line = take_lines(rows, profile);
	return profile_add_location(profile, &location);
}

static uint64_t frame_id(const struct profile *profile, profile_id location, uint64_t *frame_ids)
{
	if (!frame_ids[location]) {
		g_autoptr(GString) content = g_string_new(NULL);

		put_frame(content, profile, location);
		frame_ids[location] = content_id(content->str, content->len);
	}
	return frame_ids[location];
}

static void put_frame_ids(GString *row, const struct profile *profile, profile_id stack, uint64_t *frame_ids)
{
	size_t depth = 0;

	for (profile_id at = stack; at; at = profile_stack(profile, at)->caller)
		depth++;
	put_count(row, depth);
	g_string_set_size(row, row->len + depth * sizeof(uint64_t));

	char *end = row->str + row->len;

	for (profile_id at = stack; at; at = profile_stack(profile, at)->caller) {
		uint64_t id = frame_id(profile, profile_stack(profile, at)->location, frame_ids);

		end -= sizeof(id);
		memcpy(end, &id, sizeof(id));
	}
}

static struct cursor take_frame_ids(struct cursor *rows)
{
	size_t depth = take_count(rows);

	if (depth > MAX_STACK_DEPTH)
		cursor_fail(rows);
	return cursor_take(rows, depth * sizeof(uint64_t));
}

void put_stack(GString *row, const struct profile *profile, const struct stored_stack *stack,
	       uint64_t *frame_ids)
{
	put_string(row, profile, stack->process_name);
	put_number(row, stack->stop, 1);
	put_number(row, stack->flags, 1);
	put_frame_ids(row, profile, stack->stack, frame_ids);
}

struct stored_stack take_stack(struct cursor *rows, struct profile *profile, struct cursor *frames)
{
	struct stored_stack stack = { .process_name = take_string(rows, profile) };

	stack.stop = cursor_uint(rows, 1);
	stack.flags = cursor_uint(rows, 1);
	*frames = take_frame_ids(rows);
	return stack;
}

void put_wait(GString *row, const struct profile *profile, const struct stored_stack *stack,
	      uint64_t *frame_ids)
{
	const struct profile_waker *waker = profile_waker(profile, stack->waker);
	const struct profile_thread *thread = profile_thread(profile, waker->thread);

	put_number(row, stack->state, 1);
	put_number(row, MIN(waker->kind, UINT8_MAX), 1);
	put_string(row, profile, profile_process(profile, thread->process)->name);
	put_string(row, profile, thread->name);
	put_frame_ids(row, profile, waker->stack, frame_ids);
}

struct stored_waker take_wait(struct cursor *rows, struct profile *profile, struct stored_stack *stack)
{
	struct stored_waker waker;

	stack->state = cursor_uint(rows, 1);
	waker.kind = cursor_uint(rows, 1);
	waker.process_name = take_string(rows, profile);
	waker.thread_name = take_string(rows, profile);
	waker.frames = take_frame_ids(rows);
	return waker;
}

bool profile_has_waits(const struct profile *profile)
{
	for (profile_id id = 1; id < profile_event_end(profile); id++) {
		if (profile_event(profile, id)->kind == EVENT_WALL_CLOCK)
			return true;
	}
	return false;
}
