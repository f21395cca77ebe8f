#include "collect/runtime/python/methods.h"

#include "base/hash.h"
#include "collect/runtime/python/heap.h"

/* Past this many members in all, the process's modules are forgotten and read again as they are needed. */
#define MAX_MEMBERS (1 << 16)
/* A module counts as this many members. */
#define MODULE_WEIGHT 8
/* How many objects are looked at on the way from a member, through its decorators, to a function. */
#define MAX_WRAPPINGS 48
/* Its getter, setter and deleter. */
#define PROPERTY_FIELDS 3

/* An item of a class's dictionary; or of the module's own, if @class is 0. */
struct member {
	uint64_t class, key, value;
};

struct module {
	/* How many globals it had when it was read. */
	uint64_t used;
	/* Its __file__, or NULL. */
	char *path;
	GArray *members;
	/* The members before this have been checked for being classes, whose members were then added. */
	size_t opened;
	GHashTable *classes;
};

struct python_methods {
	/* By the address of their globals. */
	GHashTable *modules;
	size_t member_count;
	/* The sample at hand, and the count of reads at which its searches must end. */
	uint64_t time, most_reads;
};

static void destroy_module(void *data)
{
	struct module *module = data;

	g_hash_table_unref(module->classes);
	g_array_unref(module->members);
	g_free(module->path);
	g_free(module);
}

void python_methods_destroy(struct python_methods *methods)
{
	g_hash_table_unref(methods->modules);
	g_free(methods);
}

static bool may_read(const struct python_process *process)
{
	return *process->walked.code->reads < process->methods->most_reads;
}

static void add_members(struct python_process *process, struct module *module, uint64_t class,
			const GArray *entries)
{
	for (size_t i = 0; i < entries->len && module->members->len < MAX_MEMBERS; i++) {
		const struct python_entry *entry = &g_array_index(entries, struct python_entry, i);
		struct member member = { class, entry->key, entry->value };

		g_array_append_val(module->members, member);
		process->methods->member_count++;
	}
}

/* Adds the members of each member that is a class, and so on inwards if @is_deep. */
static void open_classes(struct python_process *process, struct module *module, bool is_deep)
{
	for (; module->opened < module->members->len && may_read(process); module->opened++) {
		struct member member = g_array_index(module->members, struct member, module->opened);

		if (member.class && !is_deep)
			return;
		if (python_kind_of(process, member.value) != KIND_CLASS ||
		    !g_hash_table_add(module->classes, GSIZE_TO_POINTER(member.value)))
			continue;

		g_autoptr(GArray) entries =
			python_dict_entries(process, python_fetch_word(process, member.value + TYPE_DICT));

		add_members(process, module, member.value, entries);
	}
}

static struct module *module_of(struct python_process *process, uint64_t globals)
{
	struct python_methods *methods = process->methods;
	struct module *module = g_hash_table_lookup(methods->modules, GSIZE_TO_POINTER(globals));
	uint64_t used = python_fetch_word(process, globals + DICT_USED);

	if (module && module->used == used)
		return module;
	if (methods->member_count > MAX_MEMBERS) {
		g_hash_table_remove_all(methods->modules);
		methods->member_count = 0;
	}

	g_autoptr(GArray) entries = python_dict_entries(process, globals);

	module = g_new0(struct module, 1);
	module->used = used;
	module->members = g_array_new(FALSE, FALSE, sizeof(struct member));
	module->classes = g_hash_table_new(hash_number, NULL);
	add_members(process, module, 0, entries);
	/* The importer sets it before the module's code runs. */
	g_array_set_size(entries, MIN(entries->len, 16));
	module->path = python_string(process, python_entry_named(process, entries, "__file__"), PYTHON_FILE);
	methods->member_count += MODULE_WEIGHT;
	g_hash_table_insert(methods->modules, GSIZE_TO_POINTER(globals), module);
	return module;
}

/* The objects that have been come to, on a search that goes breadth first. */
struct wrappings {
	uint64_t objects[MAX_WRAPPINGS];
	size_t count;
};

static void add_wrapped(struct wrappings *found, uint64_t object)
{
	if (object && found->count < MAX_WRAPPINGS)
		found->objects[found->count++] = object;
}

static void add_fields(struct python_process *process, struct wrappings *found, uint64_t address,
		       uint64_t count)
{
	for (uint64_t i = 0; i < count && i < MAX_WRAPPINGS - found->count; i++)
		add_wrapped(found, python_fetch_word(process, address + 8 * i));
}

/* A decorator keeps the function in its wrapper's closure, or in an attribute of an object. */
static void unwrap(struct python_process *process, struct wrappings *found, uint64_t object,
		   enum python_kind kind)
{
	if (kind == KIND_FUNCTION) {
		add_fields(process, found, object + python_build_of(&process->walked)->heap.function_closure,
			   1);
	} else if (kind == KIND_TUPLE) {
		add_fields(process, found, object + TUPLE_ITEMS,
			   python_fetch_word(process, object + OBJECT_FIRST_FIELD));
	} else if (kind == KIND_CELL || kind == KIND_CLASSMETHOD || kind == KIND_STATICMETHOD ||
		   kind == KIND_PROPERTY) {
		add_fields(process, found, object + OBJECT_FIRST_FIELD,
			   kind == KIND_PROPERTY ? PROPERTY_FIELDS : 1);
	} else if (kind == KIND_OTHER) {
		g_autoptr(GArray) attributes = python_attributes(process, object);

		for (size_t i = 0; i < attributes->len; i++)
			add_wrapped(found, g_array_index(attributes, struct python_entry, i).value);
	}
}

/* The function with @code that @object is or wraps; or 0. */
static uint64_t find_function(struct python_process *process, uint64_t object, uint64_t code)
{
	const struct python_heap_layout *layout = &python_build_of(&process->walked)->heap;
	struct wrappings found = { { object }, 1 };

	for (size_t i = 0; i < found.count; i++) {
		enum python_kind kind = python_kind_of(process, found.objects[i]);

		if (kind == KIND_FUNCTION &&
		    python_fetch_word(process, found.objects[i] + layout->function_code) == code)
			return found.objects[i];
		unwrap(process, &found, found.objects[i], kind);
	}
	return 0;
}

/* The name of @function, if it ends with those of @class and @code. */
static char *agreed_name(struct python_process *process, uint64_t function, uint64_t class,
			 const struct python_code *code)
{
	uint64_t field = function + python_build_of(&process->walked)->heap.function_qualname;
	g_autofree char *name = python_string(process, python_fetch_word(process, field), PYTHON_NAME);
	g_autofree char *class_name = python_type_name(process, class);

	if (!name || !class_name)
		return NULL;

	g_autofree char *ending = g_strconcat(".", class_name, ".", code->name, NULL);

	return g_str_equal(name, ending + 1) || g_str_has_suffix(name, ending) ? g_steal_pointer(&name)
									       : NULL;
}

/* Names are interned, so they are equal as pointers. But the key of __private is _Class__private. */
static bool may_be_key(struct python_process *process, uint64_t key, const struct python_code *code)
{
	if (key == code->name_object || !g_str_has_prefix(code->name, "__") ||
	    g_str_has_suffix(code->name, "__"))
		return key == code->name_object;

	g_autofree char *text = python_string(process, key, PYTHON_NAME);

	return text && g_str_has_suffix(text, code->name);
}

/* Searches the members from *@next on. Returns true once it is settled whether the code is a method's. */
static bool search_members(struct python_process *process, const struct module *module, size_t *next,
			   const struct python_code *code, char **name)
{
	for (; *next < module->members->len && may_read(process); ++*next) {
		const struct member *member = &g_array_index(module->members, struct member, *next);
		uint64_t function = may_be_key(process, member->key, code)
					    ? find_function(process, member->value, code->address)
					    : 0;

		if (function && member->class)
			*name = agreed_name(process, function, member->class, code);
		if (function && (*name || !member->class))
			return true;
	}
	return false;
}

/* A class's name is not worth a sample's frames, which a process loses once it has had all its work. */
static void set_allowance(struct python_methods *methods, const struct process_code *code)
{
	uint64_t debt = MIN(code->process->unwind_debt, BURST_OF_WORK / 2);

	if (methods->time != code->time || !methods->most_reads)
		methods->most_reads = *code->reads + (BURST_OF_WORK / 2 - debt) / WORK_PER_CODE_READ;
	methods->time = code->time;
}

char *python_method_name(struct python_process *process, const struct python_code *code)
{
	char *name = NULL;
	size_t next = 0;

	if (!process->methods) {
		process->methods = g_new0(struct python_methods, 1);
		process->methods->modules = g_hash_table_new_full(hash_number, NULL, NULL, destroy_module);
	}
	set_allowance(process->methods, process->walked.code);
	if (!may_read(process))
		return NULL;

	struct module *module = module_of(process, code->globals);

	/* Code from exec() comes and goes, and two classes' methods may then be alike in all but their class.
	 */
	if (g_strcmp0(module->path, code->path) != 0)
		return NULL;
	for (int depth = 0; !search_members(process, module, &next, code, &name) && depth < 2; depth++)
		open_classes(process, module, depth > 0);
	return name;
}
