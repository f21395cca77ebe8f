/*
 * The addresses at which one process's generated code was sampled. Each has a location of its own, so news
 * that comes late can give its ticks a name, or take a wrong one away, and change no other tick.
 */
#pragma once

#include "collect/jit/code_check.h"

struct sites {
	struct profile *profile;
	uint64_t generation; /* how many profiles came before */
	const struct jit_dialect *dialect;
	/* The function of ticks that have no name so far. */
	profile_id unnamed;
	/* For code that no jitdump holds. */
	struct live_code live;
	struct code_check check;
	GTree *by_address;
	/* Those whose location is out of date. */
	GHashTable *changed;
	/* Those whose name is withheld until more of their map has been written. */
	GHashTable *withheld;
	bool may_trust_more;
};

/* @sites must not move. */
void sites_init(struct sites *sites, struct profile *profile);
void sites_deinit(struct sites *sites);

/* Forgets every site, and the explanation. */
void sites_move(struct sites *sites, struct profile *profile, uint64_t generation);

/* The location of a tick at @address, where the maps have @codes. It has its name after sites_publish(). */
profile_id sites_visit(struct sites *sites, uint64_t address, uint64_t time,
		       struct jit_code *const codes[SOURCE_COUNT]);

/* Likewise for a tick in an @occupant. Only an entry that describes it names the tick, whenever it was
 * written. */
profile_id sites_visit_occupant(struct sites *sites, uint64_t address, uint64_t time,
				struct jit_code *const codes[SOURCE_COUNT], struct occupant *occupant);

/* Call it whenever the maps have been read. */
void sites_note_progress(struct sites *sites, const struct map_progress *progress);

void sites_on_definition(struct sites *sites, enum map_source source, const struct definition *definition);

/* @source can no longer say what ran after @time. */
void sites_distrust(struct sites *sites, enum map_source source, uint64_t time);

/* Sets the sentences that say why ticks have no name, and what to do. */
void sites_explain(struct sites *sites, const char *explanation);

bool sites_need_publishing(const struct sites *sites);
void sites_publish(struct sites *sites);

/* The location of all ticks with that doubt. */
profile_id location_in_doubt(const struct sites *sites, enum doubt doubt);
