#include "collect/runtime/hotspot/scopes.h"

#include "collect/runtime/hotspot/methods.h"

/* Three compressed integers. */
#define SCOPE_BYTES 15
#define MAX_EMPTY_POINTS 8

struct scope_point {
	uint64_t address;
	/* Where its innermost scope is described, or 0 if it has none. */
	uint32_t scope;
};

static struct scope_point point_at(struct jvm *jvm, const struct blob_header *header, uint64_t index)
{
	uint64_t entry = header->pcs.start + index * jvm->layout.pc_desc.size;

	return (struct scope_point){
		header->code.start + (int32_t)jvm_read_uint(&jvm->memory, entry + jvm->layout.pc_desc.pc, 4),
		jvm_read_uint(&jvm->memory, entry + jvm->layout.pc_desc.scope, 4),
	};
}

static uint64_t point_count(const struct jvm *jvm, const struct blob_header *header)
{
	return (header->pcs.end - header->pcs.start) / jvm->layout.pc_desc.size;
}

static uint64_t first_index_from(struct jvm *jvm, const struct blob_header *header, uint64_t address)
{
	uint64_t low = 0;

	for (uint64_t high = point_count(jvm, header); low < high;) {
		uint64_t middle = (low + high) / 2;

		if (point_at(jvm, header, middle).address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The nearest point that has a scope, going from @index by @step. */
static struct scope_point nearest_point(struct jvm *jvm, const struct blob_header *header, uint64_t index,
					int step)
{
	for (size_t i = 0; i < MAX_EMPTY_POINTS && index < point_count(jvm, header); i++, index += step) {
		struct scope_point point = point_at(jvm, header, index);

		if (point.scope)
			return point;
	}
	return (struct scope_point){ 0 };
}

uint32_t scope_at(struct jvm *jvm, const struct blob_header *header, uint64_t address)
{
	struct scope_point point = nearest_point(jvm, header, first_index_from(jvm, header, address), 1);

	return point.address == address ? point.scope : 0;
}

struct inlined_scope {
	uint32_t caller;
	uint64_t method;
	uint32_t index;
};

static bool read_scope(struct jvm *jvm, const struct blob_header *header, uint32_t offset,
		       struct inlined_scope *scope)
{
	uint64_t address = header->scopes.start + offset;
	uint8_t buffer[SCOPE_BYTES];
	size_t size = MIN(sizeof(buffer), header->scopes.end - address);
	struct cursor bytes = cursor_over(buffer, size);

	if (!range_holds(header->scopes, address) || !jvm_read(&jvm->memory, address, buffer, size))
		return false;
	scope->caller = jvm_compressed_uint(jvm, &bytes);

	uint64_t slot =
		header->metadata.start + (jvm_compressed_uint(jvm, &bytes) - UINT64_C(1)) * sizeof(slot);
	/* It is stored plus one, and is -1 at a method's entry. */
	uint32_t index = jvm_compressed_uint(jvm, &bytes);

	if (bytes.failed || !range_holds(header->metadata, slot))
		return false;
	scope->method = jvm_read_pointer(&jvm->memory, slot);
	scope->index = index ? index - 1 : 0;
	return true;
}

static bool read_chain(struct jvm *jvm, const struct blob *blob, uint32_t first, struct source_chain *chain)
{
	struct inlined_scope scope = { .caller = first };

	for (chain->count = 0; scope.caller; chain->count++) {
		if (chain->count == MAX_SOURCE_FRAMES ||
		    !read_scope(jvm, &blob->header, scope.caller, &scope))
			return false;

		const struct method *method = method_at(jvm, scope.method);

		if (!method || scope.index > method->code_size)
			return false;
		chain->frames[chain->count] =
			(struct source_frame){ method->name, method->file,
					       .number = method_line(jvm, method, scope.index) };
	}
	return !chain->count ||
	       !g_strcmp0(chain->frames[chain->count - 1].name, blob->routine.function->name);
}

/* Cuts @chain to the callers that it shares with @other. The innermost keeps its line only if both agree. */
static void keep_common(struct source_chain *chain, const struct source_chain *other)
{
	size_t common = 0;

	for (bool agree = true; agree && common < MIN(chain->count, other->count);) {
		struct source_frame *own = &chain->frames[chain->count - 1 - common];
		const struct source_frame *theirs = &other->frames[other->count - 1 - common];

		if (g_strcmp0(own->name, theirs->name) != 0)
			break;
		common++;
		agree = own->number == theirs->number;
		if (!agree)
			own->number = 0;
	}
	memmove(chain->frames, &chain->frames[chain->count - common], common * sizeof(*chain->frames));
	chain->count = common;
}

/* A loop polls for a safepoint as it goes round, in the scope of the method that it is part of. */
static bool deepen_by_loop(struct jvm *jvm, const struct blob *blob, uint64_t address,
			   struct source_chain *chain)
{
	struct loop_polls polls = arch_loop_polls(&jvm->memory.code, address);
	struct source_chain loop, before;

	if (!polls.after)
		return true;
	if (!read_chain(jvm, blob, scope_at(jvm, &blob->header, polls.after), &loop) ||
	    !read_chain(jvm, blob, scope_at(jvm, &blob->header, polls.before), &before))
		return false;
	keep_common(&loop, &before);
	if (loop.count > chain->count ||
	    (loop.count && loop.count == chain->count && !chain->frames[0].number))
		*chain = loop;
	return true;
}

bool scopes_at(struct jvm *jvm, const struct blob *blob, uint64_t address, bool interrupted,
	       struct source_chain *chain)
{
	/* A point marks the end of the code that it describes. */
	uint64_t index = first_index_from(jvm, &blob->header, address + interrupted);
	struct scope_point next = nearest_point(jvm, &blob->header, index, 1);
	struct source_chain before;

	if (!read_chain(jvm, blob, next.scope, chain))
		return false;
	if (jvm->records_all_scopes || next.address == address)
		return true;
	if (!read_chain(jvm, blob, nearest_point(jvm, &blob->header, index - 1, -1).scope, &before))
		return false;
	keep_common(chain, &before);
	return deepen_by_loop(jvm, blob, address, chain);
}
