#include "collect/runtime/ruby/interpreter.h"

#include "binary/dynamic.h"
#include "binary/fde.h"

/* The loop has 17 to 24 KB on x86-64, and vm_exec() 3 KB at most. */
#define LEAST_LOOP_BYTES (10 << 10)
#define MAX_CALLEES 64

struct function_copy {
	struct code code;
	struct code_range range;
	uint8_t bytes[LEAST_LOOP_BYTES];
};

static size_t read_copy(const struct code *code, uint64_t address, void *buffer, size_t size)
{
	const struct function_copy *copy = (const struct function_copy *)code;
	uint64_t offset = address - copy->range.start;

	if (offset >= copy->range.size)
		return 0;
	size = MIN(size, copy->range.size - offset);
	memcpy(buffer, copy->bytes + offset, size);
	return size;
}

/* It is empty unless a function starts at @address. */
static struct code_range function_at(struct fde_table *table, uint64_t address)
{
	struct fde fde;

	if (!fde_table_find(table, address, &fde) || fde.start != address)
		return (struct code_range){ 0 };
	return (struct code_range){ fde.start, fde.end - fde.start };
}

/* Lists the functions that @caller calls or jumps to by their addresses. Returns how many. */
static size_t list_callees(const struct binary *binary, struct fde_table *table, struct code_range caller,
			   struct code_range *callees)
{
	g_autofree struct function_copy *copy = g_new(struct function_copy, 1);
	size_t count = 0;

	if (caller.size > sizeof(copy->bytes))
		return 0;
	copy->code.read = read_copy;
	copy->range = (struct code_range){ caller.start,
					   binary_read(binary, caller.start, copy->bytes, caller.size) };
	for (uint64_t at = caller.start; at - caller.start < copy->range.size && count < MAX_CALLEES;) {
		uint64_t target = arch_read_branch(&copy->code, &at);

		if (target && target - caller.start >= caller.size) {
			callees[count] = function_at(table, target);
			count += callees[count].size > 0;
		}
	}
	return count;
}

static struct code_range find_loop(const struct binary *binary, struct fde_table *table,
				   struct code_range run)
{
	struct code_range callees[MAX_CALLEES], loop = { 0 };
	size_t count = list_callees(binary, table, run, callees);

	for (size_t i = 0; i < count; i++)
		if (callees[i].size >= MAX(loop.size, LEAST_LOOP_BYTES))
			loop = callees[i];
	return loop;
}

bool ruby_interpreter_find(const struct binary *binary, struct code_range *run, struct code_range *loop)
{
	g_autoptr(FdeTable) table = fde_table_create(binary);
	struct code_range candidates[MAX_CALLEES];
	struct exported_symbol symbol;
	size_t count = 0;

	/* An exported function may be called through the PLT. */
	if (dynamic_symbol_find(binary, "rb_vm_exec", &symbol))
		candidates[count++] = function_at(table, symbol.address);
	else if (dynamic_symbol_find(binary, "rb_iseq_eval", &symbol))
		count = list_callees(binary, table, function_at(table, symbol.address), candidates);
	*run = *loop = (struct code_range){ 0 };
	for (size_t i = 0; i < count; i++) {
		struct code_range found = find_loop(binary, table, candidates[i]);

		if (found.size > loop->size) {
			*run = candidates[i];
			*loop = found;
		}
	}
	return loop->size;
}
