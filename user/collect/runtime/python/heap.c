#include "collect/runtime/python/heap.h"

#include "base/hash.h"

#define MAX_NAME_CHARACTERS 4096
#define ESCAPED_BYTES 0xdc00
#define REPLACEMENT_CHARACTER 0xfffd
#define MAX_TYPE_NAME_BYTES 128
#define MAX_ENTRIES 16384
#define MAX_KNOWN_TYPES 4096

/* In a type's flags. */
#define HAS_INLINE_VALUES (1U << 2)
#define HAS_MANAGED_DICT (1U << 4)
#define IS_HEAP_TYPE (1U << 9)
#define MAKES_TYPES (1U << 31)

/* From 3.11 these precede an instance: a pointer to its dictionary, and in 3.11 one to its values. */
#define MANAGED_DICT (-24)
#define MANAGED_VALUES (-32)
/* From 3.13 an array of values has a head, whose fourth byte says that they are still in use. */
#define VALUES_HEAD_BYTES 8
#define VALUES_ARE_VALID 0xff000000

/* The head of a dictionary's keys. An index follows it, and then the entries. */
union keys_head {
	struct {
		uint64_t references, size, lookup, usable, count;
	} before_3_11;
	struct {
		uint64_t references;
		uint8_t log2_size, log2_index_bytes, has_only_strings;
		uint64_t usable, count;
	} from_3_11;
};

struct python_heap {
	/* The kind of each type's instances. Only types that are never freed have a kind that must be right.
	 */
	GHashTable *kinds;
};

void python_heap_destroy(struct python_heap *heap)
{
	g_hash_table_unref(heap->kinds);
	g_free(heap);
}

static const struct python_build *build_of(const struct python_process *process)
{
	return python_build_of(&process->walked);
}

uint64_t python_fetch_word(struct python_process *process, uint64_t address)
{
	uint64_t word;

	return walked_fetch(&process->walked, address, &word, sizeof(word)) ? word : 0;
}

char *python_type_name(struct python_process *process, uint64_t type)
{
	uint64_t address = python_fetch_word(process, type + build_of(process)->layout.type_name);
	size_t in_page = STACK_PAGE_BYTES - address % STACK_PAGE_BYTES;
	char name[MAX_TYPE_NAME_BYTES + 1] = "";

	/* The name may be the last thing in its mapping. */
	if (!walked_fetch(&process->walked, address, name, MAX_TYPE_NAME_BYTES) &&
	    !walked_fetch(&process->walked, address, name, MIN(in_page, MAX_TYPE_NAME_BYTES)))
		return NULL;
	return g_strdup(name);
}

static enum python_kind kind_of_instances(struct python_process *process, uint64_t type)
{
	static const char *const names[KIND_CLASS] = {
		[KIND_CELL] = "cell",
		[KIND_CLASSMETHOD] = "classmethod",
		[KIND_DICT] = "dict",
		[KIND_FUNCTION] = "function",
		[KIND_PROPERTY] = "property",
		[KIND_STRING] = "str",
		[KIND_STATICMETHOD] = "staticmethod",
		[KIND_TUPLE] = "tuple",
	};
	uint64_t flags = python_fetch_word(process, type + TYPE_FLAGS);

	if (flags & (MAKES_TYPES | IS_HEAP_TYPE))
		return flags & MAKES_TYPES ? KIND_CLASS : KIND_OTHER;

	g_autofree char *name = python_type_name(process, type);

	for (enum python_kind kind = KIND_OTHER + 1; kind < KIND_CLASS; kind++)
		if (g_strcmp0(name, names[kind]) == 0)
			return kind;
	return KIND_OTHER;
}

static enum python_kind kind_by_type(struct python_process *process, uint64_t type)
{
	void *kind;

	if (!process->heap) {
		process->heap = g_new(struct python_heap, 1);
		process->heap->kinds = g_hash_table_new(hash_number, NULL);
	}
	if (g_hash_table_lookup_extended(process->heap->kinds, GSIZE_TO_POINTER(type), NULL, &kind))
		return GPOINTER_TO_UINT(kind);
	if (g_hash_table_size(process->heap->kinds) == MAX_KNOWN_TYPES)
		g_hash_table_remove_all(process->heap->kinds);
	kind = GUINT_TO_POINTER(kind_of_instances(process, type));
	/* If the thread has ended meanwhile, nothing has been learned. */
	if (kind || python_fetch_word(process, type + TYPE_FLAGS))
		g_hash_table_insert(process->heap->kinds, GSIZE_TO_POINTER(type), kind);
	return GPOINTER_TO_UINT(kind);
}

static uint64_t type_of(struct python_process *process, uint64_t object)
{
	return object ? python_fetch_word(process, object + build_of(process)->layout.object_type) : 0;
}

enum python_kind python_kind_of(struct python_process *process, uint64_t object)
{
	uint64_t type = type_of(process, object);
	enum python_kind kind = type ? kind_by_type(process, type) : KIND_OTHER;

	if (kind == KIND_CLASS && !(python_fetch_word(process, object + TYPE_FLAGS) & IS_HEAP_TYPE))
		return KIND_OTHER;
	return kind;
}

static void append_character(GString *text, gunichar character, enum python_part part)
{
	/* That is how Python keeps the bytes of a path that are not UTF-8. */
	if (part == PYTHON_FILE && character >= ESCAPED_BYTES + 0x80 && character <= ESCAPED_BYTES + 0xff)
		g_string_append_c(text, (char)(character - ESCAPED_BYTES));
	else
		g_string_append_unichar(
			text, character && g_unichar_validate(character) ? character : REPLACEMENT_CHARACTER);
}

char *python_text(struct cursor characters, size_t width, enum python_part part)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < MAX_NAME_CHARACTERS && cursor_left(&characters); i++)
		append_character(text, cursor_uint(&characters, width), part);
	return g_string_free(text, FALSE);
}

/* The head is read again with the characters, so that a string which is freed in between is not believed. */
char *python_string(struct python_process *process, uint64_t object, enum python_part part)
{
	const struct python_layout *layout = &build_of(process)->layout;
	uint64_t head[PYTHON_HEAD_BYTES / 8] = { 0 };

	if (!object || !walked_fetch(&process->walked, object, head, python_part_head(layout, part)) ||
	    kind_by_type(process, python_word((uint8_t *)head, layout->object_type)) != KIND_STRING)
		return NULL;

	struct python_contents contents = python_part_contents(layout, part, (uint8_t *)head);

	if (!contents.end || contents.end > MAX_NAME_CHARACTERS)
		return NULL;

	g_autofree uint8_t *whole = g_malloc0(MAX(contents.end, PYTHON_HEAD_BYTES));

	if (!walked_fetch(&process->walked, object, whole, contents.end) ||
	    python_part_contents(layout, part, whole).end != contents.end)
		return NULL;
	return python_text(cursor_over(whole + contents.start, contents.end - contents.start), contents.width,
			   part);
}

/* Where the entries of a dictionary's keys are. Each has a key and a value, after its hash if it has one. */
struct entry_table {
	uint64_t address, count;
	bool has_hashes;
};

static struct entry_table find_entries(struct python_process *process, uint64_t keys)
{
	union keys_head head;

	if (!walked_fetch(&process->walked, keys, &head, sizeof(head)))
		return (struct entry_table){ 0 };
	if (build_of(process)->minor >= 11)
		return (struct entry_table){ keys + sizeof(head.from_3_11) +
						     (UINT64_C(1) << head.from_3_11.log2_index_bytes % 64),
					     head.from_3_11.count, !head.from_3_11.has_only_strings };

	uint64_t size = head.before_3_11.size, width = size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : 4;

	return (struct entry_table){ keys + sizeof(head.before_3_11) + size * width, head.before_3_11.count,
				     true };
}

/* The instances of a class share their keys, and each has its own array of @values. Otherwise that is 0. */
static void add_entries(struct python_process *process, GArray *entries, uint64_t keys, uint64_t values)
{
	struct entry_table table = find_entries(process, keys);
	size_t count = MIN(table.count, MAX_ENTRIES), width = 2 + table.has_hashes;
	g_autofree uint64_t *words = g_new(uint64_t, count * (width + 1));

	if (!count || !walked_fetch(&process->walked, table.address, words, count * width * sizeof(*words)) ||
	    (values &&
	     !walked_fetch(&process->walked, values, words + count * width, count * sizeof(*words))))
		return;
	for (size_t i = 0; i < count; i++) {
		const uint64_t *pair = &words[i * width + table.has_hashes];
		struct python_entry entry = { table.has_hashes ? pair[-1] : 0, pair[0],
					      values ? words[count * width + i] : pair[1] };

		if (entry.key && entry.value)
			g_array_append_val(entries, entry);
	}
}

static GArray *create_entries(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct python_entry));
}

GArray *python_dict_entries(struct python_process *process, uint64_t dict)
{
	GArray *entries = create_entries();
	uint64_t head[DICT_VALUES / 8 + 1];

	if (!dict || !walked_fetch(&process->walked, dict, head, sizeof(head)) ||
	    kind_by_type(process, head[1]) != KIND_DICT)
		return entries;

	uint64_t values = head[DICT_VALUES / 8];

	add_entries(process, entries, head[DICT_KEYS / 8],
		    values && build_of(process)->minor >= 13 ? values + VALUES_HEAD_BYTES : values);
	return entries;
}

/* From 3.11 an instance has no dictionary until one is asked for. Returns where its values are, or 0. */
static uint64_t find_bare_values(struct python_process *process, uint64_t object, uint64_t flags)
{
	if (build_of(process)->minor == 11)
		return python_fetch_word(process, object + MANAGED_VALUES);
	if (build_of(process)->minor == 12) {
		uint64_t tagged = python_fetch_word(process, object + MANAGED_DICT);

		return tagged & 1 ? tagged + 1 : 0;
	}
	return (flags & HAS_INLINE_VALUES) &&
			       (python_fetch_word(process, object + OBJECT_FIRST_FIELD) & VALUES_ARE_VALID)
		       ? object + OBJECT_FIRST_FIELD + VALUES_HEAD_BYTES
		       : 0;
}

GArray *python_attributes(struct python_process *process, uint64_t object)
{
	const struct python_build *build = build_of(process);
	uint64_t type = type_of(process, object);
	uint64_t flags = build->minor >= 11 ? python_fetch_word(process, type + TYPE_FLAGS) : 0;

	if (!(flags & HAS_MANAGED_DICT)) {
		int64_t offset = (int64_t)python_fetch_word(process, type + TYPE_DICT_OFFSET);

		return python_dict_entries(process,
					   offset > 0 ? python_fetch_word(process, object + offset) : 0);
	}

	uint64_t values = find_bare_values(process, object, flags);

	if (!values)
		return python_dict_entries(process, python_fetch_word(process, object + MANAGED_DICT));

	GArray *entries = create_entries();

	add_entries(process, entries, python_fetch_word(process, type + build->heap.class_keys), values);
	return entries;
}

uint64_t python_entry_named(struct python_process *process, const GArray *entries, const char *name)
{
	for (size_t i = 0; i < entries->len; i++) {
		const struct python_entry *entry = &g_array_index(entries, struct python_entry, i);
		g_autofree char *key = python_string(process, entry->key, PYTHON_NAME);

		if (g_strcmp0(key, name) == 0)
			return entry->value;
	}
	return 0;
}
