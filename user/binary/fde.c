#include "binary/fde.h"

#include <dwarf.h>

#include "binary/budget.h"

/* The limit for a section that has no index, and is read whole to make one. */
#define MAX_SECTION_BYTES (64 << 20)
/* The limit for all tables together. A sparse file can claim any size at no cost to its maker. */
#define FDE_BUDGET_BYTES (256 << 20)
#define MAX_LOADED_INDEX_BYTES (4 << 20)
#define MAX_ENTRY_BYTES (64 << 20)
#define USUAL_ENTRY_BYTES 256
/* The FDEs of one page of code mostly follow each other. */
#define FDE_READ_BYTES 2048
#define NO_CIE UINT64_MAX
/* One object file's functions may be in .text, .text.unlikely, .text.startup and a few more. */
#define MAX_INTERLEAVED_SECTIONS 8
#define MAX_FUNCTION_ALIGNMENT 64

/* The layout of .eh_frame_hdr's table, so that the usual index needs no conversion. */
struct index_entry {
	int32_t start;
	int32_t position;
};

struct cie {
	uint64_t position;
	uint8_t address_encoding;
	bool has_augmentation_data;
	struct fde common;
};

/* What was last read from the file. */
struct read_buffer {
	GByteArray *bytes;
	uint64_t position;
};

/* One section. A position is an ELF address in .eh_frame, and an offset in .debug_frame. */
struct frame_section {
	const struct binary *binary;
	bool is_debug_frame;
	/* The whole section, or NULL if entries are read from the file as they are needed. */
	GBytes *bytes;
	uint64_t start_base;
	uint64_t position_base;
	/* NULL if it is searched where it is in the file, at @index_address. */
	struct index_entry *index;
	uint64_t index_address;
	size_t count;
	struct claim claim;
	struct cie cie;
	struct read_buffer cie_buffer;
	struct read_buffer fde_buffer;
};

struct fde_table {
	struct frame_section eh_frame;
	struct frame_section debug_frame;
	bool debug_frame_loaded;
};

/* A CIE or FDE, past its length and id. */
struct cfi_entry {
	struct cursor body;
	/* Added to a pointer into @body, this gives its position. */
	uint64_t position_bias;
	uint64_t cie_position; /* NO_CIE in a CIE */
	uint64_t next_position;
};

static struct budget kept = { .limit = FDE_BUDGET_BYTES };

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding, size_t word, uint64_t position_bias)
{
	uint64_t base = 0;

	if ((encoding & 0x70) == DW_EH_PE_pcrel)
		base = (uintptr_t)cursor->at + position_bias;
	else if (encoding & 0x70)
		cursor_fail(cursor);

	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return base + cursor_uint(cursor, word);
	case DW_EH_PE_uleb128:
		return base + cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return base + cursor_sleb(cursor);
	case DW_EH_PE_udata2:
	case DW_EH_PE_udata4:
	case DW_EH_PE_udata8:
		return base + cursor_uint(cursor, 1 << ((encoding & 7) - 1));
	case DW_EH_PE_sdata2:
	case DW_EH_PE_sdata4:
	case DW_EH_PE_sdata8:
		return base + cursor_int(cursor, 1 << ((encoding & 7) - 1));
	default:
		cursor_fail(cursor);
		return 0;
	}
}

/* At least @size bytes from @position, if there are as many. */
static struct cursor fetch(const struct frame_section *section, uint64_t position, size_t size,
			   struct read_buffer *buffer)
{
	if (section->bytes) {
		struct cursor all =
			cursor_over(g_bytes_get_data(section->bytes, NULL), g_bytes_get_size(section->bytes));

		cursor_bytes(&all, position - section->position_base);
		return all;
	}

	GByteArray *held = buffer->bytes;

	if (size > held->len || position - buffer->position > held->len - size) {
		g_byte_array_set_size(held, MAX(size, FDE_READ_BYTES));
		g_byte_array_set_size(held, binary_read(section->binary, position, held->data, held->len));
		buffer->position = position;
	}
	return cursor_over(held->data + (position - buffer->position),
			   held->len - (position - buffer->position));
}

static bool read_entry(const struct frame_section *section, uint64_t position, struct read_buffer *buffer,
		       struct cfi_entry *entry)
{
	struct cursor bytes = fetch(section, position, USUAL_ENTRY_BYTES, buffer);
	uint64_t length = cursor_uint(&bytes, 4);
	bool wide = length == UINT32_MAX;
	size_t header = wide ? 12 : 4;

	if (wide)
		length = cursor_uint(&bytes, 8);
	if (!length || length > MIN(MAX_ENTRY_BYTES, section->bytes ? SIZE_MAX : section->binary->file_size))
		return false;
	if (length > cursor_left(&bytes)) {
		bytes = fetch(section, position, header + length, buffer);
		cursor_bytes(&bytes, header);
	}
	entry->position_bias = position + header - (uintptr_t)bytes.at;
	entry->next_position = position + header + length;
	entry->body = cursor_take(&bytes, length);

	if (section->is_debug_frame) {
		uint64_t id = cursor_uint(&entry->body, wide ? 8 : 4);

		entry->cie_position = id == UINT32_MAX ? NO_CIE : id;
	} else {
		uint64_t id = cursor_uint(&entry->body, 4);

		entry->cie_position = id ? position + header - id : NO_CIE;
	}
	return !entry->body.failed;
}

static bool read_augmentation(const struct frame_section *section, const char *letters, struct cursor data,
			      struct cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->address_encoding = cursor_uint(&data, 1);
		else if (*letters == 'L')
			cursor_uint(&data, 1);
		else if (*letters == 'P')
			read_encoded(&data, cursor_uint(&data, 1) & 0x0f, binary_word_size(section->binary),
				     0);
		else if (*letters == 'S')
			cie->common.signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') /* arm64's signing key and stack tagging */
			return false;
	}
	return !data.failed;
}

static bool load_cie(struct frame_section *section, uint64_t position)
{
	struct cie *cie = &section->cie;
	struct cfi_entry entry;

	if (cie->position == position)
		return true;
	*cie = (struct cie){ .position = NO_CIE };
	if (!read_entry(section, position, &section->cie_buffer, &entry) || entry.cie_position != NO_CIE)
		return false;

	struct cursor *body = &entry.body;
	uint64_t version = cursor_uint(body, 1);
	const char *letters = cursor_string(body);

	if (version >= 4)
		cursor_bytes(body, 2);
	cie->common.code_alignment = cursor_uleb(body);
	cie->common.data_alignment = cursor_sleb(body);
	cie->common.return_column = version == 1 ? cursor_uint(body, 1) : cursor_uleb(body);
	cie->has_augmentation_data = letters[0] == 'z';
	if (cie->has_augmentation_data) {
		if (!read_augmentation(section, letters + 1, cursor_take(body, cursor_uleb(body)), cie))
			return false;
	} else if (letters[0]) {
		return false;
	}
	if (body->failed)
		return false;
	cie->common.initial_instructions = *body;
	cie->position = position;
	return true;
}

static bool parse_fde(struct frame_section *section, struct cfi_entry entry, struct fde *fde)
{
	if (entry.cie_position == NO_CIE || !load_cie(section, entry.cie_position))
		return false;

	uint8_t encoding = section->cie.address_encoding;
	size_t word = binary_word_size(section->binary);

	*fde = section->cie.common;
	fde->start = read_encoded(&entry.body, encoding, word, entry.position_bias);
	fde->end = fde->start + read_encoded(&entry.body, encoding & 0x0f, word, 0);
	if (section->cie.has_augmentation_data)
		cursor_bytes(&entry.body, cursor_uleb(&entry.body));
	fde->instructions = entry.body;
	return !entry.body.failed && fde->start < fde->end;
}

static bool load_header_index(struct frame_section *section)
{
	const struct binary *binary = section->binary;
	uint64_t address = binary->eh_frame_hdr_address;
	uint8_t bytes[32];
	struct cursor header = cursor_over(bytes, binary_read(binary, address, bytes, sizeof(bytes)));
	uint8_t version = cursor_uint(&header, 1);
	uint8_t pointer_encoding = cursor_uint(&header, 1);
	uint8_t count_encoding = cursor_uint(&header, 1);
	uint8_t table_encoding = cursor_uint(&header, 1);

	read_encoded(&header, pointer_encoding, binary_word_size(section->binary), 0);
	uint64_t count = read_encoded(&header, count_encoding, binary_word_size(section->binary), 0);
	uint64_t limit = MIN(binary->eh_frame_hdr_size, binary->file_size);

	if (header.failed || version != 1 || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    !count || count > limit / sizeof(struct index_entry))
		return false;

	size_t size = count * sizeof(struct index_entry);

	section->index_address = address + (header.at - bytes);
	section->count = count;
	if (size <= MAX_LOADED_INDEX_BYTES && budget_claim(&kept, binary, size, &section->claim)) {
		section->index = g_malloc(size);
		section->count = binary_read(binary, section->index_address, section->index, size) /
				 sizeof(struct index_entry);
	}
	section->start_base = address;
	section->position_base = address;
	return true;
}

static int compare_starts(const void *left, const void *right)
{
	const struct index_entry *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

/*
 * A linker leaves the entries of the functions that it drops in .debug_frame, at address 0. gold, and lld
 * before version 11, add each function's offset in its section, which can put it in live code. Such an entry
 * is known by starting where a dropped one ended, but for padding. Entries of other sections may come
 * between.
 */
struct dropped_sections {
	uint64_t ends[MAX_INTERLEAVED_SECTIONS]; /* 0 where unused */
	size_t count;
};

static bool is_dropped(struct dropped_sections *dropped, const struct fde *fde)
{
	uint64_t alignment = MIN(fde->start & -fde->start, MAX_FUNCTION_ALIGNMENT);

	if (!fde->start) {
		dropped->ends[dropped->count++ % MAX_INTERLEAVED_SECTIONS] = fde->end;
		return true;
	}
	for (size_t i = 0; i < MAX_INTERLEAVED_SECTIONS; i++) {
		if (dropped->ends[i] && fde->start - dropped->ends[i] < alignment) {
			dropped->ends[i] = fde->end;
			return true;
		}
	}
	return false;
}

static void build_index(struct frame_section *section, const char *name)
{
	const struct binary *binary = section->binary;
	const struct binary_section *header = binary_section(binary, name);

	if (!header || !binary->segment_count)
		return;
	section->bytes =
		binary_load_section(binary, header, MIN(MAX_SECTION_BYTES, budget_room(&kept, binary)));
	if (!section->bytes ||
	    !budget_claim(&kept, binary, g_bytes_get_size(section->bytes), &section->claim)) {
		g_clear_pointer(&section->bytes, g_bytes_unref);
		return;
	}
	section->start_base = binary->segments[0].address;
	section->position_base = section->is_debug_frame ? 0 : header->address;

	GArray *index = g_array_new(FALSE, FALSE, sizeof(struct index_entry));
	struct dropped_sections dropped = { 0 };
	struct cfi_entry entry;
	struct fde fde;

	for (uint64_t at = section->position_base; read_entry(section, at, &section->fde_buffer, &entry);
	     at = entry.next_position) {
		if (!parse_fde(section, entry, &fde) || is_dropped(&dropped, &fde) ||
		    fde.start - section->start_base > INT32_MAX)
			continue;
		struct index_entry row = { fde.start - section->start_base, at - section->position_base };

		g_array_append_val(index, row);
	}
	g_array_sort(index, compare_starts);
	section->count = index->len;
	section->index = (struct index_entry *)g_array_free(index, FALSE);
}

static void frame_section_init(struct frame_section *section, const struct binary *binary,
			       bool is_debug_frame)
{
	*section = (struct frame_section){
		.binary = binary,
		.is_debug_frame = is_debug_frame,
		.cie.position = NO_CIE,
		.cie_buffer.bytes = g_byte_array_new(),
		.fde_buffer.bytes = g_byte_array_new(),
	};
}

static void frame_section_deinit(struct frame_section *section)
{
	g_clear_pointer(&section->bytes, g_bytes_unref);
	g_byte_array_unref(section->cie_buffer.bytes);
	g_byte_array_unref(section->fde_buffer.bytes);
	g_free(section->index);
	claim_release(&section->claim);
}

static struct index_entry index_at(const struct frame_section *section, size_t index)
{
	struct index_entry entry = { 0 };

	if (section->index)
		return section->index[index];
	binary_read(section->binary, section->index_address + index * sizeof(entry), &entry, sizeof(entry));
	return entry;
}

/* How many entries start at or below @address. */
static size_t entries_up_to(const struct frame_section *section, uint64_t address)
{
	int64_t wanted = (int64_t)(address - section->start_base);
	size_t low = 0, high = section->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index_at(section, middle).start <= wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool section_find(struct frame_section *section, uint64_t address, struct fde *fde)
{
	size_t below = entries_up_to(section, address);
	struct cfi_entry entry;

	return below &&
	       read_entry(section, section->position_base + index_at(section, below - 1).position,
			  &section->fde_buffer, &entry) &&
	       parse_fde(section, entry, fde) && address >= fde->start && address < fde->end;
}

static uint64_t section_next(const struct frame_section *section, uint64_t address)
{
	size_t below = entries_up_to(section, address);
	uint64_t next =
		below < section->count ? section->start_base + index_at(section, below).start : UINT64_MAX;

	/* A damaged index may be out of order, and callers loop on this. */
	return next > address ? next : UINT64_MAX;
}

static struct frame_section *debug_frame(struct fde_table *table)
{
	if (!table->debug_frame_loaded)
		build_index(&table->debug_frame, ".debug_frame");
	table->debug_frame_loaded = true;
	return &table->debug_frame;
}

struct fde_table *fde_table_create(const struct binary *binary)
{
	struct fde_table *table = g_new0(struct fde_table, 1);

	frame_section_init(&table->eh_frame, binary, false);
	frame_section_init(&table->debug_frame, binary, true);
	if (!load_header_index(&table->eh_frame))
		build_index(&table->eh_frame, ".eh_frame");
	return table;
}

void fde_table_destroy(struct fde_table *table)
{
	frame_section_deinit(&table->eh_frame);
	frame_section_deinit(&table->debug_frame);
	g_free(table);
}

bool fde_table_find(struct fde_table *table, uint64_t address, struct fde *fde)
{
	return section_find(&table->eh_frame, address, fde) || section_find(debug_frame(table), address, fde);
}

uint64_t fde_table_next(struct fde_table *table, uint64_t address)
{
	uint64_t in_eh_frame = section_next(&table->eh_frame, address);
	uint64_t in_debug_frame = section_next(debug_frame(table), address);

	return MIN(in_eh_frame, in_debug_frame);
}
