#include "profile/profile.h"

#include "base/hash.h"
#include "base/table.h"

#define SHAPE(row) ((struct table_shape){ sizeof(struct profile_##row), sizeof(struct profile_##row) })

#define CODE_SHAPE ((struct table_shape){ sizeof(struct profile_code), offsetof(struct profile_code, bytes) })

#define PROCESS_SHAPE                                                                                        \
	((struct table_shape){ sizeof(struct profile_process), offsetof(struct profile_process, pool_size) })

/*
 * A run's flags say whether it was imported, and if so which enum run_content it has. Releases that know only
 * the first flag take such a run to lack everything.
 */
#define STORED_AS_IMPORTED 1
#define STORED_CONTENT_SHIFT 8

#define DECLARE(row) struct table row;
#define INIT(row) table_init(&profile->row, SHAPE(row));
#define DEINIT(row) table_deinit(&profile->row);

struct profile {
	GStringChunk *text;
	GPtrArray *strings;
	GHashTable *string_ids;
	GArray *amended;   /* of location ids, in the order of amendment */
	struct table code; /* its bytes are among the text */
	uint64_t code_bytes;
	PROFILE_EACH_TABLE(DECLARE)
};

struct profile *profile_create(void)
{
	struct profile *profile = g_new0(struct profile, 1);

	profile->text = g_string_chunk_new(16384);
	profile->strings = g_ptr_array_new();
	g_ptr_array_add(profile->strings, "");
	profile->string_ids = g_hash_table_new(hash_text, g_str_equal);
	profile->amended = g_array_new(FALSE, FALSE, sizeof(profile_id));
	table_init(&profile->code, CODE_SHAPE);
	PROFILE_EACH_TABLE(INIT)
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	table_deinit(&profile->code);
	PROFILE_EACH_TABLE(DEINIT)
	g_array_unref(profile->amended);
	g_hash_table_unref(profile->string_ids);
	g_ptr_array_unref(profile->strings);
	g_string_chunk_free(profile->text);
	g_free(profile);
}

profile_id profile_add_string(struct profile *profile, const char *text)
{
	g_autofree char *cut = NULL;

	if (!text || !*text)
		return 0;
	if (strnlen(text, PROFILE_MAX_STRING + 1) > PROFILE_MAX_STRING)
		text = cut = g_strndup(text, PROFILE_MAX_STRING);

	profile_id id = GPOINTER_TO_UINT(g_hash_table_lookup(profile->string_ids, text));
	if (!id) {
		char *copy = g_string_chunk_insert(profile->text, text);

		id = profile->strings->len;
		g_ptr_array_add(profile->strings, copy);
		g_hash_table_insert(profile->string_ids, copy, GUINT_TO_POINTER(id));
	}
	return id;
}

const char *profile_string(const struct profile *profile, profile_id id)
{
	g_assert(id < profile->strings->len);
	return profile->strings->pdata[id];
}

profile_id profile_string_end(const struct profile *profile)
{
	return profile->strings->len;
}

#define DEFINE_READERS(row)                                                                                  \
	const struct profile_##row *profile_##row(const struct profile *profile, profile_id id)              \
	{                                                                                                    \
		g_assert(id < profile->row.end);                                                             \
		return table_row(&profile->row, SHAPE(row), id);                                             \
	}                                                                                                    \
	profile_id profile_##row##_end(const struct profile *profile)                                        \
	{                                                                                                    \
		return profile->row.end;                                                                     \
	}

#define DEFINE_ADD(row)                                                                                      \
	profile_id profile_add_##row(struct profile *profile, const struct profile_##row *value)             \
	{                                                                                                    \
		return table_intern(&profile->row, SHAPE(row), value);                                       \
	}

DEFINE_READERS(code)
PROFILE_EACH_TABLE(DEFINE_READERS)
PROFILE_EACH_PLAIN_TABLE(DEFINE_ADD)

profile_id profile_add_run(struct profile *profile, const struct profile_run *value)
{
	const struct profile_run *previous = profile_run(profile, profile->run.end - 1);
	struct profile_run row = *value;

	if (row.lacks)
		row.flags |= STORED_AS_IMPORTED | (RUN_EVERYTHING & ~row.lacks) << STORED_CONTENT_SHIFT;
	else if (row.flags & STORED_AS_IMPORTED)
		row.lacks = RUN_COUNTERS | (RUN_EVERYTHING & ~(row.flags >> STORED_CONTENT_SHIFT));
	row.first_part = row.lacks && previous->lacks && row.target == previous->target ? previous->first_part
											: profile->run.end;
	return table_append(&profile->run, SHAPE(run), &row);
}

profile_id profile_add_event(struct profile *profile, const struct profile_event *value)
{
	struct profile_event row = *value;
	const char *name = profile_string(profile, row.name);
	bool is_clock = g_str_equal(name, "cpu-clock") || g_str_equal(name, "task-clock");
	bool is_wall = g_str_equal(name, WALL_EVENT_NAME);
	bool is_time = is_clock || is_wall || g_str_equal(profile_string(profile, row.unit), "nanoseconds");

	row.kind = is_clock ? EVENT_CPU_CLOCK : is_wall ? EVENT_WALL_CLOCK : EVENT_OCCURRENCES;
	row.quantity = is_time ? QUANTITY_NANOSECONDS : QUANTITY_COUNT;
	return table_intern(&profile->event, SHAPE(event), &row);
}

profile_id profile_add_process(struct profile *profile, const struct profile_process *value)
{
	return table_intern(&profile->process, PROCESS_SHAPE, value);
}

void profile_grow_pool(struct profile *profile, profile_id pool)
{
	g_assert(profile_process(profile, pool)->is_pool);
	((struct profile_process *)table_row(&profile->process, PROCESS_SHAPE, pool))->pool_size++;
}

profile_id profile_add_code(struct profile *profile, const struct profile_code *value)
{
	g_assert(value->size && value->size <= PROFILE_MAX_CODE);

	profile_id end = profile->code.end, id = table_intern(&profile->code, CODE_SHAPE, value);
	struct profile_code *row = table_row(&profile->code, CODE_SHAPE, id);

	if (id == end) {
		row->bytes = (const uint8_t *)g_string_chunk_insert_len(
			profile->text, (const char *)value->bytes, value->size);
		profile->code_bytes += value->size;
	}
	return id;
}

void profile_add_run_note(struct profile *profile, profile_id run, const char *text)
{
	profile_add_note(profile,
			 &(struct profile_note){ .run = run, .text = profile_add_string(profile, text) });
}

uint64_t profile_code_bytes(const struct profile *profile)
{
	return profile->code_bytes;
}

profile_id profile_add_own_location(struct profile *profile, const struct profile_location *value)
{
	return table_append(&profile->location, SHAPE(location), value);
}

void profile_clear_notes(struct profile *profile)
{
	DEINIT(note)
	INIT(note)
}

void profile_update_run(struct profile *profile, profile_id run, uint64_t duration_ns,
			const uint64_t counters[COUNTER_COUNT])
{
	g_assert(run && run < profile->run.end);

	struct profile_run *row = table_row(&profile->run, SHAPE(run), run);

	row->duration_ns = duration_ns;
	memmove(row->counters, counters, sizeof(row->counters));
}

void profile_amend_location(struct profile *profile, profile_id id, const struct profile_location *value)
{
	g_assert(id && id < profile->location.end);

	struct profile_location *row = table_row(&profile->location, SHAPE(location), id);

	if (memcmp(row, value, sizeof(*row)) == 0)
		return;
	/* The slot under the old key stays behind, and matches nothing. */
	*row = *value;
	table_index(&profile->location, SHAPE(location), id);
	g_array_append_val(profile->amended, id);
}

const profile_id *profile_amendments(const struct profile *profile, size_t *count)
{
	*count = profile->amended->len;
	return (const profile_id *)profile->amended->data;
}
