#include "base/function_name.h"

#include "base/text.h"

#define ELLIPSIS "..."

static bool ends_with(const GString *text, const char *suffix)
{
	return g_str_has_suffix(text->str + text->len - MIN(text->len, strlen(suffix)), suffix);
}

/*
 * Whether a bracket after @before opens arguments. In "<lambda>", "(*Regexp)" and "operator<" it does not,
 * and in "operator()(int)" the second one does.
 */
static bool takes_arguments(const GString *before)
{
	char last = before->len ? before->str[before->len - 1] : '\0';

	if (ends_with(before, "operator"))
		return false;
	return g_ascii_isalnum(last) || (last && strchr("_>)]", last)) || ends_with(before, "operator< ") ||
	       ends_with(before, "operator<< ");
}

/* The bracket that closes the one at @open, or NULL. */
static const char *closing(const char *open, char close)
{
	size_t depth = 0;

	for (const char *at = open; *at; at++) {
		depth += *at == *open;
		if (*at == close && (close != '>' || at[-1] != '-') && !--depth)
			return at;
	}
	return NULL;
}

/* Empties the arguments that are between the two @brackets. It takes @text. */
static char *drop_arguments(char *text, const char *brackets)
{
	GString *out = g_string_new(NULL);

	for (const char *at = text; *at; at++) {
		bool opens = *at == brackets[0] && takes_arguments(out);
		const char *end = opens ? closing(at, brackets[1]) : NULL;

		if (opens && !end) {
			g_string_append(out, at);
			break;
		}
		g_string_append_c(out, *at);
		if (end && (size_t)(end - at - 1) > strlen(ELLIPSIS)) {
			g_string_append(out, ELLIPSIS);
			at = end - 1;
		}
	}
	g_free(text);
	return g_string_free(out, FALSE);
}

/* A lambda, or a compiler's copy of a function, is known by the name before it. */
static bool is_appendage(const char *part)
{
	static const char *const starts[] = { "{",     "<",     "operator()", "constprop.", "isra.",
					      "part.", "llvm.", "lto_priv.",  "cold.",      NULL };

	for (const char *const *start = starts; *start; start++)
		if (g_str_has_prefix(part, *start))
			return true;
	return !*part || g_ascii_isdigit(*part) || g_str_equal(part, "cold");
}

/* What follows the first namespace, package or class of @text; or NULL if only the method's name is left. */
static const char *after_qualifier(const char *text)
{
	int depth = 0;

	for (const char *at = text; *at; at++) {
		size_t length = g_str_has_prefix(at, "::") ? 2 : !!strchr("./\\#", *at);

		depth += !!strchr("<([{", *at) - !!strchr(">)]}", *at);
		if (length && !depth && !is_appendage(at + length))
			return at + length;
	}
	return NULL;
}

char *function_name_shorten(const char *name, size_t width)
{
	static const char *const brackets[] = { "()", "<>", "[]" };
	g_autofree char *text = text_escaped(name);

	for (size_t i = 0; i < G_N_ELEMENTS(brackets) && text_width(text) > width; i++)
		text = drop_arguments(text, brackets[i]);

	size_t used = text_width(text);
	const char *rest = text;

	if (used <= width)
		return g_steal_pointer(&text);
	for (const char *next; (next = after_qualifier(rest)); rest = next) {
		g_autofree char *dropped = g_strndup(rest, next - rest);

		used -= text_width(dropped);
		if (used + strlen(ELLIPSIS) <= width)
			return g_strconcat(ELLIPSIS, next, NULL);
	}
	return text_shorten(rest, width);
}

bool function_name_is_spelled(const char *name, const char *text)
{
	if (g_str_equal(name, text))
		return true;
	if (!g_utf8_validate(text, -1, NULL))
		return false;

	/* Only an ellipsis says that a name was shortened, and "find" must not stand for every class's. */
	size_t width = strstr(text, ELLIPSIS) ? text_width(text) : SIZE_MAX;
	g_autofree char *spelling = function_name_shorten(name, width);

	return g_str_equal(spelling, text);
}
