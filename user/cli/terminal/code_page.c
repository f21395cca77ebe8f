#include "cli/terminal/code_page.h"

#include "read/analysis/annotate/code_loader.h"
#include "read/render/listing.h"

static uint64_t ticks_as(const struct profile *profile, const struct hot_function *function,
			 const struct subject *symbol)
{
	uint64_t ticks = 0;

	if (!g_str_equal(function->library_name, symbol->library))
		return 0;
	for (size_t i = 0; i < function->hits->len; i++) {
		const struct hit *hit = &g_array_index(function->hits, struct hit, i);
		bool inside = !symbol->inlined && g_str_equal(function->name, symbol->name) &&
			      profile_function(profile, function->function)->start == symbol->start;

		for (profile_id at = hit->line; at && symbol->inlined && !inside;
		     at = profile_line(profile, at)->caller)
			inside = g_str_equal(profile_string(profile, profile_line(profile, at)->name),
					     symbol->name);
		ticks += inside ? hit->cost.ticks : 0;
	}
	return ticks;
}

static const struct hot_function *find(const struct hot_code *code, const struct subject *symbol)
{
	const struct hot_function *best = NULL;
	uint64_t most = 0;

	for (size_t i = 0; i < code->functions->len; i++) {
		uint64_t ticks = ticks_as(code->profile, code->functions->pdata[i], symbol);

		best = ticks > most ? code->functions->pdata[i] : best;
		most = MAX(most, ticks);
	}
	return best;
}

/* The code of the hottest functions is there already. */
static void complete(struct recovery recovery, const struct events *events, const struct subject *symbol)
{
	g_autoptr(HotCode) code = hot_code_create(events, false);
	g_autoptr(GArray) missing = g_array_new(FALSE, FALSE, sizeof(profile_id));
	const struct hot_function *function = find(code, symbol);

	if (!function || code_index_piece(code->index, function->function, 0))
		return;
	g_array_append_val(missing, function->function);
	g_clear_pointer(&code, hot_code_destroy);
	load_code(recovery, missing);
}

bool code_page_append(struct io_context *io, GString *out, struct profile *profile,
		      const struct events *events, const struct subject *symbol,
		      const GPtrArray *debug_directories)
{
	complete((struct recovery){ io, profile, debug_directories, NULL }, events, symbol);

	g_autoptr(HotCode) code = hot_code_create(events, false);
	const struct hot_function *function = find(code, symbol);

	if (!function)
		return false;

	g_autoptr(Sources) sources = sources_create(io);
	g_autoptr(Annotation) annotation = annotation_create(code, function);

	if (annotation->lines->len)
		annotation_add_source(
			annotation, sources,
			library_built_ns(io, profile,
					 profile_function(profile, function->function)->library));
	listing_text(out, annotation, (struct listing_style){ 0 });
	return true;
}
