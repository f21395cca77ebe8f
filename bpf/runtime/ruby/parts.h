/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finds the names and tables that describe the current function. This is done once for each function, and
 * before any of them is sent, so that a function is described whole or else at a later sample.
 */
#pragma once

#include "runtime/ruby/heap.h"

/* The symbol table is an array of arrays, each with the string and the symbol of this many IDs. */
#define IDS_IN_AN_ARRAY 512
#define ID_SCOPE_BITS 4
/* A class's name is set when it is made, so it is among the first instance variables. */
#define MAX_CLASS_VARIABLES 32
#define SHAPE_OF_VARIABLE 1

struct symbol_table {
	uint64_t last_serial, by_string, arrays;
};

struct hash_table {
	uint64_t unused[4], first, end, entries;
};

struct hash_entry {
	uint64_t hash, key, value;
};

struct shape {
	uint64_t edges, key;
	uint32_t next_index, capacity, type, parent;
};

/* Sets @text to the name of an ID, if the table at @address has a symbol with that very ID. */
SUBPROGRAM int find_id_in(uint64_t address, uint64_t id)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby || !address)
		return false;

	uint64_t serial = id > layout_of(ruby)->last_operator ? id >> ID_SCOPE_BITS : id;
	uint64_t arrays =
		read_pointer(file_address(&ruby->walk, address) + offsetof(struct symbol_table, arrays));
	uint64_t array = read_element(ruby, arrays, serial / IDS_IN_AN_ARRAY);
	uint64_t symbol = read_element(ruby, array, serial % IDS_IN_AN_ARRAY * 2 + 1);

	if (read_object(symbol) ? ruby->object.symbol_id != id : symbol >> 8 != id)
		return false;
	return find_text(ruby, read_element(ruby, array, serial % IDS_IN_AN_ARRAY * 2));
}

static __always_inline void locate_id(struct ruby_walk *ruby, enum ruby_part part, uint64_t id)
{
	if (find_id_in(layout_of(ruby)->symbols[0], id) || find_id_in(layout_of(ruby)->symbols[1], id))
		ruby->parts[part] = ruby->text;
}

/* Whether the object that was read last is a class or a module, and has @singleton as its class. */
static __always_inline bool is_attached_to(const struct ruby_walk *ruby, int type, uint64_t singleton)
{
	return (type == TYPE_CLASS || type == TYPE_MODULE) && ruby->object.class == singleton;
}

/*
 * Keeps an instance variable in @key and @value, if it is hidden from Ruby code and may be what is sought:
 * the object of @singleton, or else a name. User space checks the key of a name.
 */
SUBPROGRAM int try_variable(uint64_t key, uint64_t address, uint64_t singleton)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby || key & 0xe)
		return false;

	uint64_t value = read_pointer(address);
	int type = read_type(value);

	if (singleton ? !is_attached_to(ruby, type, singleton) : type != TYPE_STRING)
		return false;
	ruby->key = key;
	ruby->value = value;
	return true;
}

static __always_inline void search_table(uint64_t address, uint64_t singleton)
{
	struct hash_table table;

	if (!walker_read(&table, address, sizeof(table)))
		return;
	for (int i = 0; i < MAX_CLASS_VARIABLES && table.first + i < table.end; i++) {
		uint64_t entry = table.entries + (table.first + i) * sizeof(struct hash_entry);

		/* An entry that was deleted has a hash of all ones. */
		if (read_pointer(entry) + 1 &&
		    try_variable(read_pointer(entry + offsetof(struct hash_entry, key)),
				 entry + offsetof(struct hash_entry, value), singleton))
			return;
	}
}

/* A shape adds one variable to its parent's, so the one that is tried last is the oldest. */
static __always_inline void search_shapes(struct ruby_walk *ruby, uint64_t singleton)
{
	const struct ruby_layout *layout = layout_of(ruby);
	uint64_t shapes =
		read_pointer(read_pointer(file_address(&ruby->walk, layout->vm)) + layout->vm_shapes);
	uint64_t variables = ruby->object.variables;
	struct shape shape = { .parent = ruby->object.flags >> 32 };

	for (int i = 0; i < 4 * MAX_CLASS_VARIABLES; i++) {
		if (!walker_read(&shape, shapes + shape.parent * sizeof(shape), sizeof(shape)) ||
		    (shape.type & 0xff) != SHAPE_OF_VARIABLE)
			return;
		try_variable(shape.key, variables + 8 * (uint64_t)shape.next_index - 8, singleton);
	}
}

/* For the class that was read last, sets @value to its name, or to its object if it is a @singleton. */
SUBPROGRAM int read_class_field(uint64_t singleton)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby)
		return 0;

	const struct ruby_layout *layout = layout_of(ruby);

	ruby->key = ruby->value = 0;
	if (layout->class_form == CLASS_WITH_TABLE)
		search_table(read_pointer(ruby->object.extension + 8), singleton);
	else if (layout->class_form == CLASS_WITH_SHAPE)
		search_shapes(ruby, singleton);
	else
		ruby->value = read_pointer(ruby->object_address +
					   (singleton ? layout->class_attached : layout->class_name));
	return 0;
}

SUBPROGRAM int locate_class(void)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby)
		return 0;

	int type = read_type(ruby->method.class);

	/* A module's methods are defined in a stand-in for it, in each class that includes it. */
	if (type == TYPE_INCLUDED_CLASS)
		type = read_type(ruby->object.class);
	if (type != TYPE_CLASS && type != TYPE_MODULE)
		return 0;

	bool is_singleton = type == TYPE_CLASS && ruby->object.flags & layout_of(ruby)->singleton_flag;
	uint64_t class = ruby->object_address;

	if (is_singleton) {
		read_class_field(class);
		if (!is_attached_to(ruby, read_type(ruby->value), class))
			return 0;
	}
	read_class_field(0);
	if (!find_text(ruby, ruby->value))
		return 0;
	ruby->parts[is_singleton ? RUBY_ATTACHED : RUBY_CLASS] = ruby->text;
	if (ruby->key)
		locate_id(ruby, RUBY_CLASS_KEY, ruby->key);
	return 0;
}

SUBPROGRAM int locate_body(void)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby)
		return 0;

	const struct ruby_lines *lines = ruby_lines_of(layout_of(ruby), &ruby->body);
	struct extent *parts = ruby->parts;

	parts[RUBY_BODY] = (struct extent){ ruby->body_address, sizeof(ruby->body) };
	parts[RUBY_LINE_ENTRIES] =
		(struct extent){ lines->entries, (uint64_t)lines->count * LINE_ENTRY_BYTES };
	parts[RUBY_LINE_INDEX] = (struct extent){ lines->index, ruby_index_bytes(ruby->body.words) };
	if (find_text(ruby, ruby->body.label)) {
		parts[RUBY_NAME] = ruby->text;
		parts[RUBY_NAME_OBJECT] = (struct extent){ ruby->object_address, sizeof(ruby->object) };
	}
	if (find_path(ruby->body.path))
		parts[RUBY_PATH] = ruby->text;
	return 0;
}

/* Sets @parts. Returns false if the function cannot be described at present. */
static __always_inline bool locate_parts(struct ruby_walk *ruby)
{
	const struct method *method = &ruby->method;
	uint64_t definition = method->definition;

	__builtin_memset(ruby->parts, 0, sizeof(ruby->parts));
	ruby->is_moving = false;
	if (!ruby->iseq)
		ruby->parts[RUBY_DEFINITION] = (struct extent){ definition, sizeof(struct ruby_definition) };
	if (!ruby->iseq && !method->is_in_ruby)
		locate_id(ruby, RUBY_NAME, read_pointer(definition + offsetof(struct ruby_definition, id)));
	else if (read_body(ruby->iseq ?: read_pointer(definition + offsetof(struct ruby_definition, iseq))))
		locate_body();
	else
		return false;
	locate_class();
	return !ruby->is_moving;
}

static __always_inline uint64_t decoder_find_part(struct walk *walk, uint32_t part, uint64_t *address)
{
	const struct extent *extent = &((struct ruby_walk *)walk)->parts[part % MAX_FUNCTION_PARTS];

	*address = extent->address;
	return extent->size;
}
