/* A small heap of V8's, laid out as any known release would, for the tests and the fuzzer of its readers. */
#pragma once

#include "collect/runtime/v8/optimised.h"

#define V8_IMAGE_BASE 0x7f0000000000
#define V8_IMAGE_BYTES 8192
#define V8_IMAGE_RELEASES 6

/*
 * The heap has this script, as /srv/a.js. Each function's range starts at its parenthesis.
 *
 * `outer` has bytecode, and code from each compiler. The optimisers have inlined `mid`, and `leaf` in that.
 */
#define V8_IMAGE_SOURCE                                                                                      \
	"const leaf = (x) => x + 1;\n"                                                                       \
	"function mid(x) {\n"                                                                                \
	"  return leaf(x);\n"                                                                                \
	"}\n"                                                                                                \
	"function outer(x) {\n"                                                                              \
	"  x++;\n"                                                                                           \
	"  return mid(x);\n"                                                                                 \
	"}\n"

/* All are tagged values, apart from the addresses of instructions. */
struct v8_image_roots {
	uint64_t script, leaf, mid, outer;
	uint64_t baseline, turbofan, maglev;
};

struct v8_image {
	struct v8_heap_layout layout;
	struct v8_heap heap;
	struct v8_scripts scripts;
	struct v8_image_roots roots;
	size_t used;
	/* Called before each read, if it is set, as the collector might run then. */
	void (*before_read)(struct v8_image *image);
	_Alignas(uint64_t) uint8_t bytes[V8_IMAGE_BYTES];
};

typedef struct v8_image V8Image;

/* @release counts from the oldest. The image has no objects until it is filled. */
struct v8_image *v8_image_create(size_t release);
void v8_image_fill(struct v8_image *image);
void v8_image_destroy(struct v8_image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(V8Image, v8_image_destroy)

static inline uint64_t *v8_image_word(struct v8_image *image, uint64_t object, size_t offset)
{
	return (uint64_t *)&image->bytes[v8_address(object) - V8_IMAGE_BASE + offset];
}

/* Adds a string with this instance type, whose length is followed by the @size bytes of @contents. */
uint64_t v8_image_string(struct v8_image *image, uint8_t type, uint32_t length, const void *contents,
			 size_t size);

/* Maps the code at @address, which is taken to be that of @function; or with 0, its bytecode. NULL on
 * failure. */
struct v8_source_map *v8_image_map(struct v8_image *image, uint64_t function, uint64_t address);
