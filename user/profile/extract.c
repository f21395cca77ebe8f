#include "profile/extract.h"

#include "profile/format/format.h"

/* The first say what is wrong with the machine, and the last with the files that are in use. */
#define FIRST_RUN_NOTES 4
#define LAST_RUN_NOTES 16
#define WANTED UINT32_MAX
/* With its index, or its entry in a hash table. */
#define ROW_BYTES 32

struct extraction {
	const struct profile *from;
	struct profile *to;
	/* By table and old id: 0, then WANTED, and then the new id. */
	profile_id *ids[RECORD_NOTES + 1];
};

static profile_id table_end(const struct profile *profile, enum record_kind kind)
{
	return kind == RECORD_STRINGS ? profile_string_end(profile) : record_schemas[kind].end(profile);
}

static void want_notes(struct extraction *extraction)
{
	const struct profile *from = extraction->from;
	profile_id *notes = extraction->ids[RECORD_NOTES];
	size_t run_notes = 0, seen = 0;

	for (profile_id id = 1; id < profile_note_end(from); id++)
		run_notes += !profile_note(from, id)->process;
	for (profile_id id = 1; id < profile_note_end(from); id++) {
		profile_id process = profile_note(from, id)->process;

		seen += !process;
		if (process)
			notes[id] = extraction->ids[RECORD_PROCESSES][process];
		else if (seen <= FIRST_RUN_NOTES || seen + LAST_RUN_NOTES > run_notes)
			notes[id] = WANTED;
	}
}

/* A row refers only to lower tables and to earlier rows of its own, so one pass backwards finds them all. */
static void want_references(struct extraction *extraction, enum record_kind kind)
{
	const struct schema *schema = &record_schemas[kind];

	for (profile_id id = schema->end(extraction->from) - 1; id; id--) {
		if (!extraction->ids[kind][id])
			continue;

		const void *row = schema->row(extraction->from, id);

		for (const struct column *column = schema->columns; column->size; column++) {
			if (column->table)
				extraction->ids[column->table]
					       [G_STRUCT_MEMBER(profile_id, row, column->offset)] = WANTED;
		}
	}
}

/* Code is read with the line of each instruction, and the names of the functions that it calls. */
static void want_around_code(struct extraction *extraction)
{
	const struct profile *from = extraction->from;
	g_autofree bool *functions = g_new0(bool, profile_function_end(from));
	g_autofree bool *libraries = g_new0(bool, profile_library_end(from));

	for (profile_id id = 1; id < profile_code_end(from); id++) {
		profile_id function = profile_code(from, id)->function;
		profile_id library = profile_function(from, function)->library;

		if (extraction->ids[RECORD_FUNCTIONS][function] &&
		    profile_library(from, library)->kind == CODE_NATIVE)
			functions[function] = libraries[library] = true;
	}
	for (profile_id id = 1; id < profile_location_end(from); id++) {
		if (functions[profile_location(from, id)->function] && profile_location(from, id)->line)
			extraction->ids[RECORD_LOCATIONS][id] = WANTED;
	}
	for (profile_id id = 1; id < profile_function_end(from); id++) {
		if (libraries[profile_function(from, id)->library])
			extraction->ids[RECORD_FUNCTIONS][id] = WANTED;
	}
}

static void want(struct extraction *extraction, const struct profile_sample *samples, size_t count)
{
	for (enum record_kind kind = RECORD_RUNS; kind <= RECORD_EVENTS; kind++) {
		for (profile_id id = 1; id < table_end(extraction->from, kind); id++)
			extraction->ids[kind][id] = WANTED;
	}
	for (size_t i = 0; i < count; i++) {
		extraction->ids[RECORD_THREADS][samples[i].thread] = WANTED;
		extraction->ids[RECORD_STACKS][samples[i].stack] = WANTED;
		extraction->ids[RECORD_PROCESSES]
			       [profile_thread(extraction->from, samples[i].thread)->process] = WANTED;
	}
	want_notes(extraction);
	want_references(extraction, RECORD_STACKS);
	want_references(extraction, RECORD_LOCATIONS);
	want_around_code(extraction);
	for (enum record_kind kind = RECORD_NOTES; kind > RECORD_STRINGS; kind--)
		want_references(extraction, kind);
}

static profile_id copy_row(struct extraction *extraction, enum record_kind kind, profile_id id)
{
	if (kind == RECORD_STRINGS)
		return profile_add_string(extraction->to, profile_string(extraction->from, id));

	const struct schema *schema = &record_schemas[kind];
	const uint8_t *old = schema->row(extraction->from, id);
	struct profile_run largest = { 0 };
	uint8_t *row = (uint8_t *)&largest;

	for (const struct column *column = schema->columns; column->size; column++) {
		const void *value = old + column->offset;

		if (column->table)
			value = &extraction->ids[column->table][*(const profile_id *)value];
		memcpy(row + column->offset, value, column->size);
	}
	return schema->add(extraction->to, row);
}

static void copy(struct extraction *extraction)
{
	const struct profile *from = extraction->from;

	for (enum record_kind kind = RECORD_STRINGS; kind <= RECORD_NOTES; kind++) {
		extraction->ids[kind][0] = 0;
		for (profile_id id = 1, end = table_end(from, kind); id < end; id++) {
			if (extraction->ids[kind][id])
				extraction->ids[kind][id] = copy_row(extraction, kind, id);
		}
	}
	for (profile_id id = 1; id < profile_run_end(from); id++)
		profile_update_run(extraction->to, id, profile_run(from, id)->duration_ns,
				   profile_run(from, id)->counters);
	for (profile_id id = 1; id < profile_code_end(from); id++) {
		struct profile_code code = *profile_code(from, id);

		code.function = extraction->ids[RECORD_FUNCTIONS][code.function];
		if (code.function)
			profile_add_code(extraction->to, &code);
	}
}

struct profile *profile_extract(const struct profile *from, struct profile_sample *samples, size_t count)
{
	struct extraction extraction = { .from = from, .to = profile_create() };

	for (enum record_kind kind = RECORD_STRINGS; kind <= RECORD_NOTES; kind++)
		extraction.ids[kind] = g_new0(profile_id, table_end(from, kind));
	want(&extraction, samples, count);
	copy(&extraction);
	for (size_t i = 0; i < count; i++) {
		samples[i].thread = extraction.ids[RECORD_THREADS][samples[i].thread];
		samples[i].stack = extraction.ids[RECORD_STACKS][samples[i].stack];
	}
	for (enum record_kind kind = RECORD_STRINGS; kind <= RECORD_NOTES; kind++)
		g_free(extraction.ids[kind]);
	return extraction.to;
}

size_t profile_rough_bytes(const struct profile *profile)
{
	size_t bytes = profile_code_bytes(profile);
	size_t amendments;

	profile_amendments(profile, &amendments);
	for (enum record_kind kind = RECORD_RUNS; kind <= RECORD_NOTES; kind++)
		bytes += (size_t)record_schemas[kind].end(profile) * ROW_BYTES;
	for (profile_id id = 1; id < profile_string_end(profile); id++)
		bytes += ROW_BYTES + strlen(profile_string(profile, id));
	return bytes + amendments * sizeof(profile_id);
}
