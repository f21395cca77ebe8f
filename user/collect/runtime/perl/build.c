#include "collect/runtime/perl/build.h"

#include "collect/runtime/common/thread_locals.h"

#define OLDEST_PERL 36
#define MAX_OPTIONS_BYTES 1024

/* By the second number of the version. Odd numbers are for development, and their structures are in flux. */
static const uint16_t nextstate_of[] = { [36] = 195, [38] = 198, [40] = 198, [42] = 202, [44] = 202 };

/* Reads the start of an exported constant. What is missing of it is left as it was. */
static void read_constant(const struct binary *binary, const char *name, void *buffer, size_t room)
{
	struct code_range constant = exported_range(binary, name);

	binary_read(binary, constant.start, buffer, MIN(constant.size, room));
}

/* Perl lists the options that change its structures, so that modules can be checked against them. */
static GStrv read_options(const struct binary *binary)
{
	char text[MAX_OPTIONS_BYTES + 1] = { 0 };

	read_constant(binary, "PL_bincompat_options", text, MAX_OPTIONS_BYTES);
	return g_strsplit(text, " ", 0);
}

static bool read_layout(struct perl_layout *layout, const struct binary *binary)
{
	g_auto(GStrv) words = read_options(binary);
	const char *const *options = (const char *const *)words;
	bool has_long_numbers =
		g_strv_contains(options, "USE_LONG_DOUBLE") || g_strv_contains(options, "USE_QUADMATH");

	layout->has_threads = g_strv_contains(options, "USE_ITHREADS");
	layout->glob_stash = has_long_numbers ? PERL_GV_STASH_WITH_LONG_NUMBERS : PERL_GV_STASH;
	if (g_strv_contains(options, "MULTIPLICITY")) {
		layout->first_interpreter = exported_range(binary, "PL_curinterp").start;
		thread_local_find(binary, "PL_current_context", &layout->current_context);
		return layout->first_interpreter;
	}
	layout->current_cop = exported_range(binary, "PL_curcop").start;
	layout->current_stack = exported_range(binary, "PL_curstackinfo").start;
	return layout->current_cop && layout->current_stack;
}

const char *perl_build_read(struct walked_build *walked, const struct binary *binary)
{
	struct perl_build *build = (struct perl_build *)walked;
	uint8_t version = 0;

	walked->interpreter[0] = exported_range(binary, "Perl_runops_standard");
	walked->interpreter[1] = exported_range(binary, "Perl_runops_debug");
	build->call_sv = exported_range(binary, "Perl_call_sv");
	build->amagic_call = exported_range(binary, "Perl_amagic_call");
	build->eval_sv = exported_range(binary, "Perl_eval_sv");
	read_constant(binary, "PL_version", &version, sizeof(version));
	if (version && version < OLDEST_PERL)
		return "Its Perl is older than 5.36. Run it with a newer one.";
	if (version >= G_N_ELEMENTS(nextstate_of) || !nextstate_of[version])
		return "Its Perl is no stable release from 5.36 to 5.44. Run it with one, or upgrade "
		       "sysprof.";
	if (!read_layout(&build->layout, binary) || !build->call_sv.size)
		return "Its Perl does not export what a standard build does. Run it with one that does.";
	build->nextstate = nextstate_of[version];
	walked->layout = &build->layout;
	walked->layout_size = sizeof(build->layout);
	return NULL;
}
