#include "read/analysis/annotate/code_index.h"

#include "base/search.h"
#include "base/table.h"

#define SPOT_SHAPE ((struct table_shape){ sizeof(struct code_spot), offsetof(struct code_spot, piece) })

struct code_extent {
	uint64_t build;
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

static int compare_extents(const struct code_extent *a, const struct code_extent *b)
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
		struct code_extent extent = { symbol_index_library(index->symbol_index, function->library),
					      id, function->start };

		index->owners[id] = id;
		if (function->size)
			g_array_append_val(index->extents, extent);
	}
	g_array_sort(index->extents, (GCompareFunc)compare_extents);
	for (size_t i = 1; i < index->extents->len; i++) {
		const struct code_extent *extent = &g_array_index(index->extents, struct code_extent, i);

		if (!compare_extents(extent - 1, extent) && profile_library(profile, extent->build)->build_id)
			index->owners[extent->function] = index->owners[extent[-1].function];
	}
}

static struct code_spot *add_spot(struct code_index *index, profile_id function, uint64_t offset)
{
	struct code_spot key = { .owner = index->owners[function], .offset = offset };

	return table_intern_row(&index->spots, SPOT_SHAPE, &key);
}

/* An offset of which nothing is known gets row 0, which is all zeros. */
const struct code_spot *code_index_spot(const struct code_index *index, profile_id function, uint64_t offset)
{
	struct code_spot key = { .owner = index->owners[function], .offset = offset };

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
				      .extents = g_array_new(FALSE, FALSE, sizeof(struct code_extent)),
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

profile_id code_index_function_at(const struct code_index *index, profile_id library, uint64_t address)
{
	const struct code_extent *extents = (const struct code_extent *)index->extents->data;
	profile_id build = symbol_index_library(index->symbol_index, library);
	size_t end = COUNT_UP_TO(extents, index->extents->len, build, build);
	size_t first = build ? COUNT_UP_TO(extents, end, build, build - 1) : 0;
	size_t count = first < end ? COUNT_UP_TO(extents + first, end - first, start, address) : 0;
	const struct code_extent *last = count ? &extents[first + count - 1] : NULL;

	return last && address - last->start < profile_function(index->profile, last->function)->size
		       ? last->function
		       : 0;
}
