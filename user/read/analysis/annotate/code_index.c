#include "read/analysis/annotate/code_index.h"

#include <stddef.h>

#include "base/table.h"

struct spot {
	uint64_t owner;
	uint64_t offset;
	profile_id piece;
	profile_id line;
	profile_id callees[MAX_SEEN_CALLEES];
};

#define SPOT_SHAPE ((struct table_shape){ sizeof(struct spot), offsetof(struct spot, piece) })

struct extent {
	profile_id build;
	profile_id function;
	uint64_t start;
};

struct code_index {
	const struct profile *profile;
	const struct symbol_index *symbol_index;
	GArray *extents; /* in order */
	/* By function. One build's code at one address is the same, whatever path or name it was given. */
	profile_id *owners;
	struct table spots;
};

static int compare_places(const struct extent *a, const struct extent *b)
{
	if (a->build != b->build)
		return a->build < b->build ? -1 : 1;
	return (a->start > b->start) - (a->start < b->start);
}

static void find_extents(struct code_index *index)
{
	const struct profile *profile = index->profile;

	for (profile_id id = 0; id < profile_function_end(profile); id++) {
		const struct profile_function *function = profile_function(profile, id);
		struct extent extent = { symbol_index_library(index->symbol_index, function->library), id,
					 function->start };

		index->owners[id] = id;
		if (function->size)
			g_array_append_val(index->extents, extent);
	}
	g_array_sort(index->extents, (GCompareFunc)compare_places);
	for (size_t i = 1; i < index->extents->len; i++) {
		const struct extent *extent = &g_array_index(index->extents, struct extent, i);

		if (!compare_places(extent - 1, extent) && profile_library(profile, extent->build)->build_id)
			index->owners[extent->function] = index->owners[extent[-1].function];
	}
}

static struct spot *add_spot(struct code_index *index, profile_id function, uint64_t offset)
{
	struct spot key = { .owner = index->owners[function], .offset = offset };

	return table_row(&index->spots, SPOT_SHAPE, table_intern(&index->spots, SPOT_SHAPE, &key));
}

/* Returns row 0, which is all zeros, if nothing is known of the offset. */
static const struct spot *find_spot(const struct code_index *index, profile_id function, uint64_t offset)
{
	struct spot key = { .owner = index->owners[function], .offset = offset };

	return table_row(&index->spots, SPOT_SHAPE, *table_slot(&index->spots, SPOT_SHAPE, &key));
}

static void add_call(struct code_index *index, const struct profile_stack *frame)
{
	const struct profile *profile = index->profile;
	const struct profile_location *site =
		profile_location(profile, profile_stack(profile, frame->caller)->location);
	profile_id callee = index->owners[profile_location(profile, frame->location)->function];
	profile_id *callees = add_spot(index, site->function, site->offset)->callees;
	size_t at = 0;

	while (at < MAX_SEEN_CALLEES && callees[at] && callees[at] != callee)
		at++;
	if (at < MAX_SEEN_CALLEES)
		callees[at] = callee;
}

struct code_index *code_index_create(const struct profile *profile, const struct symbol_index *symbol_index)
{
	struct code_index *index = g_new(struct code_index, 1);

	*index = (struct code_index){ .profile = profile,
				      .symbol_index = symbol_index,
				      .extents = g_array_new(FALSE, FALSE, sizeof(struct extent)),
				      .owners = g_new(profile_id, profile_function_end(profile)) };
	table_init(&index->spots, SPOT_SHAPE);
	find_extents(index);
	for (profile_id id = profile_code_end(profile); --id > 0;)
		add_spot(index, profile_code(profile, id)->function, profile_code(profile, id)->offset)
			->piece = id;
	for (profile_id id = profile_location_end(profile); --id > 0;) {
		const struct profile_location *location = profile_location(profile, id);

		if (location->line)
			add_spot(index, location->function, location->offset)->line = location->line;
	}
	for (profile_id id = 1; id < profile_stack_end(profile); id++)
		if (profile_stack(profile, id)->caller)
			add_call(index, profile_stack(profile, id));
	return index;
}

void code_index_destroy(struct code_index *index)
{
	table_deinit(&index->spots);
	g_array_unref(index->extents);
	g_free(index->owners);
	g_free(index);
}

const struct profile_code *code_index_piece(const struct code_index *index, profile_id function,
					    uint64_t offset)
{
	profile_id piece = find_spot(index, function, offset)->piece;

	return piece ? profile_code(index->profile, piece) : NULL;
}

profile_id code_index_line(const struct code_index *index, profile_id function, uint64_t offset)
{
	return find_spot(index, function, offset)->line;
}

const profile_id *code_index_callees(const struct code_index *index, profile_id function, uint64_t offset)
{
	const profile_id *callees = find_spot(index, function, offset)->callees;

	return callees[0] ? callees : NULL;
}

profile_id code_index_function_at(const struct code_index *index, profile_id library, uint64_t address)
{
	const struct extent *extents = (const struct extent *)index->extents->data;
	struct extent key = { .build = symbol_index_library(index->symbol_index, library), .start = address };
	size_t low = 0;

	for (size_t high = index->extents->len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (compare_places(&extents[middle], &key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || extents[low - 1].build != key.build)
		return 0;

	profile_id id = extents[low - 1].function;

	return address - extents[low - 1].start < profile_function(index->profile, id)->size ? id : 0;
}
