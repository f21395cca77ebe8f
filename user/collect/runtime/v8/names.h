/* The plain form of a JavaScript function's name and file, which is the same wherever they were read from. */
#pragma once

#include <glib.h>

#include "collect/runtime/common/script_path.h"

#define V8_BUILTINS_LIBRARY "[v8]"

/* @name is empty if the function has none. */
static inline const char *v8_plain_name(const char *name)
{
	return *name ? name : "(anonymous)";
}

/* The path of the script that V8 calls @script, to be freed. All that have no name share one. */
char *v8_script_path(const char *script);

/* The library of the functions in the script at @path. It is a part of @path. */
const char *v8_script_library(const char *path);
