/*
 * Imports folded stacks: text with "root;...;leaf COUNT" on each line, which many profilers write, each in
 * its own dialect. All the lines are scanned before any is converted, because only the whole file shows which
 * dialect it is in.
 *
 * A file becomes one run, whose event is "samples". Ticks are whole numbers, so counts that have fractions
 * are multiplied by a power of ten, their scale. The event's hz holds the scale, or 0 if the counts were
 * whole.
 */
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/format/chunk.h"
#include "profile/format/format.h"
#include "read/import/importer.h"
#include "read/import/rows.h"

#define MAX_LINE_BYTES (16U << 20)
#define MAX_FOLDED_BYTES (1U << 30)
#define BLANKS " \t"
#define MAX_SCALE 1000000000U
/* Scaled counts stay far below the limit on ticks, so that many files can be read together. */
#define MAX_SCALED_SUM 1e10
/* Of the sum, the part that rounding may move from one stack to another. */
#define MAX_ROUNDING_ERROR 1e-3

#define SUFFIX_LENGTH strlen("_[k]")

struct folded_line {
	char *stack;
	double count; /* as the file gives it, and never 0 */
	uint64_t number;
};

/* Scanning the text */

typedef struct scanner {
	FILE *file;
	GString *line; /* the one at hand, and its number */
	uint64_t number;
	/* While the file may be a two-column diff, its stacks without either count; after that, NULL. */
	GHashTable *diff_stacks;

	/* What has been read. */
	GArray *lines; /* of struct folded_line */
	GStringChunk *stacks;
	GChecksum *digest; /* of the lines, and so the same however the file was saved */
	uint64_t bytes;
	double sum;
	/* The power of ten that makes the counts whole, or as nearly whole as there is room for. */
	uint32_t scale;
} Scanner;

static bool fail_on_line(uint64_t line, const char *cause, GError **error)
{
	return fail(error, "has bad folded stacks on line %" PRIu64 ": %s", line, cause);
}

/* Until one line has been good, the file may be of any other format, and the message says so. */
static bool refuse(const struct scanner *scanner, const char *cause, GError **error)
{
	const char *verdict = scanner->number == 1 ? foreign_file_verdict(scanner->line->str) : NULL;

	if (verdict)
		return fail(error, "%s", verdict);
	if (scanner->lines->len)
		return fail_on_line(scanner->number, cause, error);
	return fail(
		error,
		"is not a sysprof recording, nor pprof, `perf script` text or folded stacks. On line %" PRIu64
		", %s",
		scanner->number, cause);
}

static bool refuse_size(GError **error)
{
	return fail(error,
		    "is over the limit of 1 GiB for folded stacks. Split it, and `sysprof merge` the parts");
}

/* Sets @more unless the file has ended. */
static bool read_line(struct scanner *scanner, bool *more, GError **error)
{
	int byte;

	g_string_truncate(scanner->line, 0);
	scanner->number++;
	while ((byte = getc_unlocked(scanner->file)) != EOF && byte != '\n' && byte != '\r') {
		if (!byte && scanner->number == 1 && !scanner->line->len && !getc_unlocked(scanner->file))
			return fail(error,
				    "is not a sysprof recording: it starts with NUL bytes, as a file may "
				    "after a crash or an interrupted copy. Copy or record it again");
		if (!byte)
			return refuse(scanner,
				      "there is a NUL byte: it is binary, or UTF-16. Save text as UTF-8",
				      error);
		if (scanner->line->len == MAX_LINE_BYTES)
			return refuse(scanner, "the line is over the limit of 16 MiB", error);
		g_string_append_c(scanner->line, (char)byte);
	}
	*more = byte != EOF;
	scanner->bytes += scanner->line->len + *more;
	if (byte == '\r') {
		byte = getc_unlocked(scanner->file);
		if (byte == '\n')
			scanner->bytes++;
		else
			ungetc(byte, scanner->file);
	}
	if (scanner->bytes > MAX_FOLDED_BYTES)
		return refuse_size(error);
	return !ferror(scanner->file) || fail(error, "cannot be read: %s", g_strerror(errno));
}

static char *last_word(char *text)
{
	char *word = text + strlen(text);

	while (word > text && !strchr(BLANKS, word[-1]))
		word--;
	return word;
}

/* Perl, awk and PHP print a very small or large count with an exponent. */
static bool parse_count(const char *word, double *count)
{
	char *end;

	if (!(g_ascii_isdigit(*word) || *word == '.') || word[strspn(word, G_CSET_DIGITS ".eE+-")])
		return false;
	*count = g_ascii_strtod(word, &end);
	return !*end;
}

/*
 * In a diff from difffolded.pl or inferno, every line has two counts and no stack is repeated. So one line
 * without a second number, or both `worker 1 10` and `worker 2 10`, show that such numbers belong to names.
 */
static void look_for_second_count(struct scanner *scanner, char *stack)
{
	if (!scanner->diff_stacks)
		return;

	const char *word = last_word(stack);
	double count;

	if (!parse_count(word, &count) ||
	    !g_hash_table_add(scanner->diff_stacks, g_strndup(stack, word - stack)))
		g_clear_pointer(&scanner->diff_stacks, g_hash_table_unref);
}

static bool refuse_count(const struct scanner *scanner, const char *line, const char *word, GError **error)
{
	g_autofree char *cause = g_strdup_printf(
		"it should end in a space and a number, as `main;parse 12` does, but ends in '%s'",
		word + MAX(strlen(word), 40) - 40);

	if (g_str_has_prefix(line, "@") || g_str_has_prefix(line, "Attaching "))
		return refuse(scanner,
			      "it looks like bpftrace's own output. Fold it with stackcollapse-bpftrace.pl",
			      error);
	return refuse(scanner, cause, error);
}

static bool is_comment(const char *line)
{
	return line[0] == '#' && !strchr(line, ';');
}

/* A whole count is hashed as an integer, since recordings that were merged from folded stacks hold the
 * digest. */
static void add_to_digest(GChecksum *digest, const char *stack, double count)
{
	uint64_t whole = (uint64_t)count;

	g_checksum_update(digest, (const uint8_t *)stack, strlen(stack) + 1);
	g_checksum_update(digest, (const uint8_t *)&whole, sizeof(whole));
	if (count != floor(count))
		g_checksum_update(digest, (const uint8_t *)&count, sizeof(count));
}

static bool take_line(struct scanner *scanner, GError **error)
{
	char *line = scanner->line->str;
	double count;

	/* Files get joined, so a byte-order mark may start any line. */
	line += bom_length(line);
	if (!*g_strchomp(line) || is_comment(line))
		return true;

	char *word = last_word(line);

	if (word == line || !parse_count(word, &count))
		return refuse_count(scanner, line, word, error);
	scanner->sum += count;
	if (scanner->sum >= MAX_TICKS)
		return refuse(scanner, "the counts add up to more than the limit of 2^48", error);
	*word = '\0';
	look_for_second_count(scanner, g_strstrip(line));
	if (!count)
		return true;

	struct folded_line row = { g_string_chunk_insert(scanner->stacks, line), count, scanner->number };

	g_array_append_val(scanner->lines, row);
	add_to_digest(scanner->digest, line, count);
	return true;
}

static bool scan(struct scanner *scanner, GError **error)
{
	struct stat status;
	bool too_large = fstat(fileno(scanner->file), &status) == 0 && status.st_size > MAX_FOLDED_BYTES;

	for (bool more = true; more;) {
		if (!read_line(scanner, &more, error) || !take_line(scanner, error))
			return false;
		/* The size is refused only once the file is known to be folded stacks. */
		if (too_large && scanner->lines->len)
			return refuse_size(error);
	}
	if (scanner->diff_stacks && g_hash_table_size(scanner->diff_stacks))
		return fail(
			error,
			"has two counts on every line, as difffolded.pl writes. Give the two files that "
			"it was made from to `sysprof diff`. If the first numbers belong to the names, add "
			"the line `none 0`");
	if (!scanner->lines->len)
		return fail(error,
			    "is not a sysprof recording, and holds no folded stack with a count above 0");
	return true;
}

/* What rounding would change, beyond the error of a decimal in binary. */
static double rounding_error(double count)
{
	return fdim(fabs(count - round(count)), 4 * DBL_EPSILON * count);
}

static bool choose_scale(struct scanner *scanner, GError **error)
{
	for (scanner->scale = 1;; scanner->scale *= 10) {
		double lost = 0;

		for (unsigned int i = 0; i < scanner->lines->len; i++)
			lost += rounding_error(g_array_index(scanner->lines, struct folded_line, i).count *
					       scanner->scale);
		if (!lost || scanner->scale == MAX_SCALE ||
		    scanner->sum * scanner->scale * 10 > MAX_SCALED_SUM)
			return lost <= MAX_ROUNDING_ERROR * scanner->sum * scanner->scale ||
			       fail(error, "has counts that are too small for the limit of 9 decimals. "
					   "Multiply them all by 1,000,000 or more");
	}
}

static void scanner_clear(struct scanner *scanner)
{
	g_string_free(scanner->line, TRUE);
	g_clear_pointer(&scanner->diff_stacks, g_hash_table_unref);
	g_array_unref(scanner->lines);
	g_string_chunk_free(scanner->stacks);
	g_checksum_free(scanner->digest);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scanner, scanner_clear)

/* Converting the lines */

struct converter {
	struct profile *profile;
	profile_id run;
	profile_id libraries[CODE_JIT + 1];
	bool ends_with_separator; /* each stack has a semicolon after its last name */
	bool names_processes;     /* each line's first name is its process's, and no function */
};

/* The stack so far. Its last location waits for any calls that were inlined into it. */
struct path {
	profile_id stack;
	struct profile_location last;
	unsigned int depth;
	unsigned int line_depth;
};

/* Its name holds the digest, so that equal texts are one run and count once. */
static profile_id add_run(const struct scanner *scanner, struct profile *profile)
{
	struct profile_run run = { .target = imported_target(profile, "folded stacks", scanner->digest),
				   .lacks = RUN_EVERYTHING };

	return profile_add_run(profile, &run);
}

static bool starts_with_one_of(const char *frames, const char *const *names)
{
	for (; *names; names++) {
		if (!g_str_has_prefix(frames, *names))
			continue;

		const char *rest = frames + strlen(*names);

		if (!*rest || *rest == ';' || g_str_has_prefix(rest, "_[k]"))
			return true;
	}
	return false;
}

/* These are the very first frames of a thread. Not even another root comes before them. */
static bool starts_with_entry(const char *frames)
{
	static const char *const entries[] = { TRUNCATED,      "_start",        "clone",
					       "__clone",      "clone3",        "__clone3",
					       "__GI___clone", "__GI___clone3", NULL };

	return starts_with_one_of(frames, entries);
}

static bool starts_with_root(const char *frames)
{
	static const char *const roots[] = {
		"__libc_start_main", "__libc_start_call_main", "start_thread",
		"thread_start",      "ret_from_fork",          "ret_from_fork_asm",
		"runtime.goexit",    "runtime.goexit.abi0",    NULL
	};

	return starts_with_entry(frames) || starts_with_one_of(frames, roots);
}

/* Some tools start each line with the process's name, and some do not. Nothing calls a thread's first
 * function, so a name before that must be the process's. */
static bool names_processes(const GArray *lines)
{
	bool found = false;

	for (unsigned int i = 0; i < lines->len; i++) {
		const char *stack = g_array_index(lines, struct folded_line, i).stack;
		const char *second = strchr(stack, ';');

		/* A thread may be called "clone". */
		bool before_entry =
			second && starts_with_entry(second + 1) && !g_str_has_prefix(stack, TRUNCATED);

		if (starts_with_root(stack) && !before_entry)
			return false;
		found |= second && !g_str_has_prefix(stack, UNKNOWN_NAME ";") && starts_with_root(second + 1);
	}
	return found;
}

/* Older releases of py-spy write a semicolon after every name, and no frame follows the last. */
static bool ends_with_separator(const GArray *lines)
{
	for (unsigned int i = 0; i < lines->len; i++) {
		const char *stack = g_array_index(lines, struct folded_line, i).stack;

		if (*stack && !g_str_has_suffix(stack, ";"))
			return false;
	}
	return true;
}

static profile_id library_of(struct converter *converter, enum code_kind kind)
{
	static const char *const names[] = { [CODE_KERNEL] = "[kernel]", [CODE_JIT] = "[jit]" };

	if (!converter->libraries[kind])
		converter->libraries[kind] = profile_add_library(
			converter->profile,
			&(struct profile_library){
				.name = profile_add_string(converter->profile, names[kind]), .kind = kind });
	return converter->libraries[kind];
}

struct marks {
	enum code_kind kind;
	bool is_inlined;
};

/*
 * Takes the suffixes off @frame. There can be two, as in `get_[i]_[j]`, when a collapser marks a name that a
 * JIT's map has marked already. async-profiler writes `_[0]` for an interpreted method and `_[1]` for one
 * that C1 compiled, and a method is one function in all its tiers. A waker's `_[w]` stays, since that
 * function did not spend the time.
 */
static struct marks cut_suffixes(char *frame, bool may_be_inlined)
{
	struct marks marks = { .kind = CODE_NATIVE };

	for (size_t length = strlen(frame); length > SUFFIX_LENGTH; length -= SUFFIX_LENGTH) {
		char *suffix = frame + length - SUFFIX_LENGTH;

		if (g_str_equal(suffix, "_[k]"))
			marks.kind = CODE_KERNEL;
		else if (g_str_equal(suffix, "_[j]") || g_str_equal(suffix, "_[0]") ||
			 g_str_equal(suffix, "_[1]"))
			marks.kind = CODE_JIT;
		else if (may_be_inlined && g_str_equal(suffix, "_[i]"))
			marks.is_inlined = true;
		else
			break;
		*suffix = '\0';
	}
	return marks;
}

static void end_location(struct profile *profile, struct path *path)
{
	if (path->depth)
		path->stack = profile_add_stack(
			profile,
			&(struct profile_stack){ path->stack, profile_add_location(profile, &path->last) });
}

static void add_inlined(struct profile *profile, struct path *path, const char *name)
{
	struct profile_line line = { .caller = path->last.line, .name = profile_add_string(profile, name) };

	/* The outermost line of a chain stands for the function as compiled. */
	line.caller = line.caller ?: profile_add_line(profile, &(struct profile_line){ 0 });
	path->last.line = profile_add_line(profile, &line);
	path->line_depth++;
}

/* Returns NULL, or a phrase that says which limit the frame exceeds. */
static const char *add_frame(struct converter *converter, struct path *path, char *frame)
{
	if (strlen(frame) > PROFILE_MAX_STRING)
		return "a name is over the limit of 65,536 bytes";

	struct marks marks = cut_suffixes(frame, path->depth > 0);

	if (marks.is_inlined) {
		add_inlined(converter->profile, path, frame);
		return path->line_depth > MAX_LINE_DEPTH
			       ? "a chain of inlined calls is over the limit of 1,024"
			       : NULL;
	}

	struct profile_function function = {
		.library = library_of(converter, marks.kind),
		.name = g_str_equal(frame, UNKNOWN_NAME) ? 0 : profile_add_string(converter->profile, frame)
	};

	end_location(converter->profile, path);
	path->last =
		(struct profile_location){ .function = profile_add_function(converter->profile, &function) };
	path->line_depth = 1;
	return ++path->depth > MAX_STACK_DEPTH ? "a stack is over the limit of 8,192 frames" : NULL;
}

/*
 * Takes the process's name off @frames. Where the first name may as well be a function's, it stays a frame
 * and names only the process. The thread then gets no name, which tells an export not to repeat it.
 */
static profile_id take_thread(struct converter *converter, char **frames)
{
	char *end = strchr(*frames, ';');
	g_autofree char *first = end ? g_strndup(*frames, end - *frames) : NULL;
	bool is_process = first && (converter->names_processes || g_str_has_prefix(end + 1, TRUNCATED ";"));
	struct profile_process process = { .run = converter->run };

	if (is_process)
		*frames = end + 1;
	else if (first)
		cut_suffixes(first, false);
	if (is_process || (first && !starts_with_root(first)))
		process.name = profile_add_string(converter->profile, *first ? first : UNKNOWN_NAME);
	return profile_add_thread(
		converter->profile,
		&(struct profile_thread){ .process = profile_add_process(converter->profile, &process),
					  .name = is_process ? process.name : 0 });
}

static bool convert_line(struct converter *converter, const struct folded_line *line,
			 struct profile_sample *sample, GError **error)
{
	char *frames = line->stack;
	struct path path = { 0 };

	if (converter->ends_with_separator && *frames)
		frames[strlen(frames) - 1] = '\0';
	sample->thread = take_thread(converter, &frames);
	if (g_str_has_prefix(frames, TRUNCATED ";")) {
		frames += strlen(TRUNCATED ";");
		sample->stop = STOP_UNSTATED;
	}
	while (frames) {
		const char *fault = add_frame(converter, &path, strsep(&frames, ";"));

		if (fault)
			return fail_on_line(line->number, fault, error);
	}
	end_location(converter->profile, &path);
	sample->stack = path.stack;
	return true;
}

/* This cuts up the stacks of @scanner. */
static bool convert(struct scanner *scanner, struct profile *profile, GArray *samples, GError **error)
{
	profile_id run = add_run(scanner, profile);
	struct converter converter = { .profile = profile,
				       .run = run,
				       .ends_with_separator = ends_with_separator(scanner->lines),
				       .names_processes = names_processes(scanner->lines) };
	profile_id name = profile_add_string(profile, "samples");
	struct profile_event row = { .run = run,
				     .name = name,
				     .unit = name,
				     .hz = scanner->scale > 1 ? scanner->scale : 0,
				     .period = 1 };
	profile_id event = profile_add_event(profile, &row);

	for (unsigned int i = 0; i < scanner->lines->len; i++) {
		const struct folded_line *line = &g_array_index(scanner->lines, struct folded_line, i);
		uint64_t ticks = llround(line->count * scanner->scale);
		struct profile_sample sample = { .event = event, .ticks = ticks, .weight = ticks };

		if (!convert_line(&converter, line, &sample, error))
			return false;
		if (ticks)
			g_array_append_val(samples, sample);
	}
	return true;
}

/* No UTF-8 text starts with the first byte of a recording. */
static bool may_be_text(const GString *head)
{
	return head->len && head->str[0] != RECORDING_MAGIC[0];
}

static bool import_folded(struct import *import, GError **error)
{
	g_auto(Scanner)
		scanner = { .file = import->file,
			    .line = g_string_new(NULL),
			    .diff_stacks = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL),
			    .lines = g_array_new(FALSE, FALSE, sizeof(struct folded_line)),
			    .stacks = g_string_chunk_new(65536),
			    .digest = g_checksum_new(G_CHECKSUM_SHA1) };

	if (!scan(&scanner, error) || !choose_scale(&scanner, error))
		return false;
	import->bytes = scanner.bytes;
	return convert(&scanner, import->profile, import->samples, error);
}

const struct importer folded_importer = { { ".folded" }, may_be_text, import_folded };
