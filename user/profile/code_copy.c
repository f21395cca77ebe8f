#include "profile/code_copy.h"

#include "disassembly/instruction_set.h"

profile_id code_copy_add(struct profile *profile, struct code_copy copy)
{
	if (!copy.size || copy.size > PROFILE_MAX_CODE)
		return 0;

	const struct binary_segment *segment = binary_segment_at(copy.binary, copy.address);
	g_autofree uint8_t *bytes = g_malloc(copy.size);

	if (!segment || !segment->executable ||
	    binary_read(copy.binary, copy.address, bytes, copy.size) != copy.size ||
	    !binary_is_intact(copy.binary))
		return 0;
	return profile_add_code(profile,
				&(struct profile_code){ copy.function, copy.size, copy.offset, bytes });
}

void code_copy_survey(struct locator *locator, struct code_copy copy, struct profile_code piece)
{
	const struct instruction_set *set = instruction_set_for(copy.binary->machine);
	/* If the file has no lines, a location for each instruction would only take room. */
	bool wants_lines = symbolizer_may_find_lines(locator->symbolizer, copy.binary);
	uint64_t file_offset;

	binary_extent(copy.binary, copy.address, piece.size, &file_offset);
	for (uint64_t at = 0; set && at < piece.size;) {
		struct instruction_shape shape = set->measure(piece.bytes + at, piece.size - at);

		if (wants_lines)
			locate_in_file(locator, copy.binary, file_offset + at);
		if ((shape.is_direct || shape.uses_slot) && at + shape.distance >= piece.size)
			locator_add_function_at(locator, copy.binary, copy.address + at + shape.distance);
		at += shape.size;
	}
}
