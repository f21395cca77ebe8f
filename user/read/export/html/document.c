#include "read/export/html/document.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/text.h"

#define EMBED(symbol, file)                                                                                  \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n.byte 0\n.popsection");            \
	extern const char(symbol)[] __attribute__((visibility("hidden")))

EMBED(page_body, "user/read/export/html/body.html");
EMBED(page_style, "user/read/export/html/style.css");
/* The build bundles the modules of script/ into this. */
EMBED(page_script, "page.js");

/* Higher levels take several times as long on lists of numbers, and save a few percent. */
#define ZLIB_LEVEL 3

json_t *escaped_json(const char *name)
{
	g_autofree char *escaped = text_escaped(name);

	return json_string(escaped);
}

json_t *escaped_list_json(const GPtrArray *texts)
{
	json_t *list = json_array();

	for (size_t i = 0; i < texts->len; i++)
		json_array_append_new(list, escaped_json(texts->pdata[i]));
	return list;
}

void document_add_numbers(GString *data, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char text[24];

		snprintf(text, sizeof(text), "%s%" PRIu64, data->str[data->len - 1] == '[' ? "" : ",",
			 numbers[i]);
		g_string_append(data, text);
	}
}

const char *in_language_name(bool differs, double part, double whole)
{
	return !differs ? "none" : 2 * part > whole ? "most" : "some";
}

/* The place of a script's function has a line already if that was needed to tell it from a namesake. */
static json_t *place_json(const char *place, uint32_t line)
{
	g_autofree char *suffix = g_strdup_printf(":%u", line);
	const char *found = strstr(place, suffix);
	bool has_line = found && strchr(":", found[strlen(suffix)]);
	g_autofree char *whole = g_strconcat(place, line && !has_line ? suffix : "", NULL);

	return escaped_json(whole);
}

static json_t *label_json(const struct frame_label *label, const struct label_facts *facts)
{
	enum language language = facts->class.language;
	bool is_named = language && language != LANGUAGE_OTHER;

	return json_pack("{so so ss ss* so* so*}", "name", escaped_json(label->name), "library",
			 place_json(label->library, facts->line), "kind",
			 is_named ? "language" : frame_kind_names[label->kind],
			 facts->class.is_builtin ? "builtInto" : "language", language_name(language), "path",
			 facts->path && *facts->path ? escaped_json(facts->path) : NULL, "isPlumbing",
			 facts->class.role == ROLE_INTERPRETER ? json_true() : NULL);
}

static void append_labels(GString *data, const struct stack_tree *tree, const GArray *facts)
{
	g_string_append(data, ",\"labels\":[");
	for (uint32_t number = 0; number < tree->labels->len; number++) {
		g_autoptr(json_t) object =
			label_json(&g_array_index(tree->labels, struct frame_label, number),
				   &g_array_index(facts, struct label_facts, number));

		text_append_json(g_string_append(data, number ? "," : ""), object, JSON_COMPACT);
	}
	g_string_append_c(data, ']');
}

GString *document_begin(const json_t *fields, const struct stack_tree *tree, const GArray *facts)
{
	GString *data = g_string_new("{");

	text_append_json(data, fields, JSON_EMBED | JSON_COMPACT);
	append_labels(data, tree, facts);
	g_string_append(data, ",\"nodes\":[");
	for (uint32_t number = 0; number < tree->nodes.end; number++) {
		struct stack_node node = stack_tree_node(tree, number);

		document_add_numbers(data, (uint64_t[]){ number - node.parent, node.label }, 2);
	}
	return g_string_append_c(data, ']');
}

/* Returns the hash as a content security policy spells it. */
static char *hash_of(const char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[32];
	size_t size = sizeof(digest);

	g_checksum_update(checksum, (const uint8_t *)text, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

/* Besides being small, base64 holds nothing that could end its element. */
static char *pack(const GString *data)
{
	uLongf size = compressBound(data->len);
	g_autofree uint8_t *packed = g_malloc(size);

	if (compress2(packed, &size, (const uint8_t *)data->str, data->len, ZLIB_LEVEL) != Z_OK)
		g_error("out of memory");
	return g_base64_encode(packed, size);
}

void document_finish(GString *out, GString *data, const char *title)
{
	g_autofree char *packed = pack(g_string_append_c(data, '}'));
	g_autofree char *script_hash = hash_of(page_script);
	g_autofree char *style_hash = hash_of(page_style);
	g_autofree char *plain = text_escaped(title);
	g_autofree char *escaped = g_markup_escape_text(plain, -1);

	g_string_append_printf(
		out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; base-uri 'none'; "
		"form-action 'none'; require-trusted-types-for 'script'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n"
		"<title>%s</title>\n<style>%s</style>\n</head>\n<body>\n%s",
		script_hash, style_hash, escaped, page_style, page_body);
	g_string_append(out, "<script id=\"data\" type=\"application/octet-stream\">");
	g_string_append(out, packed);
	g_string_append_printf(out, "</script>\n<script type=\"module\">%s</script>\n</body>\n</html>\n",
			       page_script);
}
