#include "read/analysis/diff/libraries.h"

#include "base/hash.h"

/*
 * An orphan is a library whose name the other side lacks. Each orphan of one side is tried against each of
 * the other's, so their number is limited.
 */
#define MAX_ORPHANS 256

/* One side's libraries of one name. */
struct library_group {
	const char *name;
	char *stem;
	GHashTable *builds;
	GHashTable *functions; /* from each name to its self weight */
	uint64_t weight;
	uint64_t unnamed_weight;
	bool has_lines;
	bool lacks_build_id;
	struct family *family;
};

struct inventory {
	GPtrArray *groups;
	GHashTable *by_name;
	GHashTable *builds;
	struct library_group **of_library;
};

/* "libssl.so.1.1" and "libssl.so.3" are both "libsslso". */
static char *stem_of(const char *name)
{
	GString *stem = g_string_new(NULL);

	for (; *name; name++) {
		if (!strchr(G_CSET_DIGITS ".-_", *name))
			g_string_append_c(stem, *name);
	}
	return g_string_free(stem, FALSE);
}

static void group_destroy(struct library_group *group)
{
	g_hash_table_unref(group->builds);
	g_hash_table_unref(group->functions);
	g_free(group->stem);
	g_free(group);
}

static struct library_group *group_of(struct inventory *inventory, const struct profile *profile,
				      profile_id id, bool nameless)
{
	if (inventory->of_library[id])
		return inventory->of_library[id];

	const struct profile_library *library = profile_library(profile, id);
	const char *name = nameless ? "" : name_or_unknown(profile, library->name);
	struct library_group *group = g_hash_table_lookup(inventory->by_name, name);
	char *build_id = (char *)profile_string(profile, library->build_id);

	if (!group) {
		group = g_new(struct library_group, 1);
		*group = (struct library_group){ .name = name,
						 .stem = stem_of(name),
						 .builds = g_hash_table_new(hash_text, g_str_equal),
						 .functions = g_hash_table_new(hash_text, g_str_equal) };
		g_ptr_array_add(inventory->groups, group);
		g_hash_table_insert(inventory->by_name, (char *)name, group);
	}
	group->lacks_build_id |= !*build_id;
	if (*build_id) {
		g_hash_table_add(group->builds, build_id);
		g_hash_table_add(inventory->builds, build_id);
	}
	return inventory->of_library[id] = group;
}

static void group_add(struct library_group *group, const char *function, uint64_t weight)
{
	size_t sum = GPOINTER_TO_SIZE(g_hash_table_lookup(group->functions, function)) + weight;

	group->weight += weight;
	if (*function)
		g_hash_table_insert(group->functions, (char *)function, GSIZE_TO_POINTER(sum));
	else
		group->unnamed_weight += weight;
}

static void inventory_init(struct inventory *inventory, const struct diff_samples *side, bool *sampled,
			   bool nameless)
{
	const struct profile *profile = side->profile;
	g_autofree bool *used = g_new0(bool, profile_stack_end(profile));
	g_autofree uint64_t *weights = g_new0(uint64_t, profile_stack_end(profile));
	size_t count;

	*inventory = (struct inventory){ g_ptr_array_new_with_free_func((GDestroyNotify)group_destroy),
					 g_hash_table_new(hash_text, g_str_equal),
					 g_hash_table_new(hash_text, g_str_equal),
					 g_new0(struct library_group *, profile_library_end(profile)) };
	for (const struct tally_entry *entry = tally_entries(side->tally, &count); count--; entry++) {
		used[entry->stack] = true;
		weights[entry->stack] += entry->cost.weight;
	}
	/* A caller's id is lower than its callees'. */
	for (profile_id id = profile_stack_end(profile); id--;) {
		if (!used[id])
			continue;

		const struct profile_stack *stack = profile_stack(profile, id);
		const struct profile_location *location = profile_location(profile, stack->location);
		const struct profile_function *function = profile_function(profile, location->function);
		struct library_group *group = group_of(inventory, profile, function->library, nameless);

		used[stack->caller] |= stack->caller != 0;
		sampled[location->function] = true;
		group->has_lines |= location->line != 0;
		group_add(group, profile_string(profile, function->name), weights[id]);
	}
}

static void inventory_deinit(struct inventory *inventory)
{
	g_ptr_array_unref(inventory->groups);
	g_hash_table_unref(inventory->by_name);
	g_hash_table_unref(inventory->builds);
	g_free(inventory->of_library);
}

/* How many keys of @keys are in @among. @sum, if not NULL, gains their values. */
static size_t count_common(GHashTable *keys, GHashTable *among, uint64_t *sum)
{
	GHashTableIter iterator;
	void *key, *value;
	size_t common = 0;

	for (g_hash_table_iter_init(&iterator, keys); g_hash_table_iter_next(&iterator, &key, &value);) {
		if (!g_hash_table_contains(among, key))
			continue;
		common++;
		if (sum)
			*sum += GPOINTER_TO_SIZE(value);
	}
	return common;
}

static bool same_build(const struct library_group *old, const struct library_group *new)
{
	return count_common(old->builds, new->builds, NULL);
}

static bool same_stem(const struct library_group *old, const struct library_group *new)
{
	return *old->stem && g_str_equal(old->stem, new->stem);
}

static bool runs_mostly_in(const struct library_group *group, const struct library_group *other)
{
	uint64_t shared = 0;

	count_common(group->functions, other->functions, &shared);
	return shared > group->weight / 2;
}

/*
 * It is enough that one side runs mostly in the other's functions, since a regression may lie in a new one.
 */
static bool same_functions(const struct library_group *old, const struct library_group *new)
{
	return runs_mostly_in(old, new) || runs_mostly_in(new, old);
}

static int compare_weights(const void *left, const void *right)
{
	const struct library_group *a = *(struct library_group *const *)left,
				   *b = *(struct library_group *const *)right;

	return (a->weight < b->weight) - (a->weight > b->weight) ?: strcmp(a->name, b->name);
}

/* The heaviest orphans of @inventory. */
static GPtrArray *find_orphans(const struct inventory *inventory, const struct inventory *other)
{
	GPtrArray *orphans = g_ptr_array_new();

	for (unsigned int i = 0; i < inventory->groups->len; i++) {
		struct library_group *group = inventory->groups->pdata[i];

		if (!g_hash_table_contains(other->by_name, group->name))
			g_ptr_array_add(orphans, group);
	}
	g_ptr_array_sort(orphans, compare_weights);
	g_ptr_array_set_size(orphans, MIN(orphans->len, MAX_ORPHANS));
	return orphans;
}

static struct family *find_kin(const struct library_group *old, const GPtrArray *orphans)
{
	static bool (*const signs[])(const struct library_group *,
				     const struct library_group *) = { same_build, same_stem,
								       same_functions };

	for (size_t sign = 0; sign < G_N_ELEMENTS(signs); sign++) {
		for (unsigned int i = 0; i < orphans->len; i++) {
			const struct library_group *new = orphans->pdata[i];

			if (signs[sign](old, new))
				return new->family;
		}
	}
	return NULL;
}

static void pair_up(const struct inventory *old, const struct inventory *new)
{
	g_autoptr(GPtrArray) old_orphans = find_orphans(old, new);
	g_autoptr(GPtrArray) new_orphans = find_orphans(new, old);

	for (unsigned int i = 0; i < new->groups->len; i++) {
		const struct library_group *group = new->groups->pdata[i];
		struct library_group *namesake = g_hash_table_lookup(old->by_name, group->name);

		if (namesake)
			namesake->family = group->family;
	}
	for (unsigned int i = 0; i < old_orphans->len; i++) {
		struct library_group *group = old_orphans->pdata[i];

		group->family = find_kin(group, new_orphans);
	}
}

static struct family *add_family(struct families *families, const char *name)
{
	struct family *family = g_new0(struct family, 1);

	family->name = name;
	g_ptr_array_add(families->all, family);
	return family;
}

static void join_families(struct families *families, const struct inventory inventories[DIFF_SIDES],
			  enum diff_side side)
{
	for (unsigned int i = 0; i < inventories[side].groups->len; i++) {
		struct library_group *group = inventories[side].groups->pdata[i];

		group->family = group->family ?: add_family(families, group->name);
		g_hash_table_insert(families->by_name[side], (char *)group->name, group->family);
		group->family->present[side] = true;
		group->family->has_lines[side] |= group->has_lines;
		group->family->weight[side] += group->weight;
		group->family->unnamed_weight[side] += group->unnamed_weight;
		group->family->rebuilt |= group->lacks_build_id ||
					  count_common(group->builds, inventories[!side].builds, NULL) <
						  g_hash_table_size(group->builds);
	}
}

static bool lacks_libraries(const struct diff_samples *side)
{
	return !run_has(side->profile, profile_event(side->profile, tally_event(side->tally))->run, RUN_CODE);
}

void families_init(struct families *families, const struct diff_samples sides[DIFF_SIDES])
{
	struct inventory inventories[DIFF_SIDES];

	families->all = g_ptr_array_new_with_free_func(g_free);
	families->nameless = lacks_libraries(&sides[DIFF_OLD]) || lacks_libraries(&sides[DIFF_NEW]);
	for (int side = 0; side < DIFF_SIDES; side++) {
		families->by_name[side] = g_hash_table_new(hash_text, g_str_equal);
		families->sampled[side] = g_new0(bool, profile_function_end(sides[side].profile));
		inventory_init(&inventories[side], &sides[side], families->sampled[side], families->nameless);
	}
	join_families(families, inventories, DIFF_NEW);
	pair_up(&inventories[DIFF_OLD], &inventories[DIFF_NEW]);
	join_families(families, inventories, DIFF_OLD);
	for (int side = 0; side < DIFF_SIDES; side++) {
		profile_id end = profile_library_end(sides[side].profile);

		families->of_library[side] = g_new0(struct family *, end);
		for (profile_id id = 0; id < end; id++) {
			if (inventories[side].of_library[id])
				families->of_library[side][id] = inventories[side].of_library[id]->family;
		}
		inventory_deinit(&inventories[side]);
	}
}

struct family *families_named(struct families *families, enum diff_side side, const char *name)
{
	struct family *family = g_hash_table_lookup(families->by_name[side], name) ?: g_hash_table_lookup(families->by_name[!side], name) ?: add_family(families, name);

	g_hash_table_insert(families->by_name[side], (char *)name, family);
	return family;
}

void families_deinit(struct families *families)
{
	for (int side = 0; side < DIFF_SIDES; side++) {
		g_hash_table_unref(families->by_name[side]);
		g_free(families->of_library[side]);
		g_free(families->sampled[side]);
	}
	g_ptr_array_unref(families->all);
}
