#include "symbols/symbolizer.h"

#include "base/clock.h"
#include "symbols/files.h"
#include "symbols/kernel.h"
#include "symbols/recorded.h"

/* Each holds descriptors until its lines are in. */
#define LIBRARIES_AT_ONCE 64

struct symbolizer {
	struct naming_context naming;
	struct files *files;
	struct kernel_symbolizer *kernel;
};

struct symbolizer *symbolizer_create(struct io_context *io)
{
	struct symbolizer *symbolizer = g_new(struct symbolizer, 1);

	symbolizer->naming = (struct naming_context){ .io = io, .search = debug_search_create(io) };
	symbolizer->files = files_create(&symbolizer->naming);
	symbolizer->kernel = kernel_symbolizer_create(NULL, 0, "/proc");
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	kernel_symbolizer_destroy(symbolizer->kernel);
	files_destroy(symbolizer->files);
	g_clear_pointer(&symbolizer->naming.quota, cpu_quota_destroy);
	debug_search_destroy(symbolizer->naming.search);
	g_free(symbolizer);
}

static void note_skipped_dwarf(struct symbolizer *symbolizer)
{
	struct profile *profile = symbolizer->naming.profile;

	if (!profile || !symbolizer->naming.skips_dwarf)
		return;
	profile_id text = profile_add_string(
		profile, "The agent ran without --lines, so it read no lines or inlined calls from DWARF. "
			 "`sysprof symbolize` adds them.");

	profile_add_note(profile, &(struct profile_note){ .run = symbolizer->naming.run, .text = text });
}

void symbolizer_move(struct symbolizer *symbolizer, struct profile *profile, profile_id run)
{
	files_clear(symbolizer->files);
	kernel_symbolizer_move(symbolizer->kernel, profile, run);
	symbolizer->naming.profile = profile;
	symbolizer->naming.run = run;
	note_skipped_dwarf(symbolizer);
}

void symbolizer_add_debug_directory(struct symbolizer *symbolizer, const char *path)
{
	debug_search_add_directory(symbolizer->naming.search, path);
}

void symbolizer_share_time(struct symbolizer *symbolizer, uint64_t burst_ns)
{
	symbolizer->naming.quota = cpu_quota_create(burst_ns, symbolizer->naming.search);
}

void symbolizer_skip_dwarf(struct symbolizer *symbolizer)
{
	symbolizer->naming.skips_dwarf = true;
	note_skipped_dwarf(symbolizer);
}

void symbolizer_use_debuginfod(struct symbolizer *symbolizer)
{
	files_allow_downloads(symbolizer->files);
}

profile_id symbolizer_locate_in_file(struct symbolizer *symbolizer, struct binary *binary,
				     uint64_t file_offset)
{
	return file_locate(files_get(symbolizer->files, binary), file_offset);
}

void symbolizer_add_function_at(struct symbolizer *symbolizer, struct binary *binary, uint64_t address)
{
	file_add_function_at(files_get(symbolizer->files, binary), address);
}

bool symbolizer_may_find_lines(struct symbolizer *symbolizer, struct binary *binary)
{
	return files_get(symbolizer->files, binary)->unlined || binary_section(binary, ".gopclntab");
}

profile_id symbolizer_locate_in_kernel(struct symbolizer *symbolizer, uint64_t address)
{
	return kernel_symbolizer_recall(symbolizer->kernel, address)
		       ?: kernel_symbolizer_locate(symbolizer->kernel, address,
						   clock_ns(CLOCK_MONOTONIC_COARSE));
}

profile_id symbolizer_locate_kernel_caller(struct symbolizer *symbolizer, uint64_t address, uint64_t callee)
{
	bool interrupted = kernel_symbolizer_is_interrupt_entry(
		symbolizer->kernel, symbolizer_locate_in_kernel(symbolizer, callee));

	return symbolizer_locate_in_kernel(symbolizer, address + interrupted);
}

void symbolizer_kernel_changed(struct symbolizer *symbolizer, const struct kernel_symbol_event *event)
{
	kernel_symbolizer_changed(symbolizer->kernel, event);
}

void symbolizer_forget(struct symbolizer *symbolizer, struct binary *binary)
{
	files_forget(symbolizer->files, binary);
}

void symbolizer_poll(struct symbolizer *symbolizer)
{
	files_poll(symbolizer->files);
}

bool symbolizer_finish(struct symbolizer *symbolizer, uint64_t deadline_ns, symbolizer_progress *progress,
		       void *context)
{
	return files_finish(symbolizer->files, deadline_ns, progress, context);
}

uint64_t symbolizer_helper_cpu_ns(struct symbolizer *symbolizer)
{
	return fork_server_cpu_ns(io_context_fork_server(symbolizer->naming.io));
}

struct io_context *symbolizer_io(const struct symbolizer *symbolizer)
{
	return symbolizer->naming.io;
}

void symbolizer_symbolize(struct symbolizer *symbolizer, symbolizer_progress *progress, void *context)
{
	g_autoptr(GPtrArray) wanting = recorded_wanting_locations(symbolizer->naming.profile);
	size_t opened = 0;

	for (profile_id library = 1; library < wanting->len; library++) {
		const GArray *locations = wanting->pdata[library];
		struct file *file =
			locations->len ? recorded_reopen(&symbolizer->naming, library, locations) : NULL;

		if (!file)
			continue;
		files_adopt(symbolizer->files, file);
		if (++opened % LIBRARIES_AT_ONCE == 0 &&
		    !symbolizer_finish(symbolizer, UINT64_MAX, progress, context))
			return;
	}
	symbolizer_finish(symbolizer, UINT64_MAX, progress, context);
}
