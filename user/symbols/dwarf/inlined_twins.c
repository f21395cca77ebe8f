#include "symbols/dwarf/inlined_twins.h"

#include <dwarf.h>

#define MAX_BLOCK_DEPTH 64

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
