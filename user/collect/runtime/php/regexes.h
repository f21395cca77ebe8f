/* PCRE compiles PHP's regular expressions to machine code, which nothing names. */
#pragma once

#include "collect/unwind/user_stack.h"

/* Names the innermost frames of @stack if they are such code. *@info is made once, and is the caller's. */
void php_name_regex(struct user_stack *stack, struct frame_info **info);
