#include "collect/runtime/hotspot/names.h"

#include <glib.h>
#include <string.h>

#define LAMBDA "$$Lambda"

static bool holds_only(const char *text, const char *allowed)
{
	return *text && !text[strspn(text, allowed)];
}

/* The ten bits of the surrogate at @at, if its second byte starts with @half; or -1. */
static int surrogate(const guchar *at, guchar half)
{
	bool is_one = at[0] == 0xed && (at[1] & 0xf0) == half && (at[2] & 0xc0) == 0x80;

	return is_one ? (at[1] & 0xf) << 6 | (at[2] & 0x3f) : -1;
}

char *java_text(const char *bytes, size_t length)
{
	GString *text = g_string_sized_new(length);

	for (const guchar *at = (const guchar *)bytes, *end = at + length; at < end;) {
		int high = end - at >= 6 ? surrogate(at, 0xa0) : -1;
		int low = high >= 0 ? surrogate(at + 3, 0xb0) : -1;

		if (low >= 0)
			g_string_append_unichar(text, 0x10000 + (high << 10 | low));
		else
			g_string_append_c(text, (char)*at);
		at += low >= 0 ? 6 : 1;
	}
	return g_string_free(text, FALSE);
}

char *java_class_name(const char *internal)
{
	char *name = g_strdelimit(g_strdup(internal), "/", '.');
	char *address = g_strrstr(name, "+0x");

	if (!address || !holds_only(address + strlen("+0x"), "0123456789abcdef"))
		return name;
	*address = 0;

	/* JDK 17 numbers lambdas in the order that they are first used. */
	char *lambda = g_strrstr(name, LAMBDA "$");

	if (lambda && holds_only(lambda + strlen(LAMBDA "$"), "0123456789"))
		lambda[strlen(LAMBDA)] = 0;
	return name;
}

/* Returns what follows the type at @at. */
static const char *append_type(GString *text, const char *at)
{
	static const char letters[] = "ZBCSIJFD";
	static const char *const primitives[] = { "boolean", "byte", "char",  "short",
						  "int",     "long", "float", "double" };
	size_t dimensions = strspn(at, "[");

	at += dimensions;
	if (*at == 'L') {
		g_autofree char *internal = g_strndup(at + 1, strcspn(at + 1, ";"));
		g_autofree char *name = java_class_name(internal);

		g_string_append(text, name);
		at += 1 + strlen(internal);
	} else if (*at && strchr(letters, *at)) {
		g_string_append(text, primitives[strchr(letters, *at) - letters]);
	}
	while (dimensions--)
		g_string_append(text, "[]");
	return *at ? at + 1 : at;
}

char *java_parameters(const char *descriptor)
{
	GString *text = g_string_new("(");

	for (const char *at = descriptor + (*descriptor == '('); *at && *at != ')';) {
		if (text->len > 1)
			g_string_append(text, ", ");
		at = append_type(text, at);
	}
	return g_string_free(g_string_append_c(text, ')'), FALSE);
}

char *java_source_path(const char *internal, const char *file)
{
	const char *slash = strrchr(internal, '/');

	return g_strdup_printf("%.*s%s", slash ? (int)(slash + 1 - internal) : 0, internal, file);
}

/* A class's name may follow a return type, an agent's arrow, or the L of a descriptor. */
static bool starts_class_name(const char *text, const char *at)
{
	at -= at > text && at[-1] == 'L';
	return at == text || at[-1] == ' ' || at[-1] == '>';
}

static bool continues_with_method(const char *at, const char *method, const char *parameters)
{
	size_t separator = strspn(at, ".:;");

	if (!separator || !g_str_has_prefix(at + separator, method))
		return false;
	at += separator + strlen(method);
	/* A long name may have been cut. */
	if (parameters)
		return *at == '(' && !strncmp(at, parameters, MIN(strlen(at), strlen(parameters)));
	return !*at || strchr("( -", *at);
}

bool java_text_names_method(const char *text, const char *internal, const char *method,
			    const char *parameters)
{
	/* Each tool has its own marks between packages, and before a hidden class's address. */
	g_autofree char *listed = g_strdelimit(java_text(text, strlen(text)), "/+", '.');
	g_autofree char *class = g_strdelimit(g_strdup(internal), "/+", '.');

	for (const char *at = listed; (at = strstr(at, class)); at++) {
		bool is_jcmds = at > listed && at[-1] == ' ' && at[strlen(class)] == '.' && strchr(at, '(');

		if (starts_class_name(listed, at) &&
		    continues_with_method(at + strlen(class), method, is_jcmds ? parameters : NULL))
			return true;
	}
	return false;
}
