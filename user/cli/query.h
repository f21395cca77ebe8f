/*
 * The command line's side of a query (read/query/query.h). It parses the options that the commands which show
 * recordings share, chooses the source, shows progress, and prints the result's notes.
 */
#pragma once

#include "cli/options/backend.h"
#include "cli/options/debug.h"
#include "cli/terminal/progress.h"
#include "read/query/file_set.h"
#include "read/render/table.h"

/* It starts as zeros, but for what the command itself asks of the query. */
typedef struct query_options {
	struct query query;
	GPtrArray *paths;
	bool has_sides;          /* the last two paths are OLD and NEW: see cli_check_sides() */
	GPtrArray *filter_words; /* NULL, or each filter as it was given, such as "--comm nginx" */
	struct backend_options backends;
	const char *output; /* or NULL: a file that will be replaced, and so must not be an input */
	/* The users who can read all the files. A command that writes a file sets its output. */
	struct audience audience;
	/* From the options that only some of the commands list. */
	struct debug_options debug;
	struct table_style style;
	const char *title;
	bool has_top;
	bool has_source_dir;
	struct progress progress;
	uint64_t started_ns;
} QueryOptions;

#define UNLIMITED_HELP "Lift the limits on the work and memory that a file of its size may cost"
#define STRICT_HELP "Fail if a file in a folder cannot be read, or if any is cut off"
#define STORE_HEADER "The fleet's store, in place of files:"

/* Child parsers, whose input is a struct query_options: for files and filters, and for --clickhouse. */
extern const struct argp query_argp;
extern const struct argp store_argp;
/* The first of those, debug_directory_argp, and the second. */
extern const struct argp_child query_debug_store_children[];

/* The filters among the options of query_argp. */
const struct argp_option *query_filter_options(void);

/* A command's parser passes on to this the options that it lists with its own help, such as -o and --top. */
error_t query_parse_option(struct query_options *parsed, int key, char *argument, struct argp_state *state);

/* Narrows @query to the wall clock, the only event that @option can apply to. */
void query_choose_wall(const struct argp_state *state, struct query *query, const char *option);

/* The inputs and filters in a line, for a title. It is not yet escaped, and the caller frees it. */
char *cli_inputs_text(const struct query_options *parsed);

void query_options_clear(struct query_options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(QueryOptions, query_options_clear)

static inline bool reads_store(const struct query_options *options)
{
	return backend_is_chosen(&options->backends, BACKEND_CLICKHOUSE);
}

/*
 * Ends in a usage error unless the arguments are two paths, or two parts of one input. A part is a range of
 * time or a label, and its input is the store, or the paths before it.
 */
void cli_check_sides(const struct argp_state *state, const struct query_options *options);

/* These run the query, on all the paths or on one side, and print its notes. An invalid query is a usage
 * error. */
bool cli_query(struct query_options *options, struct query_result *result, GError **error);
bool cli_query_side(struct query_options *options, unsigned int index, struct query_result *result,
		    GError **error);

/* For a command that visits the files itself. They are read with a progress line and the memory guard. */
struct file_inputs cli_file_inputs(struct query_options *options);
void cli_print_notes(const struct query_result *result);
