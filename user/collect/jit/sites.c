#include "collect/jit/sites.h"

#include <zlib.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/search.h"
#include "collect/jit/jitdump.h"
#include "disassembly/instruction_set.h"
#include "profile/frame_info.h"

#define MAX_LIVE_CODE_BYTES (8 << 20)
/* Later than this after a tick, or after the news that named it, other code may be in its place. */
#define MAX_LIVE_DELAY_NS NS_PER_SECOND
/* Code that is sampled at this many addresses is hot enough to get a line for every instruction. */
#define SITES_OF_HOT_CODE 3

struct site {
	uint64_t address;
	/* Of its ticks. */
	uint64_t first;
	uint64_t last;
	profile_id location;
	struct jit_code *codes[SOURCE_COUNT];
	/* The latest time of the definition that named it in hindsight, or 0. */
	uint64_t hindsight;
	/* From code_check_find_change(), if it @is_checked with these codes. */
	uint64_t changed_at;
	bool is_checked;
	/* NULL, or the occupant that its ticks were in. Then its bytes are not checked. */
	struct occupant *occupant;
};

static const char *const usual_doubts[DOUBT_COUNT] = {
	[DOUBT_REPLACED] = "It replaced other code, and its map does not say just when. A jitdump that is "
			   "written at once, on the monotonic clock, does.",
	[DOUBT_CHANGED] = "It may have replaced other code, and its map did not say so in time. Have its "
			  "runtime write and flush each line or record before the code runs.",
};

static struct profile_location in_doubt(const struct sites *sites, enum doubt doubt)
{
	const char *why = sites->check.dialect->doubts[doubt] ?: usual_doubts[doubt];

	return (struct profile_location){ .function = generated_function(sites->profile, NULL, TIER_UNKNOWN,
									 why) };
}

profile_id location_in_doubt(const struct sites *sites, enum doubt doubt)
{
	struct profile_location location = in_doubt(sites, doubt);

	return profile_add_location(sites->profile, &location);
}

static void free_site(void *data)
{
	struct site *site = data;

	for (enum map_source source = 0; source < SOURCE_COUNT; source++)
		jit_code_unref(site->codes[source]);
	if (site->occupant)
		site->occupant->ops->unref(site->occupant);
	g_free(site);
}

void sites_init(struct sites *sites, struct profile *profile)
{
	*sites = (struct sites){ .profile = profile,
				 .by_address = g_tree_new_full(compare_addresses, NULL, NULL, free_site),
				 .changed = g_hash_table_new(NULL, NULL),
				 .withheld = g_hash_table_new(NULL, NULL) };
}

void sites_deinit(struct sites *sites)
{
	live_code_deinit(&sites->check.live);
	g_hash_table_unref(sites->withheld);
	g_hash_table_unref(sites->changed);
	g_tree_unref(sites->by_address);
}

void sites_move(struct sites *sites, struct profile *profile, uint64_t generation)
{
	g_hash_table_remove_all(sites->changed);
	g_hash_table_remove_all(sites->withheld);
	g_tree_remove_all(sites->by_address);
	sites->profile = profile;
	sites->generation = generation;
	sites->unnamed = 0;
}

static GBytes *read_live(struct sites *sites, const struct site *site, const struct jit_code *code)
{
	if (code->size > PROFILE_MAX_CODE ||
	    profile_code_bytes(sites->profile) + code->size > MAX_LIVE_CODE_BYTES ||
	    monotonic_ns() > MAX(site->last, site->hindsight) + MAX_LIVE_DELAY_NS)
		return NULL;
	return live_code_read(&sites->check.live, code->start, code->size);
}

static profile_id add_function(struct profile *profile, const struct jit_dialect *dialect, const char *name)
{
	enum code_tier tier = dialect->tier ? dialect->tier(name) : TIER_UNKNOWN;
	struct runtime_function *function = dialect->describe ? dialect->describe(name) : NULL;

	if (!function)
		return generated_function(profile, name, tier, NULL);
	function->tier = tier;

	profile_id id = runtime_function_add(profile, function);

	runtime_function_unref(function);
	return id;
}

/* All compilations under one name are one function. Each lies at an offset that its contents decide. */
static void add_to_profile(struct sites *sites, const struct site *site, struct jit_code *code,
			   bool is_current)
{
	struct profile *profile = sites->profile;
	g_autoptr(GBytes) bytes = jitdump_code_bytes(code, PROFILE_MAX_CODE)
					  ?: (is_current ? read_live(sites, site, code) : NULL);
	uint64_t compilation = bytes ? crc32(0, g_bytes_get_data(bytes, NULL), code->size) : code->size;

	code->function = add_function(profile, sites->check.dialect, code->name);
	code->generation = sites->generation;
	code->sites_with_lines = 0;
	code->offset_in_function = compilation_offset(compilation);
	code->piece = store_generated_code(profile, code->function, code->offset_in_function, bytes);
}

static profile_id line_at(struct profile *profile, const GArray *lines, uint64_t offset)
{
	const struct jit_line *all = (const struct jit_line *)lines->data;
	size_t passed = COUNT_UP_TO(all, lines->len, offset, offset);

	if (!passed)
		return 0;

	struct profile_line line = { .file = profile_add_string(profile, all[passed - 1].file),
				     .number = all[passed - 1].number };

	return line.file ? profile_add_line(profile, &line) : 0;
}

static void locate_every_instruction(struct profile *profile, const struct jit_code *code,
				     const GArray *lines)
{
	const struct instruction_set *set = instruction_set_for(arch_elf_machine);
	struct profile_code piece = *profile_code(profile, code->piece);

	for (uint64_t at = 0; at < piece.size; at += set->measure(piece.bytes + at, piece.size - at).size) {
		struct profile_location location = { code->function, line_at(profile, lines, at),
						     piece.offset + at };

		if (location.line)
			profile_add_location(profile, &location);
	}
}

static profile_id line_of(const struct sites *sites, struct jit_code *code, uint64_t offset)
{
	if (sites->check.dialect->has_lines_only_if_optimised &&
	    profile_function(sites->profile, code->function)->tier != TIER_OPTIMISED)
		return 0;

	g_autoptr(GBytes) owner = NULL;
	g_autoptr(GArray) lines = jitdump_lines(code, sites->check.dialect->line_skew, &owner);

	if (!lines)
		return 0;
	if (++code->sites_with_lines == SITES_OF_HOT_CODE)
		locate_every_instruction(sites->profile, code, lines);
	return line_at(sites->profile, lines, offset);
}

/* A jitdump says more. But it is often buffered, so where the two disagree the perf map is the newer. */
static struct jit_code *best_code(const struct site *site)
{
	struct jit_code *mapped = site->codes[SOURCE_PERF_MAP], *dumped = site->codes[SOURCE_JITDUMP];

	if (!mapped || !dumped)
		return mapped ?: dumped;
	return mapped->start == dumped->start && g_str_equal(mapped->name, dumped->name) ? dumped : mapped;
}

static bool is_trusted(struct sites *sites, struct site *site)
{
	struct checked_tick last = { site->address, site->last, site->codes, true };

	if (site->occupant || !best_code(site))
		return true;
	if (!site->is_checked)
		site->changed_at = code_check_find_change(&sites->check, last);
	site->is_checked = true;
	return code_check_trusts(&sites->check, last, site->changed_at);
}

/* Without @is_current the code has been replaced, so its bytes are not read from the process. */
static void publish(struct sites *sites, struct site *site, bool is_current)
{
	struct jit_code *code = best_code(site);
	struct profile_location location = { .function = sites->unnamed };

	g_hash_table_remove(sites->withheld, site);
	if (!is_trusted(sites, site)) {
		location = in_doubt(sites, DOUBT_CHANGED);
		g_hash_table_add(sites->withheld, site);
	} else if (code) {
		uint64_t offset = site->address - code->start;

		if (!code->function || code->generation != sites->generation)
			add_to_profile(sites, site, code, is_current);
		location = (struct profile_location){ code->function, line_of(sites, code, offset),
						      code->offset_in_function + offset };
	}
	profile_amend_location(sites->profile, site->location, &location);
}

static void forget(struct sites *sites, struct site *site)
{
	g_hash_table_remove(sites->changed, site);
	g_hash_table_remove(sites->withheld, site);
	g_tree_remove(sites->by_address, site);
}

/* Its ticks keep the name that they have, for good. */
static void retire(struct sites *sites, struct site *site)
{
	if (g_hash_table_contains(sites->changed, site) || g_hash_table_contains(sites->withheld, site))
		publish(sites, site, false);
	forget(sites, site);
}

static void retire_in_doubt(struct sites *sites, struct site *site, enum doubt doubt)
{
	struct profile_location location = in_doubt(sites, doubt);

	profile_amend_location(sites->profile, site->location, &location);
	forget(sites, site);
}

static void set_code(struct sites *sites, struct site *site, enum map_source source, struct jit_code *code)
{
	jit_code_ref(code);
	jit_code_unref(site->codes[source]);
	site->codes[source] = code;
	site->changed_at = 0;
	site->is_checked = false;
	g_hash_table_add(sites->changed, site);
}

static profile_id add_tick(struct site *site, uint64_t time)
{
	site->first = MIN(site->first, time);
	site->last = MAX(site->last, time);
	return site->location;
}

/* The new site replaces @earlier, which may be NULL. */
static struct site *add_site(struct sites *sites, struct site *earlier, uint64_t address, uint64_t time)
{
	struct site *site = g_new(struct site, 1);

	if (earlier && earlier->occupant && !best_code(earlier))
		retire_in_doubt(sites, earlier, DOUBT_FREED);
	else if (earlier)
		retire(sites, earlier);
	*site = (struct site){
		.address = address,
		.first = time,
		.last = time,
		.location = profile_add_own_location(
			sites->profile, &(struct profile_location){ .function = sites->unnamed }),
	};
	g_tree_insert(sites->by_address, site, site);
	g_hash_table_add(sites->changed, site);
	return site;
}

profile_id sites_visit(struct sites *sites, uint64_t address, uint64_t time,
		       struct jit_code *const codes[SOURCE_COUNT])
{
	struct site *site = g_tree_lookup(sites->by_address, &address);
	bool has_same_codes = site && !site->occupant && memcmp(site->codes, codes, sizeof(site->codes)) == 0;
	uint64_t changed_at =
		code_check_find_change(&sites->check, (struct checked_tick){ address, time, codes, false });
	/* The records still to come will say which code each tick was in, however often its bytes change. */
	bool awaits_times = sites->check.progress.has_timed_dump && !codes[SOURCE_PERF_MAP];

	if (changed_at > time && !awaits_times)
		return location_in_doubt(sites, DOUBT_CHANGED);
	if (has_same_codes && changed_at <= site->changed_at)
		return add_tick(site, time);
	if (has_same_codes && awaits_times && site->changed_at) {
		g_hash_table_add(sites->changed, site);
	} else {
		site = add_site(sites, site, address, time);
		for (enum map_source source = 0; source < SOURCE_COUNT; source++)
			set_code(sites, site, source, codes[source]);
	}
	site->changed_at = changed_at;
	site->is_checked = true;
	return add_tick(site, time);
}

static bool describes(const struct jit_code *code, const struct occupant *occupant)
{
	return code &&
	       occupant->ops->is_listed_as(occupant, code->start, code->start + code->size, code->name);
}

profile_id sites_visit_occupant(struct sites *sites, uint64_t address, uint64_t time,
				struct jit_code *const codes[SOURCE_COUNT], struct occupant *occupant)
{
	struct site *site = g_tree_lookup(sites->by_address, &address);

	if (site && site->occupant == occupant)
		return add_tick(site, time);
	site = add_site(sites, site, address, time);
	site->occupant = g_rc_box_acquire(occupant);
	for (enum map_source source = 0; source < SOURCE_COUNT; source++)
		if (describes(codes[source], occupant))
			set_code(sites, site, source, codes[source]);
	return site->location;
}

void sites_note_progress(struct sites *sites, const struct map_progress *progress)
{
	struct map_progress *known = &sites->check.progress;
	bool has_moved =
		known->dump_is_torn != progress->dump_is_torn ||
		memcmp(known->complete_until, progress->complete_until, sizeof(known->complete_until)) != 0;

	*known = *progress;
	sites->may_trust_more |= has_moved;
}

static void name_in_hindsight(struct sites *sites, struct site *site, const struct definition *news)
{
	set_code(sites, site, news->source, news->code);
	site->hindsight = news->latest;
}

/* The ticks have no name from that source, or one that the code's bytes have shown to be out of date. */
static void reconsider_nameless(struct sites *sites, struct site *site, const struct definition *news)
{
	if (site->first >= news->reach &&
	    code_check_was_there(&sites->check, news, site->address, site->first))
		name_in_hindsight(sites, site, news);
	else if (site->codes[news->source])
		retire_in_doubt(sites, site, DOUBT_CHANGED);
	else
		retire(sites, site);
}

/* Decides what a definition that covers the address of @site means for the ticks that it has had. */
static void reconsider(struct sites *sites, struct site *site, const struct definition *news)
{
	if (site->occupant) {
		if (describes(news->code, site->occupant))
			name_in_hindsight(sites, site, news);
	} else if (site->codes[news->source] == news->code || site->first >= news->latest) {
		set_code(sites, site, news->source, news->code);
	} else if (!site->codes[news->source] ||
		   (!news->is_timed && site->changed_at && !is_trusted(sites, site))) {
		reconsider_nameless(sites, site, news);
	} else if (site->last <= news->earliest && site->hindsight != news->latest) {
		retire(sites, site);
	} else {
		/* Its ticks span the change, or a late map has two names for them. */
		retire_in_doubt(sites, site, DOUBT_REPLACED);
	}
}

static struct site *first_from(const struct sites *sites, uint64_t address)
{
	GTreeNode *node = g_tree_lower_bound(sites->by_address, &address);

	return node ? g_tree_node_value(node) : NULL;
}

void sites_on_definition(void *context, const struct definition *news)
{
	struct sites *sites = context;
	uint64_t next = news->start;

	if (news->is_timed) {
		sites->check.progress.complete_until[news->source] = news->latest;
		sites->may_trust_more = true;
	}
	/* A line that is repeated may be for a new compilation. */
	if (news->code) {
		news->code->first_read_at = 0;
		news->code->began_in_doubt = false;
	}
	for (struct site *site; (site = first_from(sites, next)) && site->address < news->end;) {
		next = site->address + 1;
		reconsider(sites, site, news);
	}
}

void sites_distrust(struct sites *sites, enum map_source source, uint64_t time)
{
	for (GTreeNode *node = g_tree_node_first(sites->by_address); node; node = g_tree_node_next(node)) {
		struct site *site = g_tree_node_value(node);

		if (!site->occupant && (site->last > time || site->hindsight > time))
			set_code(sites, site, source, NULL);
	}
}

void sites_explain(struct sites *sites, const char *explanation)
{
	profile_id unnamed = generated_function(sites->profile, NULL, TIER_UNKNOWN, explanation);

	if (unnamed == sites->unnamed)
		return;
	sites->unnamed = unnamed;
	for (GTreeNode *node = g_tree_node_first(sites->by_address); node; node = g_tree_node_next(node))
		if (!best_code(g_tree_node_value(node)))
			g_hash_table_add(sites->changed, g_tree_node_value(node));
}

bool sites_need_publishing(const struct sites *sites)
{
	return g_hash_table_size(sites->changed) ||
	       (sites->may_trust_more && g_hash_table_size(sites->withheld));
}

void sites_publish(struct sites *sites)
{
	GHashTableIter each;
	void *site;

	for (g_hash_table_iter_init(&each, sites->withheld);
	     sites->may_trust_more && g_hash_table_iter_next(&each, &site, NULL);)
		g_hash_table_add(sites->changed, site);
	sites->may_trust_more = false;
	for (g_hash_table_iter_init(&each, sites->changed); g_hash_table_iter_next(&each, &site, NULL);)
		publish(sites, site, true);
	g_hash_table_remove_all(sites->changed);
}
