#include "cli/options/ids.h"

#include "cli/cli.h"

void ids_parse(const struct argp_state *state, const char *option, const char *text, uint32_t least,
	       GArray *ids)
{
	g_auto(GStrv) words = g_strsplit_set(text, ID_SEPARATORS, -1);

	if (!text[strspn(text, ID_SEPARATORS)] || (*text == '-' && !g_ascii_isdigit(text[1])))
		cli_usage_error(state,
				"%s needs at least one id; if pgrep was to give it, pgrep found nothing",
				option);
	if (g_ascii_isalpha(*text))
		cli_usage_error(state, "%s takes numbers, not '%s'; for a name, use --comm %s", option, text,
				text);
	for (char **word = words; *word; word++) {
		if (!**word)
			continue;

		uint32_t id = cli_parse_number(state, option, *word, least, INT32_MAX);

		g_array_append_val(ids, id);
	}
}
