#include "cli/commands/histograms.h"

#include "base/text.h"
#include "cli/cli.h"
#include "cli/commands/code_reading.h"

#define NOTABLE_PERCENT 5

static void explain_unknown(const struct histogram *histogram)
{
	bool of_bytecodes = histogram_is_of_bytecodes(histogram->key);
	uint64_t unknown = 0;

	for (size_t i = 0; i < histogram->rows->len; i++) {
		const struct histogram_row *row = histogram->rows->pdata[i];

		unknown += g_str_equal(row->name, of_bytecodes ? NO_BYTECODE : UNKNOWN_NAME)
				   ? row->self->weight
				   : 0;
	}

	double share = percent(unknown, histogram->code->totals->weight);

	if (share < NOTABLE_PERCENT)
		return;
	if (!event_has(histogram->code->events->each, RUN_CODE))
		cli_note("Folded stacks have no lines or code.");
	else if (of_bytecodes)
		cli_note("%.0f%% of ticks are outside the CPython and HotSpot interpreters, or in a Python "
			 "function that a debugger or tracer has rewritten. --comm chooses a process.",
			 share);
	else if (histogram->key == HISTOGRAM_LINE)
		cli_note("%.0f%% of ticks have no line. Build with -g, or install debug packages and run "
			 "`sysprof "
			 "symbolize`; start a JVM with -XX:+UnlockDiagnosticVMOptions "
			 "-XX:+DebugNonSafepoints. --user leaves out the kernel, which has none.",
			 share);
	else
		cli_note("%.0f%% of ticks are in code that was not found; `sysprof annotate` says why for "
			 "each "
			 "function. --user leaves out the kernel.",
			 share);
}

void print_histogram(const struct reading *reading, const struct debug_options *debug, enum histogram_key key,
		     histogram_renderer *render, const struct table_style *style)
{
	g_autoptr(HotCode) code = histogram_needs_code(key)
					  ? hot_code_with_bytes(reading, debug)
					  : hot_code_create(reading->events, reading->naming.full_names);
	g_autoptr(Histogram) histogram = histogram_create(code, key, reading->naming.no_inline);
	g_autoptr(GString) out = g_string_new(NULL);
	size_t shown = histogram_shown(histogram, style);

	render(out, histogram, style);
	cli_print(out);
	if (reading->quiet)
		return;
	if (render == histogram_csv && shown < histogram->rows->len && !style->cutoff)
		cli_note("These are the first %zu of %u rows. --top 0 gives all.", shown,
			 histogram->rows->len);
	explain_unknown(histogram);
}
