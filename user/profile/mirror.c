#include "profile/mirror.h"

struct mirror {
	const struct profile *from;
	struct profile *to;
	GArray *ids[RECORD_NOTES + 1]; /* by table and original id: the copy's, or 0 */
	size_t amendments_seen;
};

union row {
	struct profile_location location;
	uint8_t bytes[sizeof(struct profile_run)]; /* the largest */
};

void mirror_pair(struct mirror *mirror, enum record_kind kind, profile_id id, profile_id copy)
{
	GArray *ids = mirror->ids[kind];

	if (id >= ids->len)
		g_array_set_size(ids, id + 1);
	g_array_index(ids, profile_id, id) = copy;
}

struct mirror *mirror_create(const struct profile *from, profile_id from_run, struct profile *to,
			     profile_id to_run)
{
	struct mirror *mirror = g_new0(struct mirror, 1);

	mirror->from = from;
	mirror->to = to;
	for (enum record_kind kind = RECORD_STRINGS; kind <= RECORD_NOTES; kind++)
		mirror->ids[kind] = g_array_new(FALSE, TRUE, sizeof(profile_id));
	mirror_pair(mirror, RECORD_RUNS, from_run, to_run);
	profile_amendments(from, &mirror->amendments_seen);
	return mirror;
}

void mirror_destroy(struct mirror *mirror)
{
	for (enum record_kind kind = RECORD_STRINGS; kind <= RECORD_NOTES; kind++)
		g_array_unref(mirror->ids[kind]);
	g_free(mirror);
}

bool mirror_has(const struct mirror *mirror, enum record_kind kind, profile_id id)
{
	return id < mirror->ids[kind]->len && g_array_index(mirror->ids[kind], profile_id, id);
}

/* This recurses no deeper than a stack is tall. */
static union row translate(struct mirror *mirror, enum record_kind kind, profile_id id)
{
	const uint8_t *original = record_schemas[kind].row(mirror->from, id);
	union row row = { .bytes = { 0 } };

	for (const struct column *column = record_schemas[kind].columns; column->size; column++) {
		profile_id *reference = (profile_id *)(row.bytes + column->offset);

		memcpy(row.bytes + column->offset, original + column->offset, column->size);
		if (column->table)
			*reference = mirror_row(mirror, column->table, *reference);
	}
	return row;
}

static profile_id copy(struct mirror *mirror, enum record_kind kind, profile_id id)
{
	if (kind == RECORD_STRINGS)
		return profile_add_string(mirror->to, profile_string(mirror->from, id));

	union row row = translate(mirror, kind, id);

	/* Two locations that are equal now may be amended differently. */
	return kind == RECORD_LOCATIONS ? profile_add_own_location(mirror->to, &row.location)
					: record_schemas[kind].add(mirror->to, &row);
}

profile_id mirror_row(struct mirror *mirror, enum record_kind kind, profile_id id)
{
	if (!id)
		return 0;
	if (!mirror_has(mirror, kind, id))
		mirror_pair(mirror, kind, id, copy(mirror, kind, id));
	return g_array_index(mirror->ids[kind], profile_id, id);
}

void mirror_amend(struct mirror *mirror)
{
	size_t count;
	const profile_id *amended = profile_amendments(mirror->from, &count);

	while (mirror->amendments_seen < count) {
		profile_id id = amended[mirror->amendments_seen++];

		if (!mirror_has(mirror, RECORD_LOCATIONS, id))
			continue;

		union row row = translate(mirror, RECORD_LOCATIONS, id);

		profile_amend_location(mirror->to, mirror_row(mirror, RECORD_LOCATIONS, id), &row.location);
	}
}

struct profile_run mirror_run_row(struct profile *to, const struct profile *from, profile_id run)
{
	struct profile_run row = *profile_run(from, run);

	for (const struct column *column = record_schemas[RECORD_RUNS].columns; column->size; column++) {
		profile_id *string = G_STRUCT_MEMBER_P(&row, column->offset);

		if (column->table)
			*string = profile_add_string(to, profile_string(from, *string));
	}
	return row;
}
