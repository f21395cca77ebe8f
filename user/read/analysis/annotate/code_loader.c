#include "read/analysis/annotate/code_loader.h"

#include "base/clock.h"
#include "profile/code_copy.h"
#include "read/analysis/annotate/kernel_image.h"

#define LIBRARY_LINES_WAIT_NS (30 * NS_PER_SECOND)

static void copy_all(struct locator *locator, bool wants_lines, struct binary *binary, uint64_t base,
		     const GArray *functions)
{
	for (size_t i = 0; i < functions->len; i++) {
		profile_id id = g_array_index(functions, profile_id, i);
		const struct profile_function *function = profile_function(locator->profile, id);
		struct code_copy copy = { id, binary, base + function->start, function->size, 0 };
		profile_id piece = code_copy_add(locator->profile, copy);

		if (piece && wants_lines)
			code_copy_survey(locator, copy, *profile_code(locator->profile, piece));
	}
	if (wants_lines)
		symbolizer_finish(locator->symbolizer, monotonic_ns() + LIBRARY_LINES_WAIT_NS, NULL, NULL);
	symbolizer_forget(locator->symbolizer, binary);
}

static profile_id rebase(struct profile *profile, profile_id id, profile_id kernel, uint64_t base)
{
	struct profile_function function = *profile_function(profile, id);

	function.library = kernel;
	function.start -= base;
	return profile_add_function(profile, &function);
}

/* The symbolizer treats a vmlinux as an ordinary library, so its rows are copied to the kernel's library. */
static void copy_from_image(struct locator *locator, bool wants_lines, struct binary *image, uint64_t base,
			    profile_id kernel, const GArray *functions)
{
	struct profile *profile = locator->profile;
	profile_id function = profile_function_end(profile), location = profile_location_end(profile);

	copy_all(locator, wants_lines, image, base, functions);
	for (profile_id end = profile_function_end(profile); function < end; function++)
		rebase(profile, function, kernel, base);
	for (profile_id end = profile_location_end(profile); location < end; location++) {
		struct profile_location row = *profile_location(profile, location);

		row.function = rebase(profile, row.function, kernel, base);
		profile_add_location(profile, &row);
	}
}

static void load_library(struct locator *locator, bool wants_lines, profile_id id, const GArray *functions)
{
	struct profile *profile = locator->profile;
	struct debug_search *search = symbolizer_debug_search(locator->symbolizer);
	struct profile_library library = *profile_library(profile, id);
	const char *build_id = profile_string(profile, library.build_id);
	const char *path = profile_string(profile, library.path);
	g_autoptr(Binary) binary = NULL;
	uint64_t base = 0;

	if (library.kind == CODE_NATIVE) {
		binary = debug_search_find_build(search, build_id, path, ".text");
		if (binary)
			copy_all(locator, wants_lines, binary, 0, functions);
	} else if (library.kind == CODE_KERNEL) {
		binary = kernel_image_find(search, profile, build_id, &base);
		if (binary)
			copy_from_image(locator, wants_lines, binary, base, id, functions);
		else
			kernel_copy_from_memory(profile, build_id, functions);
	}
}

void load_code(struct code_loader loader, const GArray *functions)
{
	g_autoptr(Symbolizer) symbolizer = symbolizer_create(loader.io);
	g_autoptr(Locator) locator = locator_create(symbolizer, loader.profile, 0);
	g_autoptr(GPtrArray) by_library = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

	for (size_t i = 0; loader.debug_directories && i < loader.debug_directories->len; i++)
		debug_search_add_directory(symbolizer_debug_search(symbolizer),
					   loader.debug_directories->pdata[i]);
	while (by_library->len < profile_library_end(loader.profile))
		g_ptr_array_add(by_library, g_array_new(FALSE, FALSE, sizeof(profile_id)));
	for (size_t i = 0; i < functions->len; i++) {
		profile_id id = g_array_index(functions, profile_id, i);
		const struct profile_function *function = profile_function(loader.profile, id);
		const struct profile_library *library = profile_library(loader.profile, function->library);

		/* The code that a kernel generates is in no image, and has no start. */
		if (library->kind == CODE_KERNEL && !function->start)
			continue;
		if (library->build_id && !library->problem && function->size &&
		    function->size <= PROFILE_MAX_CODE)
			g_array_append_val(by_library->pdata[function->library], id);
	}
	for (profile_id library = 1; library < by_library->len; library++)
		if (((GArray *)by_library->pdata[library])->len)
			load_library(locator, loader.wants_lines, library, by_library->pdata[library]);
}

uint64_t library_built_ns(struct io_context *io, const struct profile *profile, profile_id library)
{
	const struct profile_library *row = profile_library(profile, library);
	const char *path = profile_string(profile, row->path);
	g_autoptr(DebugSearch) search = debug_search_create(io);
	g_autoptr(Binary) binary =
		debug_search_find_build(search, profile_string(profile, row->build_id), path, ".text");

	return binary && g_str_equal(binary->path, path) ? binary->modified_ns : UINT64_MAX;
}
