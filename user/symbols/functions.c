#include "symbols/functions.h"

#include "symbols/demangle.h"

struct functions *functions_create(struct binary *binary, struct debug_search *search)
{
	struct functions *functions = g_new0(struct functions, 1);

	functions->binary = binary_ref(binary);
	functions->search = search;
	functions->plt = plt_create(binary);
	return functions;
}

static void table_clear(struct sought_table *table)
{
	g_clear_pointer(&table->symbols, symtab_destroy);
	g_clear_pointer(&table->file, binary_unref);
	claim_release(&table->claim);
	table->sought = false;
}

void functions_suspend(struct functions *functions)
{
	for (int i = 0; i < SYMBOL_TABLE_COUNT; i++)
		if (functions->tables[i].file)
			table_clear(&functions->tables[i]);
	g_clear_pointer(&functions->fdes, fde_table_destroy);
	functions->go_sought &= !functions->go;
	g_clear_pointer(&functions->go, go_table_destroy);
	g_clear_pointer(&functions->binary, binary_unref);
}

void functions_destroy(struct functions *functions)
{
	functions_suspend(functions);
	for (int i = 0; i < SYMBOL_TABLE_COUNT; i++)
		table_clear(&functions->tables[i]);
	plt_destroy(functions->plt);
	g_clear_pointer(&functions->listed, g_array_unref);
	g_clear_pointer(&functions->offered, binary_unref);
	g_queue_clear_full(&functions->remarks, g_free);
	g_free(functions);
}

size_t functions_symbol_count(const struct functions *functions)
{
	size_t count = 0;

	for (int i = 0; i < SYMBOL_TABLE_COUNT; i++)
		count += functions->tables[i].symbols ? functions->tables[i].symbols->count : 0;
	return count;
}

void functions_offer_debug_file(struct functions *functions, struct binary *debug)
{
	table_clear(&functions->tables[NAMES_DEBUG_FILE]);
	g_clear_pointer(&functions->offered, binary_unref);
	functions->offered = binary_ref(debug);
}

static const struct binary *file_of(const struct functions *functions, enum name_source source)
{
	return functions->tables[source].file ?: functions->binary;
}

static bool open_other_file(struct functions *functions, enum name_source source)
{
	struct sought_table *table = &functions->tables[source];
	char *remark = NULL;

	if (source == NAMES_DEBUG_FILE) {
		table->file = functions->offered ? binary_ref(functions->offered)
						 : debug_search_find(functions->search, functions->binary,
								     ".symtab", &remark);
	} else if (!functions->tables[NAMES_DEBUG_FILE].file &&
		   binary_section(functions->binary, ".gnu_debugdata")) {
		table->file = minidebug_open(functions->binary, &table->claim);
		if (!table->file)
			remark = g_strdup("its MiniDebugInfo is damaged or too large to unpack, and was not "
					  "used. Give its debug file with --debug-dir.");
	}
	if (remark)
		g_queue_push_tail(&functions->remarks, remark);
	return table->file;
}

/* NULL if the binary has no such source. */
static const struct symtab *symbols_of(struct functions *functions, enum name_source source)
{
	struct sought_table *table = &functions->tables[source];

	if (table->sought)
		return table->symbols;
	table->sought = true;
	if (source >= NAMES_DEBUG_FILE && !open_other_file(functions, source))
		return NULL;
	table->symbols = symtab_create(file_of(functions, source),
				       source == NAMES_DYNSYM ? SYMTAB_DYNAMIC : SYMTAB_FULL);
	if (table->symbols->problem)
		g_queue_push_tail(
			&functions->remarks,
			g_strdup_printf("names are missing, because a symbol table %s, and was not read.",
					table->symbols->problem));
	return table->symbols;
}

static struct fde_table *fdes_of(struct functions *functions)
{
	if (!functions->fdes)
		functions->fdes = fde_table_create(functions->binary);
	return functions->fdes;
}

static uint64_t section_end(const struct binary *binary, uint64_t address)
{
	for (size_t i = 0; i < binary->section_count; i++) {
		const struct binary_section *section = &binary->sections[i];

		if ((section->flags & SHF_EXECINSTR) && address - section->address < section->size)
			return section->address + section->size;
	}
	return address;
}

/* A symbol with no size ends with its FDE, or at the next FDE, symbol or end of section. */
static uint64_t sizeless_end(struct functions *functions, uint64_t start)
{
	struct fde fde;
	uint64_t end = fde_table_find(fdes_of(functions), start, &fde)
			       ? fde.end
			       : fde_table_next(fdes_of(functions), start);

	end = MIN(end, section_end(functions->binary, start));
	for (int i = 0; i < SYMBOL_TABLE_COUNT; i++)
		if (functions->tables[i].symbols)
			end = MIN(end, symtab_next(functions->tables[i].symbols, start));
	return end;
}

static bool find_symbol(struct functions *functions, uint64_t address, struct function_match *match)
{
	bool found = false;

	for (int i = 0; i < SYMBOL_TABLE_COUNT; i++) {
		const struct symtab *symbols = symbols_of(functions, i);
		struct symtab_match symbol;

		if (!symbols || !symtab_find(symbols, address, &symbol))
			continue;
		if (symbol.size || !found || symbol.start > match->start)
			*match = (struct function_match){ symbol.start, symbol.size, i, .symbol = symbol };
		if (symbol.size)
			return true;
		found = true;
	}
	if (found)
		match->size = sizeless_end(functions, match->start) - match->start;
	return found && address - match->start < match->size;
}

/* Go's own table comes before its symbols, whose names differ, so that stripping changes nothing. */
static bool find_go(struct functions *functions, uint64_t address, struct function_match *match)
{
	struct go_function go;

	if (!functions->go_sought)
		functions->go = go_table_create(functions->binary);
	functions->go_sought = true;
	if (!functions->go || !go_table_find(functions->go, address, &go))
		return false;
	*match = (struct function_match){ go.start, go.end - go.start, NAMES_GO, .go = go };
	return true;
}

static int compare_listed(const void *function, const void *address)
{
	const struct listed_function *listed = function;
	uint64_t wanted = *(const uint64_t *)address;

	return listed->start > wanted ? 1 : wanted - listed->start < listed->size ? 0 : -1;
}

static bool find_listed(struct functions *functions, uint64_t address, struct function_match *match)
{
	guint index;

	if (functions->lister)
		functions->listed = functions->lister(functions->binary);
	functions->lister = NULL;
	if (!functions->listed || !g_array_binary_search(functions->listed, &address, compare_listed, &index))
		return false;

	const struct listed_function *listed =
		&g_array_index(functions->listed, struct listed_function, index);

	*match = (struct function_match){ listed->start, listed->size, NAMES_LISTED, .listed = listed };
	return true;
}

bool functions_find(struct functions *functions, uint64_t address, struct function_match *match)
{
	struct plt_stub stub;
	struct fde fde;

	if (plt_find(functions->plt, functions->binary, address, &stub)) {
		*match = (struct function_match){ stub.start, stub.size, NAMES_PLT, .stub = stub };
		return true;
	}
	if (find_go(functions, address, match) || find_symbol(functions, address, match))
		return true;
	if (!fde_table_find(fdes_of(functions), address, &fde))
		return find_listed(functions, address, match);
	*match = (struct function_match){ fde.start, fde.end - fde.start, .source = NAMES_FDE };
	return true;
}

static char *stub_target(struct functions *functions, const struct plt_stub *stub)
{
	char *name = NULL;

	if (stub->symbol)
		return symtab_name_by_index(symbols_of(functions, NAMES_DYNSYM), functions->binary,
					    stub->symbol);
	for (int i = 0; i < SYMBOL_TABLE_COUNT && !name; i++) {
		const struct symtab *symbols = symbols_of(functions, i);

		name = symbols ? symtab_resolved_name(symbols, file_of(functions, i), stub->resolver) : NULL;
	}
	return name;
}

/* A table may know the code only as an IFUNC, where a later one has the resolver's own name. */
static char *symbol_name(struct functions *functions, const struct function_match *match)
{
	for (int i = match->source; i < SYMBOL_TABLE_COUNT; i++) {
		const struct symtab *symbols = symbols_of(functions, i);
		const struct binary *file = file_of(functions, i);
		g_autofree char *name = symbols ? symtab_name(symbols, file, &match->symbol) : NULL;

		if (name && binary_is_intact(file))
			return g_steal_pointer(&name);
	}
	return NULL;
}

char *functions_name(struct functions *functions, const struct function_match *match, char **linkage_name)
{
	if (match->source == NAMES_GO || match->source == NAMES_LISTED) {
		*linkage_name = NULL;
		return match->listed ? g_strdup(match->listed->name)
				     : go_table_name(functions->go, &match->go);
	}
	bool is_stub = match->source == NAMES_PLT;
	g_autofree char *symbol =
		is_stub ? stub_target(functions, &match->stub) : symbol_name(functions, match);
	g_autofree char *readable = symbol ? demangle(symbol) : NULL;
	const char *suffix = is_stub ? "@plt" : "";

	*linkage_name = g_strconcat(symbol, suffix, NULL);
	return g_strconcat(readable, suffix, NULL);
}

/* A slot for the file's own function has no symbol, but most linkers fill in the address. */
static char *slot_target(struct functions *functions, uint64_t slot)
{
	struct function_match match;
	struct plt_stub stub;
	uint64_t address = 0;

	if (plt_find_slot(functions->plt, functions->binary, slot, &stub))
		return stub_target(functions, &stub);
	binary_read(functions->binary, slot, &address, sizeof(address));
	return address && find_symbol(functions, address, &match) && match.start == address
		       ? symbol_name(functions, &match)
		       : NULL;
}

char *functions_slot_name(struct functions *functions, uint64_t slot)
{
	const struct binary_section *got = binary_section(functions->binary, ".got");
	g_autofree char *symbol =
		got && slot - got->address < got->size ? slot_target(functions, slot) : NULL;
	g_autofree char *readable = symbol ? demangle(symbol) : NULL;

	return readable ? g_strconcat(readable, "@got", NULL) : NULL;
}
