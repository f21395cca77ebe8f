/*
 * What a process that claims to be a JVM can say: the tables that describe its structures, its code cache,
 * its methods and its stack. The input is flags, the parts of enum part, and then the stack.
 */
#include "collect/runtime/common/runtime.h"
#include "collect/runtime/hotspot/jvm.h"
#include "collect/runtime/hotspot/walk.h"
#include "fuzz/support/made_stack.h"

/* For its list of the members that a JVM must describe. */
#include "collect/runtime/hotspot/layout.c" /* NOLINT(bugprone-suspicious-include) */

enum {
	TEXT,
	TABLES,
	DYNAMIC,
	SYMBOLS,
	SYMBOL_NAMES,
	SECTION_COUNT
};

/* It is sampled at each leaf, then changed, and sampled again. A change is an offset of two bytes, and a
 * byte. */
enum part {
	TABLE_CHANGES,
	CODE_CACHE,
	HEAP,
	LEAVES,
	CODE_CHANGES,
	HEAP_CHANGES,
	PART_COUNT
};

enum flags {
	VERSION_MASK = 3,
	TICKS_HAVE_EPOCHS = 4,
	EXITS = 8,
	BUFFER_IS_FULL = 16
};

#define SEGMENT_BITS 5
#define FRAME_WORDS 4

/* The structures of a small JVM. Where they are is fixed, and all else is the fuzzer's. */
struct made_heap {
	uint64_t version, heaps, interpreter, call_stub_return;
	uint64_t epochs[EPOCH_KINDS], redefinitions, system_loader, stub_list, debug_non_safepoints;
	uint64_t heap_list[2], first_heap, code_heap[5], queue[2], stub[5];
	uint8_t segment_map[40];
	uint64_t klass[2], loader_data[2], pool[7];
	struct made_method {
		uint64_t pool;
		uint32_t words;
		uint16_t flags, code_size, name, signature;
		uint32_t unused;
		char code[32];
		uint64_t method;
	} methods[2];
	struct made_symbol {
		uint32_t hash;
		uint16_t length;
		char text[26];
	} symbols[5];
	char texts[4][32];
};

struct made_code {
	struct made_codelet {
		uint32_t size, bytecode;
		uint64_t description;
		char code[16];
	} codelets[4];
	struct made_blob {
		uint64_t used;
		uint64_t header[28];
		char code[40];
		uint64_t metadata[2];
		uint8_t scopes[16];
		uint32_t points[2][2];
	} blobs[3];
};

#define IN_HEAP(member) (MADE_HEAP + offsetof(struct made_heap, member))
#define IN_CODE(member) (MADE_GENERATED + offsetof(struct made_code, member))

static const struct jvm_layout made_layout = {
	.statics = { IN_HEAP(version), IN_HEAP(heaps), IN_HEAP(interpreter), IN_HEAP(call_stub_return) },
	.array = { .data = 8 },
	.heap = { .segment_map = 16, .segment_bits = 32, .end = 8, .block_size = 8 },
	.blob = { 0, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88 },
	.nmethod = { 224, 96, 104, 112, 120, 128, 136, 144, 152, 160, 168, 176, 184, 192, 200, 208 },
	.pc_desc = { .size = 8, .scope = 4 },
	.method = { .size = 24, .words = 8, .flags = 12, .code_size = 14, .name = 16, .signature = 18 },
	.pool = { .size = 16, .length = 8, .source_file = 12 },
	.symbol = { .length = 4, .text = 6 },
	.klass = { .loader_data = 8 },
	.loader_data = { .is_for_one_class = 8 },
	.codelet = { .begin = 8, .end = 12, .header_size = 16, .description = 8, .bytecode = 4 },
};

static const uint32_t versions[] = { 17, 21, 25, 17 };

/* The words of an entry in either table. */
enum {
	TYPE,
	MEMBER,
	IS_STATIC,
	VALUE,
	ENTRY_WORDS
};

#define TABLE_WORDS ((G_N_ELEMENTS(wanted) + 1) * ENTRY_WORDS)

static const struct image_symbol exports[] = {
	{ "gHotSpotVMStructs", IMAGE_ADDRESS(TABLES), 8 },
	{ "gHotSpotVMTypes", IMAGE_ADDRESS(TABLES) + 8, 8 },
	{ "gHotSpotVMStructEntryArrayStride", IMAGE_ADDRESS(TABLES) + 16, 8 },
	{ "gHotSpotVMTypeEntryArrayStride", IMAGE_ADDRESS(TABLES) + 16, 8 },
	{ "gHotSpotVMStructEntryFieldNameOffset", IMAGE_ADDRESS(TABLES) + 24, 8 },
	{ "gHotSpotVMStructEntryIsStaticOffset", IMAGE_ADDRESS(TABLES) + 32, 8 },
	{ "gHotSpotVMStructEntryOffsetOffset", IMAGE_ADDRESS(TABLES) + 40, 8 },
	{ "gHotSpotVMStructEntryAddressOffset", IMAGE_ADDRESS(TABLES) + 40, 8 },
	{ "gHotSpotVMTypeEntrySizeOffset", IMAGE_ADDRESS(TABLES) + 40, 8 },
};

/* The exported words, the members, the types, and their names. */
static GByteArray *describe_layout(uint32_t version)
{
	uint64_t words[6 + 2 * TABLE_WORDS] = { IMAGE_ADDRESS(TABLES) + 48,
						IMAGE_ADDRESS(TABLES) + 48 + 8 * TABLE_WORDS,
						8 * ENTRY_WORDS,
						8 * MEMBER,
						8 * IS_STATIC,
						8 * VALUE };
	uint64_t *next[] = { words + 6 + TABLE_WORDS, words + 6 };
	GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), sizeof(words));

	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		uint64_t **entry = &next[wanted[i].member != NULL];

		if (!(wanted[i].needed_by & version_bit(version)))
			continue;
		(*entry)[TYPE] = IMAGE_ADDRESS(TABLES) + bytes->len;
		seed_string(bytes, wanted[i].type);
		(*entry)[MEMBER] = IMAGE_ADDRESS(TABLES) + bytes->len;
		seed_string(bytes, wanted[i].member ?: "");
		(*entry)[IS_STATIC] = wanted[i].offset < AT(array);
		memcpy(&(*entry)[VALUE], (const char *)&made_layout + wanted[i].offset, sizeof(uint64_t));
		*entry += ENTRY_WORDS;
	}
	memcpy(bytes->data, words, sizeof(words));
	return bytes;
}

static void change(GByteArray *bytes, struct cursor changes)
{
	while (bytes->len && cursor_left(&changes)) {
		size_t at = cursor_uint(&changes, 2) % bytes->len;

		bytes->data[at] = cursor_uint(&changes, 1);
	}
}

static struct binary *create_libjvm(uint32_t version, struct cursor changes)
{
	/* In the order of struct made_heap. */
	static const char *const variables[] = { "_ZN9CodeCache9_gc_epochE",
						 "_ZN9metaspace13InternalStats17_num_arena_deathsE",
						 "_ZN11JvmtiExport19_redefinition_countE",
						 "_ZN16SystemDictionary19_java_system_loaderE",
						 "_ZN12StubCodeDesc5_listE",
						 "DebugNonSafepoints" };
	g_autoptr(GByteArray) tables = describe_layout(version);
	g_autoptr(GByteArray) dynamic = g_byte_array_new();
	g_autoptr(GByteArray) names = g_byte_array_new();
	Elf64_Sym symbols[G_N_ELEMENTS(variables)];

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		symbols[i] = (Elf64_Sym){ names->len, STT_OBJECT, 0, 1, IN_HEAP(epochs) + 8 * i, 8 };
		seed_string(names, variables[i]);
	}
	change(tables, changes);
	image_put_exports(dynamic, IMAGE_ADDRESS(DYNAMIC), exports, G_N_ELEMENTS(exports));
	return image_create((struct image_section[]){ { ".text", cursor_over("\xff\xd0\xc3", 3), 0 },
						      { ".data", bytes_of(tables), 0 },
						      { ".dynamic", bytes_of(dynamic), 0 },
						      { ".symtab", cursor_over(symbols, sizeof(symbols)), 0 },
						      { ".strtab", bytes_of(names), 0 } },
			    SECTION_COUNT, 0);
}

static GByteArray *copy_of(struct cursor bytes)
{
	return g_byte_array_append(g_byte_array_new(), bytes.at, cursor_left(&bytes));
}

extern const struct runtime_class hotspot_runtime;

/* As when a perf map is checked. Returns whether a blob was found that @listed names. */
static bool find_occupants(void *occupants, uint64_t time, const char *listed)
{
	bool any = false;

	for (uint64_t at = MADE_GENERATED; occupants && at < MADE_GENERATED + sizeof(struct made_code);
	     at += 64) {
		struct occupant *found;

		if (jvm_occupant_ops.find(occupants, at, time, &found) == OCCUPANT_FOUND)
			any |= jvm_occupant_ops.is_listed_as(found, at, at + 1, listed);
	}
	return any;
}

bool fuzz_one(struct cursor input)
{
	unsigned int flags = cursor_uint(&input, 1);
	struct cursor parts[PART_COUNT];

	for (enum part part = 0; part < PART_COUNT; part++)
		parts[part] = part_take(&input);

	g_autoptr(GByteArray) code = copy_of(parts[CODE_CACHE]);
	g_autoptr(GByteArray) heap = copy_of(parts[HEAP]);
	g_autoptr(MadeProcess) made =
		made_process_create(create_libjvm(versions[flags & VERSION_MASK], parts[TABLE_CHANGES]),
				    bytes_of(code), bytes_of(heap));
	g_autofree struct sample *sample = made_stack_take(input);
	struct stack_copy *copy = (struct stack_copy *)sample_copy(sample);

	made->process.generator =
		(struct code_generator){ .class = &hotspot_runtime, .frames = FRAMES_OPAQUE };
	runtime_hooks.on_mapping(&(struct process_code){ .process = &made->process },
				 address_space_at(&made->process.space, 0));
	/* In the future, so that all is checked anew for each tick. */
	sample->time = INT64_MAX;

	size_t deepest = made_stack_unwind(made, sample, parts[LEAVES], true);
	void *occupants = jvm_occupant_ops.create(NULL, 1, made->file.binary, 0);
	bool is_listed = find_occupants(occupants, sample->time, "La/Outer$$Lambda$1.0x08;run(I[La/B;J)V");

	change(code, parts[CODE_CHANGES]);
	change(heap, parts[HEAP_CHANGES]);
	made->has_exited = flags & EXITS;
	for (enum epoch_kind kind = 0; kind < EPOCH_KINDS && (flags & TICKS_HAVE_EPOCHS); kind++) {
		copy->watched[kind] = member_of(bytes_of(heap), IN_HEAP(epochs) - MADE_HEAP + 8 * kind, 8);
		copy->has_watched |= 1 << kind;
	}
	made_stack_unwind(made, sample, parts[LEAVES], true);
	find_occupants(occupants, sample->time + UINT64_C(1), "void a.Outer.run(int, a.B[], long)");
	g_clear_pointer(&occupants, jvm_occupant_ops.destroy);
	if (flags & BUFFER_IS_FULL) {
		*sample = (struct sample){ .time = sample->time, .user_frames = 1, .stop = STOP_BUFFER_FULL };
		made_stack_unwind(made, sample, parts[LEAVES], true);
	}
	/* A compiled frame, an interpreted one, the call stub and native code. Elsewhere the reader declines.
	 */
	return is_listed && deepest >= (arch_elf_machine == EM_X86_64 ? 4 : 1);
}

static void fill_methods(struct made_heap *heap)
{
	static const char *const texts[] = { "a/Outer$$Lambda$1+0x08", "run", "inlined", "(I[La/B;J)V",
					     "Outer.java" };
	/* iload_0; ifeq; iinc; tableswitch; wide iload; return. Then the lines. */
	static const char code[32] = "\x1a\x99\x00\x06\x84\x00\x01\xab\0\0\0\x0d\0\0\0\0\xc4\x15\x00\x01\xb1"
				     "\x01\x22\xff\x07\x09";

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		heap->symbols[i].length =
			g_strlcpy(heap->symbols[i].text, texts[i], sizeof(heap->symbols->text));
		heap->pool[2 + i] = IN_HEAP(symbols) + i * sizeof(*heap->symbols);
	}
	heap->pool[0] = IN_HEAP(klass);
	heap->pool[1] = 5 | UINT64_C(4) << 32;
	heap->klass[0] = IN_HEAP(symbols);
	heap->klass[1] = IN_HEAP(loader_data);
	for (size_t i = 0; i < G_N_ELEMENTS(heap->methods); i++) {
		heap->methods[i] = (struct made_method){ IN_HEAP(pool),
							 7,
							 1,
							 21,
							 1 + i,
							 3,
							 0,
							 "",
							 IN_HEAP(methods) + i * sizeof(*heap->methods) };
		memcpy(heap->methods[i].code, code, sizeof(code));
	}
}

#define CALL_STUB_RETURN (IN_CODE(blobs[1].code) + 20)

static void fill_heap(struct made_heap *heap, uint32_t version)
{
	*heap = (struct made_heap){
		.version = version,
		.heaps = IN_HEAP(heap_list),
		.interpreter = IN_HEAP(queue),
		.call_stub_return = CALL_STUB_RETURN,
		.redefinitions = version == 21,
		.stub_list = IN_HEAP(stub),
		.heap_list = { 1, IN_HEAP(first_heap) },
		.first_heap = IN_HEAP(code_heap),
		.code_heap = { MADE_GENERATED, MADE_GENERATED + sizeof(struct made_code),
			       IN_HEAP(segment_map), 0, SEGMENT_BITS },
		.queue = { MADE_GENERATED, (uint64_t)offsetof(struct made_code, blobs) << 32 },
		.stub = { 0, 0, IN_HEAP(texts[0]), IN_CODE(blobs[1].code), IN_CODE(blobs[1].code) + 8 },
		.texts = { "invoke return entry points", "method entry point", "StubRoutines (continuation)",
			   "I2C/C2I adapters" },
	};
	for (size_t at = offsetof(struct made_code, blobs); at < sizeof(struct made_code);
	     at += 1 << SEGMENT_BITS)
		heap->segment_map[at >> SEGMENT_BITS] =
			(at - offsetof(struct made_code, blobs)) % sizeof(struct made_blob) >> SEGMENT_BITS;
	fill_methods(heap);
}

#define SET(member, value) (blob->header[made_layout.member / 8] = (value))
#define IN_BLOB(member) (offsetof(struct made_blob, member) - offsetof(struct made_blob, header))

/* With no @name it is a compiled method. */
static void fill_blob(struct made_blob *blob, uint64_t start, uint32_t version, uint64_t name)
{
	/* push rbp; sub; call; inc; test eax, [r10]; jl to the call; add; pop rbp; ret */
	static const char code[] =
		"\x55\x48\x83\xec\x10\xe8\0\0\0\0\xff\xc0\x41\x85\x02\x7c\xf4\x48\x83\xc4\x10\x5d\xc3";
	static const uint8_t scopes[] = { 0, 0, 1, 2, 1, 2, 5 };
	bool has_outer_tables = version >= 25;

	*blob = (struct made_blob){ .used = 1,
				    .metadata = { IN_HEAP(methods[0].method), IN_HEAP(methods[1].method) },
				    .points = { { 10, 4 }, { 12, 1 } } };
	memcpy(blob->code, code, sizeof(code));
	for (size_t i = 0; i < sizeof(scopes); i++)
		blob->scopes[i] = scopes[i] + (version >= 20);
	SET(blob.name, name);
	SET(blob.size, sizeof(*blob) - sizeof(blob->used));
	SET(blob.header_size, name ? 0 : made_layout.nmethod.size);
	SET(blob.frame_complete, 5);
	SET(blob.frame_size, FRAME_WORDS);
	SET(blob.code_begin, start + IN_BLOB(code));
	SET(blob.code_end, start + IN_BLOB(metadata));
	SET(blob.code_offset, IN_BLOB(code));
	SET(blob.data_offset, IN_BLOB(metadata));
	SET(blob.mutable_data, start + IN_BLOB(metadata));
	SET(blob.mutable_size, sizeof(blob->metadata));
	SET(nmethod.method, blob->metadata[0]);
	SET(nmethod.level, 4);
	SET(nmethod.verified_entry, has_outer_tables ? 0 : start + IN_BLOB(code));
	SET(nmethod.stubs, IN_BLOB(code) + 32);
	SET(nmethod.metadata, IN_BLOB(metadata));
	SET(nmethod.dependencies, IN_BLOB(points) + sizeof(blob->points));
	if (!has_outer_tables) {
		SET(nmethod.scopes, start + IN_BLOB(scopes));
		SET(nmethod.pcs, IN_BLOB(points));
		return;
	}

	/* There the points come first. */
	struct made_blob inner = *blob;

	memcpy(blob->scopes, inner.points, sizeof(inner.points));
	memcpy(blob->points, inner.scopes, sizeof(inner.scopes));
	SET(nmethod.immutable_data, start + IN_BLOB(scopes));
	SET(nmethod.scopes, sizeof(inner.points));
	SET(nmethod.immutable_size, sizeof(inner.points) + sizeof(inner.scopes));
}

#define CODE_WORD(address) (WORD_IN_GENERATED + (address)-MADE_GENERATED)
#define HEAP_WORD(member) (WORD_IN_HEAP + offsetof(struct made_heap, member))
#define STACK_WORD(index) (WORD_IN_STACK + 8 + 8 * (index))

static void add_seed(GPtrArray *seeds, unsigned int flags)
{
	enum {
		FP = FRAME_WORDS - SLOT_LOWEST,
		ABOVE = FP + 2
	};
	static const uint16_t stack[] = {
		[FRAME_WORDS - 2] = STACK_WORD(FP),
		[FRAME_WORDS - 1] = CODE_WORD(IN_CODE(codelets[1].code)),
		[FP + SLOT_BYTECODE_POINTER] = HEAP_WORD(methods[0].code[1]),
		[FP + SLOT_METHOD] = HEAP_WORD(methods[0].method),
		[FP + SLOT_LAST_SP] = STACK_WORD(FRAME_WORDS),
		[FP + SLOT_CALLER_SP] = STACK_WORD(ABOVE),
		[FP + SLOT_LINK] = STACK_WORD(ABOVE),
		[FP + SLOT_RETURN] = CODE_WORD(CALL_STUB_RETURN),
		[ABOVE + SLOT_RETURN] = WORD_IN_TEXT + 2,
	};
	static const uint16_t leaves[] = {
		CODE_WORD(IN_CODE(blobs[0].code[10])),   CODE_WORD(IN_CODE(blobs[0].code[1])),
		CODE_WORD(IN_CODE(blobs[0].code[21])),   CODE_WORD(IN_CODE(blobs[1].code[5])),
		CODE_WORD(IN_CODE(blobs[2].code[5])),    CODE_WORD(IN_CODE(codelets[0].code)),
		CODE_WORD(IN_CODE(codelets[0].code[2])), CODE_WORD(IN_CODE(codelets[2].code)),
		CODE_WORD(IN_CODE(codelets[3].code)),
	};
	/* The first ends in `leave; pop rsi; mov rsp, rbx; jmp rsi`, and the third pushes a frame. */
	struct made_code code = { .codelets = { { 32, 0x1a, 0, "\x90\xc9\x5e\x48\x8b\xe3\xff\xe6" },
						{ 32, UINT32_MAX, IN_HEAP(texts[0]), "" },
						{ 32, UINT32_MAX, IN_HEAP(texts[1]), "\x50\x55\x48\x8b\xec" },
						{ 32, UINT32_MAX, IN_HEAP(texts[1]), "" } } };
	uint32_t version = versions[flags & VERSION_MASK];
	GByteArray *seed = seed_new(seeds);
	struct made_heap heap;

	fill_heap(&heap, version);
	for (size_t i = 0; i < G_N_ELEMENTS(code.blobs); i++)
		fill_blob(&code.blobs[i], IN_CODE(blobs[0].header) + i * sizeof(*code.blobs), version,
			  i ? IN_HEAP(texts[1]) + i * sizeof(*heap.texts) : 0);
	seed_uint(seed, flags, 1);
	/* It changes the padding of the first entry. */
	seed_part(seed, (uint8_t[]){ 48 + 8 * IS_STATIC + 4, 0, 1 }, 3);
	seed_part(seed, &code, sizeof(code));
	seed_part(seed, &heap, sizeof(heap));
	seed_part(seed, leaves, sizeof(leaves));
	seed_part(seed,
		  (uint8_t[]){ offsetof(struct made_code, blobs[0].header) + made_layout.nmethod.id, 0, 1 },
		  3);
	seed_part(seed, (uint8_t[]){ offsetof(struct made_heap, epochs), 0, 1 }, 3);
	made_stack_put(seed, STACK_WORD(FP), stack, G_N_ELEMENTS(stack));
}

void fuzz_seeds(GPtrArray *seeds)
{
	add_seed(seeds, 0 | TICKS_HAVE_EPOCHS);
	add_seed(seeds, 1 | TICKS_HAVE_EPOCHS | BUFFER_IS_FULL);
	add_seed(seeds, 2 | EXITS);
}
