#include "read/import/folded_text.h"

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

#define MAX_LINE_BYTES (16U << 20)
#define MAX_FILE_BYTES (1U << 30)
#define BLANKS " \t"
#define MAX_SCALE 1000000000U
/* Scaled counts stay far below the limit on ticks, so that many files can be read together. */
#define MAX_SCALED_SUM 1e10
/* Of the sum, the part that rounding may move from one stack to another. */
#define MAX_ROUNDING_ERROR 1e-3

struct scanner {
	struct folded_text *text;
	FILE *file;
	GString *line;
	uint64_t number;
	double sum;
	/* While the file may be a two-column diff, its stacks without either count; after that, NULL. */
	GHashTable *diff_stacks;
};

bool folded_fail(uint64_t line, const char *cause, GError **error)
{
	return fail(error, "has bad folded stacks on line %" PRIu64 ": %s", line, cause);
}

/* Until one line has been good, the file may be anything. */
static bool refuse(const struct scanner *scanner, const char *cause, GError **error)
{
	const char *verdict = scanner->number == 1 ? foreign_file_verdict(scanner->line->str) : NULL;

	if (verdict)
		return fail(error, "%s", verdict);
	if (scanner->text->lines->len)
		return folded_fail(scanner->number, cause, error);
	return fail(error, "is not a sysprof recording, nor folded stacks. On line %" PRIu64 ", %s",
		    scanner->number, cause);
}

static bool refuse_size(GError **error)
{
	return fail(error,
		    "is over the limit of 1 GiB for folded stacks. Split it, and `sysprof merge` the parts");
}

static bool is_too_large(FILE *file)
{
	struct stat status;

	return fstat(fileno(file), &status) == 0 && status.st_size > MAX_FILE_BYTES;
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
	scanner->text->bytes += scanner->line->len + *more;
	if (byte == '\r') {
		byte = getc_unlocked(scanner->file);
		if (byte == '\n')
			scanner->text->bytes++;
		else
			ungetc(byte, scanner->file);
	}
	if (scanner->text->bytes > MAX_FILE_BYTES)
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

	/* Not only on the first line, since files get joined. */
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

	struct folded_line row = { g_string_chunk_insert(scanner->text->stacks, line), count,
				   scanner->number };

	g_array_append_val(scanner->text->lines, row);
	add_to_digest(scanner->text->digest, line, count);
	return true;
}

static bool scan(struct scanner *scanner, GError **error)
{
	bool too_large = is_too_large(scanner->file);

	for (bool more = true; more;) {
		if (!read_line(scanner, &more, error) || !take_line(scanner, error))
			return false;
		/* Only once it is known to be folded stacks. */
		if (too_large && scanner->text->lines->len)
			return refuse_size(error);
	}
	if (scanner->diff_stacks && g_hash_table_size(scanner->diff_stacks))
		return fail(
			error,
			"has two counts on every line, as difffolded.pl writes. Give the two files that "
			"it was made from to `sysprof diff`. If the first numbers belong to the names, add "
			"the line `none 0`");
	if (!scanner->text->lines->len)
		return fail(error,
			    "is not a sysprof recording, and holds no folded stack with a count above 0");
	return true;
}

/* What rounding would change, beyond the error of a decimal in binary. */
static double rounding_error(double count)
{
	return fdim(fabs(count - round(count)), 4 * DBL_EPSILON * count);
}

static bool choose_scale(struct folded_text *text, double sum, GError **error)
{
	for (text->scale = 1;; text->scale *= 10) {
		double lost = 0;

		for (unsigned int i = 0; i < text->lines->len; i++)
			lost += rounding_error(g_array_index(text->lines, struct folded_line, i).count *
					       text->scale);
		if (!lost || text->scale == MAX_SCALE || sum * text->scale * 10 > MAX_SCALED_SUM)
			return lost <= MAX_ROUNDING_ERROR * sum * text->scale ||
			       fail(error, "has counts that are too small for the limit of 9 decimals. "
					   "Multiply them "
					   "all by 1,000,000 or more");
	}
}

bool folded_text_read(struct folded_text *text, FILE *file, GError **error)
{
	g_autoptr(GString) line = g_string_new(NULL);
	struct scanner scanner = { .text = text,
				   .file = file,
				   .line = line,
				   .diff_stacks =
					   g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL) };

	text->lines = g_array_new(FALSE, FALSE, sizeof(struct folded_line));
	text->stacks = g_string_chunk_new(65536);
	text->digest = g_checksum_new(G_CHECKSUM_SHA1);

	bool scanned = scan(&scanner, error);

	g_clear_pointer(&scanner.diff_stacks, g_hash_table_unref);
	return scanned && choose_scale(text, scanner.sum, error);
}

void folded_text_clear(struct folded_text *text)
{
	g_clear_pointer(&text->lines, g_array_unref);
	g_clear_pointer(&text->stacks, g_string_chunk_free);
	g_clear_pointer(&text->digest, g_checksum_free);
}
