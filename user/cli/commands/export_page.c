#include "cli/commands/export_page.h"

#include "cli/commands/code_reading.h"
#include "cli/reading_store.h"
#include "read/analysis/annotate/code_loader.h"

/* For each event. */
#define ANNOTATED_FUNCTIONS 20

static int compare_in_event(const void *left, const void *right, void *context)
{
	const struct hot_function *a = *(struct hot_function *const *)left;
	const struct hot_function *b = *(struct hot_function *const *)right;
	size_t event = GPOINTER_TO_SIZE(context);

	return costs_compare(&a->self[event], &b->self[event], 1);
}

/* Pages are passed around, and the kernel's code would give away where it is loaded. */
static GPtrArray *choose_hottest(const struct hot_code *code)
{
	g_autoptr(GPtrArray) candidates = g_ptr_array_new();
	GPtrArray *chosen = g_ptr_array_new();

	for (size_t i = 0; i < code->functions->len; i++) {
		struct hot_function *function = code->functions->pdata[i];

		if (function->kind != CODE_KERNEL && hot_function_is_one(code, function))
			g_ptr_array_add(candidates, function);
	}
	for (size_t event = 0; event < code->events->count; event++) {
		g_ptr_array_sort_with_data(candidates, compare_in_event, GSIZE_TO_POINTER(event));
		for (size_t i = 0; i < MIN(candidates->len, ANNOTATED_FUNCTIONS); i++) {
			struct hot_function *function = candidates->pdata[i];

			if (function->self[event].ticks && !g_ptr_array_find(chosen, function, NULL))
				g_ptr_array_add(chosen, function);
		}
	}
	return chosen;
}

static void annotate(struct io_context *io, struct profile_page *page, const struct hot_code *code,
		     const struct hot_function *hot, struct sources *sources)
{
	g_autoptr(Annotation) annotation = annotation_create(code, hot);
	const struct profile_function *function = profile_function(code->profile, hot->function);

	if (sources && annotation->lines->len)
		annotation_add_source(annotation, sources,
				      library_built_ns(io, code->profile, function->library));
	/* Of some functions, such as those of folded stacks, only the name is known. */
	if (function->size || annotation->machine || annotation->lines->len)
		profile_page_annotate(page, annotation);
}

void export_page(GString *out, const struct reading *reading, const struct page_style *style,
		 const struct debug_options *debug, struct sources *sources)
{
	/* First, since looking for code can add inlined frames that `report` would not show. */
	g_autoptr(ProfilePage) page = profile_page_create(reading->events, reading->timeline, style);

	/* A store has no offsets to annotate. */
	if (reads_store(reading)) {
		profile_page_finish(out, page);
		return;
	}

	g_autoptr(HotCode) code = hot_code_with_lines(reading, debug, choose_hottest);
	g_autoptr(GPtrArray) chosen = choose_hottest(code);

	for (size_t i = 0; i < chosen->len; i++)
		annotate(debug->io, page, code, chosen->pdata[i], sources);
	profile_page_finish(out, page);
}
