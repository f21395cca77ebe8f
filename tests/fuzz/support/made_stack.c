#include "fuzz/support/made_stack.h"

#include "collect/runtime/common/runtime.h"
#include "profile/frame_info.h"
#include "unit/support/host_walker.h"

#define STACK_START 0x7ffe0000
#define MAX_LEAVES 16

uint64_t made_word_take(struct cursor *input)
{
	static const uint64_t bases[] = { STACK_START, IMAGE_ADDRESS(0), MADE_GENERATED, MADE_HEAP };
	uint16_t word = cursor_uint(input, 2);

	/* The ends of the range stand for 0, and for small numbers below it. */
	return !word || word >= 0xff00 ? (uint64_t)(int16_t)word : bases[word >> 14] + (word & 0x3fff);
}

struct sample *made_stack_take(struct cursor input)
{
	struct registers registers = { .valid = ALL_REGISTERS, .interrupted = true };

	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		registers.value[reg] = made_word_take(&input);

	uint32_t size = MIN(cursor_left(&input) / 2 * sizeof(uint64_t), MAX_SAMPLE_BYTES / 2);
	struct sample *sample = g_malloc0(sizeof(*sample) + sizeof(struct stack_copy) + size);
	struct stack_copy *copy = (struct stack_copy *)sample_copy(sample);

	sample->flags = SAMPLE_HAS_USER_STACK | SAMPLE_HAS_COPY;
	*copy = (struct stack_copy){ .registers = registers, .start = STACK_START + 8, .size = size };
	for (uint32_t at = 0; at < size; at += sizeof(uint64_t))
		memcpy(copy->bytes + at, &(uint64_t){ made_word_take(&input) }, sizeof(uint64_t));
	return sample;
}

void made_stack_put(GByteArray *seed, uint16_t registers, const uint16_t *words, size_t count)
{
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		seed_uint(seed, reg == REGISTER_SP ? WORD_IN_STACK + 8 : registers, 2);
	g_byte_array_append(seed, (const uint8_t *)words, count * sizeof(*words));
}

static void check_frames(const struct user_stack *stack, struct profile *profile)
{
	g_assert_cmpuint(stack->count, >, 0);
	g_assert_cmpuint(stack->stop, <, STOP_REASON_COUNT);
	for (size_t i = 0; i < stack->count; i++) {
		const struct user_frame *frame = user_stack_at(stack, i);

		/* A planted return address is shown as it is, which may be the mapping's end. */
		g_assert(!frame->mapping ||
			 (frame->address >= frame->mapping->start && frame->address <= frame->mapping->end));
		if (frame->info)
			frame_info_locate(frame->info, profile, 1);
	}
}

size_t made_stack_unwind(struct made_process *made, struct sample *sample, struct cursor leaves,
			 bool reads_runtimes)
{
	static uint32_t processes[PROCESS_ARENA_WORDS], rules[RULE_ARENA_WORDS];
	struct unwinder *unwinder =
		unwinder_create(NULL, (struct arena){ processes, PROCESS_ARENA_WORDS, 16, -1 },
				(struct arena){ rules, RULE_ARENA_WORDS, 64, -1 }, &runtime_hooks,
				reads_runtimes ? &host_loader : NULL);
	g_autoptr(Profile) profile = profile_create();
	struct user_stack stack = { 0 };
	size_t deepest = 0;

	for (int i = 0; i < MAX_LEAVES && cursor_left(&leaves); i++) {
		if (sample->flags & SAMPLE_HAS_COPY)
			((struct stack_copy *)sample_copy(sample))->registers.ip = made_word_take(&leaves);
		else
			sample->frames[0] = made_word_take(&leaves);
		sample->time++;
		unwinder_unwind(unwinder, &made->process, sample, &stack);
		check_frames(&stack, profile);
		deepest = MAX(deepest, stack.count);
	}
	user_stack_deinit(&stack);
	unwinder_destroy(unwinder);
	return deepest;
}
