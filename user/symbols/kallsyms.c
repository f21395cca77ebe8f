#include "symbols/kallsyms.h"

#include <glib.h>
#include <stdio.h>

#include "base/search.h"
#include "symbols/symtab.h"

#define READ_BUFFER (1 << 16)

struct kallsyms_entry {
	uint64_t address;
	uint32_t name;  /* an offset into the names */
	uint16_t owner; /* an index into the owners; 0 for the kernel itself */
	char type;
};

enum bound {
	TEXT_START,
	TEXT_END,
	INIT_START,
	INIT_END,
	BOUND_COUNT
};

static const char *const BOUND_NAMES[BOUND_COUNT] = { "_stext", "_etext", "_sinittext", "_einittext" };

struct kallsyms {
	GArray *entries;
	GString *names;
	GPtrArray *owners;
	uint64_t bounds[BOUND_COUNT];
};

static bool is_code(char type)
{
	return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

/* A module's symbols are listed together. */
static uint16_t owner_index(struct kallsyms *symbols, const char *owner)
{
	GPtrArray *owners = symbols->owners;

	if (g_strcmp0(owner, owners->pdata[owners->len - 1]))
		g_ptr_array_add(owners, g_strdup(owner));
	return owners->len - 1;
}

static bool note_bound(struct kallsyms *symbols, const char *name, uint64_t address)
{
	for (int i = 0; name[0] == '_' && name[1] != '_' && i < BOUND_COUNT; i++) {
		if (g_str_equal(name, BOUND_NAMES[i])) {
			symbols->bounds[i] = address;
			return true;
		}
	}
	return false;
}

/* ADDRESS TYPE NAME, then a tab and [OWNER] if it is not the kernel's own. */
static void add_line(struct kallsyms *symbols, char *line)
{
	char *rest;
	struct kallsyms_entry entry = { .address = strtoull(line, &rest, 16), .name = symbols->names->len };

	if (!entry.address || rest[0] != ' ' || !rest[1] || rest[2] != ' ' ||
	    symbols->owners->len > UINT16_MAX)
		return;
	entry.type = rest[1];
	rest += 3;
	const char *name = strsep(&rest, "\t\n");
	const char *owner = rest && *rest == '[' ? strsep(&rest, "\n") : NULL;
	bool is_bound = !owner && note_bound(symbols, name, entry.address);

	/* A module's data symbols show where its code ends. $x and .L0 are the assembler's labels. */
	if ((!owner && !is_code(entry.type) && !is_bound) || name[0] == '$' || g_str_has_prefix(name, ".L"))
		return;
	if (owner)
		entry.owner = owner_index(symbols, owner);
	if (is_code(entry.type))
		g_string_append_len(symbols->names, name, (gssize)strlen(name) + 1);
	g_array_append_val(symbols->entries, entry);
}

static int compare_entries(const void *left, const void *right)
{
	const struct kallsyms_entry *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

struct kallsyms *kallsyms_read(const char *path)
{
	struct kallsyms *symbols = g_new0(struct kallsyms, 1);
	g_autofree char *buffer = g_malloc(READ_BUFFER);
	g_autofree char *line = NULL;
	FILE *file = fopen(path, "re");
	size_t capacity = 0;

	symbols->entries = g_array_new(FALSE, FALSE, sizeof(struct kallsyms_entry));
	symbols->names = g_string_new(NULL);
	symbols->owners = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(symbols->owners, NULL);
	if (!file)
		return symbols;
	setvbuf(file, buffer, _IOFBF, READ_BUFFER);
	while (getline(&line, &capacity, file) > 0)
		add_line(symbols, line);
	fclose(file);
	g_array_sort(symbols->entries, compare_entries);
	return symbols;
}

void kallsyms_destroy(struct kallsyms *symbols)
{
	g_array_unref(symbols->entries);
	g_string_free(symbols->names, TRUE);
	g_ptr_array_unref(symbols->owners);
	g_free(symbols);
}

uint64_t kallsyms_base(const struct kallsyms *symbols)
{
	return symbols->bounds[TEXT_START];
}

bool kallsyms_is_kernel_text(const struct kallsyms *symbols, uint64_t address)
{
	const uint64_t *bounds = symbols->bounds;

	return (bounds[TEXT_START] && address >= bounds[TEXT_START] && address < bounds[TEXT_END]) ||
	       (bounds[INIT_START] && address >= bounds[INIT_START] && address < bounds[INIT_END]);
}

/* The linker's marks for the edges of sections share their addresses with functions. */
static bool is_section_mark(const char *name)
{
	return g_strv_contains((const char *[]){ "_text", "_stext", "_sinittext", NULL }, name) ||
	       g_str_has_suffix(name, "_text_start") || g_str_has_suffix(name, "_text_end");
}

static const char *best_name(const struct kallsyms *symbols, const struct kallsyms_entry *last)
{
	const struct kallsyms_entry *first = (const struct kallsyms_entry *)symbols->entries->data;
	struct alias best = { 0 };

	for (size_t i = last - first + 1; i > 0 && first[i - 1].address == last->address; i--) {
		const struct kallsyms_entry *entry = &first[i - 1];

		if (!is_code(entry->type))
			continue;
		const char *name = symbols->names->str + entry->name;
		struct alias alias = { .name = name,
				       .local = entry->type == 't',
				       .weak = entry->type == 'W' };

		if (!best.name || is_section_mark(best.name) ||
		    (!is_section_mark(name) && alias_is_better(&alias, &best)))
			best = alias;
	}
	return best.name;
}

bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, struct kallsyms_match *match)
{
	const struct kallsyms_entry *entries = (const struct kallsyms_entry *)symbols->entries->data;
	size_t below = COUNT_UP_TO(entries, symbols->entries->len, address, address);

	if (!below)
		return false;
	const struct kallsyms_entry *entry = &entries[below - 1];
	bool is_last = below == symbols->entries->len;

	*match = (struct kallsyms_match){
		.start = entry->address,
		.end = is_last ? UINT64_MAX : entry[1].address,
		.end_is_known = !is_last && entry[1].owner == entry->owner && is_code(entry[1].type),
		.name = best_name(symbols, entry),
		.owner = symbols->owners->pdata[entry->owner],
	};
	return match->name && (match->owner || kallsyms_is_kernel_text(symbols, address));
}
