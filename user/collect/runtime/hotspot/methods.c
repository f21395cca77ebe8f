#include "collect/runtime/hotspot/methods.h"

#include "collect/runtime/hotspot/bytecodes.h"
#include "collect/runtime/hotspot/names.h"
#include "collect/runtime/hotspot/routine.h"

#define MAX_KNOWN_CLASSES 256
#define MAX_SYMBOL_BYTES 1024
#define MAX_LINE_TABLE_BYTES (64 << 10)
#define HAS_LINE_TABLE 1
#define LONG_LINE_ENTRY 0xff
#define BYTES_PER_FRAME_INFO 160
/* The reference count in a Symbol's first two bytes changes. Its random hash and its length follow. */
#define SYMBOL_FINGERPRINT_OFFSET 2

static void method_destroy(void *data)
{
	struct method *method = data;

	g_clear_pointer(&method->name, g_ref_string_release);
	g_clear_pointer(&method->full_name, g_ref_string_release);
	g_clear_pointer(&method->file, g_ref_string_release);
	g_clear_pointer(&method->interpreted, runtime_function_unref);
	g_clear_pointer(&method->frame_infos, g_hash_table_destroy);
	g_free(method->bytes);
	g_free(method->marks);
	g_free(method);
}

void methods_init(struct jvm *jvm)
{
	jvm->methods = g_hash_table_new_full(NULL, NULL, NULL, method_destroy);
	jvm->replaced_methods = g_ptr_array_new_with_free_func(method_destroy);
}

/* A Symbol's text, to be freed and cut if it is long; or NULL. */
static char *read_symbol(struct jvm *jvm, uint64_t symbol)
{
	size_t length = jvm_read_uint(&jvm->memory, symbol + jvm->layout.symbol.length, 2);
	char text[MAX_SYMBOL_BYTES];

	length = MIN(length, sizeof(text));
	if (!length || !jvm_read(&jvm->memory, symbol + jvm->layout.symbol.text, text, length) ||
	    memchr(text, 0, length))
		return NULL;
	return java_text(text, length);
}

uint64_t known_class(struct jvm *jvm, const char *name)
{
	struct jvm_memory *memory = &jvm->memory;

	for (size_t i = 0; i < MAX_KNOWN_CLASSES; i++) {
		uint64_t klass =
			jvm_read_pointer(memory, jvm->layout.statics.known_classes + i * sizeof(klass));
		g_autofree char *found =
			klass ? read_symbol(jvm, jvm_read_pointer(memory, klass + jvm->layout.klass.name))
			      : NULL;

		if (!g_strcmp0(found, name))
			return klass;
	}
	return 0;
}

/* Releases number the states differently. The first known class is Object, which has been initialised. */
bool class_is_initialised(struct jvm *jvm, uint64_t klass)
{
	uint64_t object = jvm_read_pointer(&jvm->memory, jvm->layout.statics.known_classes);
	uint8_t state;

	return jvm_read_afresh(&jvm->memory, klass + jvm->layout.klass.state, &state, sizeof(state)) &&
	       state >= jvm_read_uint(&jvm->memory, object + jvm->layout.klass.state, sizeof(state));
}

static char *read_fingerprinted_symbol(struct jvm *jvm, uint64_t pointer, struct fingerprint *fingerprint)
{
	uint64_t symbol = jvm_read_into_fingerprint(&jvm->memory, pointer, fingerprint);

	jvm_read_into_fingerprint(&jvm->memory, symbol + SYMBOL_FINGERPRINT_OFFSET, fingerprint);
	return read_symbol(jvm, symbol);
}

/* The address of the entry of a constant pool whose index is at @index_at, or 0. */
static uint64_t pool_entry(struct jvm *jvm, uint64_t pool, uint64_t index_at)
{
	uint64_t index = jvm_read_uint(&jvm->memory, index_at, 2);

	if (!index || index >= jvm_read_uint(&jvm->memory, pool + jvm->layout.pool.length, 4))
		return 0;
	return pool + jvm->layout.pool.size + index * sizeof(uint64_t);
}

static char *read_constant(struct jvm *jvm, uint64_t pool, uint64_t index_at)
{
	uint64_t entry = pool_entry(jvm, pool, index_at);

	return entry ? read_symbol(jvm, jvm_read_pointer(&jvm->memory, entry)) : NULL;
}

/* The boot and the system loader live for ever, but a hidden class may have loader data of its own. */
static bool is_permanent(struct jvm *jvm, uint64_t klass)
{
	struct jvm_memory *memory = &jvm->memory;
	uint64_t data = jvm_read_pointer(memory, klass + jvm->layout.klass.loader_data), handle;
	uint8_t is_for_one_class;

	if (!jvm_read(memory, data + jvm->layout.loader_data.is_for_one_class, &is_for_one_class, 1) ||
	    is_for_one_class ||
	    !jvm_read(memory, data + jvm->layout.loader_data.loader, &handle, sizeof(handle)))
		return false;

	uint64_t loader = jvm_read_pointer(memory, handle);

	return !handle ||
	       (loader &&
		loader == jvm_read_pointer(memory, jvm_read_pointer(memory, jvm->variables.system_loader)));
}

void declaration_clear(struct declaration *declaration)
{
	g_free(declaration->internal_class);
	g_free(declaration->name);
	g_free(declaration->parameters);
}

static bool read_declaration(struct jvm *jvm, uint64_t constant_part, struct fingerprint *fingerprint,
			     struct declaration *found)
{
	const struct jvm_layout *layout = &jvm->layout;

	found->pool =
		jvm_read_into_fingerprint(&jvm->memory, constant_part + layout->method.pool, fingerprint);
	found->holder =
		jvm_read_into_fingerprint(&jvm->memory, found->pool + layout->pool.holder, fingerprint);
	found->internal_class =
		read_fingerprinted_symbol(jvm, found->holder + layout->klass.name, fingerprint);
	if (!found->internal_class)
		return false;
	found->name = read_fingerprinted_symbol(
		jvm, pool_entry(jvm, found->pool, constant_part + layout->method.name), fingerprint);

	g_autofree char *descriptor =
		read_constant(jvm, found->pool, constant_part + layout->method.signature);

	if (!found->name || !descriptor || *descriptor != '(')
		return false;
	found->parameters = java_parameters(descriptor);
	return true;
}

void method_read_declaration(struct jvm *jvm, uint64_t address, struct declaration *found)
{
	uint64_t constant_part = jvm_read_pointer(&jvm->memory, address + jvm->layout.method.constant_part);

	read_declaration(jvm, constant_part, &(struct fingerprint){ 0 }, found);
}

static bool read_names(struct jvm *jvm, struct method *method, uint64_t constant_part)
{
	g_auto(Declaration) found = { 0 };

	if (!read_declaration(jvm, constant_part, &method->fingerprint, &found))
		return false;

	g_autofree char *file = read_constant(jvm, found.pool, found.pool + jvm->layout.pool.source_file);
	g_autofree char *path = file ? java_source_path(found.internal_class, file) : NULL;
	g_autofree char *class = java_class_name(found.internal_class);
	g_autofree char *name = g_strconcat(class, ".", found.name, NULL);
	g_autofree char *full_name = g_strconcat(name, found.parameters, NULL);

	method->is_permanent = is_permanent(jvm, found.holder);
	method->name = g_ref_string_new(name);
	method->full_name = g_ref_string_new(full_name);
	method->file = path ? g_ref_string_new(path) : NULL;
	return true;
}

static bool read_code(struct jvm *jvm, struct method *method, uint64_t constant_part)
{
	const struct jvm_layout *layout = &jvm->layout;
	uint64_t size =
		jvm_read_uint(&jvm->memory, constant_part + layout->method.words, 4) * sizeof(uint64_t);

	method->code_address = constant_part + layout->method.size;
	/* The indices of its name and descriptor are in the same word. */
	method->code_size = (uint16_t)jvm_read_into_fingerprint(
		&jvm->memory, constant_part + layout->method.code_size, &method->fingerprint);
	if (size < layout->method.size + method->code_size)
		return false;
	if (jvm_read_uint(&jvm->memory, constant_part + layout->method.flags, 1) & HAS_LINE_TABLE)
		method->table_size =
			MIN(size - layout->method.size - method->code_size, MAX_LINE_TABLE_BYTES);
	method->bytes = g_malloc(method->code_size + method->table_size);
	return jvm_read(&jvm->memory, method->code_address, method->bytes,
			method->code_size + method->table_size);
}

static uint64_t count_redefinitions(struct jvm *jvm)
{
	uint64_t count = 0;

	jvm_read_afresh(&jvm->memory, jvm->variables.redefinitions, &count, sizeof(count));
	return count;
}

static struct method *read_method(struct jvm *jvm, uint64_t address)
{
	struct method *method = g_new0(struct method, 1);
	uint64_t constant_part = jvm_read_into_fingerprint(
		&jvm->memory, address + jvm->layout.method.constant_part, &method->fingerprint);

	if (!constant_part || !read_names(jvm, method, constant_part) ||
	    !read_code(jvm, method, constant_part) || !epoch_lasts(jvm, CLASS_EPOCH)) {
		method_destroy(method);
		return NULL;
	}
	method->epoch = jvm->epochs.of_tick[CLASS_EPOCH];
	method->redefinitions = count_redefinitions(jvm);
	if (method->redefinitions)
		method->since = jvm_last_safepoint(jvm);
	method->checked_at = jvm->memory.moment;
	jvm->cached_bytes +=
		sizeof(*method) + 2 * strlen(method->full_name) + 2 * method->code_size + method->table_size;
	return method;
}

/* Once an agent has redefined a class, its old methods may be freed in any epoch. */
static bool was_there_at_tick(struct jvm *jvm, struct method *method)
{
	if (!method->is_permanent && method->epoch != jvm->epochs.of_tick[CLASS_EPOCH])
		return false;
	if (method->checked_at >= jvm_tick_time(jvm))
		return true;
	if (jvm_read_pointer(&jvm->memory, jvm->variables.redefinitions)) {
		if (!jvm_fingerprint_matches(&jvm->memory, &method->fingerprint))
			return false;

		uint64_t redefinitions = count_redefinitions(jvm);

		/* A later version may have the very same addresses, with another method there in between. */
		if (redefinitions != method->redefinitions)
			method->since = jvm_last_safepoint(jvm);
		method->redefinitions = redefinitions;
	}
	method->checked_at = jvm->memory.moment;
	return true;
}

struct method *method_at(struct jvm *jvm, uint64_t address)
{
	struct method *old = g_hash_table_lookup(jvm->methods, GSIZE_TO_POINTER(address));

	if (old && was_there_at_tick(jvm, old))
		return old;
	if (!address || address % sizeof(uint64_t) || epoch_has_ended(jvm, CLASS_EPOCH))
		return NULL;

	struct method *method = read_method(jvm, address);

	if (!method)
		return NULL;
	if (old) {
		g_hash_table_steal(jvm->methods, GSIZE_TO_POINTER(address));
		g_ptr_array_add(jvm->replaced_methods, old);
	}
	g_hash_table_insert(jvm->methods, GSIZE_TO_POINTER(address), method);
	return method;
}

struct method *interpreted_method_at(struct jvm *jvm, uint64_t address)
{
	struct method *method = method_at(jvm, address);

	return method && jvm_tick_follows(jvm, method->since) ? method : NULL;
}

static uint32_t read_signed(const struct jvm *jvm, struct cursor *bytes)
{
	uint32_t value = jvm_compressed_uint(jvm, bytes);

	return (value >> 1) ^ -(value & 1);
}

/* Each entry of the table is a difference in bytecode index and in line. The entries are not sorted. */
uint32_t method_line(const struct jvm *jvm, const struct method *method, uint32_t index)
{
	struct cursor table = cursor_over(method->bytes + method->code_size, method->table_size);
	uint32_t at = 0, line = 0, best_at = 0, best_line = 0;

	*jvm->memory.process->reads += method->table_size / 16;
	for (uint32_t step; (step = cursor_uint(&table, 1));) {
		at += step == LONG_LINE_ENTRY ? read_signed(jvm, &table) : step >> 3;
		line += step == LONG_LINE_ENTRY ? read_signed(jvm, &table) : step & 7;
		if (at <= index && at >= best_at && !table.failed) {
			best_at = at;
			best_line = line;
		}
		if (at == index)
			break;
	}
	return best_line <= UINT16_MAX ? best_line : 0;
}

/* The index of the instruction before the one at @index, which is not 0. */
static uint32_t index_before(const struct method *method, uint32_t index)
{
	while (--index && !(method->marks[index] & STARTS_INSTRUCTION))
		;
	return index;
}

static bool runs(const struct method *method, uint32_t index, struct bytecode bytecode)
{
	return (method->marks[index] & STARTS_INSTRUCTION) &&
	       standard_bytecode(method->bytes[index]).name == bytecode.name;
}

static void set_bytecodes(struct method *method, struct frame_info *info, uint32_t running)
{
	if (!method->marks)
		method->marks = bytecodes_mark(method->bytes, method->code_size);
	if (running == BYTECODE_AT_INDEX && !(method->marks[info->offset] & STARTS_INSTRUCTION))
		return;
	info->bytecode =
		standard_bytecode(running == BYTECODE_AT_INDEX ? method->bytes[info->offset] : running);
	if (info->offset && !runs(method, info->offset, info->bytecode) &&
	    runs(method, index_before(method, info->offset), info->bytecode))
		info->offset = index_before(method, info->offset);
	/* After a jump nothing says where it came from. */
	if (runs(method, info->offset, info->bytecode) && !(method->marks[info->offset] & STARTS_BLOCK))
		info->previous = standard_bytecode(method->bytes[index_before(method, info->offset)]);
}

struct frame_info *method_frame_info(struct jvm *jvm, struct method *method, uint32_t index, uint32_t running)
{
	void *key = GSIZE_TO_POINTER((uint64_t)index * (NO_BYTECODE + 1) + running);

	if (!method->frame_infos) {
		method->frame_infos =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)frame_info_unref);
		method->interpreted = java_function_create(method->name, method->full_name, TIER_INTERPRETED);
		jvm->cached_bytes += 2 * BYTES_PER_FRAME_INFO;
	}

	struct frame_info *info = g_hash_table_lookup(method->frame_infos, key);

	if (info)
		return info;
	info = frame_info_create(method->interpreted, 1);
	info->offset = index;
	if (index < method->code_size && running != NO_BYTECODE)
		set_bytecodes(method, info, running);
	info->lines[0].file = method->file ? g_ref_string_acquire(method->file) : NULL;
	info->lines[0].number = method_line(jvm, method, info->offset);
	g_hash_table_insert(method->frame_infos, key, info);
	jvm->cached_bytes += BYTES_PER_FRAME_INFO;
	return info;
}
