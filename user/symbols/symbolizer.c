#include "symbols/symbolizer.h"

#include "base/clock.h"
#include "io/io_workers.h"
#include "symbols/files.h"
#include "symbols/kernel.h"
#include "symbols/recorded.h"

/* Each holds descriptors until its lines are in. */
#define LIBRARIES_AT_ONCE 64

struct namer {
	struct naming_context naming;
	struct files *files;
	struct kernel_namer *kernel;
};

struct namer *namer_create(struct profile *profile, profile_id run)
{
	struct namer *namer = g_new(struct namer, 1);

	namer->naming =
		(struct naming_context){ .profile = profile, .run = run, .search = debug_search_create() };
	namer->files = files_create(&namer->naming);
	namer->kernel = kernel_namer_create(profile, run, "/proc");
	return namer;
}

void namer_destroy(struct namer *namer)
{
	kernel_namer_destroy(namer->kernel);
	files_destroy(namer->files);
	g_clear_pointer(&namer->naming.allowances, allowances_destroy);
	debug_search_destroy(namer->naming.search);
	g_free(namer);
}

void namer_move(struct namer *namer, struct profile *profile)
{
	files_clear(namer->files);
	kernel_namer_move(namer->kernel, profile);
	namer->naming.profile = profile;
}

void namer_add_debug_directory(struct namer *namer, const char *path)
{
	debug_search_add_directory(namer->naming.search, path);
}

void namer_share_time(struct namer *namer, uint64_t burst_ns)
{
	namer->naming.allowances = allowances_create(burst_ns, namer->naming.search);
}

void namer_skip_dwarf(struct namer *namer)
{
	struct profile *profile = namer->naming.profile;
	profile_id text = profile_add_string(
		profile, "The agent ran without --lines, so it read no lines or inlined calls from DWARF. "
			 "`sysprof symbolize` adds them.");

	profile_add_note(profile, &(struct profile_note){ .run = namer->naming.run, .text = text });
	namer->naming.skips_dwarf = true;
}

void namer_use_debuginfod(struct namer *namer)
{
	files_allow_downloads(namer->files);
}

profile_id namer_locate_in_file(struct namer *namer, struct binary *binary, uint64_t file_offset)
{
	return file_locate(files_get(namer->files, binary), file_offset);
}

void namer_add_function_at(struct namer *namer, struct binary *binary, uint64_t address)
{
	file_add_function_at(files_get(namer->files, binary), address);
}

bool namer_may_find_lines(struct namer *namer, struct binary *binary)
{
	return files_get(namer->files, binary)->unlined || binary_section(binary, ".gopclntab");
}

profile_id namer_locate_in_kernel(struct namer *namer, uint64_t address)
{
	return kernel_namer_recall(namer->kernel, address)
		       ?: kernel_namer_locate(namer->kernel, address, clock_ns(CLOCK_MONOTONIC_COARSE));
}

profile_id namer_locate_kernel_caller(struct namer *namer, uint64_t address, uint64_t callee)
{
	bool interrupted =
		kernel_namer_is_interrupt_entry(namer->kernel, namer_locate_in_kernel(namer, callee));

	return namer_locate_in_kernel(namer, address + interrupted);
}

void namer_kernel_changed(struct namer *namer, const struct kernel_symbol_event *event)
{
	kernel_namer_changed(namer->kernel, event);
}

void namer_forget(struct namer *namer, struct binary *binary)
{
	files_forget(namer->files, binary);
}

void namer_poll(struct namer *namer)
{
	files_poll(namer->files);
}

bool namer_finish(struct namer *namer, uint64_t deadline_ns, namer_progress *progress, void *context)
{
	return files_finish(namer->files, deadline_ns, progress, context);
}

uint64_t namer_helper_cpu_ns(struct namer *namer)
{
	return files_helper_cpu_ns(namer->files) + porters_cpu_ns();
}

void namer_symbolize(struct namer *namer, namer_progress *progress, void *context)
{
	g_autoptr(GPtrArray) wanting = recorded_wanting_locations(namer->naming.profile);
	size_t opened = 0;

	for (profile_id library = 1; library < wanting->len; library++) {
		const GArray *locations = wanting->pdata[library];
		struct file *file =
			locations->len ? recorded_reopen(&namer->naming, library, locations) : NULL;

		if (!file)
			continue;
		files_adopt(namer->files, file);
		if (++opened % LIBRARIES_AT_ONCE == 0 && !namer_finish(namer, UINT64_MAX, progress, context))
			return;
	}
	namer_finish(namer, UINT64_MAX, progress, context);
}
