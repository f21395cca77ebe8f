#include "collect/process/address_space.h"

#include "base/search.h"
#include "collect/process/file_table.h"

static struct mapping mapping_copy(const struct mapping *mapping)
{
	if (mapping->file)
		mapping->file->users++;
	g_ref_string_acquire(mapping->path);
	return *mapping;
}

static void mapping_clear(void *data)
{
	struct mapping *mapping = data;

	if (mapping->file)
		mapping->file->users--;
	g_ref_string_release(mapping->path);
}

void address_space_init(struct address_space *space)
{
	*space = (struct address_space){ .mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping)) };
	g_array_set_clear_func(space->mappings, mapping_clear);
}

void address_space_deinit(struct address_space *space)
{
	g_array_unref(space->mappings);
}

void address_space_clear(struct address_space *space)
{
	address_space_unmap(space, 0, UINT64_MAX);
}

void address_space_inherit(struct address_space *space, const struct address_space *parent)
{
	for (size_t i = 0; i < parent->mappings->len; i++) {
		struct mapping copy = mapping_copy(address_space_at(parent, i));

		copy.uploaded_since = 0;
		g_array_append_val(space->mappings, copy);
	}
}

/* The index of the first mapping that ends above @address. */
static size_t first_above(const struct address_space *space, uint64_t address)
{
	return COUNT_UP_TO((const struct mapping *)space->mappings->data, space->mappings->len, end, address);
}

struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	size_t index = first_above(space, address);

	if (index == space->mappings->len || address_space_at(space, index)->start > address)
		return NULL;
	return address_space_at(space, index);
}

/* Makes @address a boundary. Returns the index of the first mapping at or above it. */
static size_t split_at(struct address_space *space, uint64_t address)
{
	size_t index = first_above(space, address);

	if (index == space->mappings->len || address_space_at(space, index)->start >= address)
		return index;

	struct mapping *lower = address_space_at(space, index);
	struct mapping upper = mapping_copy(lower);

	upper.offset = mapping_file_offset(lower, address);
	upper.start = lower->end = address;
	g_array_insert_val(space->mappings, index + 1, upper);
	return index + 1;
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
	size_t first = split_at(space, start);
	size_t last = split_at(space, end);

	for (size_t i = first; i < last; i++)
		space->stale_in_kernel |= address_space_at(space, i)->uploaded_since != 0;
	g_array_remove_range(space->mappings, first, last - first);
}

/* Whether @known has the same code at all of @reported's addresses. An open file's inode is not reused. */
static bool still_holds(const struct mapping *known, const struct mapping *reported)
{
	const struct file_identity *a = &known->identity, *b = &reported->identity;

	if (known->kind != reported->kind || known->start > reported->start || known->end < reported->end)
		return false;
	return known->kind == MAPPING_GENERATED ||
	       (a->device == b->device && a->inode == b->inode &&
		mapping_file_offset(known, reported->start) == reported->offset && known->file &&
		binary_is_intact(known->file->binary));
}

void address_space_renew(struct address_space *space, struct address_space *fresh)
{
	for (size_t i = 0; i < fresh->mappings->len; i++) {
		struct mapping *mapping = address_space_at(fresh, i);
		const struct mapping *known = address_space_find(space, mapping->start);

		if (known && still_holds(known, mapping)) {
			struct mapping kept = mapping_copy(known);

			kept.offset = mapping->offset;
			kept.start = mapping->start;
			kept.end = mapping->end;
			mapping_clear(mapping);
			*mapping = kept;
		}
	}
	address_space_deinit(space);
	*space = *fresh;
	space->stale_in_kernel = true;
}

void address_space_set_start(struct address_space *space, uint64_t process_start)
{
	for (size_t i = 0; i < space->mappings->len; i++) {
		struct mapping *mapping = address_space_at(space, i);

		mapping->earliest = mapping->earliest ?: process_start;
	}
}

bool address_space_drop_recovered(struct address_space *space)
{
	bool any = false;

	for (size_t i = 0; i < space->mappings->len; i++) {
		struct mapping *mapping = address_space_at(space, i);

		if (mapping->file && mapping->file->has_recovered) {
			mapping->file->users--;
			mapping->file = NULL;
			any = space->stale_in_kernel = true;
		}
	}
	return any;
}

static enum mapping_kind kind_of(const char *path)
{
	static const char *const anonymous[] = { "//anon",    "[heap]",         "[stack", "[anon",
						 "/dev/zero", "/anon_hugepage", "/SYSV" };

	for (size_t i = 0; i < G_N_ELEMENTS(anonymous); i++)
		if (g_str_has_prefix(path, anonymous[i]))
			return MAPPING_GENERATED;
	if (!*path)
		return MAPPING_GENERATED;
	return g_str_equal(path, "[vdso]") ? MAPPING_VDSO : MAPPING_FILE;
}

/*
 * A JIT reports its whole area again each time that it grows or is made executable. What is there already
 * stays as it is, so that stacks which the kernel walked through it are not cut.
 */
static void fill_with_generated(struct address_space *space, const struct mapping *area)
{
	for (uint64_t at = area->start; at < area->end;) {
		size_t index = first_above(space, at);
		bool has_next = index < space->mappings->len;
		const struct mapping *next = has_next ? address_space_at(space, index) : NULL;

		if (has_next && next->start <= at && next->kind == MAPPING_GENERATED) {
			at = next->end;
			continue;
		}
		struct mapping piece = mapping_copy(area);

		piece.start = at;
		if (has_next)
			piece.end = MIN(area->end, next->start > at ? next->start : next->end);
		address_space_unmap(space, piece.start, piece.end);
		g_array_insert_val(space->mappings, first_above(space, at), piece);
		at = piece.end;
	}
}

void address_space_map(struct address_space *space, const struct task_event *event)
{
	size_t length = strlen(event->path);

	if (event->start >= event->end)
		return;
	if (g_str_has_suffix(event->path, DELETED_SUFFIX))
		length -= strlen(DELETED_SUFFIX);

	struct mapping mapping = {
		.start = event->start,
		.end = event->end,
		.offset = event->offset,
		.since = event->time,
		.earliest = event->from_proc ? 0 : event->time,
		.identity = event->file,
		.path = g_ref_string_new_len(event->path, (gssize)length),
		.kind = kind_of(event->path),
	};

	if (mapping.kind == MAPPING_GENERATED) {
		fill_with_generated(space, &mapping);
		mapping_clear(&mapping);
		return;
	}

	const struct mapping *replaced = address_space_find(space, mapping.start);

	/* mprotect reports code again that has not changed. */
	if (replaced && still_holds(replaced, &mapping)) {
		mapping_clear(&mapping);
		return;
	}
	mapping.replaces = replaced;
	mapping.unsettled = replaced && (replaced->uploaded_since || replaced->unsettled);
	address_space_unmap(space, mapping.start, mapping.end);
	g_array_insert_val(space->mappings, first_above(space, mapping.start), mapping);
}
