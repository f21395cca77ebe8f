/*
 * Runs arm64 instructions along a path (see flow.h). Those that make and free frames are followed exactly.
 * For the rest it is enough to know which register they may write, which the groups of the encoding tell.
 */
#include "arch/arm64_decode.h"
#include "arch/flow.h"

/* In most fields the stack pointer's number means the zero register. */
#define ZERO_REGISTER REGISTER_SP
#define BR_X17 0xd61f0220
/* stp x16, x30, [sp, #-16]! */
#define PLT_HEADER_PUSH 0xa9bf7bf0

static int destination(uint32_t word)
{
	return field(word, 0, 5);
}

static int first_source(uint32_t word)
{
	return field(word, 5, 5);
}

static int second_source(uint32_t word)
{
	return field(word, 16, 5);
}

static struct value get(const struct code_path *path, int reg)
{
	return reg == ZERO_REGISTER ? UNKNOWN_VALUE : path->registers[reg];
}

static void set(struct code_path *path, int reg, struct value value)
{
	if (reg != ZERO_REGISTER)
		path->registers[reg] = value;
}

static struct value constant(int64_t number)
{
	return value_plus((struct value){ .kind = VALUE_CONSTANT }, number);
}

/* add and sub, in the forms that can name the stack pointer. It is no destination if they set flags. */
static void add(struct code_path *path, uint32_t word, struct value amount)
{
	struct value sum = UNKNOWN_VALUE;

	if (field(word, 31, 1) && amount.kind == VALUE_CONSTANT)
		sum = value_plus(path->registers[first_source(word)],
				 field(word, 30, 1) ? -amount.offset : amount.offset);
	if (field(word, 29, 1))
		set(path, destination(word), sum);
	else
		path->registers[destination(word)] = sum;
}

/* The size of a large frame is put together by movz and movk. */
static struct value move_wide(struct value old, uint32_t word)
{
	int operation = field(word, 29, 2), shift = 16 * field(word, 21, 2);
	int64_t part = field(word, 5, 16);

	if (operation == 2 && shift <= 16)
		return constant(part << shift);
	if (operation == 3 && shift == 16 && old.kind == VALUE_CONSTANT && old.offset >= 0)
		return constant((old.offset & 0xffff) | part << shift);
	return UNKNOWN_VALUE;
}

static void compute_with_immediate(struct code_path *path, uint32_t word)
{
	int group = field(word, 23, 3), target = destination(word);

	if (group == 2)
		add(path, word, constant(field(word, 10, 12) << 12 * field(word, 22, 1)));
	else if (group == 5)
		set(path, target, move_wide(get(path, target), word));
	else if (group == 3 || (group == 4 && field(word, 29, 2) != 3)) /* addg; and, orr and eor */
		path->registers[target] = UNKNOWN_VALUE;
	else
		set(path, target, UNKNOWN_VALUE);
}

static void compute_with_registers(struct code_path *path, uint32_t word)
{
	struct value operand = get(path, second_source(word));
	bool signs_or_strips = (word & 0xffff8000) == 0xdac10000;
	bool extends_register = (word & 0x1fe00000) == 0x0b200000;
	bool only_sets_flags = (word & 0x1fe00000) == 0x1a400000;

	if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
		set(path, destination(word), operand);
	else if (extends_register) /* uxtx leaves it as it is */
		add(path, word, field(word, 10, 6) == 0x18 ? operand : UNKNOWN_VALUE);
	else if (!signs_or_strips && !only_sets_flags)
		set(path, destination(word), UNKNOWN_VALUE);
}

static void compute_with_vectors(struct code_path *path, uint32_t word)
{
	int conversion = field(word, 16, 3);
	bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
	bool reads_integer = conversion == 2 || conversion == 3 || conversion == 7;

	if ((converts && !reads_integer) || (word & 0xbfe0ec00) == 0x0e002c00) /* smov, umov */
		set(path, destination(word), UNKNOWN_VALUE);
}

/* addvl and addpl move the stack pointer by an amount that only the CPU knows. */
static void compute_with_scalable_vectors(struct code_path *path, uint32_t word)
{
	if ((word & 0xffa0f000) == 0x04205000)
		path->registers[destination(word)] = UNKNOWN_VALUE;
	else
		set(path, destination(word), UNKNOWN_VALUE);
}

/* A load or store with a constant offset. */
struct transfer {
	int registers[2];
	int count;
	bool loads;
	/* Otherwise it moves less than whole registers. */
	bool whole;
	int64_t offset;
	enum {
		MODE_OFFSET,
		MODE_POST_INDEX,
		MODE_PRE_INDEX = 3
	} mode;
};

/* A path has room for few stores, so it keeps only those that a rule could come from. */
static bool is_worth_keeping(int reg, struct value value)
{
	return reg == REGISTER_FP || reg == LINK_REGISTER || reg == REGISTER_BASE ||
	       (value.kind == VALUE_REGISTER && value.reg == REGISTER_SP);
}

static void run_transfer(struct code_path *path, uint32_t word, struct transfer transfer)
{
	struct value *base = &path->registers[first_source(word)];
	struct value moved = value_plus(*base, transfer.offset);
	struct value address = transfer.mode == MODE_POST_INDEX ? *base : moved;
	bool is_vector = field(word, 26, 1);

	for (int i = 0; i < transfer.count && !is_vector; i++, address = value_plus(address, 8)) {
		int reg = transfer.registers[i];

		if (transfer.loads)
			set(path, reg, transfer.whole ? path_load(path, address) : UNKNOWN_VALUE);
		else if (transfer.whole && is_worth_keeping(reg, get(path, reg)))
			path_store(path, address, get(path, reg));
	}
	if (transfer.mode == MODE_POST_INDEX || transfer.mode == MODE_PRE_INDEX)
		*base = moved;
}

static struct transfer decode_pair(uint32_t word)
{
	int size = field(word, 30, 2);
	bool loads = field(word, 22, 1), stores_tag = size == 1 && !loads;
	int bytes = field(word, 26, 1) ? 4 << size : stores_tag ? 16 : size == 2 ? 8 : 4;

	return (struct transfer){ .registers = { destination(word), field(word, 10, 5) },
				  .count = 2,
				  .loads = loads,
				  .whole = size == 2,
				  .offset = signed_field(word, 15, 7) * bytes,
				  .mode = field(word, 23, 2) };
}

static struct transfer decode_single(uint32_t word)
{
	int size = field(word, 30, 2), operation = field(word, 22, 2);
	bool is_scaled = field(word, 24, 1), prefetches = size == 3 && operation == 2;

	return (struct transfer){ .registers = { destination(word) },
				  .count = !prefetches,
				  .loads = operation,
				  .whole = size == 3,
				  .offset =
					  is_scaled ? field(word, 10, 12) << size : signed_field(word, 12, 9),
				  .mode = is_scaled ? MODE_OFFSET : field(word, 10, 2) };
}

static void access_memory(struct code_path *path, uint32_t word)
{
	int group = field(word, 28, 2);
	bool is_vector = field(word, 26, 1), has_index = !field(word, 24, 1) && field(word, 21, 1);

	if (group == 2) {
		run_transfer(path, word, decode_pair(word));
	} else if (group == 3 && !has_index) {
		run_transfer(path, word, decode_single(word));
	} else if (group == 0 && is_vector) {
		if (field(word, 23, 1)) /* ld1, st1 and the like, which advance their base */
			path->registers[first_source(word)] = UNKNOWN_VALUE;
	} else if (!is_vector) {
		bool is_indexed_store = group == 3 && field(word, 10, 2) == 2 && !field(word, 22, 2);

		if (!is_indexed_store)
			set(path, destination(word), UNKNOWN_VALUE);
		if (group == 0) { /* exclusive accesses have a status, and may have a pair */
			set(path, second_source(word), UNKNOWN_VALUE);
			set(path, field(word, 10, 5), UNKNOWN_VALUE);
		} else if (group == 1 && field(word, 24, 1) &&
			   field(word, 10, 1)) { /* stg, which may advance */
			path->registers[first_source(word)] = UNKNOWN_VALUE;
		}
	}
}

/* A PLT stub ends in add x16, x16, #N; perhaps autia1716; and br x17. */
static bool ends_plt_stub(const struct code *code, uint64_t ip)
{
	uint64_t sum = ip - (is_hint(fetch(code, ip - 4)) ? 8 : 4);

	return fetch(code, ip) == BR_X17 && (fetch(code, sum) & 0xffc003ff) == 0x91000210;
}

static struct successor leave_plt_stub(const struct code *code, struct code_path *path)
{
	/* Every lazy PLT stub goes through a header that pushes two words, which the loader pops. */
	if (fetch(code, path->ip - 16) == PLT_HEADER_PUSH)
		path->registers[REGISTER_SP] = value_plus(path->registers[REGISTER_SP], 16);
	return (struct successor){ .kind = SUCCESSOR_LEAVES };
}

static struct successor branch(const struct code *code, struct code_path *path, uint32_t word)
{
	struct successor successor = { .kind = SUCCESSOR_GOES_ON, .next = path->ip + 4 };

	if (is_direct_call(word) || is_indirect_call(word)) {
		path_call(path);
	} else if (is_return(word)) {
		/* retaa and retab have no register field. */
		if (!field(word, 11, 1))
			path->registers[LINK_REGISTER] = get(path, first_source(word));
		successor.kind = SUCCESSOR_LEAVES;
	} else if (is_indirect_jump(word)) {
		if (ends_plt_stub(code, path->ip))
			return leave_plt_stub(code, path);
		successor.kind = ends_lazy_binding(code, path->ip) ? SUCCESSOR_LEAVES : SUCCESSOR_MAY_LEAVE;
		successor.target = get(path, first_source(word));
	} else if (word >> 26 == 0x05) { /* b */
		successor.next = path->ip + 4 * signed_field(word, 0, 26);
	} else if (word >> 24 == 0x54 || field(word, 25, 6) == 0x1a) { /* b.cond, cbz, cbnz */
		successor.other = path->ip + 4 * signed_field(word, 5, 19);
	} else if (field(word, 25, 6) == 0x1b) { /* tbz, tbnz */
		successor.other = path->ip + 4 * signed_field(word, 5, 14);
	} else if (word == SVC) {
		set(path, 0, UNKNOWN_VALUE);
	} else if (word >> 22 != 0x354) { /* no system instruction: brk and the like */
		successor.kind = SUCCESSOR_DEAD_END;
	} else if (field(word, 21, 1)) { /* mrs */
		set(path, destination(word), UNKNOWN_VALUE);
	}
	return successor;
}

struct successor flow_run(const struct code *code, struct code_path *path)
{
	uint32_t word = fetch(code, path->ip);
	int group = field(word, 25, 4);

	if ((group & 0xe) == 0xa)
		return branch(code, path, word);
	if ((group & 0xe) == 0x8)
		compute_with_immediate(path, word);
	else if ((group & 0x5) == 0x4)
		access_memory(path, word);
	else if ((group & 0x7) == 0x5)
		compute_with_registers(path, word);
	else if ((group & 0x7) == 0x7)
		compute_with_vectors(path, word);
	else if (group == 0x2)
		compute_with_scalable_vectors(path, word);
	else
		return (struct successor){ .kind = SUCCESSOR_DEAD_END };
	return (struct successor){ .kind = SUCCESSOR_GOES_ON, .next = path->ip + 4 };
}

/*
 * The return address is in x30. A path that has fallen past a call that never returns, into the next
 * function, has lost it, and gives no rule.
 */
struct unwind_rule flow_rule_at_exit(const struct code_path *path)
{
	struct value cfa = path->registers[REGISTER_SP], link = path->registers[LINK_REGISTER], anchor = cfa;
	struct unwind_rule rule = { .kind = RULE_OFFSET, .cfa_register = cfa.reg, .cfa_offset = cfa.offset };

	if (cfa.kind != VALUE_REGISTER || (cfa.reg == REGISTER_SP && cfa.offset < 0))
		return (struct unwind_rule){ .kind = RULE_NONE };
	if (value_equal(link, value_at_start(link.reg))) {
		rule.return_register = link.reg;
	} else if (link.kind == VALUE_LOADED && !link.addend && link.reg == cfa.reg &&
		   link.offset < cfa.offset) {
		rule.return_register = RETURN_IN_FRAME;
		rule.return_offset = link.offset - cfa.offset;
		anchor.offset = link.offset;
	} else {
		return (struct unwind_rule){ .kind = RULE_NONE };
	}
	path_place_register(path, REGISTER_FP, anchor, &rule.fp_place, &rule.fp_offset);
	path_place_register(path, REGISTER_BASE, anchor, &rule.base_place, &rule.base_offset);
	return rule;
}

bool flow_has_frame(const struct code_path *path)
{
	struct value record = path->registers[REGISTER_FP];

	return value_equal(path_load(path, record), value_at_start(REGISTER_FP)) &&
	       value_equal(path_load(path, value_plus(record, 8)), value_at_start(LINK_REGISTER));
}

bool flow_is_system_call(const struct code *code, uint64_t ip)
{
	return fetch(code, ip) == SVC;
}
