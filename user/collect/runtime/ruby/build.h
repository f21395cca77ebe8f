/* What is known of Ruby from its file alone: its version's layout, and where its interpreter is. */
#pragma once

#include "collect/runtime/common/walked.h"
#include "runtime/ruby/objects.h"

/* The ranges of a build's @interpreter. */
enum ruby_range {
	/* vm_exec(), which is called once for each run. */
	RUBY_RUN,
	/* vm_exec_core(), the loop that it calls unless JIT code runs all of the run. */
	RUBY_LOOP,
};

struct ruby_build {
	struct walked_build walked;
	struct ruby_layout layout;
	/* Where the file keeps its constant strings. */
	struct code_range constants;
};

const char *ruby_build_read(struct walked_build *walked, const struct binary *binary);

static inline const struct ruby_build *ruby_build_of(const struct walked_process *process)
{
	return (const struct ruby_build *)process->build;
}
