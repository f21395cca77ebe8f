/*
 * An exporter writes the result of a query in one of the formats of `sysprof export`. It is a file that
 * defines a struct exporter, and a line in the list in exporter.c. The command takes its help, its checks and
 * its query from that struct. An exporter prints nothing and opens no output: it appends the whole file to a
 * string.
 *
 * folded.c is a short example. symbol_index_path() gives the stack of a tally's entry as views show it, and
 * analysis/stack_tree.h merges such paths.
 */
#pragma once

#include "read/analysis/annotate/code_loader.h"
#include "read/analysis/annotate/sources.h"
#include "read/query/query.h"

/* The options of `export` that only some formats take. The command refuses them for the others. */
enum export_option {
	EXPORT_TAKES_CUTOFF = 1 << 0,
	EXPORT_TAKES_TITLE = 1 << 1,
	EXPORT_TAKES_CODE = 1 << 2, /* --source-dir and --debug-dir */
};

struct export_request {
	const struct query_result *result; /* most formats need only its profile and its tally */
	struct naming naming;
	GPtrArray *notes; /* the exporter may add allocated sentences, which go to standard error */

	const char *title;  /* NULL unless given */
	const char *inputs; /* NULL, or the inputs and filters, for a title that was not given */
	double cutoff;      /* in percent, and negative unless given */

	/* For EXPORT_TAKES_CODE. */
	const struct code_loader *loader; /* NULL if the input keeps no instructions */
	struct sources *sources;          /* NULL unless --source-dir was given */
};

struct exporter {
	const char *name;          /* as --format spells it, in lower-case letters and hyphens */
	const char *extensions[4]; /* one to three, such as ".svg". The help names the first */
	const char *help;          /* a phrase that follows "NAME: " in the help of --format */
	const char *cutoff_help;   /* with EXPORT_TAKES_CUTOFF, its default, such as "1 for NAME" */
	unsigned int options;      /* of enum export_option */
	bool is_binary;            /* the command then refuses to write to a terminal */

	/* What it needs of the query, as in struct query. Zeros give the first event, in full detail. */
	enum query_detail detail;
	bool wants_all_events;
	bool wants_timeline;
	bool wants_samples;

	void (*write)(GString *out, const struct export_request *request);
};

/* All exporters, in the order of the help, and then NULL. */
extern const struct exporter *const exporters[];

/* The exporter that the extension of @path chooses, or NULL. */
const struct exporter *exporter_of_file(const char *path);

/* The exporter that --format @name chooses, or NULL. */
const struct exporter *exporter_called(const char *name);
