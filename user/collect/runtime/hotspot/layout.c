#include "collect/runtime/hotspot/layout.h"

#include <string.h>

#include "binary/dynamic.h"

#define MAX_ENTRIES 8192
#define MAX_NAME_BYTES 64
/* No structure that is read is larger. */
#define MAX_STRUCTURE_BYTES 1024

enum versions {
	JDK_17 = 1 << 0,
	JDK_21 = 1 << 1,
	JDK_25 = 1 << 2,
	BEFORE_25 = JDK_17 | JDK_21,
	EVERY = BEFORE_25 | JDK_25,
	/* The check of a perf map needs that field of the layout in any release, under any of its names. */
	OCCUPANTS = 1 << 3,
};

#define AT(member) offsetof(struct jvm_layout, member)

/* With no member, it is the type's size that is wanted. */
static const struct wanted {
	const char *type, *member;
	size_t offset;
	enum versions needed_by;
} wanted[] = {
	{ "Abstract_VM_Version", "_vm_major_version", AT(statics.version), EVERY },
	{ "CodeCache", "_heaps", AT(statics.heaps), EVERY | OCCUPANTS },
	{ "AbstractInterpreter", "_code", AT(statics.interpreter), EVERY },
	{ "StubRoutines", "_call_stub_return_address", AT(statics.call_stub_return), EVERY },
	{ "vmClasses", "_klasses[static_cast<int>(vmClassID::Object_klass_knum)]", AT(statics.known_classes),
	  EVERY },
	{ "GrowableArrayBase", "_len", AT(array.length), EVERY | OCCUPANTS },
	{ "GenericGrowableArray", "_len", AT(array.length), 0 }, /* JDK 11's */
	{ "GrowableArray<int>", "_data", AT(array.data), EVERY | OCCUPANTS },
	{ "CodeHeap", "_memory", AT(heap.memory), EVERY | OCCUPANTS },
	{ "CodeHeap", "_segmap", AT(heap.segment_map), EVERY | OCCUPANTS },
	{ "CodeHeap", "_log2_segment_size", AT(heap.segment_bits), EVERY | OCCUPANTS },
	{ "VirtualSpace", "_low_boundary", AT(heap.start), EVERY | OCCUPANTS },
	{ "VirtualSpace", "_high_boundary", AT(heap.end), EVERY | OCCUPANTS },
	{ "HeapBlock::Header", "_used", AT(heap.block_used), EVERY | OCCUPANTS },
	{ "HeapBlock", NULL, AT(heap.block_size), EVERY | OCCUPANTS },
	{ "CodeBlob", "_name", AT(blob.name), EVERY | OCCUPANTS },
	{ "CodeBlob", "_size", AT(blob.size), EVERY | OCCUPANTS },
	{ "CodeBlob", "_header_size", AT(blob.header_size), EVERY | OCCUPANTS },
	{ "CodeBlob", "_frame_complete_offset", AT(blob.frame_complete), EVERY },
	{ "CodeBlob", "_frame_size", AT(blob.frame_size), EVERY },
	{ "CodeBlob", "_code_begin", AT(blob.code_begin), BEFORE_25 },
	{ "CodeBlob", "_code_end", AT(blob.code_end), BEFORE_25 },
	{ "CodeBlob", "_code_offset", AT(blob.code_offset), JDK_25 },
	{ "CodeBlob", "_data_offset", AT(blob.data_offset), JDK_25 },
	{ "CodeBlob", "_mutable_data", AT(blob.mutable_data), JDK_25 },
	{ "CodeBlob", "_mutable_data_size", AT(blob.mutable_size), JDK_25 },
	{ "CodeBlob", "_relocation_size", AT(blob.relocation_size), JDK_25 },
	{ "nmethod", NULL, AT(nmethod.size), EVERY | OCCUPANTS },
	{ "nmethod", "_compile_id", AT(nmethod.id), EVERY | OCCUPANTS },
	{ "nmethod", "_comp_level", AT(nmethod.level), EVERY },
	{ "nmethod", "_osr_entry_point", AT(nmethod.osr_entry), EVERY },
	{ "nmethod", "_orig_pc_offset", AT(nmethod.original_pc), EVERY },
	{ "nmethod", "_stub_offset", AT(nmethod.stubs), EVERY },
	{ "nmethod", "_scopes_pcs_offset", AT(nmethod.pcs), EVERY },
	{ "CompiledMethod", "_method", AT(nmethod.method), BEFORE_25 | OCCUPANTS },
	{ "CompiledMethod", "_scopes_data_begin", AT(nmethod.scopes), BEFORE_25 },
	{ "CompiledMethod", "_deopt_handler_begin", AT(nmethod.deopt), BEFORE_25 },
	{ "CompiledMethod", "_deopt_mh_handler_begin", AT(nmethod.deopt_handle), BEFORE_25 },
	{ "nmethod", "_verified_entry_point", AT(nmethod.verified_entry), BEFORE_25 },
	{ "nmethod", "_metadata_offset", AT(nmethod.metadata), BEFORE_25 },
	{ "nmethod", "_dependencies_offset", AT(nmethod.dependencies), BEFORE_25 },
	{ "nmethod", "_method", AT(nmethod.method), JDK_25 },
	{ "nmethod", "_scopes_data_offset", AT(nmethod.scopes), JDK_25 },
	{ "nmethod", "_deopt_handler_offset", AT(nmethod.deopt), JDK_25 },
	{ "nmethod", "_deopt_mh_handler_offset", AT(nmethod.deopt_handle), JDK_25 },
	{ "nmethod", "_verified_entry_offset", AT(nmethod.verified_entry), JDK_25 },
	{ "nmethod", "_immutable_data", AT(nmethod.immutable_data), JDK_25 },
	{ "nmethod", "_immutable_data_size", AT(nmethod.immutable_size), JDK_25 },
	{ "PcDesc", NULL, AT(pc_desc.size), EVERY },
	{ "PcDesc", "_pc_offset", AT(pc_desc.pc), EVERY },
	{ "PcDesc", "_scope_decode_offset", AT(pc_desc.scope), EVERY },
	{ "Method", "_constMethod", AT(method.constant_part), EVERY | OCCUPANTS },
	{ "ConstMethod", NULL, AT(method.size), EVERY },
	{ "ConstMethod", "_constMethod_size", AT(method.words), EVERY },
	{ "ConstMethod", "_constants", AT(method.pool), EVERY | OCCUPANTS },
	{ "ConstMethod", "_flags", AT(method.flags), JDK_17 },
	{ "ConstMethod", "_flags._flags", AT(method.flags), JDK_21 | JDK_25 },
	{ "ConstMethod", "_code_size", AT(method.code_size), EVERY },
	{ "ConstMethod", "_name_index", AT(method.name), EVERY | OCCUPANTS },
	{ "ConstMethod", "_signature_index", AT(method.signature), EVERY | OCCUPANTS },
	{ "ConstantPool", NULL, AT(pool.size), EVERY | OCCUPANTS },
	{ "ConstantPool", "_pool_holder", AT(pool.holder), EVERY | OCCUPANTS },
	{ "ConstantPool", "_length", AT(pool.length), EVERY | OCCUPANTS },
	{ "ConstantPool", "_source_file_name_index", AT(pool.source_file), EVERY },
	{ "Symbol", "_length", AT(symbol.length), EVERY | OCCUPANTS },
	{ "Symbol", "_body", AT(symbol.text), EVERY | OCCUPANTS },
	{ "Klass", "_name", AT(klass.name), EVERY | OCCUPANTS },
	{ "Klass", "_class_loader_data", AT(klass.loader_data), EVERY },
	{ "InstanceKlass", "_init_state", AT(klass.state), EVERY },
	{ "ClassLoaderData", "_class_loader", AT(loader_data.loader), EVERY },
	{ "ClassLoaderData", "_has_class_mirror_holder", AT(loader_data.is_for_one_class), EVERY },
	{ "StubQueue", "_stub_buffer", AT(codelet.buffer), EVERY },
	{ "StubQueue", "_queue_begin", AT(codelet.begin), EVERY },
	{ "StubQueue", "_queue_end", AT(codelet.end), EVERY },
	{ "InterpreterCodelet", NULL, AT(codelet.header_size), EVERY },
	{ "InterpreterCodelet", "_size", AT(codelet.size), EVERY },
	{ "InterpreterCodelet", "_description", AT(codelet.description), EVERY },
	{ "InterpreterCodelet", "_bytecode", AT(codelet.bytecode), EVERY },
};

struct layout_search {
	struct jvm_layout *layout;
	struct jvm_memory *memory;
	const struct binary *binary;
	uint64_t bias;
	bool found[G_N_ELEMENTS(wanted)];
};

/* The value of the variable that libjvm exports as gHotSpotVM@name, or 0. */
static uint64_t exported(struct layout_search *search, const char *name)
{
	g_autofree char *full = g_strconcat("gHotSpotVM", name, NULL);
	struct exported_symbol symbol;

	if (!dynamic_symbol_find(search->binary, full, &symbol))
		return 0;
	return jvm_read_pointer(search->memory, symbol.address + search->bias);
}

static bool read_name(struct layout_search *search, uint64_t pointer, char name[MAX_NAME_BYTES])
{
	return jvm_read_string(search->memory, jvm_read_pointer(search->memory, pointer), name,
			       MAX_NAME_BYTES);
}

static void note(struct layout_search *search, const char *type, const char *member, uint64_t value)
{
	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		bool is_static = wanted[i].offset < AT(array);

		if (g_str_equal(type, wanted[i].type) && !g_strcmp0(member, wanted[i].member) &&
		    (is_static || value <= MAX_STRUCTURE_BYTES)) {
			memcpy((char *)search->layout + wanted[i].offset, &value, sizeof(value));
			search->found[i] = true;
		}
	}
}

static void read_members(struct layout_search *search)
{
	uint64_t entry = exported(search, "Structs"), stride = exported(search, "StructEntryArrayStride");
	uint64_t type_at = exported(search, "StructEntryTypeNameOffset");
	uint64_t member_at = exported(search, "StructEntryFieldNameOffset");
	uint64_t offset_at = exported(search, "StructEntryOffsetOffset");
	uint64_t address_at = exported(search, "StructEntryAddressOffset");
	uint64_t is_static_at = exported(search, "StructEntryIsStaticOffset");
	char type[MAX_NAME_BYTES], member[MAX_NAME_BYTES];

	for (size_t i = 0; i < MAX_ENTRIES && jvm_read_pointer(search->memory, entry + type_at);
	     i++, entry += stride) {
		bool is_static = jvm_read_uint(search->memory, entry + is_static_at, 4);

		if (read_name(search, entry + type_at, type) && read_name(search, entry + member_at, member))
			note(search, type, member,
			     jvm_read_pointer(search->memory, entry + (is_static ? address_at : offset_at)));
	}
}

static void read_sizes(struct layout_search *search)
{
	uint64_t entry = exported(search, "Types"), stride = exported(search, "TypeEntryArrayStride");
	uint64_t type_at = exported(search, "TypeEntryTypeNameOffset");
	uint64_t size_at = exported(search, "TypeEntrySizeOffset");
	char type[MAX_NAME_BYTES];

	for (size_t i = 0; i < MAX_ENTRIES && jvm_read_pointer(search->memory, entry + type_at);
	     i++, entry += stride) {
		uint64_t size = jvm_read_pointer(search->memory, entry + size_at);

		if (size && read_name(search, entry + type_at, type))
			note(search, type, NULL, size);
	}
}

static bool has_found(const struct layout_search *search, size_t offset)
{
	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
		if (wanted[i].offset == offset && search->found[i])
			return true;
	return false;
}

static bool describes_blobs(const struct layout_search *search)
{
	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
		if ((wanted[i].needed_by & OCCUPANTS) && !has_found(search, wanted[i].offset))
			return false;
	return true;
}

static enum versions version_bit(uint32_t version)
{
	return version == 17 ? JDK_17 : version == 21 ? JDK_21 : version == 25 ? JDK_25 : 0;
}

enum layout_verdict jvm_layout_read(struct jvm_layout *layout, struct jvm_memory *memory,
				    const struct binary *binary, uint64_t bias)
{
	struct layout_search search = { .layout = layout, .memory = memory, .binary = binary, .bias = bias };

	*layout = (struct jvm_layout){ 0 };
	read_members(&search);
	read_sizes(&search);
	layout->describes_blobs = describes_blobs(&search);
	layout->version = jvm_read_uint(memory, layout->statics.version, 4);
	if (!layout->version)
		return LAYOUT_DAMAGED;
	if (!version_bit(layout->version))
		return LAYOUT_OTHER_VERSION;
	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		if (!search.found[i] && (wanted[i].needed_by & version_bit(layout->version))) {
			g_debug("the JVM does not describe %s %s", wanted[i].type, wanted[i].member ?: "");
			return LAYOUT_DAMAGED;
		}
	}
	return LAYOUT_GOOD;
}

#define MAX_TABLE_BYTES (16 << 20)

#define VARIABLE(member) offsetof(struct jvm_variables, member)

static const struct {
	const char *name;
	size_t offset;
} wanted_variables[] = {
	/* JDK 17 has the first, and later ones the second. */
	{ "_ZN14NMethodSweeper11_traversalsE", VARIABLE(epochs[CODE_EPOCH]) },
	{ "_ZN9CodeCache9_gc_epochE", VARIABLE(epochs[CODE_EPOCH]) },
	{ "_ZN9metaspace13InternalStats17_num_arena_deathsE", VARIABLE(epochs[CLASS_EPOCH]) },
	{ "_ZN11JvmtiExport19_redefinition_countE", VARIABLE(redefinitions) },
	{ "_ZN20SafepointSynchronize18_safepoint_counterE", VARIABLE(safepoints) },
	{ "_ZN16SystemDictionary19_java_system_loaderE", VARIABLE(system_loader) },
	{ "_ZN12StubCodeDesc5_listE", VARIABLE(stub_list) },
	{ "DebugNonSafepoints", VARIABLE(debug_non_safepoints) },
};

static GBytes *load_section(const struct binary *binary, const char *name)
{
	const struct binary_section *section = binary_section(binary, name);

	return section ? binary_load_section(binary, section, MAX_TABLE_BYTES) : NULL;
}

struct jvm_variables jvm_variables_find(const struct binary *binary, uint64_t bias)
{
	g_autoptr(GBytes) symbols = load_section(binary, ".symtab");
	g_autoptr(GBytes) names = symbols ? load_section(binary, ".strtab") : NULL;
	struct jvm_variables variables = { 0 };
	size_t symbols_size, names_size;

	if (!names)
		return variables;

	const Elf64_Sym *first = g_bytes_get_data(symbols, &symbols_size);
	const char *text = g_bytes_get_data(names, &names_size);

	if (!names_size || text[names_size - 1])
		return variables;
	for (const Elf64_Sym *symbol = first; symbol < first + symbols_size / sizeof(*first); symbol++) {
		uint64_t address = symbol->st_value + bias;

		if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_name >= names_size)
			continue;
		for (size_t i = 0; i < G_N_ELEMENTS(wanted_variables); i++)
			if (g_str_equal(text + symbol->st_name, wanted_variables[i].name))
				memcpy((char *)&variables + wanted_variables[i].offset, &address,
				       sizeof(address));
	}
	/* A counter that starts at 0 is in .bss, where the read fails and leaves the 0. */
	for (enum epoch_kind kind = 0; kind < EPOCH_KINDS; kind++)
		if (variables.epochs[kind])
			binary_read(binary, variables.epochs[kind] - bias, &variables.first_epochs[kind],
				    sizeof(uint64_t));
	return variables;
}
