#include "symbols/dwarf/folding.h"

#include <dwarf.h>

#include "symbols/demangle.h"
#include "symbols/dwarf/range_index.h"
#include "symbols/symtab.h"

#define MAX_BLOCK_DEPTH 64

/* A compiler names the parts and clones of a function by adding a suffix, such as .cold or .constprop.0. */
static bool is_name_or_clone(const char *symbol, const char *name)
{
	return name && g_str_has_prefix(symbol, name) &&
	       (!symbol[strlen(name)] || symbol[strlen(name)] == '.');
}

static bool is_mangled(const char *symbol)
{
	g_autofree char *readable = demangle(symbol);

	return !g_str_equal(readable, symbol);
}

/* With parameters and hashes, to be freed. The variants of a constructor or destructor all have the same. */
static char *signature_of(const char *symbol)
{
	char *signature = demangle_fully(symbol);
	char *clone = signature ? strstr(signature, " [clone ") : NULL;

	if (clone)
		*clone = 0;
	return signature;
}

static bool is_same_function(const char *symbol, const char *other)
{
	if (is_name_or_clone(symbol, other) || is_name_or_clone(other, symbol))
		return true;
	g_autofree char *signature = signature_of(symbol);
	g_autofree char *other_signature = signature_of(other);

	return signature && !g_strcmp0(signature, other_signature);
}

/* The compiler and the demangler spell template arguments differently, so they are not compared. */
static char *without_template_arguments(const char *name)
{
	int depth = 0;

	for (size_t length = g_str_has_suffix(name, ">") ? strlen(name) : 0; length > 0; length--) {
		depth += (name[length - 1] == '>') - (name[length - 1] == '<');
		if (!depth)
			return g_strndup(name, length - 1);
	}
	return g_strdup(name);
}

static bool has_unqualified_name(const char *symbol, const char *name)
{
	g_autofree char *readable = demangle(symbol);
	g_autofree char *qualified = without_template_arguments(readable);
	g_autofree char *unqualified = without_template_arguments(name);
	g_autofree char *last_part = g_strconcat("::", unqualified, NULL);

	return g_str_equal(qualified, unqualified) || g_str_has_suffix(qualified, last_part);
}

enum symbol_match match_symbol(Dwarf_Die *function, const char *symbol)
{
	const char *linkage_name = die_linkage_name(function);
	const char *name = die_string(function, DW_AT_name);

	if (linkage_name && is_same_function(symbol, linkage_name))
		return MATCH_EXACT;
	/* In C a linkage name is one more alias. */
	if (is_name_or_clone(symbol, name) && !(linkage_name && is_mangled(linkage_name)))
		return MATCH_EXACT;
	return name && !linkage_name && has_unqualified_name(symbol, name) ? MATCH_UNQUALIFIED : MATCH_NONE;
}

static GPtrArray *symbols_at(struct folding *folding, uint64_t start)
{
	const struct binary *binary = folding->file->binary;
	enum symtab_kind kind = binary_section(binary, ".symtab") ? SYMTAB_FULL : SYMTAB_DYNAMIC;

	folding->symbols = folding->symbols ?: symtab_create(binary, kind);
	return symtab_names_at(folding->symbols, binary, start);
}

static bool are_all_one_function(const GPtrArray *symbols, const char *symbol)
{
	for (size_t i = 0; i < symbols->len; i++)
		if (!is_same_function(symbols->pdata[i], symbol))
			return false;
	return true;
}

/* The one among @symbols that is @function's, or NULL if none or several may be. */
static const char *own_symbol(const GPtrArray *symbols, Dwarf_Die *function)
{
	const char *candidate = NULL;
	bool is_ambiguous = false;

	for (size_t i = 0; function && i < symbols->len; i++) {
		const char *symbol = symbols->pdata[i];
		enum symbol_match match = match_symbol(function, symbol);

		if (match == MATCH_EXACT)
			return symbol;
		if (match == MATCH_UNQUALIFIED && candidate)
			is_ambiguous |= !is_same_function(symbol, candidate);
		else if (match == MATCH_UNQUALIFIED)
			candidate = symbol;
	}
	return is_ambiguous ? NULL : candidate;
}

/* gcc leaves a DIE without code for a function that it has folded. An alias has at most a declaration. */
static bool unit_defines(Dwarf_Die *unit, const char *symbol)
{
	Dwarf_Die die;

	for (int failed = dwarf_child(unit, &die); !failed; failed = dwarf_siblingof(&die, &die))
		if (dwarf_tag(&die) == DW_TAG_subprogram &&
		    !dwarf_hasattr_integrate(&die, DW_AT_declaration) &&
		    is_name_or_clone(symbol, die_string(&die, DW_AT_name)))
			return true;
	return false;
}

/* With link-time optimisation, the code is in units of its own, and the source's functions in the others. */
static bool is_defined(const struct dwarf_file *file, Dwarf_Die *unit, const char *symbol)
{
	Dwarf_Die other;

	if (!g_str_has_prefix(die_string(unit, DW_AT_producer) ?: "", "GNU GIMPLE"))
		return unit_defines(unit, symbol);
	for (Dwarf_CU *at = NULL; !dwarf_get_units(file->dwarf, at, &at, NULL, NULL, &other, NULL);)
		if (other.addr && unit_defines(&other, symbol))
			return true;
	return false;
}

/*
 * lld and mold put tombstones in the DIEs and unit ranges of a function that they have folded. But like gold
 * they give its line rows the address of the copy that they kept, so that a breakpoint can be set there.
 */
static bool has_several_sequences(struct folding *folding, uint64_t address)
{
	if (!folding->sequences) {
		folding->sequences = range_index_create();
		for (struct cursor rest = folding->file->line_tables; cursor_left(&rest);) {
			g_autoptr(LineTable) table = line_table_read(&rest);

			add_live_sequences(folding->file, table, folding->sequences);
		}
		range_index_sort(folding->sequences);
	}

	const struct indexed_range *first = range_index_next(folding->sequences, address, NULL);

	return first && range_index_next(folding->sequences, address, first);
}

/* Whether the query's symbol is a function of its own in the source, and so no mere alias of another. */
static bool was_folded(struct folding *folding, const struct source_query *query, Dwarf_Die *unit,
		       Dwarf_Die *function)
{
	/* Aliases are a habit of C and assembly, and have plain names. Rust has none. */
	return is_mangled(query->symbol) || dwarf_srclang(unit) == DW_LANG_Rust ||
	       (function && is_defined(folding->file, unit, query->symbol)) ||
	       has_several_sequences(folding, query->address);
}

static char *choose_symbol(struct folding *folding, const struct source_query *query, Dwarf_Die *unit,
			   Dwarf_Die *function)
{
	if (!*query->symbol || (function && match_symbol(function, query->symbol) == MATCH_EXACT))
		return g_strdup(query->symbol);
	g_autoptr(GPtrArray) symbols = symbols_at(folding, query->function_start);

	if (are_all_one_function(symbols, query->symbol))
		return g_strdup(query->symbol);
	const char *own = own_symbol(symbols, function);
	bool stays =
		(own && is_same_function(own, query->symbol)) || !was_folded(folding, query, unit, function);

	return g_strdup(stays ? query->symbol : own);
}

const char *folding_choose_symbol(struct folding *folding, const struct source_query *query, Dwarf_Die *unit,
				  Dwarf_Die *function)
{
	Dwarf_Off die = dwarf_dieoffset(function ?: unit);

	if (folding->last.start != query->function_start || folding->last.die != die ||
	    g_strcmp0(folding->last.shown, query->symbol) != 0) {
		g_free(folding->last.shown);
		g_free(folding->last.chosen);
		folding->last.start = query->function_start;
		folding->last.die = die;
		folding->last.shown = g_strdup(query->symbol);
		folding->last.chosen = choose_symbol(folding, query, unit, function);
	}
	return folding->last.chosen;
}

/* Inlined twins */

static bool follow(Dwarf_Die *die, unsigned int name, Dwarf_Die *target)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

static void append_shape(GString *shape, Dwarf_Die *die, unsigned int depth)
{
	Dwarf_Die type, child;
	bool has_type = follow(die, DW_AT_type, &type) && !dwarf_peel_type(&type, &type);

	g_string_append_printf(shape, "%x:%p(", dwarf_tag(die), has_type ? type.addr : NULL);
	for (int failed = depth == MAX_BLOCK_DEPTH || dwarf_child(die, &child); !failed;
	     failed = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_formal_parameter || tag == DW_TAG_variable || tag == DW_TAG_lexical_block)
			append_shape(shape, &child, depth + 1);
	}
	g_string_append_c(shape, ')');
}

static char *shape_of(Dwarf_Die *function)
{
	GString *shape = g_string_new(NULL);

	append_shape(shape, function, 0);
	return g_string_free(shape, FALSE);
}

/*
 * An external function is not removed, but keeps a symbol. One without parameters or variables has too common
 * a shape to go by, and with -g1 that is every function.
 */
static bool may_have_been_removed(Dwarf_Die *function)
{
	static const unsigned int signs_of_life[] = { DW_AT_low_pc, DW_AT_ranges, DW_AT_inline,
						      DW_AT_declaration, DW_AT_abstract_origin };

	for (size_t i = 0; i < G_N_ELEMENTS(signs_of_life); i++)
		if (dwarf_hasattr(function, signs_of_life[i]))
			return false;
	return !dwarf_hasattr_integrate(function, DW_AT_external) && dwarf_haschildren(function) > 0;
}

static GHashTable *shapes_of_removed(const struct dwarf_unit *unit)
{
	GHashTable *shapes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	/* A function that was compiled only as a clone has no code either, but the clone refers to it. */
	g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);
	Dwarf_Die origin;

	for (uint32_t i = 0; i < unit->scopes->len; i++)
		if (follow(&dwarf_unit_scope(unit, i)->die, DW_AT_abstract_origin, &origin))
			g_hash_table_add(origins, origin.addr);
	for (size_t i = 0; i < unit->codeless->len; i++) {
		Dwarf_Die *function = &g_array_index(unit->codeless, Dwarf_Die, i);

		if (may_have_been_removed(function) && !g_hash_table_contains(origins, function->addr))
			g_hash_table_add(shapes, shape_of(function));
	}
	return shapes;
}

bool may_stand_for_twin(struct dwarf_unit *unit, Dwarf_Die *call)
{
	Dwarf_Die function;

	if (!unit->removed_shapes)
		unit->removed_shapes = shapes_of_removed(unit);
	if (!g_hash_table_size(unit->removed_shapes) || !follow(call, DW_AT_abstract_origin, &function))
		return false;
	g_autofree char *shape = shape_of(&function);

	return g_hash_table_contains(unit->removed_shapes, shape);
}
