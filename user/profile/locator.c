#include "profile/locator.h"

struct locator *locator_create(struct symbolizer *symbolizer, struct profile *profile, profile_id run)
{
	struct locator *locator = g_new(struct locator, 1);

	*locator = (struct locator){ symbolizer, profile, run };
	symbolizer_move(symbolizer, profile, run);
	return locator;
}

void locator_destroy(struct locator *locator)
{
	g_free(locator);
}

profile_id locate_in_file(struct locator *locator, struct binary *binary, uint64_t file_offset)
{
	return symbolizer_locate_in_file(locator->symbolizer, binary, file_offset);
}

profile_id locate_in_kernel(struct locator *locator, uint64_t address)
{
	return symbolizer_locate_in_kernel(locator->symbolizer, address);
}

profile_id locate_kernel_caller(struct locator *locator, uint64_t address, uint64_t callee)
{
	return symbolizer_locate_kernel_caller(locator->symbolizer, address, callee);
}

void locator_add_function_at(struct locator *locator, struct binary *binary, uint64_t address)
{
	symbolizer_add_function_at(locator->symbolizer, binary, address);
}

void locator_fill_gaps(struct locator *locator, symbolizer_progress *progress, void *context)
{
	symbolizer_symbolize(locator->symbolizer, progress, context);
}
