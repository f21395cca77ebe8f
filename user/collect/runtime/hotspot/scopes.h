/*
 * Finds the inlined methods and the source lines at an address of a compiled method.
 *
 * The compilers record a chain of scopes, each a method and a bytecode index, at certain points of the code.
 * By default these are only calls and safepoints, so for an address between two points only the scopes that
 * both share are certain.
 */
#pragma once

#include "collect/runtime/hotspot/code_cache.h"

/* The innermost scope that the compiler recorded at exactly @address, or 0. */
uint32_t scope_at(struct jvm *jvm, const struct blob_header *header, uint64_t address);

/*
 * Fills @chain with the scopes that are certain, perhaps none, for the instruction that ends at @address or,
 * if it was @interrupted, starts there. The strings last as long as the JVM's methods. Fails if the records
 * cannot be read or are not plausible.
 */
bool scopes_at(struct jvm *jvm, const struct blob *blob, uint64_t address, bool interrupted,
	       struct source_chain *chain);
