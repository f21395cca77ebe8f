#include "profile/row_copier.h"

struct row_copier {
	const struct profile *from;
	struct profile *to;
	GArray *ids[RECORD_NOTES + 1]; /* by table and original id: the copy's, or 0 */
	size_t amendments_seen;
};

union row {
	struct profile_location location;
	uint8_t bytes[sizeof(struct profile_run)]; /* the largest */
};

void row_copier_pair(struct row_copier *copier, enum record_kind kind, profile_id id, profile_id copy)
{
	GArray *ids = copier->ids[kind];

	if (id >= ids->len)
		g_array_set_size(ids, id + 1);
	g_array_index(ids, profile_id, id) = copy;
}

struct row_copier *row_copier_create(const struct profile *from, profile_id from_run, struct profile *to,
				     profile_id to_run)
{
	struct row_copier *copier = g_new0(struct row_copier, 1);

	copier->from = from;
	copier->to = to;
	for (enum record_kind kind = RECORD_STRINGS; kind <= RECORD_NOTES; kind++)
		copier->ids[kind] = g_array_new(FALSE, TRUE, sizeof(profile_id));
	row_copier_pair(copier, RECORD_RUNS, from_run, to_run);
	profile_amendments(from, &copier->amendments_seen);
	return copier;
}

void row_copier_destroy(struct row_copier *copier)
{
	for (enum record_kind kind = RECORD_STRINGS; kind <= RECORD_NOTES; kind++)
		g_array_unref(copier->ids[kind]);
	g_free(copier);
}

bool row_copier_has(const struct row_copier *copier, enum record_kind kind, profile_id id)
{
	return id < copier->ids[kind]->len && g_array_index(copier->ids[kind], profile_id, id);
}

/* This recurses no deeper than a stack is tall. */
static union row translate(struct row_copier *copier, enum record_kind kind, profile_id id)
{
	const uint8_t *original = record_schemas[kind].row(copier->from, id);
	union row row = { .bytes = { 0 } };

	for (const struct column *column = record_schemas[kind].columns; column->size; column++) {
		profile_id *reference = (profile_id *)(row.bytes + column->offset);

		memcpy(row.bytes + column->offset, original + column->offset, column->size);
		if (column->table)
			*reference = row_copier_copy(copier, column->table, *reference);
	}
	return row;
}

static profile_id copy(struct row_copier *copier, enum record_kind kind, profile_id id)
{
	if (kind == RECORD_STRINGS)
		return profile_add_string(copier->to, profile_string(copier->from, id));

	union row row = translate(copier, kind, id);

	/* Two locations that are equal now may be amended differently. */
	return kind == RECORD_LOCATIONS ? profile_add_own_location(copier->to, &row.location)
					: record_schemas[kind].add(copier->to, &row);
}

profile_id row_copier_copy(struct row_copier *copier, enum record_kind kind, profile_id id)
{
	if (!id)
		return 0;
	if (!row_copier_has(copier, kind, id))
		row_copier_pair(copier, kind, id, copy(copier, kind, id));
	return g_array_index(copier->ids[kind], profile_id, id);
}

void row_copier_amend(struct row_copier *copier)
{
	size_t count;
	const profile_id *amended = profile_amendments(copier->from, &count);

	while (copier->amendments_seen < count) {
		profile_id id = amended[copier->amendments_seen++];

		if (!row_copier_has(copier, RECORD_LOCATIONS, id))
			continue;

		union row row = translate(copier, RECORD_LOCATIONS, id);

		profile_amend_location(copier->to, row_copier_copy(copier, RECORD_LOCATIONS, id),
				       &row.location);
	}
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
