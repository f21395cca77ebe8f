/* What a file that holds PHP says of its version, its structures and its interpreter. */
#pragma once

#include "collect/runtime/common/walked.h"
#include "runtime/php/objects.h"

struct php_build {
	struct walked_build walked;
	struct php_layout layout;
	/* An address in execute_ex() at which its frame is complete; or 0, if JIT code has frames of its own.
	 */
	uint64_t lending_address;
	/* zend_objects_destroy_object(), which calls each destructor. */
	struct code_range destroyer;
	/* zend_call_function(), through which native code calls any function. */
	struct code_range gateway;
	/* compile_file() and compile_string(). */
	struct code_range compilers[2];
	/* make_fcontext(), in which a fiber's native stack ends. It is empty if they are made otherwise. */
	struct code_range fiber_root;
};

static inline const struct php_build *php_build_of(const struct walked_process *process)
{
	return (const struct php_build *)process->build;
}

/* As struct walked_class's read_build(). */
const char *php_read_build(struct walked_build *walked, const struct binary *binary);
