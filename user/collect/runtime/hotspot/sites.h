/*
 * Caches what is known about each address in a blob at which a frame was seen.
 *
 * Such an address is a site. Finding its inlined methods and the state of its frame takes many reads of the
 * JVM's memory, so it is done once for each.
 */
#pragma once

#include "collect/runtime/hotspot/code_cache.h"

struct code_site {
	struct blob *blob;
	uint64_t ip;
	bool interrupted;
	/* The compiler recorded the state here, so the frame has its usual size. */
	bool is_safepoint;
	/* A call can return here. It is not set for a site that was interrupted. */
	bool is_return;
	/* How the instructions ahead move the stack pointer. It is not set for a safepoint. */
	struct stack_moves moves;
	/* Its frame info may lack the methods that are inlined here. */
	bool lacks_scopes;
	/* NULL until site_frame_info(). */
	struct routine *routine;

	/* The rest is private. */
	struct frame_info *info;
	uint64_t described_at;
	struct frame_evidence *evidence;
};

/* @ip is a return address unless the code was @interrupted. The site lasts as long as @blob. */
struct code_site *site_at(struct jvm *jvm, struct blob *blob, uint64_t ip, bool interrupted);

/* The site owns the result. @has_tick says that the site is the leaf of the current tick. */
struct frame_info *site_frame_info(struct jvm *jvm, struct code_site *site, bool has_tick);

/* What the instructions from here to a return say about the frame. The first call is slow. */
const struct frame_evidence *site_evidence(struct jvm *jvm, struct code_site *site);

/* Whether it is in the prologue of a compiled method, or before that. */
bool site_is_in_prologue(const struct code_site *site);
