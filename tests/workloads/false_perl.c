/*
 * false_perl FAULT MILLISECONDS: stands in for a Perl without threads, of which no distribution has a build.
 * It exports what one does, and fills Perl's own structures, by its own macros, as a call of Some::sub leaves
 * them. FAULT is "none", or spoils one. Built with another MINOR, it claims to be that release.
 */
#include <EXTERN.h>
#include <config.h>

#undef MULTIPLICITY
#undef USE_ITHREADS
#undef USE_REENTRANT_API
#undef USE_THREADS
#define PERL_NO_INLINE_FUNCTIONS

#include <perl.h>

#include "workload.h"

#ifndef MINOR
#define MINOR 36
#endif

const U8 PL_version = MINOR;
const char PL_bincompat_options[] = " HAS_TIMES PERLIO_LAYERS USE_64_BIT_ALL";
COP *PL_curcop;
PERL_SI *PL_curstackinfo;

static const char *fault;
static unsigned int milliseconds;

static HEK *key_of(const char *text)
{
	HEK *key = calloc(1, sizeof(*key) + strlen(text) + 2);

	HEK_HASH(key) = 1;
	HEK_LEN(key) = (I32)strlen(text);
	memcpy(HEK_KEY(key), text, strlen(text) + 1);
	return key;
}

static void *value_of(U32 flags, size_t body_size)
{
	SV *value = calloc(1, sizeof(*value));

	SvFLAGS(value) = flags;
	SvANY(value) = calloc(1, body_size);
	return value;
}

static GV *glob_of(const char *name, HV *stash)
{
	GV *glob = value_of(SVt_PVGV | SVpgv_GP, sizeof(XPVGV));

	GvNAME_HEK(glob) = key_of(name);
	GvSTASH(glob) = stash;
	return glob;
}

static OP *next_op(void)
{
	return NULL;
}

static COP *statement_at(line_t line)
{
	COP *statement = calloc(1, sizeof(*statement));

	statement->op_type = OP_NEXTSTATE;
	statement->op_ppaddr = next_op;
	CopFILEGV(statement) = glob_of("_</app/false.pl", NULL);
	CopLINE_set(statement, line);
	return statement;
}

static CV *create_sub(void)
{
	HV *stash = value_of(SVt_PVHV | SVf_OOK, sizeof(struct xpvhv_with_aux));
	CV *sub = value_of(strcmp(fault, "no-sub") == 0 ? SVt_PVAV : SVt_PVCV, sizeof(XPVCV));

	HvAUX(stash)->xhv_name_u.xhvnameu_name = key_of("Some");
	SvANY(sub)->xcv_gv_u.xcv_gv = strcmp(fault, "wild-name") == 0 ? (GV *)4096 : glob_of("sub", stash);
	CvPADLIST(sub) = calloc(1, sizeof(PADLIST));
	CvSTART(sub) = (OP *)statement_at(2);
	CvFILE(sub) = CopFILE((COP *)CvSTART(sub));
	return sub;
}

I32 Perl_call_sv(SV *sv, volatile I32 flags)
{
	return sv ? flags : 0;
}

int Perl_runops_standard(void)
{
	for (uint64_t end_ns = cpu_ns() + milliseconds * NS_PER_MS; cpu_ns() < end_ns;)
		hot();
	return 0;
}

int main(int argc, char **argv)
{
	static PERL_CONTEXT contexts[2];
	static PERL_SI stack = { .si_cxstack = contexts, .si_cxix = 1, .si_cxmax = 1, .si_cxsubix = 1 };

	if (argc != 3)
		return EXIT_FAILURE;
	fault = argv[1];
	milliseconds = strtoul(argv[2], NULL, 10);
	contexts[0].cx_type = CXt_BLOCK;
	contexts[1].cx_type = CXt_SUB;
	contexts[1].blk_sub.cv = create_sub();
	contexts[1].blk_oldcop = statement_at(9);
	contexts[1].blk_sub.retop = (OP *)statement_at(10);
	if (strcmp(fault, "cycle") == 0)
		stack.si_prev = &stack;
	PL_curcop = statement_at(3);
	PL_curstackinfo = &stack;
	return Perl_runops_standard();
}
