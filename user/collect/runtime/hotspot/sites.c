#include "collect/runtime/hotspot/sites.h"

#include "collect/runtime/hotspot/methods.h"
#include "collect/runtime/hotspot/scopes.h"

#define BYTES_PER_SITE 250
/* C1 builds the frame again where the interpreter enters, and does not say how long that takes. */
#define OSR_PROLOGUE_BYTES 32

static void site_destroy(void *data)
{
	struct code_site *site = data;

	g_clear_pointer(&site->info, frame_info_unref);
	g_free(site->evidence);
	g_free(site);
}

static void examine(struct jvm *jvm, struct code_site *site)
{
	const struct blob_header *header = &site->blob->header;
	const struct code *code = &jvm->memory.code;
	struct code_site found = *site;
	uint64_t callee;

	found.is_safepoint = header->method && !site->interrupted && scope_at(jvm, header, site->ip);
	found.is_return =
		found.is_safepoint || (!site->interrupted && arch_follows_call(code, site->ip, &callee));
	if (!found.is_safepoint && header->method)
		found.moves = arch_look_ahead(code, site->ip,
					      site->ip < header->frame_complete ? header->frame_complete : 0);
	if (blob_is_still_there(jvm, site->blob))
		*site = found;
}

struct code_site *site_at(struct jvm *jvm, struct blob *blob, uint64_t ip, bool interrupted)
{
	void *key = GSIZE_TO_POINTER(ip * 2 + interrupted);

	if (!blob->sites)
		blob->sites = g_hash_table_new_full(NULL, NULL, NULL, site_destroy);

	struct code_site *site = g_hash_table_lookup(blob->sites, key);

	if (site)
		return site;
	site = g_new(struct code_site, 1);
	*site = (struct code_site){ .blob = blob, .ip = ip, .interrupted = interrupted };
	if (!blob->is_gone)
		examine(jvm, site);
	g_hash_table_insert(blob->sites, key, site);
	jvm->cached_bytes += BYTES_PER_SITE;
	return site;
}

bool site_is_in_prologue(const struct code_site *site)
{
	const struct blob_header *header = &site->blob->header;

	return site->interrupted &&
	       (site->ip < header->frame_complete ||
		(site->ip - header->osr_entry < OSR_PROLOGUE_BYTES && site->moves.shrinkage < 0));
}

/* Code with no scope has its method's file, and at the method's start also a line. */
static void fill_bare_chain(struct jvm *jvm, const struct code_site *site, struct source_chain *chain)
{
	const struct blob_header *header = &site->blob->header;
	const struct method *method = method_at(jvm, header->method);
	bool is_start = site_is_in_prologue(site) && site->ip - header->osr_entry >= OSR_PROLOGUE_BYTES;

	chain->count = method && method->file;
	if (chain->count)
		chain->frames[0] =
			(struct source_frame){ NULL, method->file,
					       .number = is_start ? method_line(jvm, method, 0) : 0 };
}

static char *acquired(const char *text)
{
	return text ? g_ref_string_acquire((char *)text) : NULL;
}

static struct frame_info *describe_compiled_frame(struct jvm *jvm, struct code_site *site)
{
	struct source_chain chain;

	chain.count = 0;
	site->lacks_scopes =
		site->blob->is_gone || (!site_is_in_prologue(site) &&
					!scopes_at(jvm, site->blob, site->ip, site->interrupted, &chain));
	if (site->lacks_scopes || !chain.count)
		fill_bare_chain(jvm, site, &chain);
	if (!blob_is_still_there(jvm, site->blob)) {
		site->lacks_scopes = true;
		chain.count = 0;
	}

	struct frame_info *info = frame_info_create(site->routine->function, chain.count);

	for (size_t i = 0; i < chain.count; i++)
		info->lines[i] =
			(struct source_frame){ acquired(chain.frames[i].name), acquired(chain.frames[i].file),
					       .number = chain.frames[i].number };
	return info;
}

static struct routine *routine_of(struct jvm *jvm, const struct code_site *site)
{
	struct blob *blob = site->blob;
	const char *name = blob->routine.function->name;
	bool is_shared = !blob->header.method && !blob->is_gone &&
			 (g_str_has_prefix(name, "StubRoutines") || g_str_has_prefix(name, "MethodHandles"));
	struct routine *stub = is_shared ? stub_at(jvm, site->ip - !site->interrupted) : NULL;

	return stub && stub->start >= blob->routine.start && stub->end <= blob->routine.end ? stub
											    : &blob->routine;
}

struct frame_info *site_frame_info(struct jvm *jvm, struct code_site *site, bool has_tick)
{
	if (!site->routine)
		site->routine = routine_of(jvm, site);

	g_autoptr(GBytes) code =
		has_tick && !site->blob->is_gone ? routine_count_tick(site->routine, jvm) : NULL;

	if (code && blob_is_still_there(jvm, site->blob))
		routine_store_code(site->routine, jvm, code);
	/*
	 * Describe the site again if its routine's code has been stored since, or if its scopes may now be
	 * readable.
	 */
	if (site->info && !site->blob->is_gone &&
	    ((has_tick && site->info->function != site->routine->function) ||
	     (site->lacks_scopes && site->described_at != jvm->memory.moment)))
		g_clear_pointer(&site->info, frame_info_unref);
	if (!site->info) {
		site->described_at = jvm->memory.moment;
		site->info = site->blob->header.method ? describe_compiled_frame(jvm, site)
						       : frame_info_create(site->routine->function, 0);
		site->info->offset = site->ip - !site->interrupted - site->routine->start;
		jvm->cached_bytes += site->info->line_count * sizeof(*site->info->lines);
	}
	return site->info;
}

const struct frame_evidence *site_evidence(struct jvm *jvm, struct code_site *site)
{
	if (!site->evidence) {
		site->evidence = g_new0(struct frame_evidence, 1);
		*site->evidence = arch_read_frame(&jvm->memory.code, site->ip, site->interrupted);
		if (!blob_is_still_there(jvm, site->blob))
			*site->evidence = (struct frame_evidence){ 0 };
	}
	return site->evidence;
}
