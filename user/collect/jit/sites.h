/*
 * A map may name code long after it was sampled, or show that a name was wrong. So each site, which is an
 * address at which one process's generated code was sampled, has a location of its own in the profile.
 * Publishing a site amends that location: late news can give its ticks a name, or take a wrong one away, and
 * change no other tick. When other code takes the address, the site is retired with the name that it has, and
 * a new site begins.
 */
#pragma once

#include "collect/jit/code_check.h"

struct sites {
	struct profile *profile;
	uint64_t generation; /* how many profiles came before */
	/* The function of ticks that have no name so far. */
	profile_id unnamed;
	struct code_check check;
	GTree *by_address;
	/* Those whose location is out of date. */
	GHashTable *changed;
	/* Those whose name is withheld until more of their map has been written. */
	GHashTable *withheld;
	/* The maps have been read further since the withheld sites were last published. */
	bool may_trust_more;
};

/* The caller fills in the dialect and the process of @check. */
void sites_init(struct sites *sites, struct profile *profile);
void sites_deinit(struct sites *sites);

/* Forgets every site, and the explanation. */
void sites_move(struct sites *sites, struct profile *profile, uint64_t generation);

/* The location of a tick at @address, where the maps have @codes. It has its name after sites_publish(). */
profile_id sites_visit(struct sites *sites, uint64_t address, uint64_t time,
		       struct jit_code *const codes[SOURCE_COUNT]);

/* Likewise for a tick in @occupant. Only an entry that describes that names it, whenever it was written. */
profile_id sites_visit_occupant(struct sites *sites, uint64_t address, uint64_t time,
				struct jit_code *const codes[SOURCE_COUNT], struct occupant *occupant);

/* Call it whenever the maps have been read. */
void sites_note_progress(struct sites *sites, const struct map_progress *progress);

/* A code_listener for the maps of the process. @context is its struct sites. */
void sites_on_definition(void *context, const struct definition *news);

/* @source can no longer say what ran after @time. */
void sites_distrust(struct sites *sites, enum map_source source, uint64_t time);

/* Sets the sentences that say why ticks have no name, and what to do. */
void sites_explain(struct sites *sites, const char *explanation);

bool sites_need_publishing(const struct sites *sites);
void sites_publish(struct sites *sites);

/* The location of all ticks with that doubt. */
profile_id location_in_doubt(const struct sites *sites, enum doubt doubt);
