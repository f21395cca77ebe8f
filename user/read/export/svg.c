/* A flame graph as a plain image. It has no script, style sheet or link, so sanitisers leave it whole. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "read/analysis/hints.h"
#include "read/analysis/stack_tree.h"
#include "read/export/exporter.h"
#include "read/render/heading.h"

/* In percent: a little over a pixel. Narrower siblings are drawn together, as one grey box. */
#define LEAST_BOX_PERCENT 0.1

/* In pixels. A picture cannot measure its text, so the font is one whose letters have a known width. */
#define WIDTH 1200
#define MARGIN 12
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define ROW 17
#define LETTER 6.7
#define PADDING 3

#define LINE_COLUMNS ((size_t)(GRAPH_WIDTH / LETTER))
#define TOOLTIP_COLUMNS 400
#define INK "#1f2328"
#define FAINT_INK "#59636e"
#define NARROW_FILL "#d5d9de"
#define SHADES 4

static const char *const fills[FRAME_KIND_COUNT][SHADES] = {
	[FRAME_NATIVE] = { "#f9b872", "#f7a866", "#fac682", "#f59c6c" },
	[FRAME_KERNEL] = { "#9dc1f5", "#8db4f0", "#aecdf7", "#9bb4f2" },
	[FRAME_JIT] = { "#94d6a0", "#84cd96", "#a7dfab", "#a2d68f" },
	[FRAME_INLINED] = { "#f6e6a2", "#f3df8f", "#f8ecb6", "#f1e39a" },
	[FRAME_UNKNOWN] = { "#cfc6bd", "#cfc6bd", "#cfc6bd", "#cfc6bd" },
	[FRAME_TRUNCATED] = { "#f5a3b0", "#f5a3b0", "#f5a3b0", "#f5a3b0" },
	[FRAME_GROUP] = { "#dfe3ea", "#dfe3ea", "#dfe3ea", "#dfe3ea" },
};

/* A node's place in the picture. Distances from the left are weights. */
struct box {
	struct cost narrow; /* its children that are under the cutoff */
	uint64_t left;
	uint64_t filled; /* by the children that are placed so far */
	uint32_t depth;
};

struct picture {
	GString *out;
	const struct event_tally *event;
	const struct stack_tree *tree;
	struct box *boxes;
	GArray *shown; /* nodes, each after its parent */
	bool drawn[FRAME_KIND_COUNT];
	uint32_t rows;
	size_t bottom; /* of the root's row */
};

/* @text is escaped, which leaves two characters that XML forbids even as references. */
static void append_markup(GString *out, const char *text)
{
	g_autofree char *markup = g_markup_escape_text(text, -1);
	g_autoptr(GString) escaped = g_string_new(markup);

	g_string_replace(escaped, "\xef\xbf\xbe", "\ufffd", 0);
	g_string_replace(escaped, "\xef\xbf\xbf", "\ufffd", 0);
	g_string_append(out, escaped->str);
}

/* How many bytes of @text fit in @columns. */
static size_t fitting(const char *text, size_t columns)
{
	const char *end = text;

	for (size_t used = 0; *end; end = g_utf8_next_char(end)) {
		used += 1 + !!g_unichar_iswide(g_utf8_get_char(end));
		if (used > columns)
			break;
	}
	return end - text;
}

/* Boxes are sorted, measured and coloured by the text that is shown. @texts owns the escaped strings. */
static void fill_tree(struct stack_tree *tree, const struct tally *tally, GHashTable *texts)
{
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);

	/* With all nodes in place first, the costs are allocated once, which saves a tenth of the memory. */
	for (size_t i = 0; i < count; i++)
		stack_tree_add(tree, &entries[i]);
	for (size_t i = 0; i < count; i++)
		stack_tree_count(tree, stack_tree_add(tree, &entries[i]), entries[i].cost);
	stack_tree_sum(tree);
	for (size_t i = 0; i < tree->labels->len; i++) {
		struct frame_label *label = &g_array_index(tree->labels, struct frame_label, i);
		g_autofree char *name = text_escaped(label->name);
		g_autofree char *library = text_escaped(label->library);

		label->name = text_set_keep(texts, name);
		label->library = text_set_keep(texts, library);
	}
}

/* In percent of the whole width. */
static double share_of(const struct picture *picture, uint64_t weight)
{
	return percent(weight, stack_tree_total(picture->tree, ROOT_NODE).weight);
}

/* Row by row from the root, and within a row the heaviest first. */
static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct picture *picture = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct box *one = &picture->boxes[a], *other = &picture->boxes[b];
	uint64_t a_weight = stack_tree_total(picture->tree, a).weight;
	uint64_t b_weight = stack_tree_total(picture->tree, b).weight;

	if (one->depth != other->depth)
		return one->depth < other->depth ? -1 : 1;
	if (a_weight != b_weight)
		return a_weight > b_weight ? -1 : 1;
	return strcmp(stack_tree_label(picture->tree, a)->name, stack_tree_label(picture->tree, b)->name);
}

static void place_boxes(struct picture *picture, double cutoff)
{
	struct box *boxes = picture->boxes;

	for (uint32_t node = 1; node < picture->tree->nodes.end; node++) {
		struct box *parent = &boxes[stack_tree_node(picture->tree, node).parent];
		struct cost total = stack_tree_total(picture->tree, node);

		boxes[node].depth = parent->depth + 1;
		if (share_of(picture, total.weight) >= cutoff)
			g_array_append_val(picture->shown, node);
		else
			cost_add(&parent->narrow, total);
	}
	g_array_sort_with_data(picture->shown, compare_nodes, picture);
	for (size_t i = 0; i < picture->shown->len; i++) {
		uint32_t node = g_array_index(picture->shown, uint32_t, i);
		struct box *parent = &boxes[stack_tree_node(picture->tree, node).parent];

		picture->drawn[stack_tree_label(picture->tree, node)->kind] = true;
		picture->rows = MAX(picture->rows, boxes[node].depth + 1 + !!boxes[node].narrow.ticks);
		if (node == ROOT_NODE)
			continue;
		boxes[node].left = parent->left + parent->filled;
		parent->filled += stack_tree_total(picture->tree, node).weight;
	}
}

static void append_text(GString *out, double x, size_t y, const char *attributes, const char *text)
{
	g_string_append_printf(out, "<text x=\"%.1f\" y=\"%zu\"%s>", x, y, attributes);
	append_markup(out, text);
	g_string_append(out, "</text>");
}

static void append_tooltip(const struct picture *picture, const struct frame_label *label, struct cost cost)
{
	g_autofree char *name = text_shorten(label->name, TOOLTIP_COLUMNS);
	g_autoptr(GString) text = g_string_new(name);

	if (*label->library)
		g_string_append_printf(text, " in %s", label->library);
	g_string_append_printf(text, ": %" PRIu64 " %s%s, %.1f%%", cost.ticks, event_noun(picture->event),
			       plural(cost.ticks), share_of(picture, cost.weight));
	append_markup(g_string_append(picture->out, "<title>"), text->str);
	g_string_append(picture->out, "</title>");
}

static void append_box(const struct picture *picture, const struct box *box, struct cost total,
		       const struct frame_label *label, const char *fill)
{
	double scale = GRAPH_WIDTH / 100.0;
	double x = MARGIN + scale * share_of(picture, box->left);
	double width = scale * share_of(picture, total.weight);
	size_t y = picture->bottom - (box->depth + 1) * ROW;
	size_t columns = MAX(width - 2 * PADDING, 0) / LETTER;

	g_string_append(picture->out, "<g>");
	append_tooltip(picture, label, total);
	g_string_append_printf(
		picture->out,
		"<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" rx=\"2\" fill=\"%s\"/>", x, y,
		width - MIN(0.6, width / 4), ROW - 1, fill);
	if (columns >= 3 && label->kind != FRAME_KIND_COUNT) {
		bool whole = !label->name[fitting(label->name, columns)];
		g_autofree char *text = g_strdup_printf("%.*s%s", (int)fitting(label->name, columns - !whole),
							label->name, whole ? "" : "…");

		append_text(picture->out, x + PADDING, y + ROW - 5, "", text);
	}
	g_string_append(picture->out, "</g>\n");
}

static void append_boxes(const struct picture *picture)
{
	/* Without a box of their own, narrow callees would look like their caller's own ticks. */
	static const struct frame_label narrow = { "frames too narrow to draw", "", FRAME_KIND_COUNT };

	for (size_t i = 0; i < picture->shown->len; i++) {
		uint32_t node = g_array_index(picture->shown, uint32_t, i);
		const struct box *box = &picture->boxes[node];
		const struct frame_label *label = stack_tree_label(picture->tree, node);
		struct box rest = { .left = box->left + box->filled, .depth = box->depth + 1 };

		append_box(picture, box, stack_tree_total(picture->tree, node), label,
			   fills[label->kind][g_str_hash(label->name) % SHADES]);
		if (share_of(picture, box->narrow.weight) * GRAPH_WIDTH >= 50)
			append_box(picture, &rest, box->narrow, &narrow, NARROW_FILL);
	}
}

/* The legend names only the kinds that are drawn, and is laid out from the right. */
static void append_legend(const struct picture *picture, size_t y)
{
	double x = WIDTH - MARGIN;

	for (int kind = FRAME_GROUP - 1; kind >= 0; kind--) {
		if (!picture->drawn[kind])
			continue;
		x -= LETTER * strlen(frame_kind_names[kind]);
		append_text(picture->out, x, y, " fill=\"" FAINT_INK "\"", frame_kind_names[kind]);
		g_string_append_printf(
			picture->out,
			"<rect x=\"%.1f\" y=\"%zu\" width=\"10\" height=\"10\" rx=\"2\" fill=\"%s\"/>\n",
			x - 14, y - 9, fills[kind][0]);
		x -= 28;
	}
}

static void add_wrapped(GPtrArray *lines, const char *sentence)
{
	g_autofree char *escaped = text_escaped(sentence);

	for (const char *rest = escaped; *rest; rest += strspn(rest, " ")) {
		size_t length = fitting(rest, LINE_COLUMNS);
		const char *space = rest[length] ? memrchr(rest, ' ', length) : NULL;

		length = space && space != rest ? (size_t)(space - rest) : length;
		g_ptr_array_add(lines, g_strndup(rest, length));
		rest += length;
	}
}

static GPtrArray *footnotes(const struct events *events, const char *warning)
{
	g_autoptr(GPtrArray) hints = hints_find(events->profile, events->each->tally);
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

	add_wrapped(lines, warning ?: "");
	for (size_t i = 0; i < hints->len; i++)
		add_wrapped(lines, hints->pdata[i]);
	return lines;
}

static void append_head(const struct picture *picture, const struct events *events, const char *title,
			size_t height)
{
	g_autofree char *heading = heading_line(events->profile, events->each);
	g_autofree char *short_title = text_shorten(title ?: "Flame graph", LINE_COLUMNS / 2);

	g_string_append_printf(picture->out,
			       "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
			       "viewBox=\"0 0 %d %zu\" font-size=\"11\" fill=\"" INK "\" "
			       "font-family=\"ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace\">\n"
			       "<rect width=\"100%%\" height=\"100%%\" rx=\"6\" fill=\"#ffffff\"/>\n",
			       WIDTH, height, WIDTH, height);
	append_text(picture->out, MARGIN, MARGIN + 13, " font-size=\"14\" font-weight=\"bold\"", short_title);
	append_text(picture->out, MARGIN, MARGIN + 13 + ROW, " fill=\"" FAINT_INK "\"", heading);
	g_string_append_c(picture->out, '\n');
	append_legend(picture, MARGIN + 13);
}

static void write_svg(GString *out, const struct export_request *request)
{
	const struct events *events = request->result->events;
	g_autoptr(StackTree) tree = stack_tree_create(events->profile, request->naming);
	g_autoptr(GHashTable) texts = text_set_create();

	fill_tree(tree, events->each->tally, texts);

	g_autofree struct box *boxes = g_new0(struct box, tree->nodes.end);
	g_autoptr(GArray) shown = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	g_autoptr(GPtrArray) notes = footnotes(events, input_warning(&request->result->input));
	struct picture picture = { out, events->each, tree, boxes, .shown = shown };

	if (stack_tree_total(tree, ROOT_NODE).weight) {
		g_array_set_size(shown, 1); /* the root */
		place_boxes(&picture, request->cutoff < 0 ? LEAST_BOX_PERCENT : request->cutoff);
	}
	picture.bottom = 2 * MARGIN + (2 + picture.rows) * ROW;
	append_head(&picture, events, request->title, picture.bottom + notes->len * ROW + MARGIN);
	append_boxes(&picture);
	for (size_t i = 0; i < notes->len; i++) {
		append_text(out, MARGIN, picture.bottom + (i + 1) * ROW, " fill=\"" FAINT_INK "\"",
			    notes->pdata[i]);
		g_string_append_c(out, '\n');
	}
	g_string_append(out, "</svg>\n");
}

const struct exporter svg_exporter = {
	.name = "svg",
	.extensions = { ".svg" },
	.help = "a plain one",
	.cutoff_help = G_STRINGIFY(LEAST_BOX_PERCENT) " for svg",
	.options = EXPORT_TAKES_CUTOFF | EXPORT_TAKES_TITLE,
	.detail = DETAIL_FUNCTIONS,
	.write = write_svg,
};
