#include "read/import/folded.h"

#include <math.h>

#include "base/error.h"
#include "profile/format/format.h"

#define TRUNCATED "[truncated]"
#define UNKNOWN "[unknown]"
#define SUFFIX_LENGTH strlen("_[k]")
/* A stop reason that no version has, and that every reader counts as "other". */
#define STOP_UNSTATED UINT8_MAX

struct importer {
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

struct profile_run folded_run(const struct folded_text *text, struct profile *profile)
{
	g_autofree char *target = g_strdup_printf("folded stacks %.16s", g_checksum_get_string(text->digest));

	return (struct profile_run){ .target = profile_add_string(profile, target), .lacks = RUN_EVERYTHING };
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

/* Not even another root comes before these. */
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

/* Some tools start each line with the process's name, and some do not. No function calls a thread's first. */
static bool names_processes(const struct folded_text *text)
{
	bool found = false;

	for (unsigned int i = 0; i < text->lines->len; i++) {
		const char *stack = g_array_index(text->lines, struct folded_line, i).stack;
		const char *second = strchr(stack, ';');

		/* A thread may be called "clone". */
		bool before_entry =
			second && starts_with_entry(second + 1) && !g_str_has_prefix(stack, TRUNCATED);

		if (starts_with_root(stack) && !before_entry)
			return false;
		found |= second && !g_str_has_prefix(stack, UNKNOWN ";") && starts_with_root(second + 1);
	}
	return found;
}

/* Older releases of py-spy write a semicolon after every name, and no frame follows the last. */
static bool ends_with_separator(const struct folded_text *text)
{
	for (unsigned int i = 0; i < text->lines->len; i++) {
		const char *stack = g_array_index(text->lines, struct folded_line, i).stack;

		if (*stack && !g_str_has_suffix(stack, ";"))
			return false;
	}
	return true;
}

static profile_id name_of(struct importer *importer, const char *name)
{
	return g_str_equal(name, UNKNOWN) ? 0 : profile_add_string(importer->profile, name);
}

static profile_id library_of(struct importer *importer, enum code_kind kind)
{
	static const char *const names[] = { [CODE_KERNEL] = "[kernel]", [CODE_JIT] = "[jit]" };

	if (!importer->libraries[kind])
		importer->libraries[kind] = profile_add_library(
			importer->profile,
			&(struct profile_library){ .name = profile_add_string(importer->profile, names[kind]),
						   .kind = kind });
	return importer->libraries[kind];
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

	/* That of the function as compiled. */
	line.caller = line.caller ?: profile_add_line(profile, &(struct profile_line){ 0 });
	path->last.line = profile_add_line(profile, &line);
	path->line_depth++;
}

/* Returns the limit that it passes, or NULL. */
static const char *add_frame(struct importer *importer, struct path *path, char *frame)
{
	if (strlen(frame) > PROFILE_MAX_STRING)
		return "a name is over the limit of 65,536 bytes";

	struct marks marks = cut_suffixes(frame, path->depth > 0);

	if (marks.is_inlined) {
		add_inlined(importer->profile, path, frame);
		return path->line_depth > MAX_LINE_DEPTH
			       ? "a chain of inlined calls is over the limit of 1,024"
			       : NULL;
	}

	struct profile_function function = { .library = library_of(importer, marks.kind),
					     .name = name_of(importer, frame) };

	end_location(importer->profile, path);
	path->last =
		(struct profile_location){ .function = profile_add_function(importer->profile, &function) };
	path->line_depth = 1;
	return ++path->depth > MAX_STACK_DEPTH ? "a stack is over the limit of 8,192 frames" : NULL;
}

/*
 * Takes the process's name off @frames. Where the first name may as well be a function's, it stays a frame
 * and names only the process. The thread then has none, by which an export knows not to repeat it.
 */
static profile_id take_thread(struct importer *importer, char **frames)
{
	char *end = strchr(*frames, ';');
	g_autofree char *first = end ? g_strndup(*frames, end - *frames) : NULL;
	bool is_process = first && (importer->names_processes || g_str_has_prefix(end + 1, TRUNCATED ";"));
	struct profile_process process = { .run = importer->run };

	if (is_process)
		*frames = end + 1;
	else if (first)
		cut_suffixes(first, false);
	if (is_process || (first && !starts_with_root(first)))
		process.name = profile_add_string(importer->profile, *first ? first : UNKNOWN);
	return profile_add_thread(
		importer->profile,
		&(struct profile_thread){ .process = profile_add_process(importer->profile, &process),
					  .name = is_process ? process.name : 0 });
}

static bool import_line(struct importer *importer, const struct folded_line *line,
			struct profile_sample *sample, GError **error)
{
	char *frames = line->stack;
	struct path path = { 0 };

	if (importer->ends_with_separator && *frames)
		frames[strlen(frames) - 1] = '\0';
	sample->thread = take_thread(importer, &frames);
	if (g_str_has_prefix(frames, TRUNCATED ";")) {
		frames += strlen(TRUNCATED ";");
		sample->stop = STOP_UNSTATED;
	}
	while (frames) {
		const char *fault = add_frame(importer, &path, strsep(&frames, ";"));

		if (fault)
			return folded_fail(line->number, fault, error);
	}
	end_location(importer->profile, &path);
	sample->stack = path.stack;
	return true;
}

bool folded_import(struct folded_text *text, struct profile *profile, profile_id run, GArray *samples,
		   GError **error)
{
	struct importer importer = { .profile = profile,
				     .run = run,
				     .ends_with_separator = ends_with_separator(text),
				     .names_processes = names_processes(text) };
	profile_id name = profile_add_string(profile, "samples");
	profile_id event =
		profile_add_event(profile, &(struct profile_event){ .run = run,
								    .name = name,
								    .unit = name,
								    .hz = text->scale > 1 ? text->scale : 0,
								    .period = 1 });

	for (unsigned int i = 0; i < text->lines->len; i++) {
		const struct folded_line *line = &g_array_index(text->lines, struct folded_line, i);
		uint64_t ticks = llround(line->count * text->scale);
		struct profile_sample sample = { .event = event, .ticks = ticks, .weight = ticks };

		if (!import_line(&importer, line, &sample, error))
			return false;
		if (ticks)
			g_array_append_val(samples, sample);
	}
	return true;
}
