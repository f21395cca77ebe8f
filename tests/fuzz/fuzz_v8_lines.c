/* V8's lines and inlined functions. The input is a release, the roots of a heap, and that heap's memory. */
#include "fuzz/support/fuzz.h"
#include "unit/support/v8_image.h"

#define CHECKED_OFFSETS 256

/* Returns whether it has any line. */
static bool check_map(struct v8_image *image, uint64_t address)
{
	g_autoptr(V8SourceMap) map = v8_image_map(image, image->roots.outer, address);
	bool has_line = false;

	for (int32_t offset = -2; map && offset < CHECKED_OFFSETS; offset++) {
		struct v8_place place = v8_source_map_at(map, offset);

		has_line |= place.line != 0;
		while (place.inlining != V8_NOT_INLINED) {
			const struct v8_inlined_call *call = v8_source_map_call(map, place.inlining);

			g_assert(*call->name && g_utf8_validate(call->name, -1, NULL));
			g_assert(call->caller.inlining < place.inlining);
			place = call->caller;
		}
	}
	return has_line;
}

bool fuzz_one(struct cursor input)
{
	g_autoptr(V8Image) image = v8_image_create(cursor_uint(&input, 1) % V8_IMAGE_RELEASES);
	const void *roots = cursor_bytes(&input, sizeof(image->roots));

	if (!roots)
		return false;
	memcpy(&image->roots, roots, sizeof(image->roots));
	memcpy(image->bytes, input.at, MIN(cursor_left(&input), V8_IMAGE_BYTES));

	const uint64_t addresses[] = { 0, image->roots.baseline, image->roots.turbofan, image->roots.maglev };
	bool all_have_lines = true;

	for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++)
		all_have_lines &= check_map(image, addresses[i]);
	return all_have_lines;
}

void fuzz_seeds(GPtrArray *seeds)
{
	for (size_t release = 0; release < V8_IMAGE_RELEASES; release++) {
		g_autoptr(V8Image) image = v8_image_create(release);
		GByteArray *seed = seed_new(seeds);

		v8_image_fill(image);
		seed_uint(seed, release, 1);
		g_byte_array_append(seed, (const uint8_t *)&image->roots, sizeof(image->roots));
		g_byte_array_append(seed, image->bytes, image->used);
	}
}
