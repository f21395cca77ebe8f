/* What a compiled method records of its source: at calls and safepoints, the inlined methods and their lines.
 */
#pragma once

#include "collect/runtime/hotspot/code_cache.h"

/* Whether the compiler recorded the state at just this address. */
bool has_scope_at(struct jvm *jvm, const struct blob *blob, uint64_t address);

/*
 * Fills @chain with as much as the records prove of the code that ends at @address, or with @interrupted
 * starts there. That may be nothing. Its strings last as long as the JVM's methods. False if the records
 * cannot be read or make no sense.
 */
bool scopes_at(struct jvm *jvm, const struct blob *blob, uint64_t address, bool interrupted,
	       struct source_chain *chain);
