#include "symbols/kernel.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/fd.h"
#include "binary/binary.h"
#include "symbols/demangle.h"
#include "symbols/kallsyms.h"

#define KERNEL "[kernel]"
#define BPF "[bpf]"
/* /proc/modules is cheap to read. kallsyms costs the kernel some 50 ms. */
#define MODULE_CHECK_INTERVAL (100 * NS_PER_MS)
#define REREAD_INTERVAL (2 * NS_PER_SECOND)
#define SMALLEST_PAGE 4096
#define MAX_BPF_FUNCTIONS 256

/* A module, or a piece of generated code. */
struct region {
	uint64_t start;
	uint64_t size;
	bool in_kallsyms; /* of a module: it was there when kallsyms was read */
	uint64_t load;    /* of a module: load_of() at that time */
	bool is_checked;  /* of a module: @load has been checked since /proc/modules was read */
	char name[];
};

struct kernel_symbolizer {
	char *build_id;
	char *proc;
	struct kallsyms *symbols;
	uint64_t read_ns;
	uint64_t checked_ns;
	GTree *modules;
	GTree *generated;
	bool bpf_listed;
	GHashTable *removed; /* the starts of generated code that has gone, but that kallsyms still shows */
	uint64_t version;    /* of the loaded code */
	/* The last answer, and what it points to. */
	struct symbol_answer answer;
	struct symbol_function function;
	struct symbol_library library;
	char *name;
};

static int compare_addresses(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return (a > b) - (a < b);
}

static GTree *regions_create(void)
{
	return g_tree_new_full(compare_addresses, NULL, NULL, g_free);
}

static struct region *regions_add(GTree *regions, uint64_t start, uint64_t size, const char *name)
{
	struct region *region = g_malloc(sizeof(*region) + strlen(name) + 1);

	*region = (struct region){ .start = start, .size = size };
	memcpy(region->name, name, strlen(name) + 1);
	g_tree_replace(regions, GSIZE_TO_POINTER(start), region);
	return region;
}

static struct region *regions_find(GTree *regions, uint64_t address)
{
	GTreeNode *above = g_tree_upper_bound(regions, GSIZE_TO_POINTER(address));
	GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(regions);
	struct region *region = node ? g_tree_node_value(node) : NULL;

	return region && address - region->start < region->size ? region : NULL;
}

char *kernel_build_id(void)
{
	g_autofree char *notes = NULL;
	size_t size = 0;

	g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL);
	return build_id_in_notes((const uint8_t *)notes, size, 4);
}

struct kernel_symbolizer *kernel_symbolizer_create(const char *proc)
{
	struct kernel_symbolizer *kernel = g_new0(struct kernel_symbolizer, 1);

	kernel->build_id = kernel_build_id();
	kernel->proc = g_strdup(proc);
	kernel->modules = regions_create();
	kernel->generated = regions_create();
	kernel->removed = g_hash_table_new(NULL, NULL);
	kernel->version = 1;
	return kernel;
}

void kernel_symbolizer_destroy(struct kernel_symbolizer *kernel)
{
	g_clear_pointer(&kernel->symbols, kallsyms_destroy);
	g_tree_unref(kernel->modules);
	g_tree_unref(kernel->generated);
	g_hash_table_unref(kernel->removed);
	g_free(kernel->name);
	g_free(kernel->build_id);
	g_free(kernel->proc);
	g_free(kernel);
}

/* A line is NAME SIZE USERS DEPENDANTS STATE ADDRESS. Returns whether the module is new. */
static bool add_module(const struct kernel_symbolizer *kernel, GTree *modules, const char *line)
{
	g_auto(GStrv) fields = g_strsplit(line, " ", 7);
	uint64_t start = g_strv_length(fields) < 6 ? 0 : strtoull(fields[5], NULL, 16);

	if (!start)
		return false;
	g_autofree char *name = g_strdup_printf("[%s]", fields[0]);
	const struct region *old = g_tree_lookup(kernel->modules, GSIZE_TO_POINTER(start));
	bool known = old && g_str_equal(old->name, name);
	struct region *module = regions_add(modules, start, strtoull(fields[1], NULL, 10), name);

	module->in_kallsyms = known && old->in_kallsyms;
	module->load = known ? old->load : 0;
	return !known;
}

static void read_modules(struct kernel_symbolizer *kernel, uint64_t now_ns)
{
	GTree *modules = regions_create();
	g_autofree char *path = g_build_filename(kernel->proc, "modules", NULL);
	g_autofree char *text = NULL;
	bool changed = false;

	g_file_get_contents(path, &text, NULL, NULL);
	for (char *rest = text; rest;)
		changed |= add_module(kernel, modules, strsep(&rest, "\n"));
	if (changed || g_tree_nnodes(modules) != g_tree_nnodes(kernel->modules))
		kernel->version++;
	g_tree_unref(kernel->modules);
	kernel->modules = modules;
	kernel->checked_ns = now_ns;
}

/*
 * A module that is rebuilt and loaded again often gets its old address, and /proc/modules then looks the
 * same. But its folder in sysfs is a new one, with another inode. 0 without sysfs.
 */
static uint64_t load_of(const struct kernel_symbolizer *kernel, const struct region *module)
{
	g_autofree char *folder = g_strdup_printf("%s/self/root/sys/module/%.*s", kernel->proc,
						  (int)strlen(module->name) - 2, module->name + 1);
	struct stat status;

	return stat(folder, &status) ? 0 : status.st_ino;
}

static void read_symbols(struct kernel_symbolizer *kernel, uint64_t now_ns)
{
	g_autofree char *path = g_build_filename(kernel->proc, "kallsyms", NULL);

	read_modules(kernel, now_ns);
	for (GTreeNode *node = g_tree_node_first(kernel->modules); node; node = g_tree_node_next(node)) {
		struct region *module = g_tree_node_value(node);

		module->in_kallsyms = true;
		module->load = load_of(kernel, module);
	}
	g_clear_pointer(&kernel->symbols, kallsyms_destroy);
	kernel->symbols = kallsyms_read(path);
	kernel->read_ns = now_ns;
	g_hash_table_remove_all(kernel->removed);
	kernel->version++;
}

const char *kernel_symbolizer_problem(const struct kernel_symbolizer *kernel)
{
	if (kallsyms_base(kernel->symbols))
		return NULL;
	return "Kernel code has no names, because /proc/kallsyms hides its addresses. "
	       "Run as root, after: sysctl kernel.kptr_restrict=1";
}

static void add_bpf_program(struct kernel_symbolizer *kernel, uint32_t id)
{
	uint64_t starts[MAX_BPF_FUNCTIONS] = { 0 };
	uint32_t sizes[MAX_BPF_FUNCTIONS] = { 0 };
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_BPF_FUNCTIONS,
		.jited_ksyms = (uintptr_t)starts,
		.nr_jited_func_lens = MAX_BPF_FUNCTIONS,
		.jited_func_lens = (uintptr_t)sizes,
	};
	auto_fd program = bpf_prog_get_fd_by_id(id);
	struct kallsyms_match match;

	if (program < 0 || bpf_obj_get_info_by_fd(program, &info, &(uint32_t){ sizeof(info) }))
		return;
	for (size_t i = 0; i < MAX_BPF_FUNCTIONS && starts[i]; i++)
		if (kallsyms_find(kernel->symbols, starts[i], &match) && match.start == starts[i] &&
		    !regions_find(kernel->generated, starts[i]) &&
		    !g_hash_table_contains(kernel->removed, GSIZE_TO_POINTER(starts[i])))
			regions_add(kernel->generated, starts[i], sizes[i], match.name);
}

/* @symbol may be NULL. */
static const struct symbol_answer *answer_with(struct kernel_symbolizer *kernel, const char *library,
					       const char *symbol, uint64_t start, uint64_t size,
					       uint64_t offset)
{
	g_free(kernel->name);
	kernel->name = symbol ? demangle(symbol) : NULL;
	kernel->library =
		(struct symbol_library){ .name = library,
					 .build_id = g_str_equal(library, KERNEL) ? kernel->build_id : NULL,
					 .machine = arch_elf_machine,
					 .is_kernel = true };
	kernel->function =
		(struct symbol_function){ .library = &kernel->library,
					  .name = kernel->name,
					  .linkage_name = g_strcmp0(kernel->name, symbol) ? symbol : NULL,
					  .start = start,
					  .size = size };
	kernel->answer = (struct symbol_answer){ .address = start + offset, .function = &kernel->function };
	return &kernel->answer;
}

static const struct symbol_answer *find_in_text(struct kernel_symbolizer *kernel, uint64_t address)
{
	uint64_t base = kallsyms_base(kernel->symbols);
	struct kallsyms_match match;

	if (!kallsyms_find(kernel->symbols, address, &match) || match.start < base)
		return answer_with(kernel, KERNEL, NULL, 0, 0, 0);
	return answer_with(kernel, KERNEL, match.name, match.start - base, match.end - match.start,
			   address - match.start);
}

/* Unlisted code may follow a symbol of unknown size. It starts on a new page, so stop at this one's end. */
static uint64_t cautious_size(const struct kallsyms_match *match)
{
	return MIN(match->end - match->start, SMALLEST_PAGE - match->start % SMALLEST_PAGE);
}

static const struct symbol_answer *find_in_module(struct kernel_symbolizer *kernel,
						  const struct region *module, uint64_t address)
{
	struct kallsyms_match match;

	if (module->in_kallsyms && kallsyms_find(kernel->symbols, address, &match) &&
	    !g_strcmp0(match.owner, module->name) && match.start >= module->start) {
		uint64_t size = match.end_is_known ? match.end - match.start : cautious_size(&match);

		size = MIN(size, module->start + module->size - match.start);
		if (address - match.start < size)
			return answer_with(kernel, module->name, match.name, match.start - module->start,
					   size, address - match.start);
	}
	return answer_with(kernel, module->name, NULL, 0, 0, address - module->start);
}

static const struct symbol_answer *answer_generated(struct kernel_symbolizer *kernel, const char *name,
						    uint64_t size, uint64_t offset)
{
	return answer_with(kernel, g_str_has_prefix(name, "bpf_") ? BPF : KERNEL, name, 0, size, offset);
}

/* Finds trampolines that predate the recording, and BPF programs whose sizes we may not ask for. */
static bool find_unsized(struct kernel_symbolizer *kernel, uint64_t address, struct kallsyms_match *match)
{
	return kallsyms_find(kernel->symbols, address, match) && match->owner &&
	       (g_str_equal(match->owner, BPF) || g_str_has_prefix(match->owner, "[__builtin__")) &&
	       !regions_find(kernel->generated, match->start) &&
	       !g_hash_table_contains(kernel->removed, GSIZE_TO_POINTER(match->start)) &&
	       address - match->start < cautious_size(match);
}

static const struct symbol_answer *find_loaded(struct kernel_symbolizer *kernel, uint64_t address)
{
	struct kallsyms_match match;

	/* kallsyms gives BPF programs no sizes, and leaves out the seccomp filters that lie between them. */
	for (uint32_t id = 0; !kernel->bpf_listed && !bpf_prog_get_next_id(id, &id);)
		add_bpf_program(kernel, id);
	kernel->bpf_listed = true;
	const struct region *region = regions_find(kernel->generated, address);

	if (region)
		return answer_generated(kernel, region->name, region->size, address - region->start);
	if (find_unsized(kernel, address, &match))
		return answer_generated(kernel, match.name, cautious_size(&match), address - match.start);
	region = regions_find(kernel->modules, address);
	return region ? find_in_module(kernel, region, address) : answer_with(kernel, KERNEL, NULL, 0, 0, 0);
}

/* The kernel sends no event when a module comes or goes, so /proc/modules is polled. */
static void follow_modules(struct kernel_symbolizer *kernel, uint64_t address, uint64_t now_ns)
{
	if (now_ns - kernel->checked_ns >= MODULE_CHECK_INTERVAL)
		read_modules(kernel, now_ns);
	struct region *module = regions_find(kernel->modules, address);

	if (module && module->in_kallsyms && !module->is_checked) {
		module->is_checked = true;
		module->in_kallsyms = load_of(kernel, module) == module->load;
		if (!module->in_kallsyms)
			kernel->version++;
	}
	if (module && !module->in_kallsyms && now_ns - kernel->read_ns >= REREAD_INTERVAL)
		read_symbols(kernel, now_ns);
}

uint64_t kernel_symbolizer_version(struct kernel_symbolizer *kernel, uint64_t address)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);

	if (!kernel->symbols) {
		read_symbols(kernel, now_ns);
		/* The first module to be loaded need not wait for kallsyms to be read again. */
		kernel->read_ns -= REREAD_INTERVAL;
	}
	if (kallsyms_is_kernel_text(kernel->symbols, address))
		return 0;
	follow_modules(kernel, address, now_ns);
	return kernel->version;
}

const struct symbol_answer *kernel_symbolizer_find(struct kernel_symbolizer *kernel, uint64_t address)
{
	return kallsyms_is_kernel_text(kernel->symbols, address) ? find_in_text(kernel, address)
								 : find_loaded(kernel, address);
}

/* The names are x86-64's, and then arm64's. */
bool kernel_is_interrupt_entry(const char *name)
{
	/* This is asked of each kernel frame of each tick. */
	if (*name != 'a' && *name != 'e')
		return false;
	if (g_str_has_prefix(name, "asm_"))
		return g_str_has_prefix(name, "asm_sysvec_") || g_str_has_prefix(name, "asm_exc_") ||
		       g_str_has_suffix(name, "_interrupt");
	return g_str_has_prefix(name, "el1h_64_") && !g_str_has_suffix(name, "_handler");
}

void kernel_symbolizer_changed(struct kernel_symbolizer *kernel, const struct kernel_symbol_event *event)
{
	struct kallsyms_match match;

	kernel->version++;
	if (!event->removed) {
		regions_add(kernel->generated, event->address, event->size, event->name);
		return;
	}
	g_tree_remove(kernel->generated, GSIZE_TO_POINTER(event->address));
	if (kernel->symbols && kallsyms_find(kernel->symbols, event->address, &match) &&
	    match.start == event->address)
		g_hash_table_add(kernel->removed, GSIZE_TO_POINTER(event->address));
}
