/* Names a PHP function from the pieces that the walker copied of it. */
#pragma once

#include "collect/runtime/php/layout.h"

/* As struct walked_class's examine(). */
enum function_verdict php_examine(struct walked_process *process, struct walked_function *function);

bool php_is_destructor(const struct walked_function *function);
