#include "collect/runtime/common/walked_function.h"

#include "base/hash.h"
#include "collect/runtime/common/script_path.h"
#include "collect/runtime/common/walked.h"

/* Past this the salt is changed. */
#define MAX_HELD_BYTES (4 << 20)
/* Past this in all processes, each gets an equal part of it, but enough for the functions of a deep stack. */
#define MAX_TOTAL_BYTES (16 << 20)
#define LEAST_SHARE_BYTES (256 << 10)
#define MAX_FETCHED_PART_BYTES (1 << 20)
/* For all parts that are too large for the walker. Any number of functions may share one such object. */
#define MAX_LARGE_PARTS_BYTES (4 << 20)
/* The rough cost of a function and of a frame info's line, with their entries in hash tables. */
#define FUNCTION_BYTES 768
#define INFO_BYTES 160

/* Of the tables of all processes, which only the capture thread uses. */
static struct {
	size_t count, held_bytes;
} all_tables;

static void hold(struct function_table *table, size_t bytes)
{
	table->held_bytes += bytes;
	all_tables.held_bytes += bytes;
}

static void destroy_function(void *data)
{
	struct walked_function *function = data;

	for (size_t part = 0; part < MAX_FUNCTION_PARTS; part++)
		g_free(function->parts[part].bytes);
	if (function->own && function->free_own)
		function->free_own(function->own);
	g_clear_pointer(&function->named, runtime_function_unref);
	g_hash_table_unref(function->infos);
	g_free(function);
}

static GHashTable *create_functions(void)
{
	return g_hash_table_new_full(hash_number, NULL, NULL, destroy_function);
}

void function_table_init(struct function_table *table)
{
	*table = (struct function_table){ .current = create_functions(), .older = create_functions() };
	all_tables.count++;
}

void function_table_deinit(struct function_table *table)
{
	g_hash_table_unref(table->older);
	g_hash_table_unref(table->current);
	all_tables.count--;
	all_tables.held_bytes -= table->held_bytes;
}

/* No salt is used twice, because a process that has been forgotten may come back with an empty table. */
void function_table_change_salt(struct function_table *table)
{
	static uint32_t last_salt;

	all_tables.held_bytes -= table->held_bytes;
	g_hash_table_unref(table->older);
	*table = (struct function_table){ .current = create_functions(),
					  .older = table->current,
					  .salt = ++last_salt };
}

bool function_table_is_full(const struct function_table *table)
{
	size_t share = MAX(MAX_TOTAL_BYTES / all_tables.count, LEAST_SHARE_BYTES);

	return table->held_bytes > MAX_HELD_BYTES ||
	       (all_tables.held_bytes > MAX_TOTAL_BYTES && table->held_bytes > share);
}

struct walked_function *function_table_find(const struct function_table *table, uint64_t fingerprint)
{
	return g_hash_table_lookup(table->current, GSIZE_TO_POINTER(fingerprint))
		       ?: g_hash_table_lookup(table->older, GSIZE_TO_POINTER(fingerprint));
}

static struct walked_function *add_function(struct function_table *table, const struct walker_piece *piece,
					    GDestroyNotify free_own)
{
	struct walked_function *function = g_new0(struct walked_function, 1);

	function->fingerprint = piece->fingerprint;
	function->address = piece->function;
	function->infos = g_hash_table_new_full(hash_number, NULL, NULL, (GDestroyNotify)frame_info_unref);
	function->free_own = free_own;
	g_hash_table_insert(table->current, GSIZE_TO_POINTER(piece->fingerprint), function);
	hold(table, FUNCTION_BYTES);
	return function;
}

static uint8_t *allocate_part(struct function_table *table, struct function_part *part, size_t size)
{
	size_t room = MAX(size + 1, LEAST_PART_BYTES);

	*part = (struct function_part){ g_malloc0(room), size, true };
	if (size > MAX_PIECE_BYTES)
		table->large_bytes += size;
	else
		hold(table, room);
	return part->bytes;
}

void function_table_add(struct function_table *table, const struct walker_pieces *pieces,
			GDestroyNotify free_own)
{
	for (size_t at = 0; at < pieces->size;) {
		const struct walker_piece *piece = (const void *)&pieces->bytes[at];
		struct walked_function *function = function_table_find(table, piece->fingerprint)
							   ?: add_function(table, piece, free_own);

		if (piece->part < MAX_FUNCTION_PARTS && !function->parts[piece->part].is_settled)
			memcpy(allocate_part(table, &function->parts[piece->part], piece->size), piece + 1,
			       piece->size);
		at += sizeof(*piece) + ((size_t)piece->size + 7) / 8 * 8;
	}
}

void walked_part_drop(struct walked_function *function, uint32_t part)
{
	g_free(function->parts[part].bytes);
	function->parts[part] = (struct function_part){ .is_settled = true };
}

bool walked_part_fetch(struct walked_process *process, struct walked_function *function, uint32_t part,
		       uint64_t address, uint64_t size)
{
	struct function_table *table = &process->functions;
	bool has_room = size <= MAX_PIECE_BYTES || (size <= MAX_FETCHED_PART_BYTES &&
						    table->large_bytes + size <= MAX_LARGE_PARTS_BYTES);

	walked_part_drop(function, part);
	if (size && has_room &&
	    walked_fetch(process, address, allocate_part(table, &function->parts[part], size), size))
		return true;
	walked_part_drop(function, part);
	return false;
}

void walked_hold(struct walked_process *process, size_t bytes)
{
	hold(&process->functions, bytes);
}

static char *copy_text(const char *text)
{
	return text && *text ? g_ref_string_new(text) : NULL;
}

static char *share_text(char *text)
{
	return text ? g_ref_string_acquire(text) : NULL;
}

enum function_verdict walked_function_name(struct walked_function *function, struct function_name name)
{
	g_autofree char *path = name.path ? script_path_without_secrets(name.path) : NULL;
	const char *slash = path ? strrchr(path, '/') : NULL;
	struct runtime_function *named = runtime_function_create();

	named->name = copy_text(name.name);
	named->explanation = named->name ? NULL : name.explanation;
	named->library_path = copy_text(path);
	/* A library that was named after the whole path may hold what was taken out of that. */
	if (g_strcmp0(path, name.path) != 0)
		name.library = NULL;
	named->library = copy_text(name.library ?: slash && slash[1] ? slash + 1 : path);
	named->start = name.start;
	named->tier = name.tier;
	g_clear_pointer(&function->named, runtime_function_unref);
	function->named = named;
	function->is_internal = name.is_internal;
	return VERDICT_FUNCTION;
}

static struct runtime_function *copy_with_tier(const struct runtime_function *function, enum code_tier tier)
{
	struct runtime_function *copy = runtime_function_create();

	copy->name = share_text(function->name);
	copy->library = share_text(function->library);
	copy->library_path = share_text(function->library_path);
	copy->explanation = function->explanation;
	copy->start = function->start;
	copy->tier = tier;
	return copy;
}

struct frame_info *walked_info_create(const struct walked_frame *frame, size_t inlined)
{
	struct runtime_function *named = frame->function->named;
	struct runtime_function *other =
		frame->tier && frame->tier != named->tier ? copy_with_tier(named, frame->tier) : NULL;
	struct frame_info *info = frame_info_create(other ?: named, inlined + 1);

	info->offset = frame->offset == NO_OFFSET ? 0 : frame->offset;
	info->lines[inlined].file = share_text(named->library_path);
	g_clear_pointer(&other, runtime_function_unref);
	return info;
}

static struct frame_info *create_info(struct walked_process *process, const struct walked_frame *frame)
{
	const struct walked_class *class = walked_class_of(process);

	if (class->create_info)
		return class->create_info(process, frame);

	struct frame_info *info = walked_info_create(frame, 0);

	if (class->line_of && !frame->function->is_internal)
		info->lines->number = class->line_of(process, frame);
	return info;
}

struct frame_info *walked_frame_info(struct walked_process *process, struct walked_frame *frame)
{
	if (walked_class_of(process)->refine)
		walked_class_of(process)->refine(process, frame);

	uint64_t place = (uint64_t)frame->offset << 32 | (uint32_t)frame->flags << 8 | frame->tier;
	uint64_t key = hash_add(hash_add(hash_add(hash_seed, place), frame->variant),
				frame->detail ? frame->detail->fingerprint : 0);
	struct frame_info *info = g_hash_table_lookup(frame->function->infos, GSIZE_TO_POINTER(key));

	if (!info) {
		info = create_info(process, frame);
		walked_hold(process, INFO_BYTES * MAX(info->line_count, 1));
		g_hash_table_insert(frame->function->infos, GSIZE_TO_POINTER(key), info);
	}
	return frame_info_ref(info);
}
