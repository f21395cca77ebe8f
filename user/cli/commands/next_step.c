#include "cli/commands/next_step.h"

#include "base/text.h"
#include "cli/cli.h"
#include "read/analysis/annotate/hot_code.h"

#define PLAIN_IN_A_SHELL G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.:/@,"

static void append_word(GString *command, const char *word)
{
	g_autofree char *quoted = g_shell_quote(word);

	g_string_append_printf(command, " %s", word[strspn(word, PLAIN_IN_A_SHELL)] ? quoted : word);
}

static const struct hot_function *hottest_with_code(const struct hot_code *code)
{
	for (size_t number = 0; number < code->functions->len; number++) {
		const struct hot_function *function = code->functions->pdata[number];

		for (size_t i = 0; i < function->hits->len; i++)
			if (hit_code(code, function, &g_array_index(function->hits, struct hit, i)))
				return function;
	}
	return NULL;
}

char *next_step(const struct profile *profile, const struct tally *tally, const char *path)
{
	g_autoptr(Events) events = events_split(profile, tally);
	g_autoptr(HotCode) code = hot_code_create(events, false);
	const struct hot_function *function = hottest_with_code(code);
	GString *command =
		g_string_new(function ? "sysprof annotate --symbol" : "sysprof report --by thread");
	/* --symbol knows a name by its escaped spelling too, which is all that a terminal can be given. */
	g_autofree char *name = function ? text_escaped(function->name) : NULL;
	g_autofree char *file = g_strconcat(*path == '-' ? "./" : "", path, NULL);

	if (name)
		append_word(command, name);
	if (!g_str_equal(path, DEFAULT_RECORDING))
		append_word(command, file);
	return g_string_free(command, FALSE);
}
