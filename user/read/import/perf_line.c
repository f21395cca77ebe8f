#include "read/import/perf_line.h"

#include <glib.h>
#include <stdlib.h>

#include "base/clock.h"

#define HEX_DIGITS G_CSET_DIGITS "abcdef"
#define BLANKS " \t"
/* What perf pads these fields to. Later releases pad ids to 7. */
#define ID_WIDTH 5
#define PERIOD_WIDTH 10
#define ADDRESS_WIDTH 16
/* Seconds since the Unix epoch have 10 digits, and their nanoseconds fit 64 bits. */
#define MOST_SECONDS (UINT64_C(1) << 33)
#define TIME_DECIMALS 6
#define MISC_LETTERS "KUHGgMESp"
#define RECORD_PREFIX "PERF_RECORD_"

/* The first word from @at on. At the line's end it is empty. */
static struct perf_text word_from(const char *at)
{
	at += strspn(at, BLANKS);
	return (struct perf_text){ at, at + strcspn(at, BLANKS) };
}

static struct perf_text trimmed(const char *start, const char *end)
{
	while (start < end && strchr(BLANKS, *start))
		start++;
	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	return (struct perf_text){ start, end };
}

static struct perf_text last_word(struct perf_text text)
{
	struct perf_text word = trimmed(text.start, text.end);
	const char *at = word.end;

	while (at > word.start && !strchr(BLANKS, at[-1]))
		at--;
	return (struct perf_text){ at, word.end };
}

/* The width of @word with the spaces before it. */
static int padded_width(const char *line, struct perf_text word)
{
	while (word.start > line && word.start[-1] == ' ')
		word.start--;
	return perf_text_length(word);
}

static bool consists_of(struct perf_text word, const char *characters, int most)
{
	int length = perf_text_length(word);

	return length && length <= most && strspn(word.start, characters) >= (size_t)length;
}

static bool is_number(struct perf_text word)
{
	return consists_of(word, G_CSET_DIGITS, 19);
}

static bool is_address(struct perf_text word)
{
	return consists_of(word, HEX_DIGITS, ADDRESS_WIDTH);
}

static bool equals(struct perf_text text, const char *other)
{
	return (size_t)perf_text_length(text) == strlen(other) && !memcmp(text.start, other, strlen(other));
}

const char *perf_parse_seconds(const char *text, uint64_t *ns)
{
	const char *point = text + strspn(text, G_CSET_DIGITS);
	uint64_t seconds = strtoull(text, NULL, 10), unit = NS_PER_SECOND;

	if (point == text || *point != '.' || seconds > MOST_SECONDS)
		return NULL;
	*ns = seconds * NS_PER_SECOND;
	for (text = point + 1; g_ascii_isdigit(*text) && (unit /= 10); text++)
		*ns += (*text - '0') * unit;
	return text > point + 1 ? text : NULL;
}

/* The id of a task that has exited is -1, and is taken for 0. */
static bool parse_id(struct perf_text word, uint32_t *id)
{
	if (equals(word, "-1"))
		*id = 0;
	else if (consists_of(word, G_CSET_DIGITS, 9))
		*id = strtoul(word.start, NULL, 10);
	else
		return false;
	return true;
}

/* Returns the fields that @word has, if any. perf prints a lone PID and a lone TID alike. */
static unsigned int parse_ids(struct perf_text word, struct perf_sample_line *sample)
{
	const char *slash = memchr(word.start, '/', perf_text_length(word));
	uint32_t pid = 0, tid;

	if (slash && !parse_id((struct perf_text){ word.start, slash }, &pid))
		return 0;
	if (!parse_id((struct perf_text){ slash ? slash + 1 : word.start, word.end }, &tid))
		return 0;
	sample->pid = pid;
	sample->tid = tid;
	return slash ? PERF_PID | PERF_TID : PERF_TID;
}

static bool is_cpu(struct perf_text word)
{
	return perf_text_length(word) > 2 && *word.start == '[' && word.end[-1] == ']' &&
	       parse_id((struct perf_text){ word.start + 1, word.end - 1 }, &(uint32_t){ 0 });
}

static bool is_id_or_cpu(struct perf_text word)
{
	return is_cpu(word) || parse_ids(word, &(struct perf_sample_line){ 0 });
}

/* A comm may hold a number too, but hardly one that has perf's six decimals or follows an id. */
static bool parse_time(struct perf_text word, struct perf_text previous, uint64_t *ns)
{
	const char *end = g_ascii_isdigit(*word.start) ? perf_parse_seconds(word.start, ns) : NULL;

	return end && *end == ':' && end + 1 == word.end &&
	       (end - strchr(word.start, '.') > TIME_DECIMALS || is_id_or_cpu(previous));
}

/* Leaves out the fields that say nothing that is kept: -F +tod's date and time of day, and -F +misc. */
static void drop_date_and_misc(struct perf_text *text)
{
	struct perf_text last = last_word(*text),
			 before = last_word((struct perf_text){ text->start, last.start });

	if (perf_text_length(before) == strlen("2025-03-01") && consists_of(before, G_CSET_DIGITS "-", 10) &&
	    consists_of(last, G_CSET_DIGITS ":.", 18)) {
		text->end = before.start;
		last = last_word(*text);
		before = last_word((struct perf_text){ text->start, last.start });
	}
	if (consists_of(last, MISC_LETTERS, 5) && is_id_or_cpu(before))
		text->end = last.start;
}

/* Reads the fields before @end, from the last to the first. */
static void parse_task(const char *line, const char *end, struct perf_sample_line *sample)
{
	struct perf_text text = { line, end }, word = last_word(text);

	if (!(sample->fields & PERF_TIME) && is_number(word) && padded_width(line, word) >= PERIOD_WIDTH) {
		sample->fields |= PERF_PERIOD;
		sample->period = strtoull(word.start, NULL, 10);
		text.end = word.start;
	}
	drop_date_and_misc(&text);
	word = last_word(text);
	if (is_cpu(word)) {
		parse_id((struct perf_text){ word.start + 1, word.end - 1 }, &sample->cpu);
		sample->fields |= word.start[1] == '-' ? 0 : PERF_CPU;
		text.end = word.start;
		word = last_word(text);
	}

	/* The padding tells `worker 2` from `worker     2`. Hardly anyone asks for times without ids. */
	bool may_be_id = padded_width(line, word) >= ID_WIDTH || sample->fields & (PERF_TIME | PERF_CPU);
	unsigned int ids = may_be_id ? parse_ids(word, sample) : 0;

	sample->comm = trimmed(line, ids ? word.start : text.end);
	sample->fields |= ids | (perf_text_length(sample->comm) ? PERF_COMM : 0);
}

static bool is_event(struct perf_text word)
{
	return perf_text_length(word) > 1 && word.end[-1] == ':' &&
	       !g_str_has_prefix(word.start, RECORD_PREFIX);
}

/*
 * Returns the sample's own frame, or NULL. With -F +addr a data address comes before it. A tracepoint's text
 * may hold anything, so an address within that must be followed by a library.
 */
static const char *find_frame(const char *line, const char *from, bool may_follow_anything)
{
	struct perf_text word = word_from(from);
	const char *found = NULL;

	may_follow_anything |= g_str_has_suffix(from, ")");
	for (; perf_text_length(word); word = word_from(word.end)) {
		if (is_address(word) && padded_width(line, word) > ADDRESS_WIDTH)
			found = word.start;
		else if (!found && !may_follow_anything)
			break;
	}
	return found;
}

/* Reads what follows the anchor. */
static void parse_rest(const char *line, const char *at, struct perf_sample_line *sample)
{
	struct perf_text word = word_from(at);

	if (g_str_has_prefix(word.start, RECORD_PREFIX)) {
		sample->fields |= PERF_RECORD;
		sample->rest = word.start;
		return;
	}
	if (is_number(word) && (padded_width(line, word) <= ADDRESS_WIDTH || is_event(word_from(word.end)))) {
		sample->fields |= PERF_PERIOD;
		sample->period = strtoull(word.start, NULL, 10);
		word = word_from(word.end);
	}
	if (is_event(word)) {
		sample->fields |= PERF_EVENT;
		sample->event = (struct perf_text){ word.start, word.end - 1 };
		word = word_from(word.end);
	}
	sample->rest = find_frame(line, word.start, false);
	/* Text that was pasted may have lost its padding. */
	if (!sample->rest && is_address(word) && g_str_has_suffix(word.start, ")"))
		sample->rest = word.start;
	sample->fields |= sample->rest ? PERF_FRAME : 0;
}

/* The time, or else the event; or an empty word. A comm may end a word in a colon too, as in `tmux: server`.
 */
static struct perf_text find_anchor(const char *line, struct perf_sample_line *sample)
{
	struct perf_text previous = { line, line }, event = { 0 }, word = word_from(line);
	bool follows_id = false;

	for (; perf_text_length(word); previous = word, word = word_from(word.end)) {
		if (parse_time(word, previous, &sample->time_ns)) {
			sample->fields |= PERF_TIME;
			return word;
		}
		if (g_str_has_prefix(word.start, RECORD_PREFIX))
			return word;
		if (is_address(word) && padded_width(line, word) > ADDRESS_WIDTH &&
		    !is_event(word_from(word.end)))
			break;
		if (follows_id || !is_event(word))
			continue;
		follows_id = is_id_or_cpu(previous) || is_number(previous);
		if (follows_id || !word.end[0] || !word.end[1] || word.end[1] == ' ')
			event = word;
	}
	sample->time_ns = 0;
	return event;
}

struct perf_sample_line perf_parse_sample(const char *line)
{
	struct perf_sample_line sample = { 0 };
	struct perf_text anchor = find_anchor(line, &sample);

	if (anchor.start) {
		parse_rest(line, sample.fields & PERF_TIME ? anchor.end : anchor.start, &sample);
	} else {
		sample.rest = find_frame(line, line, true);
		sample.fields |= sample.rest ? PERF_FRAME : 0;
	}
	parse_task(line, anchor.start ?: sample.rest ?: line + strlen(line), &sample);
	return sample;
}

/* The parenthesis that closes the one at @open, or NULL. */
static const char *closing(const char *open)
{
	for (int depth = 0; *open; open++) {
		depth += (*open == '(') - (*open == ')');
		if (!depth)
			return open;
	}
	return NULL;
}

/*
 * Returns the library with its parentheses, or nothing. Both a symbol and a path may hold parentheses. A
 * library that is no path, such as a BPF program's, has no spaces and ends the line.
 */
static struct perf_text find_library(const char *text)
{
	const char *end = text + strlen(text), *open = NULL;

	for (const char *at = text; (at = strstr(at, " (")); at++) {
		if (at[2] && strchr("/[.", at[2]) && !g_str_has_prefix(at, " (...)"))
			open = at + 1;
	}
	if (open) {
		const char *close = closing(open) ?: strrchr(open, ')');

		return close ? (struct perf_text){ open, close + 1 } : (struct perf_text){ 0 };
	}

	struct perf_text word = last_word((struct perf_text){ text, end });

	return *word.start == '(' && word.end[-1] == ')' ? word : (struct perf_text){ 0 };
}

/* Takes +0x1f off the end of @text. */
static bool cut_offset(struct perf_text *text, uint64_t *offset)
{
	const char *plus = memrchr(text->start, '+', perf_text_length(*text));

	if (!plus || text->end - plus < 4 || !g_str_has_prefix(plus, "+0x") ||
	    !is_address((struct perf_text){ plus + 3, text->end }))
		return false;
	*offset = strtoull(plus + 3, NULL, 16);
	text->end = plus;
	return true;
}

bool perf_parse_frame(const char *line, struct perf_frame_line *frame)
{
	struct perf_text address = word_from(line);

	if (!is_address(address))
		return false;

	struct perf_text library = find_library(address.end);

	*frame = (struct perf_frame_line){
		.address = strtoull(address.start, NULL, 16),
		.symbol = trimmed(address.end, library.start ?: address.end + strlen(address.end)),
		.is_inlined = equals(library, "(inlined)"),
	};
	/* Some releases of perf print an offset from the wrong base, which is then as large as an address. */
	frame->has_offset = cut_offset(&frame->symbol, &frame->offset) && frame->offset <= UINT32_MAX;
	frame->offset = frame->has_offset ? frame->offset : 0;
	if (library.start && !frame->is_inlined) {
		frame->library = (struct perf_text){ library.start + 1, library.end - 1 };
		/* That of -F +dsoff. */
		cut_offset(&frame->library, &(uint64_t){ 0 });
	}
	return true;
}
