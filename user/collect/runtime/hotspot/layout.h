/*
 * Finds where one JVM keeps its data.
 *
 * libjvm exports tables (VMStructs) that give the offsets and sizes of its own structures, for debuggers. The
 * layout is read from those, so it fits any build. A few variables that the tables leave out are found
 * through the library's symbol table.
 */
#pragma once

#include "binary/binary.h"
#include "collect/runtime/hotspot/memory.h"
#include "rule_cache.h"

/* The offsets of members, the sizes of types and the addresses of statics. One that a JDK lacks is 0. */
struct jvm_layout {
	uint32_t version;
	/* It is enough to find a blob and its method's name, even if the version is not supported. */
	bool describes_blobs;
	struct {
		uint64_t version, heaps, interpreter, call_stub_return, known_classes;
	} statics;
	struct {
		uint64_t length, data;
	} array;
	struct {
		uint64_t memory, segment_map, segment_bits, start, end, block_used, block_size;
	} heap;
	struct {
		uint64_t name, size, header_size, frame_complete, frame_size, code_begin, code_end;
		uint64_t code_offset, data_offset, mutable_data, mutable_size, relocation_size;
	} blob;
	struct {
		uint64_t size, method, id, level, verified_entry, osr_entry, deopt, deopt_handle, original_pc;
		uint64_t stubs, metadata, scopes, pcs, dependencies, immutable_data, immutable_size;
	} nmethod;
	struct {
		uint64_t size, pc, scope;
	} pc_desc;
	struct {
		uint64_t constant_part, size, words, pool, flags, code_size, name, signature;
	} method;
	struct {
		uint64_t size, holder, length, source_file;
	} pool;
	struct {
		uint64_t length, text;
	} symbol;
	struct {
		uint64_t name, loader_data, state;
	} klass;
	struct {
		uint64_t loader, is_for_one_class;
	} loader_data;
	struct {
		uint64_t buffer, begin, end, header_size, size, description, bytecode;
	} codelet;
};

enum layout_verdict {
	LAYOUT_GOOD,
	LAYOUT_OTHER_VERSION,
	LAYOUT_DAMAGED,
};

/* @binary is libjvm, and @bias leads from its addresses to the process's. */
enum layout_verdict jvm_layout_read(struct jvm_layout *layout, struct jvm_memory *memory,
				    const struct binary *binary, uint64_t bias);

/* The counters that HotSpot raises before it frees anything. See epochs.h. */
enum epoch_kind {
	CODE_EPOCH,
	CLASS_EPOCH,
	EPOCH_KINDS
};

_Static_assert(EPOCH_KINDS <= WATCHED_WORDS, "the kernel reads each of them at a tick");

/* The addresses of the variables in the process. One that is missing is 0. */
struct jvm_variables {
	uint64_t epochs[EPOCH_KINDS];
	/* The values that the epochs' counters start with. */
	uint64_t first_epochs[EPOCH_KINDS];
	uint64_t redefinitions;
	uint64_t safepoints;
	uint64_t system_loader;
	uint64_t stub_list;
	uint64_t debug_non_safepoints;
};

struct jvm_variables jvm_variables_find(const struct binary *binary, uint64_t bias);
