#include "profile/row_copier.h"

/* A run's first notes are about the machine, and its last ones about the files that are in use. */
#define FIRST_RUN_NOTES 4
#define LAST_RUN_NOTES 16
/* With its index, or its entry in a hash table. */
#define ROW_BYTES 32

struct row_copier {
	const struct profile *from;
	struct profile *to;
	enum location_copying locations;
	GArray *copies[RECORD_KIND_COUNT]; /* by table and original id: the copy's id, or 0 */
	GArray *uncopied_frames;
	size_t amendments_seen;
};

struct row_copier *row_copier_create(const struct profile *from, struct profile *to,
				     enum location_copying locations)
{
	struct row_copier *copier = g_new(struct row_copier, 1);

	*copier = (struct row_copier){ .from = from, .to = to, .locations = locations };
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		copier->copies[kind] = g_array_new(FALSE, TRUE, sizeof(profile_id));
	copier->uncopied_frames = g_array_new(FALSE, FALSE, sizeof(profile_id));
	profile_amendments(from, &copier->amendments_seen);
	return copier;
}

void row_copier_destroy(struct row_copier *copier)
{
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		g_array_unref(copier->copies[kind]);
	g_array_unref(copier->uncopied_frames);
	g_free(copier);
}

profile_id row_copier_find(const struct row_copier *copier, enum record_kind kind, profile_id id)
{
	return id < copier->copies[kind]->len ? g_array_index(copier->copies[kind], profile_id, id) : 0;
}

void row_copier_pair(struct row_copier *copier, enum record_kind kind, profile_id id, profile_id copy)
{
	if (id >= copier->copies[kind]->len)
		g_array_set_size(copier->copies[kind], record_schemas[kind].end(copier->from));
	g_array_index(copier->copies[kind], profile_id, id) = copy;
}

struct profile_run copy_run_row(struct profile *to, const struct profile *from, profile_id run)
{
	struct profile_run row = *profile_run(from, run);

	for (const struct column *column = record_schemas[RECORD_RUNS].columns; column->size; column++) {
		profile_id *string = G_STRUCT_MEMBER_P(&row, column->offset);

		if (column->table)
			*string = profile_add_string(to, profile_string(from, *string));
	}
	return row;
}

static profile_id copy_by_schema(struct row_copier *copier, enum record_kind kind, profile_id id)
{
	const uint8_t *original = record_schemas[kind].row(copier->from, id);
	uint64_t row[MAX_COLUMNS] = { 0 };

	for (const struct column *column = record_schemas[kind].columns; column->size; column++) {
		const void *value = original + column->offset;
		profile_id copy;

		if (column->table) {
			copy = row_copier_copy(copier, column->table, *(const profile_id *)value);
			value = &copy;
		}
		memcpy((uint8_t *)row + column->offset, value, column->size);
	}
	return record_schemas[kind].add(copier->to, row);
}

/* This recurses at most MAX_LINE_DEPTH deep. */
static profile_id copy_line(struct row_copier *copier, profile_id id)
{
	if (copier->locations != LOCATIONS_WITHOUT_ADDRESSES)
		return copy_by_schema(copier, RECORD_LINES, id);

	const struct profile_line *line = profile_line(copier->from, id);
	struct profile_line row = { .caller = row_copier_copy(copier, RECORD_LINES, line->caller) };

	row.name = row_copier_copy(copier, RECORD_STRINGS, line->name);
	/* Its file and start are part of what identifies a script's inlined function. */
	if (line->name && line->start_line) {
		row.file = row_copier_copy(copier, RECORD_STRINGS, line->file);
		row.start_line = line->start_line;
		row.start_column = line->start_column;
	}
	return profile_add_line(copier->to, &row);
}

static struct profile_location translate_location(struct row_copier *copier, profile_id id)
{
	struct profile_location row = *profile_location(copier->from, id);

	row.function = row_copier_copy(copier, RECORD_FUNCTIONS, row.function);
	row.line = row_copier_copy(copier, RECORD_LINES, row.line);
	if (copier->locations == LOCATIONS_WITHOUT_ADDRESSES)
		row.offset = 0;
	return row;
}

static profile_id copy_location(struct row_copier *copier, profile_id id)
{
	struct profile_location row = translate_location(copier, id);

	return copier->locations == LOCATIONS_AMENDABLE ? profile_add_own_location(copier->to, &row)
							: profile_add_location(copier->to, &row);
}

/* A stack may be too tall to copy by recursion. */
static profile_id copy_stack(struct row_copier *copier, profile_id id)
{
	GArray *frames = g_array_set_size(copier->uncopied_frames, 0);
	profile_id copy = 0;

	for (; id && !(copy = row_copier_find(copier, RECORD_STACKS, id));
	     id = profile_stack(copier->from, id)->caller)
		g_array_append_val(frames, id);
	for (unsigned int i = frames->len; i--;) {
		profile_id frame = g_array_index(frames, profile_id, i);
		profile_id location = profile_stack(copier->from, frame)->location;
		struct profile_stack row = { copy, row_copier_copy(copier, RECORD_LOCATIONS, location) };

		copy = profile_add_stack(copier->to, &row);
		row_copier_pair(copier, RECORD_STACKS, frame, copy);
	}
	return copy;
}

/* It is kept out of line so that a row that has a copy costs no more than a lookup. */
G_GNUC_NO_INLINE static profile_id add_copy(struct row_copier *copier, enum record_kind kind, profile_id id)
{
	switch (kind) {
	case RECORD_STRINGS:
		return profile_add_string(copier->to, profile_string(copier->from, id));
	case RECORD_RUNS: {
		/* The schema leaves out a run's duration and counters. */
		struct profile_run run = copy_run_row(copier->to, copier->from, id);

		return profile_add_run(copier->to, &run);
	}
	case RECORD_LINES:
		return copy_line(copier, id);
	case RECORD_LOCATIONS:
		return copy_location(copier, id);
	case RECORD_STACKS:
		return copy_stack(copier, id);
	default:
		return copy_by_schema(copier, kind, id);
	}
}

profile_id row_copier_copy(struct row_copier *copier, enum record_kind kind, profile_id id)
{
	profile_id copy = row_copier_find(copier, kind, id);

	if (id && !copy) {
		copy = add_copy(copier, kind, id);
		row_copier_pair(copier, kind, id, copy);
	}
	return copy;
}

void row_copier_copy_table(struct row_copier *copier, enum record_kind kind)
{
	for (profile_id id = 1, end = record_schemas[kind].end(copier->from); id < end; id++)
		row_copier_copy(copier, kind, id);
}

void row_copier_copy_sample(struct row_copier *copier, struct profile_sample *sample)
{
	sample->event = row_copier_copy(copier, RECORD_EVENTS, sample->event);
	sample->thread = row_copier_copy(copier, RECORD_THREADS, sample->thread);
	sample->stack = row_copier_copy(copier, RECORD_STACKS, sample->stack);
	sample->waker = row_copier_copy(copier, RECORD_WAKERS, sample->waker);
}

void row_copier_copy_code(struct row_copier *copier)
{
	for (profile_id id = 1; id < profile_code_end(copier->from); id++) {
		struct profile_code code = *profile_code(copier->from, id);
		profile_id original = code.function;

		code.function = row_copier_find(copier, RECORD_FUNCTIONS, original);
		if (code.function || !original)
			profile_add_code(copier->to, &code);
	}
}

void row_copier_amend(struct row_copier *copier)
{
	size_t count;
	const profile_id *amended = profile_amendments(copier->from, &count);

	while (copier->amendments_seen < count) {
		profile_id id = amended[copier->amendments_seen++];
		profile_id copy = row_copier_find(copier, RECORD_LOCATIONS, id);

		if (!copy)
			continue;

		struct profile_location row = translate_location(copier, id);

		profile_amend_location(copier->to, copy, &row);
	}
}

/* Extracts */

static void extract_notes(struct row_copier *copier)
{
	const struct profile *from = copier->from;
	size_t run_notes = 0, seen = 0;

	for (profile_id id = 1; id < profile_note_end(from); id++)
		run_notes += !profile_note(from, id)->process;
	for (profile_id id = 1; id < profile_note_end(from); id++) {
		profile_id process = profile_note(from, id)->process;

		seen += !process;
		if (process ? row_copier_find(copier, RECORD_PROCESSES, process)
			    : seen <= FIRST_RUN_NOTES || seen + LAST_RUN_NOTES > run_notes)
			row_copier_copy(copier, RECORD_NOTES, id);
	}
}

/* A listing of code shows the line of each instruction, and the names of the functions that it calls. */
static void extract_code(struct row_copier *copier)
{
	const struct profile *from = copier->from;
	g_autofree bool *functions = g_new0(bool, profile_function_end(from));
	g_autofree bool *libraries = g_new0(bool, profile_library_end(from));

	for (profile_id id = 1; id < profile_code_end(from); id++) {
		profile_id function = profile_code(from, id)->function;
		profile_id library = profile_function(from, function)->library;

		if (row_copier_find(copier, RECORD_FUNCTIONS, function) &&
		    profile_library(from, library)->kind == CODE_NATIVE)
			functions[function] = libraries[library] = true;
	}
	for (profile_id id = 1; id < profile_location_end(from); id++) {
		if (functions[profile_location(from, id)->function] && profile_location(from, id)->line)
			row_copier_copy(copier, RECORD_LOCATIONS, id);
	}
	for (profile_id id = 1; id < profile_function_end(from); id++) {
		if (libraries[profile_function(from, id)->library])
			row_copier_copy(copier, RECORD_FUNCTIONS, id);
	}
	row_copier_copy_code(copier);
}

struct profile *profile_extract(const struct profile *from, struct profile_sample *samples, size_t count)
{
	struct profile *extract = profile_create();
	g_autoptr(RowCopier) copier = row_copier_create(from, extract, LOCATIONS_SHARED);

	row_copier_copy_table(copier, RECORD_RUNS);
	row_copier_copy_table(copier, RECORD_EVENTS);
	for (size_t i = 0; i < count; i++)
		row_copier_copy_sample(copier, &samples[i]);
	extract_notes(copier);
	extract_code(copier);
	return extract;
}

size_t profile_rough_bytes(const struct profile *profile)
{
	size_t bytes = profile_code_bytes(profile), amendments;

	profile_amendments(profile, &amendments);
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		bytes += record_is_table(kind) ? (size_t)record_schemas[kind].end(profile) * ROW_BYTES : 0;
	for (profile_id id = 1; id < profile_string_end(profile); id++)
		bytes += strlen(profile_string(profile, id));
	return bytes + amendments * sizeof(profile_id);
}
