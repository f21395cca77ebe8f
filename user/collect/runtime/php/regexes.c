#include "collect/runtime/php/regexes.h"

#include "collect/runtime/php/runs.h"

static bool is_private_code(const struct user_frame *frame)
{
	return frame->mapping && frame->mapping->kind == MAPPING_GENERATED &&
	       !php_is_jit_buffer(frame->mapping);
}

static bool is_under_preg_function(const struct user_stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		const struct frame_info *info = user_stack_at(stack, i)->info;

		if (info)
			return !info->function->library_path && info->function->name &&
			       g_str_has_prefix(info->function->name, "preg_");
	}
	return false;
}

static struct frame_info *create_info(void)
{
	struct runtime_function *function = runtime_function_create();
	struct frame_info *info = frame_info_create(function, 1);

	function->name = g_ref_string_new("{regex}");
	function->library = g_ref_string_new("[php]");
	runtime_function_unref(function);
	return info;
}

void php_name_regex(struct user_stack *stack, struct frame_info **info)
{
	size_t count = 0;

	while (count < stack->count && is_private_code(user_stack_at(stack, count)))
		count++;
	if (!count || !is_under_preg_function(stack))
		return;
	*info = *info ?: create_info();
	for (size_t i = 0; i < count; i++)
		if (!user_stack_at(stack, i)->info)
			user_stack_at(stack, i)->info = frame_info_ref(*info);
	if (count < stack->count && !user_stack_at(stack, count)->mapping && !stack->advice)
		stack->advice =
			"Stacks that stop in the code of a regular expression lack only native frames. To "
			"get those, set pcre.jit=0.";
}
