#include "read/analysis/diff/libraries.h"

#include "base/hash.h"

/* Each of one side's is tried against each of the other's. */
#define MAX_ORPHANS 256

/* One side's libraries of one name. */
struct shelf {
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

struct stock {
	GPtrArray *shelves;
	GHashTable *by_name;
	GHashTable *builds;
	struct shelf **of_library;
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

static void shelf_destroy(struct shelf *shelf)
{
	g_hash_table_unref(shelf->builds);
	g_hash_table_unref(shelf->functions);
	g_free(shelf->stem);
	g_free(shelf);
}

static struct shelf *shelf_named(struct stock *stock, const char *name)
{
	struct shelf *shelf = g_hash_table_lookup(stock->by_name, name);

	if (shelf)
		return shelf;
	shelf = g_new(struct shelf, 1);
	*shelf = (struct shelf){ .name = name,
				 .stem = stem_of(name),
				 .builds = g_hash_table_new(hash_text, g_str_equal),
				 .functions = g_hash_table_new(hash_text, g_str_equal) };
	g_ptr_array_add(stock->shelves, shelf);
	g_hash_table_insert(stock->by_name, (char *)name, shelf);
	return shelf;
}

static struct shelf *shelf_of(struct stock *stock, const struct profile *profile, profile_id id,
			      bool nameless)
{
	if (stock->of_library[id])
		return stock->of_library[id];

	const struct profile_library *library = profile_library(profile, id);
	struct shelf *shelf = shelf_named(stock, nameless ? "" : name_or_unknown(profile, library->name));
	char *build_id = (char *)profile_string(profile, library->build_id);

	shelf->lacks_build_id |= !*build_id;
	if (*build_id) {
		g_hash_table_add(shelf->builds, build_id);
		g_hash_table_add(stock->builds, build_id);
	}
	return stock->of_library[id] = shelf;
}

static void shelve(struct shelf *shelf, const char *function, uint64_t weight)
{
	size_t sum = GPOINTER_TO_SIZE(g_hash_table_lookup(shelf->functions, function)) + weight;

	shelf->weight += weight;
	if (*function)
		g_hash_table_insert(shelf->functions, (char *)function, GSIZE_TO_POINTER(sum));
	else
		shelf->unnamed_weight += weight;
}

static void take_stock(struct stock *stock, const struct diff_samples *side, bool *sampled, bool nameless)
{
	const struct profile *profile = side->profile;
	g_autofree bool *used = g_new0(bool, profile_stack_end(profile));
	g_autofree uint64_t *weights = g_new0(uint64_t, profile_stack_end(profile));
	size_t count;
	const struct tally_entry *entries = tally_entries(side->tally, &count);

	*stock = (struct stock){ g_ptr_array_new_with_free_func((GDestroyNotify)shelf_destroy),
				 g_hash_table_new(hash_text, g_str_equal),
				 g_hash_table_new(hash_text, g_str_equal),
				 g_new0(struct shelf *, profile_library_end(profile)) };
	for (size_t i = 0; i < count; i++) {
		used[entries[i].stack] = true;
		weights[entries[i].stack] += entries[i].cost.weight;
	}
	/* A caller's id is lower than its callees'. */
	for (profile_id id = profile_stack_end(profile); id--;) {
		if (!used[id])
			continue;

		const struct profile_stack *stack = profile_stack(profile, id);
		const struct profile_location *location = profile_location(profile, stack->location);
		const struct profile_function *function = profile_function(profile, location->function);
		struct shelf *shelf = shelf_of(stock, profile, function->library, nameless);

		used[stack->caller] |= stack->caller != 0;
		sampled[location->function] = true;
		shelf->has_lines |= location->line != 0;
		shelve(shelf, profile_string(profile, function->name), weights[id]);
	}
}

static void stock_deinit(struct stock *stock)
{
	g_ptr_array_unref(stock->shelves);
	g_hash_table_unref(stock->by_name);
	g_hash_table_unref(stock->builds);
	g_free(stock->of_library);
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

static bool same_build(const struct shelf *old, const struct shelf *new)
{
	return count_common(old->builds, new->builds, NULL);
}

static bool same_stem(const struct shelf *old, const struct shelf *new)
{
	return *old->stem && g_str_equal(old->stem, new->stem);
}

static bool runs_mostly_in(const struct shelf *shelf, const struct shelf *other)
{
	uint64_t shared = 0;

	count_common(shelf->functions, other->functions, &shared);
	return shared > shelf->weight / 2;
}

/* One way is enough, since a regression may lie in a new function. */
static bool same_functions(const struct shelf *old, const struct shelf *new)
{
	return runs_mostly_in(old, new) || runs_mostly_in(new, old);
}

static int compare_weights(const void *left, const void *right)
{
	const struct shelf *a = *(struct shelf *const *)left, *b = *(struct shelf *const *)right;

	return (a->weight < b->weight) - (a->weight > b->weight) ?: strcmp(a->name, b->name);
}

/* The heaviest of those whose name the other side lacks. */
static GPtrArray *find_orphans(const struct stock *stock, const struct stock *other)
{
	GPtrArray *orphans = g_ptr_array_new();

	for (unsigned int i = 0; i < stock->shelves->len; i++) {
		struct shelf *shelf = stock->shelves->pdata[i];

		if (!g_hash_table_contains(other->by_name, shelf->name))
			g_ptr_array_add(orphans, shelf);
	}
	g_ptr_array_sort(orphans, compare_weights);
	g_ptr_array_set_size(orphans, MIN(orphans->len, MAX_ORPHANS));
	return orphans;
}

static struct family *find_kin(const struct shelf *old, const GPtrArray *orphans)
{
	static bool (*const signs[])(const struct shelf *, const struct shelf *) = { same_build, same_stem,
										     same_functions };

	for (size_t sign = 0; sign < G_N_ELEMENTS(signs); sign++) {
		for (unsigned int i = 0; i < orphans->len; i++) {
			const struct shelf *new = orphans->pdata[i];

			if (signs[sign](old, new))
				return new->family;
		}
	}
	return NULL;
}

static void pair_up(const struct stock *old, const struct stock *new)
{
	g_autoptr(GPtrArray) old_orphans = find_orphans(old, new);
	g_autoptr(GPtrArray) new_orphans = find_orphans(new, old);

	for (unsigned int i = 0; i < new->shelves->len; i++) {
		const struct shelf *shelf = new->shelves->pdata[i];
		struct shelf *namesake = g_hash_table_lookup(old->by_name, shelf->name);

		if (namesake)
			namesake->family = shelf->family;
	}
	for (unsigned int i = 0; i < old_orphans->len; i++) {
		struct shelf *shelf = old_orphans->pdata[i];

		shelf->family = find_kin(shelf, new_orphans);
	}
}

static void join_families(struct families *families, const struct stock stocks[DIFF_SIDES],
			  enum diff_side side)
{
	for (unsigned int i = 0; i < stocks[side].shelves->len; i++) {
		struct shelf *shelf = stocks[side].shelves->pdata[i];

		if (!shelf->family) {
			shelf->family = g_new0(struct family, 1);
			shelf->family->name = shelf->name;
			g_ptr_array_add(families->all, shelf->family);
		}
		shelf->family->present[side] = true;
		shelf->family->has_lines[side] |= shelf->has_lines;
		shelf->family->weight[side] += shelf->weight;
		shelf->family->unnamed_weight[side] += shelf->unnamed_weight;
		shelf->family->rebuilt |=
			shelf->lacks_build_id || count_common(shelf->builds, stocks[!side].builds, NULL) <
							 g_hash_table_size(shelf->builds);
	}
}

static bool lacks_libraries(const struct diff_samples *side)
{
	return !run_has(side->profile, profile_event(side->profile, tally_event(side->tally))->run, RUN_CODE);
}

void families_init(struct families *families, const struct diff_samples sides[DIFF_SIDES])
{
	struct stock stocks[DIFF_SIDES];

	families->all = g_ptr_array_new_with_free_func(g_free);
	families->nameless = lacks_libraries(&sides[DIFF_OLD]) || lacks_libraries(&sides[DIFF_NEW]);
	for (int side = 0; side < DIFF_SIDES; side++) {
		families->sampled[side] = g_new0(bool, profile_function_end(sides[side].profile));
		take_stock(&stocks[side], &sides[side], families->sampled[side], families->nameless);
	}
	join_families(families, stocks, DIFF_NEW);
	pair_up(&stocks[DIFF_OLD], &stocks[DIFF_NEW]);
	join_families(families, stocks, DIFF_OLD);
	for (int side = 0; side < DIFF_SIDES; side++) {
		profile_id end = profile_library_end(sides[side].profile);

		families->of_library[side] = g_new0(struct family *, end);
		for (profile_id id = 0; id < end; id++) {
			if (stocks[side].of_library[id])
				families->of_library[side][id] = stocks[side].of_library[id]->family;
		}
		stock_deinit(&stocks[side]);
	}
}

void families_deinit(struct families *families)
{
	for (int side = 0; side < DIFF_SIDES; side++) {
		g_free(families->of_library[side]);
		g_free(families->sampled[side]);
	}
	g_ptr_array_unref(families->all);
}
