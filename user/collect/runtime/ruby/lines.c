#include "collect/runtime/ruby/lines.h"

#include "runtime/ruby/objects.h"

/* 0 if it lies outside. */
static uint64_t number_at(struct cursor bytes, uint64_t offset, size_t size)
{
	cursor_bytes(&bytes, offset);
	return cursor_uint(&bytes, size);
}

/* A block has the rank before it, then the ranks of its other seven words in 9 bits each, and then the bits.
 */
static uint64_t rank_in_block(struct cursor block, uint32_t position)
{
	uint32_t word = position / 64;
	uint64_t before = word ? number_at(block, 8, 8) >> 9 * (word - 1) & 0x1ff : 0;
	uint64_t bits = number_at(block, 16 + 8 * word, 8) << (63 - position % 64);

	return number_at(block, 0, 4) + before + __builtin_popcountll(bits);
}

static uint64_t rank_at(struct cursor index, uint32_t position)
{
	if (position < INDEX_DIRECT_POSITIONS)
		return number_at(index, position / 9 * 8UL, 8) >> 7 * (position % 9) & 0x7f;
	position -= INDEX_DIRECT_POSITIONS;
	cursor_bytes(&index, ruby_index_bytes(INDEX_DIRECT_POSITIONS) +
				     (uint64_t)(position / INDEX_BLOCK_POSITIONS) * INDEX_BLOCK_BYTES);
	return rank_in_block(cursor_take(&index, INDEX_BLOCK_BYTES), position % INDEX_BLOCK_POSITIONS);
}

uint32_t ruby_line_at(struct cursor entries, struct cursor index, uint32_t position)
{
	/* A table of one entry has no index. */
	uint64_t rank = cursor_left(&entries) == LINE_ENTRY_BYTES ? 1 : rank_at(index, position);
	uint32_t line = rank ? number_at(entries, (rank - 1) * LINE_ENTRY_BYTES, 4) : 0;

	/* eval accepts a negative line. */
	return line <= INT32_MAX ? line : 0;
}
