#include "arch/flow.h"

#include <glib.h>

#define MAX_INSTRUCTIONS 4096
/* The search for jumps has no early end in ordinary code, so it is kept short. */
#define MAX_INSTRUCTIONS_TO_A_JUMP 512
#define MAX_PENDING_PATHS 64
#define MAX_OFFSET (1 << 30)

struct flow {
	const struct code *code;
	GHashTable *visited;
	GArray *pending;
	size_t most_instructions;
};

struct value value_at_start(int reg)
{
	return (struct value){ .kind = VALUE_REGISTER, .reg = reg };
}

bool value_equal(struct value a, struct value b)
{
	return a.kind != VALUE_UNKNOWN && a.kind == b.kind && a.reg == b.reg && a.offset == b.offset &&
	       a.addend == b.addend;
}

struct value value_plus(struct value value, int64_t amount)
{
	if (value.kind == VALUE_LOADED)
		value.addend += amount;
	else
		value.offset += amount;
	return ABS(value.offset) < MAX_OFFSET && ABS(value.addend) < INT16_MAX ? value : UNKNOWN_VALUE;
}

struct value path_load(const struct code_path *path, struct value address)
{
	for (size_t i = 0; i < path->store_count; i++)
		if (value_equal(path->stores[i].address, address))
			return path->stores[i].value;
	/* Below the first stack pointer lies only what this path put there. */
	if (address.kind != VALUE_REGISTER || (address.reg == REGISTER_SP && address.offset < -RED_ZONE))
		return UNKNOWN_VALUE;
	address.kind = VALUE_LOADED;
	return address;
}

void path_store(struct code_path *path, struct value address, struct value value)
{
	size_t i = 0;

	while (i < path->store_count && !value_equal(path->stores[i].address, address))
		i++;
	if (address.kind == VALUE_UNKNOWN || i == MAX_STORES)
		return;
	path->stores[i].address = address;
	path->stores[i].value = value;
	path->store_count = MAX(path->store_count, i + 1);
}

bool path_has_called_at(const struct code_path *path, struct value sp)
{
	for (size_t i = 0; i < path->call_depths; i++)
		if (value_equal(path->called_at[i], sp))
			return true;
	return false;
}

void path_call(struct code_path *path)
{
	struct value sp = path->registers[REGISTER_SP];

	if (sp.kind != VALUE_UNKNOWN && !path_has_called_at(path, sp) && path->call_depths < MAX_CALL_DEPTHS)
		path->called_at[path->call_depths++] = sp;
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		if (reg != REGISTER_SP && !(arch_callee_saved & REGISTER_BIT(reg)))
			path->registers[reg] = UNKNOWN_VALUE;
}

void path_place_register(const struct code_path *path, int reg, struct value anchor, uint8_t *place,
			 int16_t *offset)
{
	struct value value = path->registers[reg];
	int64_t distance = value.offset - anchor.offset;

	*place = SAVED_NOWHERE;
	if (value_equal(value, value_at_start(reg))) {
		*place = SAVED_UNCHANGED;
	} else if (value.kind == VALUE_LOADED && !value.addend && anchor.kind == VALUE_REGISTER &&
		   value.reg == anchor.reg && value.offset < path->registers[REGISTER_SP].offset &&
		   ABS(distance) < INT16_MAX) {
		*place = SAVED_IN_FRAME;
		*offset = distance;
	}
}

static void flow_init(struct flow *flow, const struct code *code, uint64_t ip, bool after_call)
{
	struct code_path path = { .ip = ip, .highest_sp = value_at_start(REGISTER_SP) };

	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		path.registers[reg] = value_at_start(reg);
	if (after_call)
		path_call(&path);
	flow->code = code;
	flow->most_instructions = MAX_INSTRUCTIONS;
	flow->visited = g_hash_table_new(NULL, NULL);
	flow->pending = g_array_new(FALSE, FALSE, sizeof(path));
	g_array_append_val(flow->pending, path);
}

static void flow_deinit(struct flow *flow)
{
	g_hash_table_destroy(flow->visited);
	g_array_unref(flow->pending);
}

/* A stack pointer that is loaded from another register, as by `leave`, counts as higher. */
static void note_stack_pointer(struct code_path *path)
{
	struct value sp = path->registers[REGISTER_SP], highest = path->highest_sp;

	if (sp.kind != VALUE_UNKNOWN && (sp.kind != highest.kind || sp.reg != highest.reg ||
					 sp.offset + sp.addend > highest.offset + highest.addend)) {
		path->highest_sp = sp;
		path->raised_at = path->ip;
	}
}

/*
 * Follows paths, each instruction once, until one is about to return, jump indirectly or run @goal. Returns
 * false when no path is left.
 */
static bool flow_next_exit(struct flow *flow, uint64_t goal, struct code_path *path,
			   struct successor *successor)
{
	while (flow->pending->len) {
		*path = g_array_index(flow->pending, struct code_path, flow->pending->len - 1);
		g_array_set_size(flow->pending, flow->pending->len - 1);

		while (g_hash_table_size(flow->visited) < flow->most_instructions &&
		       g_hash_table_add(flow->visited, GSIZE_TO_POINTER(path->ip))) {
			if (path->ip == goal)
				return true;
			*successor = flow_run(flow->code, path);
			if (successor->kind == SUCCESSOR_DEAD_END)
				break;
			if (successor->kind != SUCCESSOR_GOES_ON)
				return true;
			note_stack_pointer(path);
			if (successor->other && flow->pending->len < MAX_PENDING_PATHS) {
				path->ip = successor->other;
				g_array_append_val(flow->pending, *path);
			}
			path->ip = successor->next;
		}
	}
	return false;
}

struct frame_evidence arch_read_frame(const struct code *code, uint64_t ip, bool interrupted)
{
	__attribute__((cleanup(flow_deinit))) struct flow flow;
	struct frame_evidence evidence = { .at_system_call = flow_is_system_call(code, ip) };
	struct successor exit = { 0 };
	struct code_path path;

	flow_init(&flow, code, ip, !interrupted);
	while (evidence.proven.kind == RULE_NONE && flow_next_exit(&flow, UINT64_MAX, &path, &exit)) {
		if (exit.kind == SUCCESSOR_LEAVES)
			evidence.proven = flow_rule_at_exit(&path);
		else if (evidence.possible.kind == RULE_NONE)
			evidence.possible = flow_rule_at_exit(&path);
	}
	if (evidence.proven.kind != RULE_NONE && path.raised_at) {
		evidence.frees_frame = true;
		evidence.freed_at = (int32_t)(path.raised_at - ip);
	}
	return evidence;
}

static bool has_same_cfa(const struct unwind_rule *a, const struct unwind_rule *b)
{
	return a->kind == b->kind && a->cfa_register == b->cfa_register && a->cfa_offset == b->cfa_offset &&
	       a->cfa_addend == b->cfa_addend;
}

/* A word of the frame itself is a variable, which unoptimised code jumps through. */
static bool is_continuation(struct value target, const struct unwind_rule *rule)
{
	int frame_register = rule->kind == RULE_FRAME_POINTER ? REGISTER_FP : rule->cfa_register;

	return target.kind == VALUE_LOADED && target.reg != REGISTER_SP && target.reg != frame_register &&
	       !(target.reg == REGISTER_FP && target.offset < 0);
}

/* A tail call frees the frame, and gives each callee-saved register back to the caller. */
static enum indirect_jumps classify_jump(const struct code_path *path, struct value target,
					 const struct unwind_rule *rule)
{
	struct unwind_rule as_tail_call = flow_rule_at_exit(path);

	if (!has_same_cfa(&as_tail_call, rule))
		return is_continuation(target, rule) ? JUMPS_TO_CONTINUATION : JUMPS_IN_FRAME;
	if (!is_continuation(target, rule) || !(arch_callee_saved & REGISTER_BIT(target.reg)))
		return JUMPS_NONE;

	struct value pointer = path->registers[target.reg];

	return pointer.kind == VALUE_REGISTER && pointer.reg == target.reg ? JUMPS_TO_CALLER : JUMPS_NONE;
}

enum indirect_jumps arch_find_indirect_jumps(const struct code *code, uint64_t ip, bool interrupted,
					     const struct unwind_rule *rule)
{
	__attribute__((cleanup(flow_deinit))) struct flow flow;
	enum indirect_jumps found = JUMPS_NONE;
	struct successor exit = { 0 };
	struct code_path path;

	flow_init(&flow, code, ip, !interrupted);
	flow.most_instructions = MAX_INSTRUCTIONS_TO_A_JUMP;
	while (found != JUMPS_TO_CALLER && flow_next_exit(&flow, UINT64_MAX, &path, &exit)) {
		enum indirect_jumps kind = exit.kind == SUCCESSOR_MAY_LEAVE
						   ? classify_jump(&path, exit.target, rule)
						   : JUMPS_NONE;

		found = MAX(found, kind);
	}
	return found;
}

bool arch_reaches_with_frame(const struct code *code, uint64_t function, uint64_t ip)
{
	__attribute__((cleanup(flow_deinit))) struct flow flow;
	struct successor exit;
	struct code_path path;

	flow_init(&flow, code, function, false);
	while (flow_next_exit(&flow, ip, &path, &exit))
		if (path.ip == ip)
			return flow_has_frame(&path);
	return false;
}
