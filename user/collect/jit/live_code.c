#include "collect/jit/live_code.h"

#include <elf.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/hash.h"
#include "collect/process/procfs.h"

#define LOOK_INTERVAL_NS (20 * NS_PER_MS)

#define PAGE_BYTES 4096
#define WORD_BYTES 8
#define PAGE_WORDS (PAGE_BYTES / WORD_BYTES)
/* These hold 16 MiB of sampled code. Further pages are not watched. */
#define MAX_PAGES 4096
#define INT3_FILLER UINT64_C(0xcccccccccccccccc)
/* The digest of a word that holds no code yet. Filling it replaces nothing. */
#define UNUSED_WORD 0

struct watched_page {
	uint64_t read_at;
	uint32_t digests[PAGE_WORDS];
	/* For each word; NULL until one has changed. */
	uint64_t *changed_at;
};

struct executable_range {
	uint64_t start;
	uint64_t end;
};

void live_code_deinit(struct live_code *live)
{
	g_clear_pointer(&live->executable, g_array_unref);
	g_clear_pointer(&live->pages, g_hash_table_unref);
}

static void add_range(const struct task_event *event, void *ranges)
{
	g_array_append_vals(ranges, &(struct executable_range){ event->start, event->end }, 1);
}

/* The ranges are in order, and code may span several that touch. */
static bool is_executable(const GArray *ranges, uint64_t start, uint64_t end)
{
	for (size_t i = 0; ranges && i < ranges->len; i++) {
		const struct executable_range *range = &g_array_index(ranges, struct executable_range, i);

		if (range->start <= start && start < range->end)
			start = range->end;
	}
	return start >= end;
}

GBytes *live_code_read(struct live_code *live, uint64_t start, uint64_t size)
{
	if (!live->pid)
		return NULL;
	if (monotonic_ns() - live->looked_at >= LOOK_INTERVAL_NS) {
		g_clear_pointer(&live->executable, g_array_unref);
		live->executable = g_array_new(FALSE, FALSE, sizeof(struct executable_range));
		procfs_read_mappings(live->io, live->pid, true, add_range, live->executable);
		live->looked_at = monotonic_ns();
	}

	g_autofree void *bytes = g_malloc(size);

	if (!is_executable(live->executable, start, start + size) ||
	    !process_memory_read(live->io, live->pid, start, bytes, size))
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

static void page_destroy(void *page)
{
	g_free(((struct watched_page *)page)->changed_at);
	g_free(page);
}

/* It does not decode, so it may also clear bytes that only look like a jump's. */
static void clear_x86_jump_targets(uint8_t *code, size_t size)
{
	for (size_t at = 0; at + 5 <= size; at++) {
		if (code[at] == 0xe9 || (at && code[at - 1] == 0x0f && (code[at] & 0xf0) == 0x80)) {
			memset(code + at + 1, 0, 4);
			at += 4;
		}
	}
}

static void clear_arm64_jump_targets(uint8_t *code, size_t size)
{
	for (size_t at = 0; at + 4 <= size; at += 4) {
		if ((code[at + 3] & 0xfc) == 0x14) { /* B */
			memset(code + at, 0, 3);
			code[at + 3] = 0x14;
		} else if (code[at + 3] == 0x54) { /* B.cond */
			code[at] &= 0x1f;
			code[at + 1] = code[at + 2] = 0;
		}
	}
}

/* The result is to be freed. */
static void *without_jump_targets(GBytes *code)
{
	size_t size = g_bytes_get_size(code);
	uint8_t *copy = g_memdup2(g_bytes_get_data(code, NULL), size);

	if (arch_elf_machine == EM_X86_64)
		clear_x86_jump_targets(copy, size);
	else
		clear_arm64_jump_targets(copy, size);
	return copy;
}

bool is_same_code(GBytes *a, GBytes *b)
{
	g_autofree void *left = without_jump_targets(a), *right = without_jump_targets(b);

	return g_bytes_get_size(a) == g_bytes_get_size(b) && !memcmp(left, right, g_bytes_get_size(a));
}

static uint32_t digest(uint64_t word)
{
	if (!word || word == INT3_FILLER)
		return UNUSED_WORD;
	return (word ^ word >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32 | 1;
}

static void read_page(struct live_code *live, struct watched_page *page, uint64_t address)
{
	page->read_at = monotonic_ns();

	g_autoptr(GBytes) bytes = live_code_read(live, address, PAGE_BYTES);
	g_autofree uint64_t *words = bytes ? without_jump_targets(bytes) : NULL;
	uint64_t now = monotonic_ns();

	for (size_t i = 0; words && i < PAGE_WORDS; i++) {
		uint32_t before = page->digests[i];

		page->digests[i] = digest(words[i]);
		if (before == UNUSED_WORD || before == page->digests[i])
			continue;
		page->changed_at = page->changed_at ?: g_new0(uint64_t, PAGE_WORDS);
		page->changed_at[i] = now;
	}
}

static const struct watched_page *page_at(struct live_code *live, uint64_t address, uint64_t time)
{
	struct watched_page *page = g_hash_table_lookup(live->pages, GSIZE_TO_POINTER(address));

	if (!page && live->pid && g_hash_table_size(live->pages) < MAX_PAGES) {
		page = g_new0(struct watched_page, 1);
		g_hash_table_insert(live->pages, GSIZE_TO_POINTER(address), page);
	}
	if (page && page->read_at <= time)
		read_page(live, page, address);
	return page;
}

uint64_t live_code_last_change(struct live_code *live, uint64_t start, uint64_t end, uint64_t time)
{
	uint64_t last = 0;

	if (!live->pages)
		live->pages = g_hash_table_new_full(hash_number, NULL, NULL, page_destroy);
	for (uint64_t word = start / WORD_BYTES + !!(start % WORD_BYTES); word < end / WORD_BYTES;) {
		uint64_t first = word - word % PAGE_WORDS, stop = MIN(first + PAGE_WORDS, end / WORD_BYTES);
		const struct watched_page *page = page_at(live, first * WORD_BYTES, time);

		for (; page && page->changed_at && word < stop; word++)
			last = MAX(last, page->changed_at[word - first]);
		word = stop;
	}
	return last;
}
