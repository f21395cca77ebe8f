#include "collect/runtime/v8/builtins.h"

#include "binary/fde.h"
#include "symbols/listed.h"

/* No release has as few bytes of builtins as two of these, and no C++ goes that far without an FDE. */
#define PROBE_BYTES (384 << 10)
#define MAX_PROBES 1024

#define FIRST_NAME "DeoptimizationEntry_Eager"
#define MAX_NAME_BYTES 128
#define MAX_BUILTINS 8192
/* Each starts at a multiple of this, and at least one byte of padding follows it. */
#define ALIGNMENT 32
#define PADDING 0xcc
#define MAX_PADDING_BYTES 64
/* How far the first may be from the last code that has an FDE, and how many ends must then be found. */
#define MAX_LEAD_BYTES (64 << 10)
#define CHECKED_ENDS 32

#define CHUNK_BYTES (256 << 10)
#define MAX_SEARCHED_BYTES (256 << 20)
/* For all that looks like the start of one table. */
#define MAX_ROWS_READ 65536

/* A row of the table of names. */
struct name_row {
	uint64_t name;
	uint32_t kind, unused[3];
};

/* The start of a row of the table of places. The offset is from the first builtin. */
struct place_row {
	uint32_t offset, size;
};

#define MAX_PLACE_ROW_BYTES 32

struct search {
	const struct binary *engine;
	uint64_t start, end;
	GArray *builtins;
	unsigned int rows_read;
};

/* Looks at the @bytes from @address on, of which there are at least two rows. Returns true to end the search.
 */
typedef bool table_test(struct search *search, uint64_t address, const uint8_t *bytes);

/* Given that no FDE lies between @inside and @end, returns where the last one before them ends. */
static uint64_t start_of_gap(struct fde_table *table, uint64_t outside, uint64_t inside, uint64_t end)
{
	struct fde fde;

	while (inside - outside > 1) {
		uint64_t middle = outside + (inside - outside) / 2;

		if (fde_table_next(table, middle) == end && !fde_table_find(table, middle, &fde))
			inside = middle;
		else
			outside = middle;
	}
	return inside;
}

static bool find_gap(struct fde_table *table, const struct binary_segment *code, uint64_t *start,
		     uint64_t *end)
{
	/* Some linkers put the loader's tables at the start of the code's segment. */
	uint64_t first = fde_table_next(table, code->address) - code->address;
	struct fde fde;

	for (uint64_t done = first; done < MIN(code->size, (uint64_t)MAX_PROBES * PROBE_BYTES);
	     done += PROBE_BYTES) {
		uint64_t probe = code->address + done;

		*end = fde_table_next(table, probe);
		if (*end - code->address <= code->size && *end - probe >= PROBE_BYTES &&
		    !fde_table_find(table, probe, &fde)) {
			*start = start_of_gap(table, probe - MIN(done - first, PROBE_BYTES), probe, *end);
			return true;
		}
	}
	return false;
}

bool v8_builtins_find(const struct binary *engine, uint64_t *start, uint64_t *end)
{
	g_autoptr(FdeTable) table = fde_table_create(engine);
	const struct binary_segment *largest = NULL;

	for (size_t i = 0; i < engine->segment_count; i++)
		if (engine->segments[i].executable && (!largest || engine->segments[i].size > largest->size))
			largest = &engine->segments[i];
	return largest && find_gap(table, largest, start, end);
}

/* Some linkers put constants in the segment of the code. Tables that hold pointers are in the last ones. */
static bool search_file(struct search *search, table_test *test)
{
	g_autofree uint8_t *chunk = g_malloc(CHUNK_BYTES + 2 * MAX_PLACE_ROW_BYTES);
	uint64_t searched = 0;

	search->rows_read = 0;
	for (size_t i = search->engine->segment_count; i-- > 0;) {
		const struct binary_segment *segment = &search->engine->segments[i];

		for (uint64_t done = 0; done < segment->size && searched < MAX_SEARCHED_BYTES;
		     done += CHUNK_BYTES, searched += CHUNK_BYTES) {
			uint64_t address = (segment->address + done + 7) / 8 * 8;
			size_t size = binary_read(search->engine, address, chunk,
						  CHUNK_BYTES + 2 * MAX_PLACE_ROW_BYTES);

			for (size_t at = 0; at + 2 * MAX_PLACE_ROW_BYTES < size; at += 8)
				if (test(search, address + at, chunk + at))
					return true;
		}
	}
	return false;
}

/* To be freed. NULL if it is not what a builtin could be called. */
static char *read_name(const struct binary *engine, uint64_t address)
{
	char name[MAX_NAME_BYTES + 1] = { 0 };

	binary_read(engine, address, name, MAX_NAME_BYTES);

	size_t length = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");

	return length && !name[length] && length < MAX_NAME_BYTES ? g_strconcat("Builtins_", name, NULL)
								  : NULL;
}

static bool may_be_name_row(const struct binary *engine, const struct name_row *row)
{
	return row->kind < 16 && row->name >> 16 && binary_segment_at(engine, row->name);
}

/* The first two builtins are of one kind, and the compiler puts their names side by side, perhaps aligned. */
static bool take_names(struct search *search, uint64_t address, const uint8_t *bytes)
{
	struct name_row rows[2];

	memcpy(rows, bytes, sizeof(rows));
	if (rows[1].name - rows[0].name - sizeof(FIRST_NAME) >= 8 || rows[0].kind != rows[1].kind ||
	    !may_be_name_row(search->engine, rows) || search->rows_read++ >= MAX_ROWS_READ)
		return false;

	g_autofree char *first = read_name(search->engine, rows->name);

	if (g_strcmp0(first, "Builtins_" FIRST_NAME) != 0)
		return false;
	for (; search->builtins->len < MAX_BUILTINS; address += sizeof(*rows)) {
		struct listed_function builtin = { 0 };

		if (binary_read(search->engine, address, rows, sizeof(*rows)) == sizeof(*rows) &&
		    may_be_name_row(search->engine, rows))
			builtin.name = read_name(search->engine, rows->name);
		if (!builtin.name)
			break;
		g_array_append_val(search->builtins, builtin);
	}
	return true;
}

static struct listed_function *builtin_at(const struct search *search, size_t index)
{
	return &g_array_index(search->builtins, struct listed_function, index);
}

/* Returns how many rows in a row give a place, which it puts in the builtins. */
static size_t read_places(struct search *search, uint64_t address, size_t row_bytes)
{
	size_t count = 0;

	for (struct place_row row; count < search->builtins->len; count++, address += row_bytes) {
		if (search->rows_read++ >= MAX_ROWS_READ ||
		    binary_read(search->engine, address, &row, sizeof(row)) != sizeof(row) || !row.size ||
		    row.offset % ALIGNMENT || (uint64_t)row.offset + row.size > search->end - search->start)
			break;
		builtin_at(search, count)->start = row.offset;
		builtin_at(search, count)->size = row.size;
	}
	return count;
}

static bool follows(uint64_t next, uint64_t end)
{
	return next % ALIGNMENT == 0 && next - end - 1 < MAX_PADDING_BYTES;
}

static bool take_places(struct search *search, uint64_t address, const uint8_t *bytes)
{
	/* From V8 12, 10 and 11. */
	static const uint8_t row_sizes[] = { 12, 28, MAX_PLACE_ROW_BYTES };
	struct place_row first, second;

	memcpy(&first, bytes, sizeof(first));
	if (first.offset || first.size < ALIGNMENT)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(row_sizes); i++) {
		memcpy(&second, bytes + row_sizes[i], sizeof(second));
		if (follows(second.offset, first.size) && second.size - first.size < MAX_PADDING_BYTES &&
		    read_places(search, address, row_sizes[i]) == search->builtins->len)
			return true;
	}
	return false;
}

static bool starts_at(const struct search *search, uint64_t start)
{
	for (size_t i = 0; i < CHECKED_ENDS; i++) {
		const struct listed_function *builtin =
			builtin_at(search, i * (search->builtins->len / CHECKED_ENDS));
		uint8_t first = PADDING, after = 0;

		binary_read(search->engine, start + builtin->start, &first, 1);
		binary_read(search->engine, start + builtin->start + builtin->size, &after, 1);
		if (after != PADDING || (!i && first == PADDING))
			return false;
	}
	return true;
}

static int compare_starts(const void *a, const void *b)
{
	uint64_t first = ((const struct listed_function *)a)->start,
		 second = ((const struct listed_function *)b)->start;

	return (first > second) - (first < second);
}

/* The tables are believed only if the builtins, in the order of their places, lie end to end. */
static bool settle_places(struct search *search)
{
	uint64_t start = (search->start + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

	g_array_sort(search->builtins, compare_starts);
	for (size_t i = 1; i < search->builtins->len; i++)
		if (!follows(builtin_at(search, i)->start,
			     builtin_at(search, i - 1)->start + builtin_at(search, i - 1)->size))
			return false;
	for (; !starts_at(search, start); start += ALIGNMENT)
		if (start - search->start > MAX_LEAD_BYTES)
			return false;
	for (size_t i = 0; i < search->builtins->len; i++)
		builtin_at(search, i)->start += start;
	return true;
}

static void clear_builtin(void *builtin)
{
	g_free(((struct listed_function *)builtin)->name);
}

GArray *v8_builtins_list(const struct binary *engine, uint64_t start, uint64_t end)
{
	g_autoptr(GArray) builtins = g_array_new(FALSE, FALSE, sizeof(struct listed_function));
	struct search search = { engine, start, end, builtins, 0 };

	g_array_set_clear_func(builtins, clear_builtin);
	if (!search_file(&search, take_names) || builtins->len < CHECKED_ENDS ||
	    !search_file(&search, take_places) || !settle_places(&search))
		return NULL;
	return g_steal_pointer(&builtins);
}
