#include "collect/runtime/v8/code.h"

/* Instructions start at a multiple of this on every machine. */
#define CODE_ALIGNMENT 32
#define SEARCH_STEP 4096
#define MAX_CODE_BYTES (1 << 20)
#define STREAM_CODE 8
#define CODE_STREAM 32
#define CODE_KIND_MASK 0xf

/* Returns where the nearest header before @address is, or 0. */
static uint64_t find_header(struct v8_heap *heap, uint64_t address)
{
	uint64_t at = address / CODE_ALIGNMENT * CODE_ALIGNMENT - heap->layout->instructions_start,
		 loaded = 1;
	uint64_t words[SEARCH_STEP / sizeof(uint64_t)];

	for (; at < address && address - at < MAX_CODE_BYTES; at -= CODE_ALIGNMENT) {
		if (loaded != at - at % SEARCH_STEP) {
			loaded = at - at % SEARCH_STEP;
			if (!heap->read(heap->context, loaded, words, sizeof(words)))
				return 0;
		}

		enum v8_type type = v8_map_type(heap, words[at % SEARCH_STEP / sizeof(uint64_t)]);

		if (type == V8_TYPE_CODE || type == V8_TYPE_INSTRUCTION_STREAM)
			return at;
	}
	return 0;
}

bool v8_code_find(struct v8_heap *heap, uint64_t address, struct v8_code *code)
{
	const struct v8_heap_layout *layout = heap->layout;
	struct v8_object *object = &code->object;
	uint64_t header = find_header(heap, address);

	if (v8_object_read(heap, header + 1, object) == V8_TYPE_INSTRUCTION_STREAM &&
	    (v8_member_read(heap, object, STREAM_CODE, object) != V8_TYPE_CODE ||
	     v8_word(object, CODE_STREAM) != header + 1))
		return false;

	uint32_t kind = v8_uint32(object, layout->release->fields->code_flags) & CODE_KIND_MASK;

	code->start = header + layout->instructions_start;
	code->size = v8_uint32(object, layout->release->fields->code_size);
	code->tier = kind > layout->baseline_kind    ? TIER_OPTIMISED
		     : kind == layout->baseline_kind ? TIER_BASELINE
						     : TIER_INTERPRETED;
	code->is_maglev = kind == layout->baseline_kind + 1;
	return object->type == V8_TYPE_CODE && code->size <= MAX_CODE_BYTES &&
	       address - code->start < code->size;
}
