#include "collect/runtime/hotspot/blob.h"

#define MAX_BLOB_BYTES (256 << 20)
#define MAX_FRAME_WORDS (1 << 17)
#define HIGHEST_LEVEL 4

int compare_ranges(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	const struct address_range *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static uint64_t pointer_at(struct cursor blob, uint64_t offset)
{
	return member_of(blob, offset, 8);
}

static uint64_t int_at(struct cursor blob, uint64_t offset)
{
	return (int32_t)member_of(blob, offset, 4);
}

/* Up to JDK 21, a method's tables follow its code. */
static void read_inner_tables(struct blob_header *header, const struct jvm_layout *layout, struct cursor blob)
{
	uint64_t start = header->whole.start;

	header->verified_entry = pointer_at(blob, layout->nmethod.verified_entry);
	header->deopt_handlers[0] = pointer_at(blob, layout->nmethod.deopt);
	header->deopt_handlers[1] = pointer_at(blob, layout->nmethod.deopt_handle);
	header->metadata.start = start + int_at(blob, layout->nmethod.metadata);
	header->metadata.end = header->scopes.start = pointer_at(blob, layout->nmethod.scopes);
	header->scopes.end = header->pcs.start = start + int_at(blob, layout->nmethod.pcs);
	header->pcs.end = start + int_at(blob, layout->nmethod.dependencies);
}

static void read_outer_tables(struct blob_header *header, const struct jvm_layout *layout, struct cursor blob)
{
	uint64_t mutable = pointer_at(blob, layout->blob.mutable_data);
	uint64_t immutable = pointer_at(blob, layout->nmethod.immutable_data);

	header->verified_entry = header->code.start + member_of(blob, layout->nmethod.verified_entry, 2);
	header->deopt_handlers[0] = header->whole.start + int_at(blob, layout->nmethod.deopt);
	header->deopt_handlers[1] = header->whole.start + int_at(blob, layout->nmethod.deopt_handle);
	header->metadata.start = mutable + int_at(blob, layout->blob.relocation_size);
	header->metadata.end = mutable + int_at(blob, layout->blob.mutable_size);
	header->pcs.start = immutable + int_at(blob, layout->nmethod.pcs);
	header->pcs.end = header->scopes.start = immutable + int_at(blob, layout->nmethod.scopes);
	header->scopes.end = immutable + int_at(blob, layout->nmethod.immutable_size);
}

static bool is_sane(struct address_range extent)
{
	return extent.start <= extent.end && extent.end - extent.start <= MAX_BLOB_BYTES;
}

static bool read_nmethod(struct blob_header *header, const struct jvm_layout *layout, struct cursor blob)
{
	header->method = pointer_at(blob, layout->nmethod.method);
	header->id = int_at(blob, layout->nmethod.id);
	header->level = member_of(blob, layout->nmethod.level, 1);
	header->osr_entry = pointer_at(blob, layout->nmethod.osr_entry);
	header->stubs = header->whole.start + int_at(blob, layout->nmethod.stubs);
	header->original_pc_offset = int_at(blob, layout->nmethod.original_pc);
	if (layout->version < 25)
		read_inner_tables(header, layout, blob);
	else
		read_outer_tables(header, layout, blob);
	return header->method && header->level <= HIGHEST_LEVEL && is_sane(header->pcs) &&
	       is_sane(header->scopes) && is_sane(header->metadata);
}

bool blob_header_fetch(struct jvm *jvm, uint64_t block, uint8_t bytes[MAX_BLOB_HEADER_BYTES],
		       struct cursor *blob)
{
	const struct jvm_layout *layout = &jvm->layout;
	size_t size = MIN(layout->heap.block_size + layout->nmethod.size, MAX_BLOB_HEADER_BYTES);

	/* A stub's header is shorter than a method's, and may lie at the end of what is mapped. */
	if (!jvm_read_afresh(&jvm->memory, block, bytes, size))
		size = jvm->memory.code.read(&jvm->memory.code, block, bytes, size);
	*blob = cursor_over(bytes, size);
	if (!member_of(*blob, layout->heap.block_used, 1))
		return false;
	cursor_bytes(blob, layout->heap.block_size);
	return true;
}

bool blob_header_read(struct blob_header *header, struct jvm *jvm, uint64_t block)
{
	const struct jvm_layout *layout = &jvm->layout;
	uint8_t bytes[MAX_BLOB_HEADER_BYTES];
	struct cursor blob;

	if (!blob_header_fetch(jvm, block, bytes, &blob))
		return false;

	uint64_t start = block + layout->heap.block_size, words = int_at(blob, layout->blob.frame_size);

	*header = (struct blob_header){
		.whole = { start, start + int_at(blob, layout->blob.size) },
		.name = pointer_at(blob, layout->blob.name),
		.frame_bytes = words <= MAX_FRAME_WORDS ? words * sizeof(uint64_t) : 0,
	};
	if (layout->version < 25)
		header->code = (struct address_range){ pointer_at(blob, layout->blob.code_begin),
						       pointer_at(blob, layout->blob.code_end) };
	else
		header->code = (struct address_range){ start + int_at(blob, layout->blob.code_offset),
						       start + int_at(blob, layout->blob.data_offset) };
	header->frame_complete =
		header->code.start + (int16_t)member_of(blob, layout->blob.frame_complete, 2);
	if (!is_sane(header->whole) || header->code.start <= start ||
	    header->code.start >= header->code.end || header->code.end > header->whole.end)
		return false;
	return member_of(blob, layout->blob.header_size, 2) != layout->nmethod.size ||
	       read_nmethod(header, layout, blob);
}
