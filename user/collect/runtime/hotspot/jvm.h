/* What the parts of HotSpot's class share. */
#pragma once

#include "collect/jit/dialect.h"
#include "collect/runtime/hotspot/epochs.h"
#include "collect/runtime/hotspot/layout.h"
#include "profile/frame_info.h"

struct address_range {
	uint64_t start;
	uint64_t end;
};

static inline bool range_holds(struct address_range extent, uint64_t address)
{
	return address >= extent.start && address < extent.end;
}

struct jvm {
	struct jvm_memory memory;
	struct jvm_layout layout;
	struct jvm_variables variables;
	struct epochs epochs;
	struct binary *binary;
	uint64_t bias;
	uint64_t call_stub_return;
	/* The compilers record the source of all code, and not only of calls and safepoints. */
	bool records_all_scopes;
	/* The time of the last tick that had a frame whose method or stub was read too late to be sure of. */
	uint64_t doubted_tick;
	struct code_cache *code_cache;
	/* The methods by address, and those that others have replaced during this tick. See methods.h. */
	GHashTable *methods;
	GPtrArray *replaced_methods;
	/* NULL until a tick lands in the interpreter, and then in address order. See codelets.h. */
	GArray *codelets, *epilogues;
	struct address_range interpreter;
	/* NULL, or the routines of the shared stubs; and the head of the JVM's list when they were read. */
	GPtrArray *stubs;
	uint64_t newest_stub;
	/* Roughly what the code cache and the methods hold. */
	size_t cached_bytes;
	/* All the machine code that has been offered to the recording. */
	size_t code_bytes;
};

/* The table in which HotSpot describes its structures. Only its libjvm.so exports it. */
#define JVM_SYMBOL "gHotSpotVMStructs"

/* Defined in occupants.c. */
extern const struct occupant_ops jvm_occupant_ops;

static inline uint64_t jvm_tick_time(const struct jvm *jvm)
{
	return jvm->memory.process->time;
}

/* Whether something that is known to have been in place @since then was there at the tick. */
static inline bool jvm_tick_follows(struct jvm *jvm, uint64_t since)
{
	if (since > jvm_tick_time(jvm))
		jvm->doubted_tick = jvm_tick_time(jvm);
	return since <= jvm_tick_time(jvm);
}

static inline bool jvm_has_doubted_tick(const struct jvm *jvm)
{
	return jvm->doubted_tick == jvm_tick_time(jvm);
}

/* One of HotSpot's compressed integers. From JDK 20 they hold no zero byte. */
static inline uint32_t jvm_compressed_uint(const struct jvm *jvm, struct cursor *bytes)
{
	uint32_t sum = 0;

	for (unsigned int i = 0; i < 5; i++) {
		uint32_t byte = cursor_uint(bytes, 1);

		sum += (byte - (jvm->layout.version >= 20)) << (6 * i);
		if (byte < 192)
			break;
	}
	return sum;
}
