#include "collect/unwind/file_rules.h"

#include "arch/arch.h"
#include "binary/function_bounds.h"
#include "binary/gopclntab.h"
#include "collect/unwind/cfi_row.h"
#include "rule_cache.h"

/* A signal trampoline's FDE may begin with a no-op, for unwinders that look just before a return address. */
#define MAX_TRAMPOLINE_PADDING 4
/* How far back a page's rules are searched for one to share. */
#define SHARED_RULE_REACH 64
/* libgcc's functions that call __builtin_eh_return have about 1,000 bytes. */
#define MAX_EH_RETURN_FUNCTION_BYTES 4096
#define WORK_PER_DECODED_BYTE 16

const struct unwind_rule dead_end_rule = { .kind = RULE_OFFSET,
					   .cfa_register = REGISTER_COUNT,
					   .fp_place = SAVED_NOWHERE };

struct file_rules {
	struct code code; /* first, so that read_code() can find the rest */
	const struct binary *binary;
	struct fde_table *fdes;
	struct go_table *go;
	uint64_t entry_stub_size;
	uint64_t work;
	/* The latest function that calls __builtin_eh_return, and what arch_mark_eh_return() said of it. */
	uint64_t eh_return_start;
	bool *eh_return_marks;
	struct bounds_table *functions; /* NULL until it is needed, which in most files is never */
};

struct page {
	uint32_t row_count;
	uint32_t rule_count;
	struct {
		uint16_t offset;
		uint16_t rule;
	} rows[RULE_PAGE_BYTES];
	struct unwind_rule rules[RULE_PAGE_BYTES];
	/* Added to an ELF address, this gives its offset in the page. */
	uint64_t bias;
};

static size_t read_code(const struct code *code, uint64_t address, void *buffer, size_t size)
{
	return binary_read(((const struct file_rules *)code)->binary, address, buffer, size);
}

static bool is_native(const struct binary *binary)
{
	return binary->machine == arch_elf_machine && binary->is_64_bit;
}

struct file_rules *file_rules_create(const struct binary *binary)
{
	struct file_rules *rules = g_new0(struct file_rules, 1);

	rules->code.read = read_code;
	rules->binary = binary;
	rules->fdes = fde_table_create(binary);
	rules->go = go_table_create(binary);
	if (binary->entry)
		rules->entry_stub_size =
			arch_entry_stub_size(&rules->code, binary->entry, binary->is_program);
	return rules;
}

void file_rules_destroy(struct file_rules *rules)
{
	fde_table_destroy(rules->fdes);
	g_clear_pointer(&rules->go, go_table_destroy);
	g_clear_pointer(&rules->functions, bounds_table_destroy);
	g_free(rules->eh_return_marks);
	g_free(rules);
}

bool file_rules_may_skip(const struct file_rules *rules)
{
	return rules->go;
}

uint64_t file_rules_take_work(struct file_rules *rules)
{
	uint64_t work = rules->work;

	rules->work = 0;
	return work;
}

static bool find_fde(struct file_rules *rules, uint64_t address, struct fde *fde)
{
	bool is_loader = rules->entry_stub_size && !rules->binary->is_program;

	if (!fde_table_find(rules->fdes, address, fde) ||
	    (is_loader && arch_misstates_frame(&rules->code, fde->end)))
		return false;
	rules->work += cursor_left(&fde->initial_instructions) + cursor_left(&fde->instructions);
	return true;
}

static uint32_t add_rule(struct page *page, const struct unwind_rule *rule)
{
	for (uint32_t back = 1; back <= MIN(page->rule_count, SHARED_RULE_REACH); back++)
		if (memcmp(&page->rules[page->rule_count - back], rule, sizeof(*rule)) == 0)
			return page->rule_count - back;
	page->rules[page->rule_count] = *rule;
	return page->rule_count++;
}

/* Rows come in strictly rising order, so a page has room for all of them. */
static void add_row(struct page *page, uint64_t address, struct unwind_rule rule)
{
	uint32_t index = add_rule(page, &rule);

	if (page->row_count && page->rows[page->row_count - 1].rule == index)
		return;
	page->rows[page->row_count].offset = address + page->bias;
	page->rows[page->row_count++].rule = index;
}

static void add_kind(struct page *page, uint64_t address, enum rule_kind kind)
{
	add_row(page, address, (struct unwind_rule){ .kind = kind });
}

static bool is_signal_trampoline(const struct file_rules *rules, const struct fde *fde)
{
	for (int padding = 0; fde->signal_frame && padding <= MAX_TRAMPOLINE_PADDING; padding++)
		if (arch_is_signal_return(&rules->code, fde->start + padding))
			return true;
	return false;
}

/* Whether the row gives a false caller at @address: see arch/eh_return.c. That holds at least up to @end. */
static bool is_overwritten(struct file_rules *rules, const struct cfi_table *table, uint64_t address,
			   uint64_t *end)
{
	uint64_t start = table->fde.start, size = table->fde.end - start;
	/* On arm64 the last rows no longer show what kind of function it is. */
	bool is_known = rules->eh_return_marks && rules->eh_return_start == start;

	if (size > MAX_EH_RETURN_FUNCTION_BYTES || !(is_known || cfi_row_has_eh_return(table)))
		return false;
	if (!is_known) {
		g_free(rules->eh_return_marks);
		rules->eh_return_marks = g_new0(bool, MAX_EH_RETURN_FUNCTION_BYTES);
		rules->eh_return_start = start;
		arch_mark_eh_return(&rules->code, start, size, rules->eh_return_marks);
		rules->work += size * WORK_PER_DECODED_BYTE;
	}
	*end = address + 1;
	return rules->eh_return_marks[address - start];
}

static void add_function(struct file_rules *rules, struct page *page, const struct fde *fde, uint64_t address,
			 uint64_t end)
{
	struct cfi_table table;
	bool readable = cfi_seek(&table, fde, address);

	while (readable && address < end) {
		uint64_t next;
		struct unwind_rule rule = cfi_row_compile(&table, address, &next);

		add_row(page, address, is_overwritten(rules, &table, address, &next) ? dead_end_rule : rule);
		address = next;
		if (address == table.end)
			readable = cfi_next(&table);
	}
	if (address < end)
		add_kind(page, address, RULE_NONE);
}

/* mcall and morestack leave a goroutine for its thread's own stack, on which they are the first frame. */
static bool is_go_root(const struct go_table *table, const struct go_function *function)
{
	static const char *const roots[] = { "runtime.goexit", "runtime.mstart",    "runtime.rt0_go",
					     "runtime.mcall",  "runtime.morestack", NULL };

	if (!function->id && !(function->flags & GO_TOPFRAME))
		return false;

	g_autofree char *name = go_table_name(table, function);

	return name && g_strv_contains(roots, name);
}

static bool makes_frame(const struct go_table *table, const struct go_function *function)
{
	struct go_frame first;

	return go_table_frame(table, function, function->start, &first) && first.end < function->end;
}

/*
 * The rule at @address in @function, which holds up to @end. It comes from the frame sizes in Go's own
 * tables. Unlike Go's frame pointers, these are exact in prologues and in leaves that have no frame.
 */
static struct unwind_rule go_rule(const struct go_table *table, const struct go_function *function,
				  const struct code *code, uint64_t address, uint64_t *end)
{
	struct go_frame frame;

	*end = function->end;
	if (is_go_root(table, function))
		return (struct unwind_rule){ .kind = RULE_ROOT };
	if ((function->flags & GO_ASSEMBLY) && arch_is_signal_return(code, function->start))
		return (struct unwind_rule){ .kind = RULE_SIGNAL };
	if (!go_table_frame(table, function, address, &frame) || frame.size > INT32_MAX / 2)
		return (struct unwind_rule){ .kind = RULE_NONE };
	*end = MIN(*end, frame.end);
	if (!(function->flags & GO_SPWRITE) || (!frame.size && makes_frame(table, function)))
		return arch_go_rule(frame.size);

	/*
	 * The function switches stacks, so only the frame pointer leads back. Before Go 1.21 a function
	 * without a frame leaves its caller's frame pointer in the register.
	 */
	struct unwind_rule rule = arch_frame_record_rule;

	rule.flags = frame.size ? 0 : RULE_SKIPS_CALLER;
	return rule;
}

/* Adds the rows of the function, or the gap between functions, at @address. Returns where that ends. */
static uint64_t add_stretch(struct file_rules *rules, struct page *page, uint64_t address, uint64_t end)
{
	uint64_t entry = rules->binary->entry;
	struct go_function function;
	struct fde fde;

	if (rules->go && go_table_find(rules->go, address, &function)) {
		uint64_t next;

		add_row(page, address, go_rule(rules->go, &function, &rules->code, address, &next));
		return CLAMP(next, address + 1, end);
	}
	if (rules->go)
		end = MIN(end, MAX(go_table_next(rules->go, address), address + 1));
	if (find_fde(rules, address, &fde)) {
		end = MIN(end, fde.end);
		if (is_signal_trampoline(rules, &fde))
			add_kind(page, address, RULE_SIGNAL);
		else if (address - entry < rules->entry_stub_size && fde.start == entry)
			add_kind(page, address, RULE_ROOT);
		else
			add_function(rules, page, &fde, address, end);
		return end;
	}

	uint64_t next_function = fde_table_next(rules->fdes, address);

	end = MIN(end, next_function);
	if (address - entry < rules->entry_stub_size) {
		add_kind(page, address, RULE_ROOT);
		return MIN(end, entry + rules->entry_stub_size);
	}
	add_kind(page, address, RULE_NONE);
	return entry > address ? MIN(end, entry) : end;
}

/* The executable segment with the first code at or above @offset. Several segments may share a page. */
static const struct binary_segment *code_from(const struct binary *binary, uint64_t offset)
{
	const struct binary_segment *first = NULL;

	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct binary_segment *segment = &binary->segments[i];

		if (segment->executable && segment->size && segment->offset + segment->size > offset &&
		    segment->size <= binary->file_size && segment->address < INT64_MAX &&
		    (!first || segment->offset < first->offset))
			first = segment;
	}
	return first;
}

static void fill_page(struct file_rules *rules, struct page *page, uint64_t start)
{
	for (uint64_t offset = start, page_end = start + RULE_PAGE_BYTES; offset < page_end;) {
		const struct binary_segment *segment = code_from(rules->binary, offset);

		if (!segment || segment->offset > offset) {
			page->bias = -start;
			add_kind(page, offset, RULE_NONE);
			offset = segment ? segment->offset : page_end;
			continue;
		}
		uint64_t shift = segment->address - segment->offset;
		uint64_t end = MIN(page_end, segment->offset + segment->size);

		page->bias = -(start + shift);
		for (uint64_t address = offset + shift; address < end + shift;)
			address = add_stretch(rules, page, address, end + shift);
		offset = end;
	}
}

uint32_t file_rules_compile_page(struct file_rules *rules, uint64_t file_offset, GArray *words)
{
	struct page page;

	page.row_count = page.rule_count = 0;
	fill_page(rules, &page, file_offset - file_offset % RULE_PAGE_BYTES);
	if (!is_native(rules->binary) || !binary_is_intact(rules->binary)) {
		page.row_count = page.rule_count = page.bias = 0;
		add_kind(&page, 0, RULE_NONE);
	}

	g_array_set_size(words, page.row_count);
	for (uint32_t i = 0; i < page.row_count; i++)
		g_array_index(words, uint32_t, i) =
			RULE_ROW(page.rows[i].offset,
				 page.row_count + page.rows[i].rule * WORDS_OF(struct unwind_rule));
	g_array_append_vals(words, page.rules, page.rule_count * WORDS_OF(struct unwind_rule));
	return page.row_count;
}

bool file_rules_seek(struct file_rules *rules, uint64_t file_offset, struct cfi_table *table)
{
	uint64_t address, end;
	struct fde fde;

	return is_native(rules->binary) && binary_address_of(rules->binary, file_offset, &address) &&
	       find_fde(rules, address, &fde) && cfi_seek(table, &fde, address) &&
	       !is_overwritten(rules, table, address, &end) && binary_is_intact(rules->binary);
}

enum function_relation file_rules_compare_functions(struct file_rules *rules, uint64_t file_offset,
						    uint64_t other_offset)
{
	uint64_t address, other;

	if (!is_native(rules->binary) || !binary_address_of(rules->binary, file_offset, &address) ||
	    !binary_address_of(rules->binary, other_offset, &other))
		return FUNCTION_UNKNOWN;
	if (!rules->functions)
		rules->functions = bounds_table_create(rules->binary);
	struct function_bounds bounds = bounds_table_find(rules->functions, address);

	if (!bounds.size || bounds.is_cold_part)
		return FUNCTION_UNKNOWN;
	return other - bounds.start < bounds.size ? FUNCTION_SAME : FUNCTION_OTHER;
}
