#include "collect/runtime/hotspot/code_cache.h"

#include "base/clock.h"
#include "collect/runtime/hotspot/methods.h"

#define MAX_HEAPS 8
#define MAX_HEAP_BYTES (UINT64_C(4) << 30)
#define MAX_HOPS 4096
#define FREE_SEGMENT 0xff
#define RECENT_BITS 11
#define C2_LEVEL 4
#define BYTES_PER_BLOB 600

/* The segment map has a byte for each segment: how far back to look for its block's start, or 0 there. */
struct heap {
	struct address_range extent;
	uint64_t segment_map;
	uint32_t segment_bits;
};

struct code_cache {
	struct heap heaps[MAX_HEAPS];
	size_t heap_count;
	/* Of struct blob, by address. They never overlap. */
	GTree *blobs;
	GPtrArray *replaced;
	/*
	 * The JVM has made a stub for a foreign function. It frees those at any time, so from then on a newly
	 * read blob that could have taken one's place may name only the ticks that come after the read.
	 */
	bool has_foreign_stubs;
	/* A class that the JVM initialises before it makes the first of those stubs, or 0. */
	uint64_t foreign_class;
	/* By a hash of an address: NULL, or a blob of the tree that may hold it. */
	struct blob *recent[1 << RECENT_BITS];
};

static void blob_destroy(void *data)
{
	struct blob *blob = data;

	g_clear_pointer(&blob->sites, g_hash_table_destroy);
	runtime_function_unref(blob->routine.function);
	g_free(blob);
}

static bool read_heap(struct jvm *jvm, uint64_t address, struct heap *heap)
{
	const struct jvm_layout *layout = &jvm->layout;
	struct jvm_memory *memory = &jvm->memory;

	*heap = (struct heap){
		.extent.start = jvm_read_pointer(memory, address + layout->heap.memory + layout->heap.start),
		.extent.end = jvm_read_pointer(memory, address + layout->heap.memory + layout->heap.end),
		.segment_map =
			jvm_read_pointer(memory, address + layout->heap.segment_map + layout->heap.start),
		.segment_bits = jvm_read_uint(memory, address + layout->heap.segment_bits, 4),
	};
	return heap->extent.start < heap->extent.end &&
	       heap->extent.end - heap->extent.start <= MAX_HEAP_BYTES && heap->segment_map &&
	       heap->segment_bits >= 4 && heap->segment_bits <= 16;
}

struct code_cache *code_cache_create(struct jvm *jvm)
{
	g_autofree struct code_cache *cache = g_new0(struct code_cache, 1);
	uint64_t list = jvm_read_pointer(&jvm->memory, jvm->layout.statics.heaps);
	uint64_t heaps = jvm_read_pointer(&jvm->memory, list + jvm->layout.array.data);

	cache->heap_count = jvm_read_uint(&jvm->memory, list + jvm->layout.array.length, 4);
	if (!cache->heap_count || cache->heap_count > MAX_HEAPS)
		return NULL;
	for (size_t i = 0; i < cache->heap_count; i++)
		if (!read_heap(jvm, jvm_read_pointer(&jvm->memory, heaps + i * sizeof(uint64_t)),
			       &cache->heaps[i]))
			return NULL;
	cache->blobs = g_tree_new_full(compare_ranges, NULL, NULL, blob_destroy);
	cache->replaced = g_ptr_array_new_with_free_func(blob_destroy);
	return g_steal_pointer(&cache);
}

void code_cache_destroy(struct code_cache *cache)
{
	g_tree_destroy(cache->blobs);
	g_ptr_array_unref(cache->replaced);
	g_free(cache);
}

void code_cache_sweep(struct code_cache *cache)
{
	g_ptr_array_set_size(cache->replaced, 0);
}

static const struct heap *heap_at(const struct code_cache *cache, uint64_t address)
{
	for (size_t i = 0; i < cache->heap_count; i++)
		if (range_holds(cache->heaps[i].extent, address))
			return &cache->heaps[i];
	return NULL;
}

bool code_cache_holds(const struct code_cache *cache, uint64_t address)
{
	return heap_at(cache, address);
}

uint64_t code_cache_block_at(struct jvm *jvm, uint64_t address)
{
	const struct heap *heap = heap_at(jvm->code_cache, address);
	uint64_t segment = (address - heap->extent.start) >> heap->segment_bits;
	uint8_t hop;

	for (size_t hops = 0; hops < MAX_HOPS; hops++, segment -= hop) {
		if (!jvm_read(&jvm->memory, heap->segment_map + segment, &hop, 1) || hop == FREE_SEGMENT ||
		    hop > segment)
			break;
		if (!hop)
			return heap->extent.start + (segment << heap->segment_bits);
	}
	return 0;
}

static struct runtime_function *name_blob(struct jvm *jvm, const struct blob_header *header)
{
	char name[MAX_BLOB_NAME_BYTES];

	if (!header->method)
		return jvm_read_string(&jvm->memory, header->name, name, sizeof(name)) && *name
			       ? java_function_create(name, NULL, TIER_UNKNOWN)
			       : NULL;

	const struct method *method = method_at(jvm, header->method);
	/* The wrapper of a native method is of level 0. */
	enum code_tier tier = header->level == C2_LEVEL ? TIER_OPTIMISED
			      : header->level           ? TIER_BASELINE
							: TIER_UNKNOWN;

	return method ? java_function_create(method->name, method->full_name, tier) : NULL;
}

/* The names are those of JDK 17, 21 and 25 for calls from and to foreign functions. */
static bool is_foreign_stub(const char *name)
{
	return strstr(name, "upcall_stub") || g_str_equal(name, "nep_invoker_blob");
}

/*
 * Such a stub may have come and gone without ever being read, so the class is asked too. With one heap,
 * methods lie among the stubs.
 */
static bool may_replace_foreign_stub(struct jvm *jvm, const struct blob_header *header, const char *name)
{
	struct code_cache *cache = jvm->code_cache;

	if (header->method && cache->heap_count > 1)
		return false;
	if (!cache->foreign_class)
		cache->foreign_class =
			known_class(jvm, jvm->layout.version < 21 ? "jdk/internal/invoke/NativeEntryPoint"
								  : "jdk/internal/foreign/abi/ABIDescriptor");
	cache->has_foreign_stubs = cache->has_foreign_stubs || (!header->method && is_foreign_stub(name)) ||
				   (cache->foreign_class && class_is_initialised(jvm, cache->foreign_class));
	return cache->has_foreign_stubs;
}

static struct blob *read_blob(struct jvm *jvm, uint64_t address)
{
	uint64_t block = code_cache_block_at(jvm, address);
	struct blob_header header;

	if (!block || !blob_header_read(&header, jvm, block) || !range_holds(header.code, address))
		return NULL;

	struct runtime_function *function = name_blob(jvm, &header);

	if (!function)
		return NULL;
	if (!epoch_lasts(jvm, CODE_EPOCH) || (header.method && !epoch_lasts(jvm, CLASS_EPOCH))) {
		runtime_function_unref(function);
		return NULL;
	}

	struct blob *blob = g_new0(struct blob, 1);

	blob->since = may_replace_foreign_stub(jvm, &header, function->name) ? monotonic_ns() : 0;
	blob->header = header;
	blob->ran_in_epoch = UNKNOWN_EPOCH;
	blob->checked_at = jvm->memory.moment;
	routine_init(&blob->routine, jvm, function, header.code.start, header.code.end, header.id);
	jvm->cached_bytes += BYTES_PER_BLOB;
	return blob;
}

/* No two compilations have the same header, so an equal header means the same blob. */
bool blob_is_still_there(struct jvm *jvm, struct blob *blob)
{
	struct blob_header header;

	blob->is_gone =
		blob->is_gone ||
		!blob_header_read(&header, jvm, blob->header.whole.start - jvm->layout.heap.block_size) ||
		memcmp(&header, &blob->header, sizeof(header)) != 0;
	if (!blob->is_gone)
		blob->checked_at = jvm->memory.moment;
	return !blob->is_gone;
}

/*
 * @blob is known from an earlier tick. An epoch vouches only for methods, since stubs for foreign functions
 * are freed at any time.
 */
static bool was_there_at_tick(struct jvm *jvm, struct blob *blob)
{
	bool ran_in_this_epoch =
		blob->ran_in_epoch != UNKNOWN_EPOCH && blob->ran_in_epoch == jvm->epochs.of_tick[CODE_EPOCH];

	if (blob->checked_at >= jvm_tick_time(jvm) || (ran_in_this_epoch && blob->header.method))
		return true;
	return blob_is_still_there(jvm, blob) || (ran_in_this_epoch && jvm->memory.refusal);
}

static void insert(struct jvm *jvm, struct blob *blob)
{
	struct code_cache *cache = jvm->code_cache;

	for (struct blob *old; (old = g_tree_lookup(cache->blobs, &blob->header.whole));) {
		g_tree_steal(cache->blobs, &old->header.whole);
		g_ptr_array_add(cache->replaced, old);
		memset(cache->recent, 0, sizeof(cache->recent));
	}
	g_tree_insert(cache->blobs, &blob->header.whole, blob);
}

static struct blob *known_blob(struct code_cache *cache, uint64_t address)
{
	struct blob **recent = &cache->recent[code_key_slot((struct code_key){ 0, address }, RECENT_BITS)];

	if (!*recent || !range_holds((*recent)->header.code, address))
		*recent = g_tree_lookup(cache->blobs, &(struct address_range){ address, address + 1 });
	return *recent && range_holds((*recent)->header.code, address) ? *recent : NULL;
}

struct blob *blob_at(struct jvm *jvm, uint64_t address)
{
	const struct heap *heap = heap_at(jvm->code_cache, address);
	struct blob *blob = heap ? known_blob(jvm->code_cache, address) : NULL;

	if (!blob || !was_there_at_tick(jvm, blob)) {
		blob = heap && !epoch_has_ended(jvm, CODE_EPOCH) ? read_blob(jvm, address) : NULL;
		if (blob)
			insert(jvm, blob);
	}
	return blob && jvm_tick_follows(jvm, blob->since) ? blob : NULL;
}
