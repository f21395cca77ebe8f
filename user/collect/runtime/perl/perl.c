/* Perl. Its walker is in bpf/runtime/perl. This file makes names of the pieces that the walker sends. */
#include "collect/runtime/perl/build.h"
#include "collect/runtime/perl/runs.h"
#include "runtime/perl/perl.skel.h"

/* As Perl calls a sub or a package that has no name. */
#define ANONYMOUS "__ANON__"
#define EVAL_FILE "(eval)"

static const char *const block_names[PERL_KIND_COUNT] = {
	[PERL_MAIN] = "(main program)", [PERL_EVAL] = "(eval)",         [PERL_REQUIRE] = "(require)",
	[PERL_SORT] = "(sort block)",   [PERL_REGEX] = "(regex block)", [PERL_DEFER] = "(defer block)",
};

/* Returns false unless the part is a whole HEK. Perl keeps a name in Latin-1 if it can. */
static bool append_key(GString *text, const struct function_part *part)
{
	const struct perl_hek *key = (const void *)part->bytes;

	if (!key || part->size != sizeof(*key) + (size_t)key->length + PERL_HEK_TRAILER_BYTES)
		return false;

	const uint8_t *bytes = (const uint8_t *)(key + 1);
	bool is_utf8 = bytes[key->length + 1] & PERL_HEK_UTF8;

	for (size_t i = 0; i < key->length; i++) {
		if (is_utf8 && bytes[i])
			g_string_append_c(text, (char)bytes[i]);
		else
			g_string_append_unichar(text, bytes[i] ?: 0xfffd);
	}
	return !bytes[key->length];
}

static bool append_name(GString *name, const struct walked_function *function)
{
	uint64_t kind = function->address;

	if (kind >= PERL_KIND_COUNT)
		return false;
	if (block_names[kind])
		return g_string_append(name, block_names[kind]);
	if (kind == PERL_ORPHANED_SUB)
		g_string_append(name, ANONYMOUS);
	else if (kind == PERL_SUB && !append_key(name, &function->parts[PERL_PART_PACKAGE]))
		return false;
	if (kind != PERL_LEXICAL_SUB)
		g_string_append(name, "::");
	return append_key(name, &function->parts[PERL_PART_NAME]) && name->len;
}

/*
 * Perl numbers the strings that it evaluates, so one eval in a loop would be any number of files. The number
 * is kept only where nothing else tells one function from another. Returns NULL if the part is missing.
 */
static const char *path_in(const struct walked_function *function, enum perl_part part, const char *name)
{
	const char *path = (const char *)function->parts[part].bytes;

	if (!path || !*path)
		return NULL;
	return g_str_has_prefix(path, "(eval ") && !g_str_has_suffix(name, "::" ANONYMOUS) ? EVAL_FILE : path;
}

/* Perl does not keep the line of the word "sub", so a function starts at its first statement. */
static uint32_t first_line_of(const struct walked_process *process, const struct walked_function *function)
{
	const struct perl_cop *first = (const void *)function->parts[PERL_PART_START].bytes;
	uint32_t nextstate = perl_build_of(process)->nextstate;

	return first && (first->type & PERL_OP_TYPE_MASK) - nextstate <= 1 ? first->line : 0;
}

static enum function_verdict examine(struct walked_process *process, struct walked_function *function)
{
	g_autoptr(GString) name = g_string_new(NULL);

	if (!append_name(name, function))
		return VERDICT_UNSOUND;

	const char *path = path_in(function, PERL_PART_FILE, name->str);

	return walked_function_name(function, (struct function_name){
						      .name = name->str,
						      .path = path,
						      .library = path ? NULL : "[perl]",
						      .start.line = first_line_of(process, function),
						      .tier = TIER_INTERPRETED,
					      });
}

static struct frame_info *create_info(struct walked_process *process G_GNUC_UNUSED,
				      const struct walked_frame *frame)
{
	const struct walked_function *function = frame->function;
	enum perl_part part = block_names[function->address] ? PERL_PART_FILE : PERL_PART_LINE_FILE;
	const char *path = path_in(function, part, function->named->name);
	struct frame_info *info = walked_info_create(frame, 0);

	if (path && frame->offset != NO_OFFSET) {
		g_clear_pointer((char **)&info->lines->file, g_ref_string_release);
		info->lines->file = g_ref_string_new(path);
		info->lines->number = frame->offset;
	}
	return info;
}

static const struct walked_class walked = {
	.build_size = sizeof(struct perl_build),
	.read_build = perl_build_read,
	.examine = examine,
	.create_info = create_info,
	.role_of = perl_role_of,
	.align = perl_align,
	.leaf_may_differ = true,
	.if_unreadable = "Its subs were being entered or left, were not in memory or did not fit in a CPU's "
			 "buffer; or a module, such as Coro, runs them in its own way.",
};

host_walker walk_perl;

const struct runtime_class perl_runtime = {
	.phrases[PHRASE_LANGUAGE] = "Perl",
	.symbol = "Perl_runops_standard",
	.walked = &walked,
	.walker = perl_bpf__elf_bytes,
	.walk_on_host = walk_perl,
	.usual_name = "perl",
};
