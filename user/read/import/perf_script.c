/*
 * Imports the text that `perf script` prints, as one run. perf_line.h has the grammar of its lines. This file
 * tells which kind each line is, and makes stacks of the frames.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/id_map.h"
#include "base/text.h"
#include "read/import/perf_rows.h"
#include "read/import/rows.h"

#define MAX_LINE_BYTES (1U << 20)
#define MAX_PERF_SAMPLES (1U << 26)
#define MAX_COMM_LENGTH 15
#define MOST_QUOTED 40
#define HEADER_START "# ========"
#define INLINED " (inlined)"
#define LOST_RECORD "PERF_RECORD_LOST lost "

struct frame {
	uint64_t address;
	uint64_t offset; /* in its function, or if that is unknown in its file */
	struct profile_function function;
	profile_id file; /* string: from -F +srcline */
	uint32_t line;
	bool is_inlined;
};

typedef struct script_reader {
	struct import *import;
	struct profile *profile;
	struct perf_rows *rows;
	GChecksum *digest;
	GString *line; /* the one at hand, without the spaces at its end */
	uint64_t number;
	uint64_t first_number;   /* of the first sample */
	uint64_t comment_number; /* of the latest comment that was not empty, or 0 */
	bool has_newline;
	bool is_in_command_line;
	GString *text;
	struct id_map *libraries; /* by path, and whether the code was the kernel's */
	struct id_map *names;     /* by mangled symbol: its name, and its linkage name in the upper half */
	struct id_map *roots;     /* the functions at which call graphs have ended */
	unsigned int anchors;     /* the PERF_ANCHORS of the first sample */
	unsigned int lacks;       /* the enum run_content that no frame has shown yet */

	/* The sample at hand. */
	enum {
		BETWEEN_SAMPLES,
		IN_FLAT_SAMPLE,
		IN_CALL_GRAPH,
		IN_OTHER_RECORD
	} place;
	struct profile_sample sample;
	GArray *frames; /* of struct frame, innermost first */
} ScriptReader;

static void script_reader_clear(struct script_reader *reader)
{
	perf_rows_destroy(reader->rows);
	g_checksum_free(reader->digest);
	g_string_free(reader->line, TRUE);
	g_string_free(reader->text, TRUE);
	id_map_destroy(reader->libraries);
	id_map_destroy(reader->names);
	id_map_destroy(reader->roots);
	g_array_unref(reader->frames);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ScriptReader, script_reader_clear)

static bool refuse(const struct script_reader *reader, const char *cause, GError **error)
{
	return fail(error, "has bad `perf script` text on line %" PRIu64 ": %s", reader->number, cause);
}

static bool refuse_line(const struct script_reader *reader, const char *expected, GError **error)
{
	const char *line = reader->line->str + strspn(reader->line->str, " \t");
	g_autofree char *cause =
		g_strdup_printf("it should be %s, but %s '%.*s'", expected,
				strlen(line) > MOST_QUOTED ? "starts with" : "is", MOST_QUOTED, line);

	return refuse(reader, cause, error);
}

static bool read_line(struct script_reader *reader, GError **error)
{
	FILE *file = reader->import->file;
	GString *line = g_string_truncate(reader->line, 0);
	int byte;

	reader->number++;
	while ((byte = getc_unlocked(file)) != EOF && byte != '\n' && byte != '\r') {
		if (!byte)
			return refuse(reader, "there is a NUL byte. Copy or convert the file again", error);
		if (line->len == MAX_LINE_BYTES)
			return refuse(reader, "the line is over the limit of 1 MiB", error);
		g_string_append_c(line, (char)byte);
	}
	reader->has_newline = byte != EOF;
	reader->import->bytes += line->len + reader->has_newline;
	if (byte == '\r') {
		byte = getc_unlocked(file);
		if (byte == '\n')
			reader->import->bytes++;
		else
			ungetc(byte, file);
	}
	/* Files get joined, so a byte-order mark may start any line. */
	g_string_erase(line, 0, bom_length(line->str));
	g_string_truncate(line, strlen(g_strchomp(line->str)));
	return !ferror(file) || fail(error, "cannot be read: %s", g_strerror(errno));
}

/* Frames */

static struct frame *frame_at(const struct script_reader *reader, unsigned int index)
{
	return &g_array_index(reader->frames, struct frame, index);
}

static const char *terminated(struct script_reader *reader, struct perf_text text)
{
	return g_string_append_len(g_string_truncate(reader->text, 0), text.start ?: "",
				   perf_text_length(text))
		->str;
}

static profile_id library_of(struct script_reader *reader, struct perf_text text, bool is_kernel)
{
	const char *path = terminated(reader, text);
	struct id_entry *known = id_map_add(
		reader->libraries, (uint64_t)profile_add_string(reader->profile, path) << 1 | is_kernel);

	if (!known->value) {
		struct profile_library row = imported_library(reader->profile, path, is_kernel);

		known->value = profile_add_library(reader->profile, &row);
	}
	return known->value;
}

static void name_function(struct script_reader *reader, struct perf_text text,
			  struct profile_function *function)
{
	const char *symbol = terminated(reader, text);
	struct id_entry *known = id_map_add(reader->names, profile_add_string(reader->profile, symbol));

	if (!known->value) {
		imported_names(reader->profile, symbol, function);
		known->value = (uint64_t)function->linkage_name << 32 | function->name;
	}
	function->name = (profile_id)known->value;
	function->linkage_name = known->value >> 32;
}

/* A bad frame pointer may lead to any number. But only the kernel calls the kernel, or is called by it. */
static bool is_in_kernel(const struct script_reader *reader, uint64_t address)
{
	return is_kernel_address(address) &&
	       (!reader->frames->len ||
		is_kernel_address(frame_at(reader, reader->frames->len - 1)->address));
}

static bool take_frame(struct script_reader *reader, const char *text, GError **error)
{
	struct perf_frame_line line;

	if (!perf_parse_frame(text, &line))
		return refuse_line(reader, "a frame, as in `4005b1 main+0x1f (/bin/app)`", error);
	if (reader->frames->len == MAX_STACK_DEPTH)
		return refuse(reader, "a stack is over the limit of 8,192 frames", error);

	struct frame frame = { line.address, line.offset, .is_inlined = line.is_inlined };

	frame.function.library = library_of(reader, line.library, is_in_kernel(reader, line.address));
	name_function(reader, line.symbol, &frame.function);
	/* An absolute address of the kernel's is never kept. */
	if (!frame.function.name && !is_kernel_address(line.address))
		frame.offset = (uint32_t)line.address;
	reader->lacks &= ~((line.library.start ? RUN_CODE : 0) | (line.has_offset ? RUN_PLACES : 0));
	g_array_append_val(reader->frames, frame);
	return true;
}

/* -F +srcline prints "  FILE:LINE" under a frame, or something else if it finds no line. */
static void take_source_line(struct script_reader *reader, struct frame *frame)
{
	GString *text = g_string_assign(reader->text, reader->line->str + strlen("  "));

	if (g_str_has_suffix(text->str, INLINED)) {
		frame->is_inlined = true;
		g_string_truncate(text, text->len - strlen(INLINED));
	}

	char *colon = strrchr(text->str, ':');
	guint64 number;

	if (!colon || colon == text->str || g_str_has_prefix(text->str, "??") ||
	    !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT32_MAX, &number, NULL))
		return;
	*colon = '\0';
	frame->file = profile_add_string(reader->profile, text->str);
	frame->line = number;
	reader->lacks &= ~RUN_PLACES;
}

/*
 * Makes one location of the frame before *@end and the calls that were inlined into it, and moves *@end to
 * the first of them. perf may mark the outermost as inlined too, and then does not name its library,
 * unless it does so for the frame before, at the same address.
 */
static profile_id take_location(const struct script_reader *reader, unsigned int *end)
{
	struct profile *profile = reader->profile;
	struct frame *host = frame_at(reader, --*end);

	if (host->is_inlined && *end && frame_at(reader, *end - 1)->address == host->address)
		host->function.library = frame_at(reader, *end - 1)->function.library;

	struct profile_line outermost = { .file = host->file, .number = host->line };
	struct profile_location location = { profile_add_function(profile, &host->function),
					     host->line ? profile_add_line(profile, &outermost) : 0,
					     host->offset };

	for (unsigned int depth = 1; *end && depth < MAX_LINE_DEPTH; depth++, --*end) {
		const struct frame *frame = frame_at(reader, *end - 1);

		if (!frame->is_inlined || frame->address != host->address)
			break;

		struct profile_line line = { .caller = location.line ?: profile_add_line(profile, &outermost),
					     .name = frame->function.name,
					     .file = frame->file,
					     .number = frame->line };

		location.line = profile_add_line(profile, &line);
	}
	return profile_add_location(profile, &location);
}

/* Samples */

static profile_id outermost_function(const struct script_reader *reader)
{
	return profile_add_function(reader->profile, &frame_at(reader, reader->frames->len - 1)->function);
}

static void end_sample(struct script_reader *reader)
{
	struct profile_sample *sample = &reader->sample;

	if (reader->place == IN_CALL_GRAPH && reader->frames->len && sample->stop == STOP_ROOT)
		id_map_add(reader->roots, outermost_function(reader));
	if (reader->place == IN_FLAT_SAMPLE)
		sample->stop = STOP_NOT_UNWOUND;
	for (unsigned int end = reader->frames->len; end;)
		sample->stack = profile_add_stack(
			reader->profile,
			&(struct profile_stack){ sample->stack, take_location(reader, &end) });
	if (reader->place == IN_FLAT_SAMPLE || reader->place == IN_CALL_GRAPH)
		g_array_append_vals(reader->import->samples, sample, 1);
	g_array_set_size(reader->frames, 0);
	reader->place = BETWEEN_SAMPLES;
}

static bool begin_sample(struct script_reader *reader, const struct perf_sample_line *line, GError **error)
{
	end_sample(reader);
	if (line->fields & PERF_RECORD) {
		if (g_str_has_prefix(line->rest, LOST_RECORD))
			perf_rows_count_lost(reader->rows,
					     strtoull(line->rest + strlen(LOST_RECORD), NULL, 10));
		reader->place = IN_OTHER_RECORD;
		return true;
	}
	if (!reader->import->samples->len) {
		reader->anchors = line->fields & PERF_ANCHORS;
		reader->first_number = reader->number;
	}
	/* Any line at all passes for a sample that is only a comm, until one with a time shows otherwise. */
	if (line->fields & PERF_TIME & ~reader->anchors) {
		reader->number = reader->first_number;
		return refuse(reader, "it should be a sample with a time, like the later ones", error);
	}
	if (reader->anchors & ~line->fields)
		return refuse_line(reader,
				   reader->anchors & PERF_TIME
					   ? "a frame, or a sample with a time like the first"
					   : "a frame, or a sample with an event like the first",
				   error);
	if (reader->import->samples->len == MAX_PERF_SAMPLES)
		return refuse(reader,
			      "the samples are over the limit of 2^26. Choose some with `perf script --time`",
			      error);

	const char *excess = perf_rows_sample(reader->rows, line, &reader->sample);

	if (excess)
		return refuse(reader, excess, error);
	reader->place = line->fields & PERF_FRAME ? IN_FLAT_SAMPLE : IN_CALL_GRAPH;
	return !line->rest || take_frame(reader, line->rest, error);
}

/* With -F ip,sym a sample's own line is empty. A sample with other fields starts with them. */
static bool take_call_graph_line(struct script_reader *reader, GError **error)
{
	if (reader->place == IN_OTHER_RECORD)
		return true;
	/* What looked like the sample's own frame was the data address of -F +addr. */
	if (reader->place == IN_FLAT_SAMPLE) {
		g_array_set_size(reader->frames, 0);
		reader->place = IN_CALL_GRAPH;
	}
	if (reader->place != IN_CALL_GRAPH && reader->comment_number + 1 == reader->number &&
	    reader->comment_number)
		return refuse(
			reader,
			"a frame follows a comment. If that is a task's name, print times too, with -F +time",
			error);
	if (reader->place != IN_CALL_GRAPH && reader->anchors)
		return refuse_line(reader, "the start of a sample", error);
	if (reader->place != IN_CALL_GRAPH && !begin_sample(reader, &(struct perf_sample_line){ 0 }, error))
		return false;
	return take_frame(reader, reader->line->str, error);
}

/* perf indents a frame by a tab, which an editor or a web page may have replaced or removed. */
static bool is_frame(const struct script_reader *reader, const struct perf_sample_line *parsed)
{
	const char *line = reader->line->str;

	if (reader->place != IN_CALL_GRAPH || parsed->fields & (PERF_TIME | PERF_RECORD))
		return false;
	return perf_parse_frame(line, &(struct perf_frame_line){ 0 }) &&
	       (reader->anchors & PERF_TIME || !(parsed->fields & PERF_EVENT) || g_str_has_suffix(line, ")"));
}

/* Registers, instructions and source code, which some fields of -F print on lines of their own. */
static bool is_detail(const char *line)
{
	return g_str_has_prefix(line, " ABI:") || g_str_has_prefix(line, " ilen:") ||
	       g_str_has_prefix(line, " insn:") || g_str_has_prefix(line, "|");
}

/* A comm may start like one. */
static bool is_comment(const char *line)
{
	if (line[0] != '#' || (line[1] && line[1] != ' '))
		return false;

	struct perf_sample_line parsed = perf_parse_sample(line);

	return !(parsed.fields & PERF_TIME) || perf_text_length(parsed.comm) > MAX_COMM_LENGTH;
}

static bool take_other_line(struct script_reader *reader, GError **error)
{
	const char *line = reader->line->str;
	struct perf_sample_line parsed = perf_parse_sample(line);

	if (reader->frames->len && g_str_has_prefix(line, "  ") && line[2] != ' ' &&
	    !(parsed.fields & (PERF_ANCHORS | PERF_FRAME)) && !is_frame(reader, &parsed)) {
		take_source_line(reader, frame_at(reader, reader->frames->len - 1));
		return true;
	}
	if (is_frame(reader, &parsed))
		return take_frame(reader, line, error);
	if (reader->place != BETWEEN_SAMPLES && !(parsed.fields & PERF_TIME) && is_detail(line))
		return true;
	return begin_sample(reader, &parsed, error);
}

static bool take_line(struct script_reader *reader, GError **error)
{
	const char *line = reader->line->str, *content = line + strspn(line, " \t");

	/* The header has the command line, whose arguments may hold line ends. */
	reader->is_in_command_line =
		g_str_has_prefix(line, "# cmdline") ||
		(reader->is_in_command_line && !g_str_has_prefix(line, "# event") &&
		 !g_str_has_prefix(line, HEADER_START) && !(perf_parse_sample(line).fields & PERF_TIME));
	if (reader->is_in_command_line)
		return true;
	if (!*line) {
		end_sample(reader);
		return true;
	}
	if (is_comment(line)) {
		perf_rows_take_comment(reader->rows, line);
		reader->comment_number = line[1] ? reader->number : 0;
		return true;
	}
	g_checksum_update(reader->digest, (const uint8_t *)content, strlen(content) + 1);
	return *line == '\t' ? take_call_graph_line(reader, error) : take_other_line(reader, error);
}

/* The end of the file */

/* A frame that ends in its library is whole. One that has none is, if its function has been seen before. */
static bool is_whole_without_newline(struct script_reader *reader)
{
	const char *line = reader->line->str;
	struct perf_frame_line frame;

	if (!*line || is_comment(line))
		return true;
	if (reader->place != IN_CALL_GRAPH || !perf_parse_frame(line, &frame))
		return perf_parse_sample(line).fields & PERF_FRAME && g_str_has_suffix(line, ")");
	return frame.library.start || frame.is_inlined ||
	       (reader->lacks & RUN_CODE &&
		id_map_find(reader->names,
			    profile_add_string(reader->profile, terminated(reader, frame.symbol))));
}

/*
 * A blank line ends a call graph, but editors and shells drop the last one. So a call graph that lacks it is
 * taken as whole if another has ended in the same function, and otherwise as having lost its outer frames.
 */
static void end_last_sample(struct script_reader *reader)
{
	if (reader->place == IN_CALL_GRAPH && (reader->frames->len || reader->roots->table.end > 1) &&
	    (!reader->frames->len || !id_map_find(reader->roots, outermost_function(reader)))) {
		reader->import->is_cut_off = true;
		reader->sample.stop = STOP_UNSTATED;
	}
	end_sample(reader);
}

static bool read_samples(struct script_reader *reader, GError **error)
{
	do {
		if (!read_line(reader, error))
			return false;
		if (!reader->has_newline && !is_whole_without_newline(reader))
			reader->import->is_cut_off = true;
		else if ((reader->has_newline || reader->line->len) && !take_line(reader, error))
			return false;
	} while (reader->has_newline);
	end_last_sample(reader);
	return reader->import->samples->len ||
	       fail(error, "is `perf script` text with no samples. Check that `perf report` shows some");
}

static bool import_perf_script(struct import *import, GError **error)
{
	g_auto(ScriptReader) reader = { import,
					import->profile,
					perf_rows_create(import),
					g_checksum_new(G_CHECKSUM_SHA1),
					.line = g_string_new(NULL),
					.text = g_string_new(NULL),
					.libraries = id_map_create(),
					.names = id_map_create(),
					.roots = id_map_create(),
					.lacks = RUN_CODE | RUN_PLACES,
					.frames = g_array_new(FALSE, FALSE, sizeof(struct frame)) };

	if (!read_samples(&reader, error))
		return false;
	perf_rows_finish(reader.rows, imported_target(import->profile, "perf script", reader.digest),
			 reader.lacks);
	return true;
}

/* No line of folded stacks is like this, since each ends in a count, and perf's padding is in none. */
static bool is_perf_line(const char *line)
{
	struct perf_sample_line parsed = perf_parse_sample(line);

	if (*line == '\t')
		return line[1] == ' ' || is_kernel_address(strtoull(line, NULL, 16));
	if (parsed.fields & PERF_TIME)
		return !memchr(parsed.comm.start, ';', perf_text_length(parsed.comm)) || *line == ' ';
	return parsed.fields & (PERF_FRAME | PERF_RECORD) ||
	       (parsed.fields & PERF_EVENT && (g_str_has_suffix(line, ":") || parsed.fields & PERF_CPU));
}

/* It looks at two lines, since a sample's own line may be a bare comm. */
static bool is_perf_script(const GString *head)
{
	g_auto(GStrv) lines = g_strsplit_set(head->str + bom_length(head->str), "\r\n", 0);
	unsigned int seen = 0;

	for (char **line = lines; *line && seen < 2; line++) {
		if (g_str_has_prefix(*line, HEADER_START) && !seen && strstr(head->str, "# captured on"))
			return true;
		if (!*g_strchomp(*line) || is_comment(*line))
			continue;
		if ((!seen++ || **line == '\t') && is_perf_line(*line))
			return true;
	}
	return false;
}

const struct importer perf_script_importer = { { ".perf" }, is_perf_script, import_perf_script };
