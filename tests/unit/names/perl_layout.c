/* It compiles only if the walker's structures are those of Perl's headers. It prints the number of one op. */
#include <EXTERN.h>
#include <config.h>

#ifdef WITHOUT_THREADS
#undef MULTIPLICITY
#undef USE_ITHREADS
#undef USE_REENTRANT_API
#undef USE_THREADS
#endif
#ifdef WITH_LONG_NUMBERS
#undef NVTYPE
#define NVTYPE long double
#endif
#define PERL_NO_INLINE_FUNCTIONS

#include <perl.h>

#include "runtime/perl/objects.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #theirs)
#define SAME_PLACE(ours, member, theirs, their_member)                                                       \
	SAME(offsetof(struct ours, member), offsetof(theirs, their_member))

#ifdef USE_ITHREADS
SAME(PERL_INTERPRETER_CURCOP, offsetof(PerlInterpreter, Icurcop));
SAME(PERL_INTERPRETER_CURSTACKINFO, offsetof(PerlInterpreter, Icurstackinfo));
SAME_PLACE(perl_cop, file, COP, cop_file);
#else
SAME_PLACE(perl_cop, file, COP, cop_filegv);
#endif
SAME_PLACE(perl_cop, ppaddr, COP, op_ppaddr);
SAME_PLACE(perl_cop, line, COP, cop_line);
SAME_PLACE(perl_cop, seq, COP, cop_seq);
SAME(OP_NEXTSTATE + 1, OP_DBSTATE);

SAME_PLACE(perl_stack, contexts, PERL_SI, si_cxstack);
SAME_PLACE(perl_stack, prev, PERL_SI, si_prev);
SAME_PLACE(perl_stack, next, PERL_SI, si_next);
SAME_PLACE(perl_stack, cxix, PERL_SI, si_cxix);
SAME_PLACE(perl_stack, cxmax, PERL_SI, si_cxmax);
SAME_PLACE(perl_stack, cxsubix, PERL_SI, si_cxsubix);
SAME_PLACE(perl_stack, type, PERL_SI, si_type);
SAME(PERL_STACK_SORT, PERLSI_SORT);

SAME(sizeof(struct perl_context), sizeof(PERL_CONTEXT));
SAME_PLACE(perl_context, type, PERL_CONTEXT, cx_type);
SAME_PLACE(perl_context, oldcop, PERL_CONTEXT, blk_oldcop);
SAME_PLACE(perl_context, retop, PERL_CONTEXT, blk_sub.retop);
SAME_PLACE(perl_context, retop, PERL_CONTEXT, blk_format.retop);
SAME_PLACE(perl_context, retop, PERL_CONTEXT, blk_eval.retop);
SAME_PLACE(perl_context, cv, PERL_CONTEXT, blk_sub.cv);
SAME_PLACE(perl_context, cv, PERL_CONTEXT, blk_format.cv);
SAME(PERL_CX_SORT, CXt_NULL);
SAME(PERL_CX_BLOCK, CXt_BLOCK);
SAME(PERL_CX_SUB, CXt_SUB);
SAME(PERL_CX_FORMAT, CXt_FORMAT);
SAME(PERL_CX_EVAL, CXt_EVAL);
SAME(PERL_CX_DEFER, CXt_DEFER);
SAME(PERL_CX_TYPE_MASK, CXTYPEMASK);
SAME(PERL_CX_MULTICALL, CXp_MULTICALL);
SAME(PERL_CX_REGEX, CXp_SUB_RE);
SAME(PERL_CX_EVAL_STRING, CXp_REAL);
SAME(PERL_CX_EVAL_BLOCK, CXp_EVALBLOCK);

SAME_PLACE(perl_sv, any, SV, sv_any);
SAME_PLACE(perl_sv, flags, SV, sv_flags);
SAME(PERL_SV_GV, SVt_PVGV);
SAME(PERL_SV_HV, SVt_PVHV);
SAME(PERL_SV_CV, SVt_PVCV);
SAME(PERL_SV_FORMAT, SVt_PVFM);
SAME(PERL_SV_TYPE_MASK, SVTYPEMASK);
SAME(PERL_HV_HAS_AUX, SVf_OOK);

SAME_PLACE(perl_cv_body, stash, XPVCV, xcv_stash);
SAME_PLACE(perl_cv_body, start, XPVCV, xcv_start_u);
SAME_PLACE(perl_cv_body, root, XPVCV, xcv_root_u);
SAME_PLACE(perl_cv_body, gv, XPVCV, xcv_gv_u);
SAME_PLACE(perl_cv_body, file, XPVCV, xcv_file);
SAME_PLACE(perl_cv_body, padlist, XPVCV, xcv_padlist_u);
SAME_PLACE(perl_cv_body, flags, XPVCV, xcv_flags);
SAME(PERL_PADLIST_ID, offsetof(PADLIST, xpadl_id));
SAME(PERL_CV_IS_XSUB, CVf_ISXSUB);
SAME(PERL_CV_OWNS_GV, CVf_CVGV_RC);
SAME(PERL_CV_NAMED, CVf_NAMED);
SAME(PERL_CV_LEXICAL, CVf_LEXICAL);

SAME(PERL_GV_NAME, offsetof(XPVGV, xiv_u));
SAME(sizeof(NV) > 8 ? PERL_GV_STASH_WITH_LONG_NUMBERS : PERL_GV_STASH, offsetof(XPVGV, xnv_u));
SAME_PLACE(perl_stash_body, name, struct xpvhv_with_aux, xhv_aux.xhv_name_u);
SAME_PLACE(perl_stash_body, name_count, struct xpvhv_with_aux, xhv_aux.xhv_name_count);
SAME_PLACE(perl_hek, length, HEK, hek_len);
SAME(sizeof(struct perl_hek), offsetof(HEK, hek_key));
SAME(PERL_HEK_UTF8, HVhek_UTF8);

int main(void)
{
	COP theirs = { .op_type = OP_NEXTSTATE, .op_opt = 1 };
	struct perl_cop ours;

	memcpy(&ours, &theirs, sizeof(ours));
	printf("%d\n", ours.type & PERL_OP_TYPE_MASK);
	return 0;
}
