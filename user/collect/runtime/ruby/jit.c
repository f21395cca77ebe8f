#include "collect/runtime/ruby/jit.h"

/*
 * The stub pushes r13, r12 and rbx. A stub that calls the compiler pushes up to six more registers, and some
 * of 3.1's calls push two.
 */
static const struct fixed_frame three_pushes = {
	.rule = { .kind = RULE_OFFSET,
		  .cfa_register = REGISTER_SP,
		  .cfa_offset = 32,
		  .return_register = RETURN_IN_FRAME,
		  .return_offset = -8,
		  .base_place = SAVED_IN_FRAME,
		  .base_offset = -24 },
	.words_short = 3,
	.words_over = 8,
};

static const struct fixed_frame frame_pointers = { .rule.kind = RULE_FRAME_POINTER };

#define FIRST_CODE(bytes, frame)                                                                             \
	{                                                                                                    \
		bytes, sizeof(bytes) - 1, &(frame)                                                           \
	}

static const struct {
	const char *bytes;
	size_t size;
	const struct fixed_frame *frame;
} first_codes[] = {
	/* YJIT's exit stub, in 3.1: pop rbx; pop r12; pop r13; ret */
	FIRST_CODE("\x5b\x41\x5c\x41\x5d\xc3", three_pushes),
	/* Its entry stub: push r13; push r12; push rbx */
	FIRST_CODE("\x41\x55\x41\x54\x53", three_pushes),
	/* With --yjit-perf: push rbp; mov rbp, rsp; push rbp; push r13 */
	FIRST_CODE("\x55\x48\x89\xe5\x55\x41\x55", frame_pointers),
	/* ZJIT's: push rbp; mov rbp, rsp; push r13; push rbx; push r12 */
	FIRST_CODE("\x55\x48\x89\xe5\x41\x55\x53\x41\x54", frame_pointers),
	/* Both, on arm64: stp x29, x30, [sp, #-16]!; mov x29, sp */
	FIRST_CODE("\xfd\x7b\xbf\xa9\xfd\x03\x00\x91", frame_pointers),
};

static const struct fixed_frame *recognise(const struct process_code *code, uint64_t start)
{
	uint8_t bytes[16];

	if (code->code.read(&code->code, start, bytes, sizeof(bytes)) != sizeof(bytes))
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(first_codes); i++)
		if (!memcmp(bytes, first_codes[i].bytes, first_codes[i].size))
			return first_codes[i].frame;
	return NULL;
}

bool ruby_jit_find(struct ruby_jit *jit, const struct process_code *code, const struct mapping *mapping)
{
	const struct mapping *piece = mapping;

	/* Another library's generated code may lie just below the region, so each piece is tried. */
	while (piece && piece->kind == MAPPING_GENERATED && !ruby_jit_holds(jit, piece->start)) {
		if (!jit->frame && (jit->frame = recognise(code, piece->start))) {
			jit->start = piece->start;
			jit->end = piece->end;
			code->process->space.stale_in_kernel = true;
		} else {
			piece = address_space_find(&code->process->space, piece->start - 1);
		}
	}
	if (!piece || piece->kind != MAPPING_GENERATED)
		return false;
	jit->end = MAX(jit->end, mapping->end);
	return true;
}
