/* What is known of the file that holds a Perl interpreter, which is the program or libperl. */
#pragma once

#include "collect/runtime/common/walked.h"
#include "runtime/perl/protocol.h"

struct perl_build {
	struct walked_build walked;
	struct perl_layout layout;
	/* The number of the op that starts a statement. The debugger's variant has the next. */
	uint16_t nextstate;
	/* The functions that start a PERL_RUN_CALL, and the one that starts a PERL_RUN_EVAL. */
	struct code_range call_sv, amagic_call, eval_sv;
};

static inline const struct perl_build *perl_build_of(const struct walked_process *process)
{
	return (const struct perl_build *)process->build;
}

/* As read_build() of struct walked_class. */
const char *perl_build_read(struct walked_build *walked, const struct binary *binary);
