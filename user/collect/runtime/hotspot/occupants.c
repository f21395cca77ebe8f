/*
 * Checks a JVM's perf map against its code cache, for a JVM whose frames sysprof does not read.
 *
 * `jcmd Compiler.perfmap` lists the code that is there at one moment, but the JVM frees code and reuses its
 * addresses. So each tick is matched with the blob that held its address, its occupant, and a line of the map
 * names the tick only if it names that occupant. This needs only a few of the JVM's structures, which all
 * releases and architectures share. Nothing that is read here gets into a recording.
 */
#include "base/clock.h"
#include "binary/dynamic.h"
#include "collect/runtime/hotspot/code_cache.h"
#include "collect/runtime/hotspot/methods.h"
#include "collect/runtime/hotspot/names.h"

/* Past this many, all are forgotten, and what is hot is read again. */
#define MAX_OCCUPANTS 100000
/* The tables are taken to be false once the searches that fail outnumber the rest by this. */
#define MAX_EXCESS_MISSES 32

struct jvm_occupant {
	struct occupant occupant;
	struct address_range extent;
	/* Of a compiled method. It is empty for a stub. */
	struct declaration method;
	/* Of a stub, or NULL. */
	char *stub_name;
	uint64_t identity[2];
	/* It is known to have been there between these times. */
	uint64_t since, until;
};

/* The finder for one JVM. */
struct occupants {
	struct jvm jvm;
	/* Reads of the JVM's memory need these. Only the PID, the time and the count of reads are used. */
	struct process process;
	struct process_code code;
	uint64_t reads;
	bool is_undescribed;
	/* A miss counts only if the JVM could be read, and had freed no code since the tick. */
	uint64_t hits, misses;
	/* They never overlap. */
	GTree *by_extent;
	/* The code epoch (see epochs.h), and a time by which it had begun. */
	uint64_t epoch, epoch_since;
};

static void occupant_clear(void *data)
{
	struct jvm_occupant *occupant = data;

	declaration_clear(&occupant->method);
	g_free(occupant->stub_name);
}

static void occupant_unref(struct occupant *occupant)
{
	g_rc_box_release_full(occupant, occupant_clear);
}

/* JVMTI agents list each of the routines that share such a blob, which is never freed. */
static bool holds_many_stubs(const char *blob_name)
{
	return strstr(blob_name, "StubRoutines") || strstr(blob_name, "vtable") ||
	       strstr(blob_name, "adapters");
}

/* It knows the spellings of jcmd and of the usual JVMTI agents. */
static bool is_listed_as(const struct occupant *base, uint64_t start, uint64_t end, const char *name)
{
	const struct jvm_occupant *occupant = (const struct jvm_occupant *)base;
	const struct declaration *method = &occupant->method;

	if (start < occupant->extent.start || end > occupant->extent.end)
		return false;
	if (occupant->stub_name)
		return g_str_has_prefix(name, occupant->stub_name) ||
		       (holds_many_stubs(occupant->stub_name) && !strpbrk(name, ".:;"));
	return method->parameters &&
	       java_text_names_method(name, method->internal_class, method->name, method->parameters);
}

static void *occupants_create(struct io_context *io, uint32_t pid, struct binary *mapped, uint64_t bias)
{
	g_autoptr(Binary) libjvm = binary_share(io, mapped);
	struct exported_symbol tables;

	if (!dynamic_symbol_find(libjvm, JVM_SYMBOL, &tables))
		return NULL;

	struct occupants *occupants = g_new0(struct occupants, 1);

	occupants->jvm.binary = binary_ref(libjvm);
	occupants->jvm.bias = bias;
	occupants->jvm.variables = jvm_variables_find(libjvm, bias);
	occupants->process.io = io;
	occupants->process.pid = pid;
	occupants->code = (struct process_code){ .reads = &occupants->reads,
						 .process = &occupants->process,
						 .tid = pid };
	occupants->by_extent = g_tree_new_full(compare_ranges, NULL, NULL, (GDestroyNotify)occupant_unref);
	occupants->epoch = occupants->jvm.variables.first_epochs[CODE_EPOCH];
	return occupants;
}

static void occupants_destroy(void *finder)
{
	struct occupants *occupants = finder;

	g_tree_destroy(occupants->by_extent);
	g_clear_pointer(&occupants->jvm.code_cache, code_cache_destroy);
	read_cache_destroy(occupants->jvm.memory.lines);
	binary_unref(occupants->jvm.binary);
	g_free(occupants);
}

/* Returns a time since which the JVM has freed no code that ran. That is now, if its libjvm is stripped. */
static uint64_t read_epoch(struct occupants *occupants)
{
	uint64_t address = occupants->jvm.variables.epochs[CODE_EPOCH], epoch = UNKNOWN_EPOCH;

	if (!address || !jvm_read_afresh(&occupants->jvm.memory, address, &epoch, sizeof(epoch)) ||
	    epoch != occupants->epoch)
		occupants->epoch_since = monotonic_ns();
	occupants->epoch = epoch;
	return occupants->epoch_since;
}

static void occupants_poll(void *finder, uint64_t time)
{
	struct occupants *occupants = finder;
	uint64_t moment = occupants->jvm.memory.moment;

	occupants->code.time = time;
	jvm_memory_begin_tick(&occupants->jvm.memory, &occupants->code);
	if (occupants->jvm.memory.moment != moment)
		read_epoch(occupants);
}

static void open_code_cache(struct occupants *occupants)
{
	struct jvm *jvm = &occupants->jvm;

	jvm_layout_read(&jvm->layout, &jvm->memory, jvm->binary, jvm->bias);
	if (jvm->layout.describes_blobs)
		jvm->code_cache = code_cache_create(jvm);
	occupants->is_undescribed = !jvm->code_cache && !jvm->memory.refusal;
}

/* No two compilations have the same id. For a stub, @identity has the address of its name, and 0. */
static bool read_identity(struct jvm *jvm, uint64_t block, uint64_t identity[2], struct address_range *extent)
{
	const struct jvm_layout *layout = &jvm->layout;
	uint8_t bytes[MAX_BLOB_HEADER_BYTES];
	struct cursor blob;

	if (!blob_header_fetch(jvm, block, bytes, &blob))
		return false;

	bool is_method = member_of(blob, layout->blob.header_size, 2) == layout->nmethod.size;

	extent->start = block + layout->heap.block_size;
	extent->end = extent->start + member_of(blob, layout->blob.size, 4);
	identity[0] = member_of(blob, is_method ? layout->nmethod.method : layout->blob.name, 8);
	identity[1] = is_method ? member_of(blob, layout->nmethod.id, 4) + 1 : 0;
	return true;
}

static bool is_still_there(struct jvm *jvm, struct jvm_occupant *occupant)
{
	uint64_t identity[2];
	struct address_range extent;

	if (!read_identity(jvm, occupant->extent.start - jvm->layout.heap.block_size, identity, &extent) ||
	    memcmp(identity, occupant->identity, sizeof(identity)) != 0 || extent.end != occupant->extent.end)
		return false;
	occupant->until = jvm->memory.moment;
	return true;
}

static void read_names(struct jvm *jvm, struct jvm_occupant *occupant)
{
	char name[MAX_BLOB_NAME_BYTES];

	if (occupant->identity[1])
		method_read_declaration(jvm, occupant->identity[0], &occupant->method);
	else if (jvm_read_string(&jvm->memory, occupant->identity[0], name, sizeof(name)) && *name)
		occupant->stub_name = g_strdup(name);
}

static struct jvm_occupant *read_occupant(struct occupants *occupants, uint64_t address)
{
	struct jvm *jvm = &occupants->jvm;
	struct jvm_occupant *occupant = g_rc_box_new0(struct jvm_occupant);
	uint64_t block = code_cache_block_at(jvm, address);
	bool holds = block && read_identity(jvm, block, occupant->identity, &occupant->extent) &&
		     range_holds(occupant->extent, address);

	occupant->occupant.ops = &jvm_occupant_ops;
	if (holds)
		read_names(jvm, occupant);
	if (!holds || !is_still_there(jvm, occupant)) {
		occupant_unref(&occupant->occupant);
		return NULL;
	}
	occupant->since = read_epoch(occupants);
	if (g_tree_nnodes(occupants->by_extent) >= MAX_OCCUPANTS)
		g_tree_remove_all(occupants->by_extent);
	while (g_tree_remove(occupants->by_extent, &occupant->extent))
		;
	g_tree_insert(occupants->by_extent, &occupant->extent, occupant);
	return occupant;
}

static enum occupancy occupants_find(void *finder, uint64_t address, uint64_t time, struct occupant **found)
{
	struct occupants *occupants = finder;
	struct jvm *jvm = &occupants->jvm;

	occupants_poll(occupants, time);
	if (!jvm->code_cache && !occupants->is_undescribed && !jvm->memory.refusal)
		open_code_cache(occupants);
	if (occupants->is_undescribed)
		return CODE_CACHE_UNKNOWN;
	if (!jvm->code_cache)
		return OCCUPANT_IN_DOUBT;
	if (!code_cache_holds(jvm->code_cache, address))
		return OUTSIDE_CODE_CACHE;

	struct jvm_occupant *occupant =
		g_tree_lookup(occupants->by_extent, &(struct address_range){ address, address + 1 });

	if (!occupant || (occupant->until < time && !is_still_there(jvm, occupant)))
		occupant = read_occupant(occupants, address);
	*found = (struct occupant *)occupant;
	if (occupant)
		occupants->hits++;
	else if (read_epoch(occupants) <= time)
		occupants->is_undescribed = ++occupants->misses > occupants->hits + MAX_EXCESS_MISSES;
	return occupant && occupant->since <= time ? OCCUPANT_FOUND : OCCUPANT_IN_DOUBT;
}

const struct occupant_ops jvm_occupant_ops = {
	.create = occupants_create,
	.destroy = occupants_destroy,
	.poll = occupants_poll,
	.find = occupants_find,
	.is_listed_as = is_listed_as,
	.unref = occupant_unref,
};
