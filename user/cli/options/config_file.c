#include "cli/options/config_file.h"

#include <errno.h>

#include "base/fd.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/options/translation.h"

#define MAX_BYTES (64 << 10)

static const struct argp_option *find_option(const struct argp_state *state, const char *origin,
					     const char *key)
{
	g_autoptr(GPtrArray) options = options_of(state->root_argp);
	const char *meant = option_closest(options, key);

	if (!meant || g_str_equal(meant, "config") || g_str_equal(meant, "check"))
		cli_usage_error(state, "%s: unknown key '%s'", origin, key);
	for (size_t i = 0; i < options->len; i++)
		if (!g_strcmp0(((const struct argp_option *)options->pdata[i])->name, key))
			return options->pdata[i];
	cli_usage_error(state, "%s: unknown key '%s'; did you mean %s?", origin, key, meant);
}

static char *read_text(const struct argp_state *state, const char *path)
{
	g_autoptr(FILE) file = fopen(path, "re");
	char *text = g_malloc0(MAX_BYTES + 2);
	size_t size = file ? fread(text, 1, MAX_BYTES + 1, file) : 0;

	if (!file || ferror(file))
		cli_usage_error(state, "cannot read %s: %s", path, g_strerror(errno));
	if (size > MAX_BYTES)
		cli_usage_error(state, "%s is over the limit of 64 KiB for a config file", path);
	if (strlen(text) != size)
		cli_usage_error(state, "%s is UTF-16, or not text at all; save it as UTF-8", path);
	return text;
}

/* Outside quotes, a # after a space starts a comment. */
static char *parse_value(const struct argp_state *state, const char *origin, const char *text)
{
	g_autoptr(GRegex) form =
		g_regex_new("^\\s*(?|\"([^\"]*)\"|'([^']*)'|([^\"'\\s#].*?|))(?:\\s+#.*|\\s*)$", 0, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(form, text, 0, &match))
		cli_usage_error(state, "%s: put the whole value in one pair of quotes, or in none", origin);
	return g_match_info_fetch(match, 1);
}

static bool parse_switch(const struct argp_state *state, const char *origin, const char *key,
			 const char *value)
{
	g_autofree char *word = g_ascii_strdown(value, -1);
	bool on = g_strv_contains((const char *[]){ "yes", "true", "on", NULL }, word);

	if (!on && !g_strv_contains((const char *[]){ "no", "false", "off", NULL }, word))
		cli_usage_error(state, "%s: %s takes yes or no, not '%s'", origin, key, value);
	return on;
}

/* NULL if the line sets nothing. */
static char *parse_line(const struct argp_state *state, const char *origin, char *line)
{
	if (!*g_strstrip(line) || *line == '#')
		return NULL;
	if (!g_utf8_validate(line, -1, NULL))
		cli_usage_error(state, "%s: this is not UTF-8; save the file as that", origin);
	if (strstr(line, "\u00a0") || strstr(line, "\u201c") || strstr(line, "\u2018"))
		cli_usage_error(state, "%s: a no-break space or a curly quote is here; type a plain one",
				origin);

	const char *key = g_strchomp(strsep(&line, "="));

	if (!line)
		cli_usage_error(state, "%s: write KEY = VALUE, not '%s'", origin, key);

	const struct argp_option *option = find_option(state, origin, key);
	g_autofree char *value = parse_value(state, origin, line);

	if (option->arg)
		return g_strdup_printf("--%s=%s", key, value);
	return parse_switch(state, origin, key, value) ? g_strconcat("--", key, NULL) : NULL;
}

void config_file_read(const char *path, const struct argp *argp, const char *command, GPtrArray *arguments)
{
	const struct argp_state state = { .root_argp = argp, .name = (char *)command };
	g_autofree char *text = read_text(&state, path);
	g_auto(GStrv) lines = g_regex_split_simple("\r*\n|\r", text + bom_length(text), G_REGEX_RAW, 0);

	for (size_t i = 0; lines[i]; i++) {
		g_autofree char *origin = g_strdup_printf("%s, line %zu", path, i + 1);
		char *argument = parse_line(&state, origin, lines[i]);

		if (!argument)
			continue;
		cli_set_origin(argument, origin);
		g_ptr_array_add(arguments, argument);
	}
}
