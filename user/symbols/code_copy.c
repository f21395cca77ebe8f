#include "symbols/code_copy.h"

#include "disassembly/instruction_set.h"

profile_id excerpt_copy(struct profile *profile, struct excerpt excerpt)
{
	if (!excerpt.size || excerpt.size > PROFILE_MAX_CODE)
		return 0;

	const struct binary_segment *segment = binary_segment_at(excerpt.binary, excerpt.address);
	g_autofree uint8_t *bytes = g_malloc(excerpt.size);

	if (!segment || !segment->executable ||
	    binary_read(excerpt.binary, excerpt.address, bytes, excerpt.size) != excerpt.size ||
	    !binary_is_intact(excerpt.binary))
		return 0;
	return profile_add_code(
		profile, &(struct profile_code){ excerpt.function, excerpt.size, excerpt.offset, bytes });
}

void excerpt_survey(struct namer *namer, struct excerpt excerpt, struct profile_code piece)
{
	const struct instruction_set *set = instruction_set_for(excerpt.binary->machine);
	/* With no lines to hold, those locations would only take room. */
	bool wants_lines = namer_may_find_lines(namer, excerpt.binary);
	uint64_t file_offset;

	binary_extent(excerpt.binary, excerpt.address, piece.size, &file_offset);
	for (uint64_t at = 0; set && at < piece.size;) {
		struct instruction_shape shape = set->measure(piece.bytes + at, piece.size - at);

		if (wants_lines)
			namer_locate_in_file(namer, excerpt.binary, file_offset + at);
		if ((shape.is_direct || shape.uses_slot) && at + shape.distance >= piece.size)
			namer_add_function_at(namer, excerpt.binary, excerpt.address + at + shape.distance);
		at += shape.size;
	}
}
