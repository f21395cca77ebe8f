/*
 * A limit on the memory that the tables of all files take together. Each binary has an owner, who may hold
 * half of what the other owners leave, so nobody's files can use it all up. Any thread may use a budget.
 */
#pragma once

#include "binary/binary.h"

/* A budget is static, and needs only its limit set. */
struct budget {
	size_t limit;
	GMutex lock;
	size_t used;
	GHashTable *by_owner;
};

/* The part of a budget that one table holds. A claim of all zeros is empty. */
struct claim {
	struct budget *budget;
	uint64_t owner;
	size_t bytes;
};

/* The most that @binary could claim now. */
size_t budget_room(struct budget *budget, const struct binary *binary);

/* Sets *@claim, which must be empty, if there is room. */
bool budget_claim(struct budget *budget, const struct binary *binary, size_t bytes, struct claim *claim);
void claim_release(struct claim *claim);
