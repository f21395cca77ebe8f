#include "collect/jit/code_map.h"

#include "base/fd.h"

/* The tree's node, and the headers of three allocations. */
#define RANGE_OVERHEAD 128

/* Ranges do not overlap. Their keys are their ends. */
struct named_range {
	uint64_t end;
	uint64_t start;
	struct jit_code *code;
	uint64_t earliest;
	/* A tick before this may have been in other code. */
	uint64_t sure_from;
	uint32_t edition;
};

struct jit_code *jit_code_create(uint64_t start, uint64_t size, const char *name, size_t name_length)
{
	if (!name_length || !size || size > JIT_MAX_CODE_BYTES || start + size < start)
		return NULL;
	name_length = MIN(name_length, JIT_MAX_NAME);

	struct jit_code *code = g_rc_box_alloc0(sizeof(*code) + name_length + 1);

	code->start = start;
	code->size = size;
	memcpy(code->name, name, name_length);
	return code;
}

struct jit_code *jit_code_ref(struct jit_code *code)
{
	return code ? g_rc_box_acquire(code) : NULL;
}

static void close_shared(void *shared)
{
	close_fd(&((struct shared_fd *)shared)->fd);
}

void shared_fd_unref(struct shared_fd *shared)
{
	if (shared)
		g_rc_box_release_full(shared, close_shared);
}

static void clear_code(void *code)
{
	shared_fd_unref(((struct jit_code *)code)->dump_fd);
}

void jit_code_unref(struct jit_code *code)
{
	if (code)
		g_rc_box_release_full(code, clear_code);
}

int compare_addresses(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static int64_t cost_of(const struct named_range *range)
{
	return RANGE_OVERHEAD + sizeof(*range) +
	       (range->code ? sizeof(*range->code) + strlen(range->code->name) : 0);
}

static void insert(struct code_map *map, struct named_range range)
{
	struct named_range *copy = g_memdup2(&range, sizeof(range));

	jit_code_ref(range.code);
	*map->room -= cost_of(copy);
	g_tree_insert(map->ranges, copy, copy);
}

static void erase(struct code_map *map, struct named_range *range)
{
	g_tree_remove(map->ranges, range);
	*map->room += cost_of(range);
	jit_code_unref(range->code);
	g_free(range);
}

static struct named_range *first_above(const struct code_map *map, uint64_t address)
{
	GTreeNode *node = g_tree_upper_bound(map->ranges, &address);

	return node ? g_tree_node_value(node) : NULL;
}

void code_map_init(struct code_map *map, int64_t *room, code_listener *listen, void *context)
{
	*map = (struct code_map){ .ranges = g_tree_new_with_data(compare_addresses, NULL),
				  .room = room,
				  .listen = listen,
				  .context = context };
}

void code_map_clear(struct code_map *map)
{
	for (struct named_range *range; (range = first_above(map, 0));)
		erase(map, range);
}

void code_map_deinit(struct code_map *map)
{
	code_map_clear(map);
	g_tree_unref(map->ranges);
}

/* Returns whether anything was there. */
static bool cut_out(struct code_map *map, uint64_t start, uint64_t end)
{
	bool any = false;

	for (struct named_range *range; (range = first_above(map, start)) && range->start < end; any = true) {
		if (range->start < start) {
			struct named_range lower = *range;

			lower.end = start;
			insert(map, lower);
		}
		if (range->end > end)
			range->start = end;
		else
			erase(map, range);
	}
	return any;
}

/* Code in a jitdump is new each time, since its bytes and lines may differ. */
static bool repeats(const struct named_range *range, const struct definition *definition)
{
	return range->code && definition->code && !definition->code->dump_fd &&
	       range->code->start == definition->start &&
	       g_str_equal(range->code->name, definition->code->name);
}

void code_map_define(struct code_map *map, struct definition definition)
{
	struct named_range *range = first_above(map, definition.start);

	/* A list that is written whole says nothing of what happened since the one before. */
	if (range && range->start < definition.end && range->edition != map->edition)
		definition.earliest = MIN(definition.earliest, definition.reach);

	struct named_range defined = { definition.end,      definition.start,  definition.code,
				       definition.earliest, definition.latest, map->edition };

	if (!range || range->start != definition.start || range->end != definition.end) {
		if (!cut_out(map, definition.start, definition.end))
			defined.sure_from = definition.reach;
		insert(map, defined);
	} else if (repeats(range, &definition)) {
		range->edition = map->edition;
		definition.code = range->code;
	} else {
		*map->room += cost_of(range) - cost_of(&defined);
		jit_code_ref(defined.code);
		jit_code_unref(range->code);
		*range = defined;
	}
	if (map->listen)
		map->listen(map->context, &definition);
}

void code_map_begin_edition(struct code_map *map, uint64_t since)
{
	map->edition++;
	map->edition_since = since;
}

void code_map_inherit(struct code_map *map, const struct code_map *parent, uint64_t forked_at)
{
	for (GTreeNode *node = g_tree_node_first(parent->ranges); node && *map->room > 0;
	     node = g_tree_node_next(node)) {
		const struct named_range *range = g_tree_node_value(node);

		if (range->edition == parent->edition && MAX(range->earliest, range->sure_from) <= forked_at)
			insert(map, (struct named_range){
					    .end = range->end, .start = range->start, .code = range->code });
	}
}

struct jit_code *code_map_find(const struct code_map *map, uint64_t address, uint64_t time, bool *in_doubt)
{
	const struct named_range *range = first_above(map, address);

	if (!range || range->start > address ||
	    (range->edition != map->edition && time >= map->edition_since))
		return NULL;
	if (time >= range->sure_from)
		return range->code;
	*in_doubt = true;
	return NULL;
}

struct jit_code *code_map_last_at(const struct code_map *map, uint64_t address)
{
	const struct named_range *range = first_above(map, address);

	return range && range->start <= address ? range->code : NULL;
}
