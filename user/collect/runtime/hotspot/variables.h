/* The variables of libjvm that its own tables leave out, and only its symbol table leads to. */
#pragma once

#include "binary/binary.h"
#include "rule_cache.h"

/* The counts that HotSpot raises whenever it may free something. See eras.h. */
enum epoch_kind {
	CODE_EPOCH,
	CLASS_EPOCH,
	EPOCH_KINDS
};

_Static_assert(EPOCH_KINDS <= WATCHED_WORDS, "the kernel reads each of them at a tick");

/* Their addresses in the process. One that is missing is 0. */
struct jvm_variables {
	uint64_t epochs[EPOCH_KINDS];
	/* No addresses, but the values that those start with. */
	uint64_t first_epochs[EPOCH_KINDS];
	uint64_t redefinitions;
	uint64_t safepoints;
	uint64_t system_loader;
	uint64_t stub_list;
	uint64_t debug_non_safepoints;
};

struct jvm_variables jvm_variables_find(const struct binary *binary, uint64_t bias);
