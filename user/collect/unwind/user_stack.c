#include "collect/unwind/user_stack.h"

#include "profile/frame_info.h"

void user_stack_init(struct user_stack *stack)
{
	*stack = (struct user_stack){ 0 };
}

void user_stack_deinit(struct user_stack *stack)
{
	user_stack_cut(stack, 0);
	g_free(stack->frames);
}

void user_stack_cut(struct user_stack *stack, size_t count)
{
	for (; stack->count > count; stack->count--)
		g_clear_pointer(&user_stack_last(stack)->info, frame_info_unref);
}
