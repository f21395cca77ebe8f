#include "read/query/expansion.h"

#include "base/error.h"
#include "profile/format/format.h"

#define NAME_BYTES_ALLOWED (UINT64_C(256) << 20)
#define NAME_BYTES_PER_FILE_BYTE 2048
#define FRAMES_ALLOWED (UINT64_C(1) << 23)
#define FRAMES_PER_FILE_BYTE 512
/* A frame counts once more for each of these in its name. */
#define NAME_BYTES_PER_FRAME 64

#define ADVICE ". If you trust it, read it with --unlimited"

static uint32_t *measure_strings(const struct profile *profile)
{
	uint32_t *lengths = g_new(uint32_t, profile_string_end(profile));

	for (profile_id id = 0; id < profile_string_end(profile); id++)
		lengths[id] = strlen(profile_string(profile, id));
	return lengths;
}

/* Returns the length of a row's own strings, and of those of the rows of other tables that it refers to. */
static uint32_t measure_row(uint32_t *const *bytes, enum record_kind kind, const uint8_t *row)
{
	uint32_t sum = 0;

	for (const struct column *column = record_schemas[kind].columns; column->size; column++)
		if (column->table && column->table != kind)
			sum += bytes[column->table][*(const profile_id *)(row + column->offset)];
	return sum;
}

static bool check_names(const struct profile *profile, uint64_t file_bytes, GError **error)
{
	uint32_t *bytes[RECORD_KIND_COUNT] = { [RECORD_STRINGS] = measure_strings(profile) };
	uint64_t total = 0;

	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
		const struct schema *schema = &record_schemas[kind];

		if (!schema->row || kind == RECORD_STACKS || kind == RECORD_WAKERS)
			continue;
		bytes[kind] = g_new(uint32_t, schema->end(profile));
		for (profile_id id = 0; id < schema->end(profile); id++)
			total += bytes[kind][id] = measure_row(bytes, kind, schema->row(profile, id));
	}
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		g_free(bytes[kind]);
	return total <= NAME_BYTES_ALLOWED + NAME_BYTES_PER_FILE_BYTE * file_bytes ||
	       fail(error,
		    "the input's names, spelled out wherever they are used, are over the limit of 256 MiB "
		    "plus 2,048 times its size" ADVICE);
}

/* Returns, for each location, how many frames it counts as. */
static uint32_t *count_frames(const struct profile *profile)
{
	g_autofree uint32_t *lengths = measure_strings(profile);
	g_autofree uint32_t *inlined = g_new0(uint32_t, profile_line_end(profile));
	uint32_t *frames = g_new0(uint32_t, profile_location_end(profile));

	for (profile_id id = 1; id < profile_line_end(profile); id++) {
		const struct profile_line *line = profile_line(profile, id);

		inlined[id] =
			inlined[line->caller] + !!line->caller + lengths[line->name] / NAME_BYTES_PER_FRAME;
	}
	for (profile_id id = 0; id < profile_location_end(profile); id++) {
		const struct profile_location *location = profile_location(profile, id);
		const struct profile_function *function = profile_function(profile, location->function);
		profile_id name = function->name ?: profile_library(profile, function->library)->name;

		frames[id] = inlined[location->line] + 1 + lengths[name] / NAME_BYTES_PER_FRAME;
	}
	return frames;
}

/* @frames is by stack. Stops adding once @total is over @limit. */
static uint64_t add_frames(uint64_t total, uint64_t limit, const struct profile *profile,
			   const struct tally *tally, const uint64_t *frames)
{
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count-- && total <= limit;
	     entry++)
		total += frames[entry->stack] + frames[profile_waker(profile, entry->waker)->stack];
	return total;
}

bool expansion_check(const struct profile *profile, const struct events *events, uint64_t file_bytes,
		     GError **error)
{
	if (!check_names(profile, file_bytes, error))
		return false;

	g_autofree uint32_t *by_location = count_frames(profile);
	g_autofree uint64_t *by_stack = g_new0(uint64_t, profile_stack_end(profile));
	uint64_t limit = FRAMES_ALLOWED + FRAMES_PER_FILE_BYTE * file_bytes, total = 0;

	for (profile_id id = 0; id < profile_location_end(profile); id++)
		total += by_location[id];
	for (profile_id id = 1; id < profile_stack_end(profile); id++) {
		const struct profile_stack *stack = profile_stack(profile, id);

		by_stack[id] = by_stack[stack->caller] + by_location[stack->location];
	}
	for (size_t i = 0; events && i < events->count; i++) {
		const struct tally *tally = events->each[i].tally;

		total = add_frames(total, limit, profile, tally, by_stack);
		if (tally_by_task(tally) != tally)
			total = add_frames(total, limit, profile, tally_by_task(tally), by_stack);
	}
	return total <= limit ||
	       fail(error,
		    "the input's different stacks have more frames than the limit of 2^23 plus 512 for each "
		    "of its bytes" ADVICE);
}
