/*
 * Reads Python's objects from a process that is running, some milliseconds after a sample. An object may be
 * changing or freed, so each function takes any address, and gives nothing if it finds no object of its kind.
 * It knows the builds that have a GIL, up to 3.13.
 */
#pragma once

#include "collect/runtime/python/process.h"

/* Offsets that are the same in all those builds. A test holds them to the headers. */
enum {
	/* The first word after an object's head: a cell's contents, or a module's dictionary. */
	OBJECT_FIRST_FIELD = 16,
	TUPLE_ITEMS = 24,
	TYPE_FLAGS = 168,
	TYPE_DICT = 264,
	TYPE_DICT_OFFSET = 288,
	DICT_USED = 16,
	DICT_KEYS = 32,
	DICT_VALUES = 40,
};

enum python_kind {
	KIND_OTHER,
	KIND_CELL,
	KIND_CLASSMETHOD,
	KIND_DICT,
	KIND_FUNCTION,
	KIND_PROPERTY,
	KIND_STATICMETHOD,
	KIND_STRING,
	KIND_TUPLE,
	/* A class that was made at run time, whatever its metaclass. */
	KIND_CLASS,
};

struct python_entry {
	/* 0 in a dictionary that keeps no hashes. That of a small integer is its value. */
	uint64_t hash;
	uint64_t key, value;
};

/* 0 if it cannot be read. */
uint64_t python_fetch_word(struct python_process *process, uint64_t address);

enum python_kind python_kind_of(struct python_process *process, uint64_t object);

/* These return text that is to be freed, or NULL. A class's name is its __name__. */
char *python_string(struct python_process *process, uint64_t object, enum python_part part);
char *python_type_name(struct python_process *process, uint64_t type);

/* Likewise, but never NULL, for characters that are @width bytes each. @part says whether they are a path. */
char *python_text(struct cursor characters, size_t width, enum python_part part);

/* These return a new array of struct python_entry, with the items of a dictionary or an instance's
 * attributes. */
GArray *python_dict_entries(struct python_process *process, uint64_t dict);
GArray *python_attributes(struct python_process *process, uint64_t object);

/* The value whose key is the string @name, or 0. It reads each key up to that one. */
uint64_t python_entry_named(struct python_process *process, const GArray *entries, const char *name);

void python_heap_destroy(struct python_heap *heap);
