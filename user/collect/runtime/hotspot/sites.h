/* All that has been learned of one address in a blob, so that each is studied only once. */
#pragma once

#include "collect/runtime/hotspot/code_cache.h"

struct code_site {
	struct blob *blob;
	uint64_t ip;
	bool interrupted;
	/* The compiler recorded the state here, so the frame has its usual size. */
	bool is_safepoint;
	/* Unless it was interrupted: a frame can return here. */
	bool is_return;
	/* Unless it is a safepoint. */
	struct stack_moves moves;
	/* Its place may lack the methods that are inlined here. */
	bool lacks_scopes;
	/* NULL until site_frame_info(). */
	struct routine *routine;

	/* The rest is private. */
	struct frame_info *info;
	uint64_t described_at;
	struct frame_evidence *evidence;
};

/* Unless the code was @interrupted, @ip is a return address. It lasts as long as @blob. */
struct code_site *site_at(struct jvm *jvm, struct blob *blob, uint64_t ip, bool interrupted);

/* The site owns the result. With @has_tick, the tick at hand is in this very code. */
struct frame_info *site_frame_info(struct jvm *jvm, struct code_site *site, bool has_tick);

/* What a path through the code from here says of the frame. It is slow the first time. */
const struct frame_evidence *site_evidence(struct jvm *jvm, struct code_site *site);

/* Whether it is in the prologue of a compiled method, or before that. */
bool site_is_in_prologue(const struct code_site *site);
