#include "collect/unwind/unwinder.h"

#include "collect/unwind/cfi_row.h"
#include "collect/unwind/file_rules.h"
#include "collect/unwind/fixed_frames.h"
#include "collect/unwind/inference.h"
#include "collect/unwind/map_updater.h"

struct unwinder {
	struct process_code code;
	struct map_updater *map_updater;
	struct block_store *rules;
	const uint32_t *rule_arena;
	GArray *page_words;
	struct user_stack *stack;
	/* The parts of a tall stack that came ahead of their sample. */
	GPtrArray *outer_copies;
	uint64_t outer_time;
	uint32_t outer_tid;
	struct inference inference;
};

static const struct unwind_rule no_rule = { .kind = RULE_NONE };

struct unwinder *unwinder_create(struct file_table *files, struct arena processes, struct arena rules,
				 const struct runtime_hooks *runtimes, const struct walker_loader *walkers)
{
	struct unwinder *unwinder = g_new0(struct unwinder, 1);

	process_code_init(&unwinder->code, files, runtimes);
	unwinder->code.walkers = walkers;
	unwinder->map_updater = map_updater_create(processes, rules.index_fd >= 0);
	unwinder->rules = block_store_create(rules);
	unwinder->rule_arena = rules.words;
	unwinder->page_words = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	unwinder->outer_copies = g_ptr_array_new_with_free_func(g_free);
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	g_ptr_array_unref(unwinder->outer_copies);
	g_array_unref(unwinder->page_words);
	block_store_destroy(unwinder->rules);
	map_updater_destroy(unwinder->map_updater);
	process_code_deinit(&unwinder->code);
	g_free(unwinder);
}

void unwinder_keep_files_in(struct unwinder *unwinder, struct known_files *known)
{
	unwinder->code.known_files = known;
}

void unwinder_forget(struct open_file *file)
{
	g_clear_pointer(&file->rules, file_rules_destroy);
}

static bool is_of_open_file(const void *ids, uint64_t key)
{
	return g_hash_table_contains((GHashTable *)ids, GUINT_TO_POINTER(rule_key_file(key)));
}

void unwinder_sweep(struct unwinder *unwinder, const struct process_table *processes)
{
	const GPtrArray *files = unwinder->code.files->files;
	g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < files->len; i++)
		g_hash_table_add(ids, GUINT_TO_POINTER(((const struct open_file *)files->pdata[i])->id));
	block_store_sweep(unwinder->rules, is_of_open_file, ids);
	map_updater_sweep(unwinder->map_updater, processes);
}

static struct file_rules *rules_of(struct open_file *file)
{
	if (!file->rules)
		file->rules = file_rules_create(file->binary);
	return file->rules;
}

/* Looks in the arena that the kernel uses, and first uploads the rules of that page if they are missing. */
static struct unwind_rule find_rule(struct unwinder *unwinder, const struct mapping *mapping,
				    uint64_t address)
{
	if (!mapping_has_rules(mapping))
		return no_rule;

	uint64_t offset = mapping_file_offset(mapping, address);
	uint64_t page_key = rule_page_key(mapping->file->id, offset);
	const struct block *block = block_store_find(unwinder->rules, page_key);

	if (!block) {
		GArray *words = unwinder->page_words;
		uint32_t rows = file_rules_compile_page(rules_of(mapping->file), offset, words);

		block = block_store_put(unwinder->rules, page_key, rows, words->data, words->len);
	}

	const struct unwind_rule *rule = rule_in_block(unwinder->rule_arena, *block, offset);

	if (rule && rule->kind == RULE_NONE) {
		block = block_store_find(unwinder->rules, rule_address_key(mapping->file->id, offset));
		rule = block ? rule_in_block(unwinder->rule_arena, *block, 0) : NULL;
	}
	return rule ? *rule : no_rule;
}

bool unwinder_borrow_frame(const struct process_code *code, uint64_t address, struct fixed_frame *frame)
{
	const struct mapping *mapping = process_code_mapping(code, address);

	if (!mapping || !mapping_has_rules(mapping))
		return false;

	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	uint64_t offset = mapping_file_offset(mapping, address);
	struct block block = { .count = file_rules_compile_page(rules_of(mapping->file), offset, words) };
	const struct unwind_rule *rule = rule_in_block((const uint32_t *)words->data, block, offset);

	frame->rule = rule ? *rule : no_rule;
	return frame->rule.kind == RULE_OFFSET && frame->rule.return_register == RETURN_IN_FRAME;
}

static void upload_rule(struct unwinder *unwinder, const struct mapping *mapping, uint64_t address,
			struct unwind_rule rule)
{
	const struct {
		uint32_t row;
		struct unwind_rule rule;
	} block = { RULE_ROW(0, 1), rule };

	block_store_put(unwinder->rules,
			rule_address_key(mapping->file->id, mapping_file_offset(mapping, address)), 1, &block,
			WORDS_OF(block));
}

static void push_gap(struct unwinder *unwinder)
{
	*user_stack_add(unwinder->stack) = (struct user_frame){ 0 };
}

static const struct mapping *visit_mapping(struct unwinder *unwinder, uint64_t address)
{
	const struct mapping *mapping = process_code_mapping(&unwinder->code, address);

	if (mapping)
		map_updater_on_mapping(unwinder->map_updater, &unwinder->code, mapping);
	if (mapping && unwinder->code.walkers)
		unwinder->code.runtimes->on_mapping(&unwinder->code, mapping);
	return mapping;
}

/* An address in no mapping is a frame only if it is the leaf. Above that it is the result of a false step. */
static const struct mapping *push_frame(struct unwinder *unwinder, uint64_t address)
{
	const struct mapping *last =
		unwinder->stack->count ? user_stack_last(unwinder->stack)->mapping : NULL;
	bool is_same = last && address >= last->start && address < last->end;
	const struct mapping *mapping = is_same ? last : visit_mapping(unwinder, address);

	if (mapping || !unwinder->stack->count)
		*user_stack_add(unwinder->stack) =
			(struct user_frame){ .address = address, .mapping = mapping };
	return mapping;
}

/* @mapping may be NULL. */
static void charge_work(struct unwinder *unwinder, const struct mapping *mapping)
{
	uint64_t work = *unwinder->code.reads * WORK_PER_CODE_READ;

	if (mapping && mapping->file && mapping->file->rules)
		work += file_rules_take_work(mapping->file->rules);
	*unwinder->code.reads = 0;
	unwinder->code.process->unwind_debt += work;
}

/* With @every_register, steps by CFI rows, which restore all that they can, even where there is a rule. */
static int step_natively(struct unwinder *unwinder, struct registers *registers, struct stack_memory *stack,
			 bool every_register)
{
	struct user_frame *frame = user_stack_last(unwinder->stack);
	const struct mapping *mapping = frame->mapping;
	uint64_t address = frame->address;
	struct inferred_rule used = { .rule = find_rule(unwinder, mapping, address) };
	bool wants_row =
		used.rule.kind == RULE_NONE ||
		(every_register && (used.rule.kind == RULE_OFFSET || used.rule.kind == RULE_INDIRECT));
	struct registers callee = *registers;
	struct cfi_table row;
	int status;

	if (wants_row && mapping_has_rules(mapping) &&
	    file_rules_seek(rules_of(mapping->file), mapping_file_offset(mapping, address), &row))
		status = cfi_row_step(&row, registers, stack);
	else if (used.rule.kind != RULE_NONE)
		status = unwind_step(&used.rule, registers, stack);
	else
		status = inference_step(&unwinder->inference, &unwinder->code, mapping, registers, stack,
					&used);

	if (used.lasting && mapping_has_rules(mapping))
		upload_rule(unwinder, mapping, address, used.rule);
	frame->address = frame_shown_address(&callee, &used.rule);
	if (status == STEP_TAKEN && (used.rule.flags & RULE_SKIPS_CALLER))
		push_gap(unwinder);
	return status;
}

static int step(struct unwinder *unwinder, struct registers *registers, struct stack_memory *stack,
		bool every_register)
{
	const struct mapping *mapping = push_frame(unwinder, frame_address(registers));
	int status = STEP_DECLINED;
	struct fixed_frame fixed;

	if (!mapping)
		return STOP_UNMAPPED;
	user_stack_last(unwinder->stack)->sp = registers->value[REGISTER_SP];
	if (process_code_is_overdrawn(&unwinder->code))
		return STOP_TOO_COSTLY;
	if (unwinder->code.process->runtimes)
		status = unwinder->code.runtimes->step(&unwinder->code, unwinder->stack, registers, stack);
	if (status == STEP_DECLINED &&
	    unwinder->code.runtimes->fixed_frame(&unwinder->code, mapping, &fixed) &&
	    fixed.rule.kind == RULE_OFFSET)
		status = fixed_frame_step(&unwinder->code, &fixed, registers, stack);
	if (status == STEP_DECLINED)
		status = step_natively(unwinder, registers, stack, every_register);
	charge_work(unwinder, mapping);
	return status;
}

static enum stop_reason walk_copy(struct unwinder *unwinder, const struct stack_copy *copy,
				  bool every_register)
{
	struct registers registers = copy->registers;
	struct stack_memory stack = { copy, (void *)unwinder->outer_copies->pdata,
				      unwinder->outer_copies->len, false };
	int status = STEP_TAKEN;

	while (status == STEP_TAKEN) {
		if (unwinder->stack->count >= MAX_USER_FRAMES)
			return STOP_DEPTH_LIMIT;
		stack.ran_out = false;
		status = step(unwinder, &registers, &stack, every_register);
	}
	return status == STOP_UNREADABLE && stack.ran_out ? STOP_COPY_ENDED : (enum stop_reason)status;
}

static enum stop_reason finish_from_copy(struct unwinder *unwinder, const struct stack_copy *copy)
{
	size_t walked = unwinder->stack->count;
	enum stop_reason stop = walk_copy(unwinder, copy, false);

	/* Rules restore only three registers. If the walk stopped, a frame may have needed another one. */
	if (stop == STOP_NO_RULE && unwinder->stack->count > walked + 1) {
		user_stack_cut(unwinder->stack, walked);
		stop = walk_copy(unwinder, copy, true);
	}
	return stop;
}

static enum stop_reason check_walk(struct unwinder *unwinder, const struct sample *sample)
{
	const uint64_t *addresses = sample->frames + sample->kernel_frames;
	bool has_copy = sample->flags & SAMPLE_HAS_COPY;

	for (size_t i = 0; i < sample->user_frames; i++) {
		const struct mapping *mapping = push_frame(unwinder, addresses[i]);
		bool trusted_its_rule = i + 1 < sample->user_frames || has_copy || sample->stop == STOP_ROOT;

		if (!mapping)
			return STOP_UNMAPPED;
		if (trusted_its_rule && !was_uploaded(mapping, sample->generation))
			return STOP_MAPPING_CHANGED;
		if (trusted_its_rule && mapping_has_rules(mapping) &&
		    file_rules_may_skip(rules_of(mapping->file)) &&
		    (find_rule(unwinder, mapping, addresses[i]).flags & RULE_SKIPS_CALLER))
			push_gap(unwinder);
	}
	return has_copy ? finish_from_copy(unwinder, sample_copy(sample)) : sample->stop;
}

static bool has_frame_record(const struct unwind_rule *rule)
{
	if (rule->kind != RULE_OFFSET && rule->kind != RULE_INDIRECT)
		return rule->kind != RULE_SIGNAL;
	if (FRAME_RECORD_ENDS_FRAME)
		return rule->cfa_register == REGISTER_FP;
	return saves_frame_record(rule);
}

/* Keeps the kernel's frame-pointer walk as far as the unwind information does not contradict it. */
static enum stop_reason check_frame_pointers(struct unwinder *unwinder, const struct sample *sample)
{
	const uint64_t *addresses = sample->frames + sample->kernel_frames;
	bool whole = true, skipped = false;

	for (size_t i = 0; i < sample->user_frames; i++) {
		uint64_t address = addresses[i] - (i > 0);

		if (skipped && address_space_find(&unwinder->code.process->space, address)) {
			push_gap(unwinder);
			whole = false;
		}

		const struct mapping *mapping = push_frame(unwinder, address);

		if (!mapping)
			return i ? STOP_NO_RULE : STOP_UNMAPPED;

		struct unwind_rule rule = find_rule(unwinder, mapping, address);

		if (rule.kind == RULE_ROOT)
			return whole ? STOP_ROOT : STOP_NO_RULE;
		skipped = !has_frame_record(&rule);
		if (skipped && rule.fp_place != SAVED_UNCHANGED)
			return STOP_NO_RULE;
	}
	return sample->user_frames >= USUAL_PERF_FRAMES ? STOP_DEPTH_LIMIT : STOP_NO_RULE;
}

static void expect_outer_copies(struct unwinder *unwinder, const struct sample *sample)
{
	if (sample->time != unwinder->outer_time || sample->task.tid != unwinder->outer_tid)
		g_ptr_array_set_size(unwinder->outer_copies, 0);
	unwinder->outer_time = sample->time;
	unwinder->outer_tid = sample->task.tid;
}

void unwinder_add_outer_copy(struct unwinder *unwinder, const struct sample *sample)
{
	const struct stack_copy *copy = sample_copy(sample);

	expect_outer_copies(unwinder, sample);
	g_ptr_array_add(unwinder->outer_copies, g_memdup2(copy, sizeof(*copy) + copy->size));
}

static void begin_record(struct unwinder *unwinder, struct process *process, const struct sample *sample)
{
	unwinder->code.process = process;
	unwinder->code.tid = sample->task.tid;
	unwinder->code.time = sample->time;
	unwinder->code.by_frame_pointers = sample->flags & SAMPLE_UNCHECKED;
}

void unwinder_add_runtime_data(struct unwinder *unwinder, struct process *process,
			       const struct sample *record)
{
	begin_record(unwinder, process, record);
	unwinder->code.runtimes->on_record(&unwinder->code, record);
}

static void unwind(struct unwinder *unwinder, struct process *process, const struct sample *sample,
		   struct user_stack *stack)
{
	begin_record(unwinder, process, sample);
	unwinder->stack = stack;
	user_stack_cut(stack, 0);
	*stack = (struct user_stack){ .frames = stack->frames, .capacity = stack->capacity };
	process->unwind_debt -= MIN(process->unwind_debt, WORK_PER_TICK);
	expect_outer_copies(unwinder, sample);
	stack->stop = sample->flags & SAMPLE_UNCHECKED ? check_frame_pointers(unwinder, sample)
						       : check_walk(unwinder, sample);
	unwinder->code.runtimes->finish(&unwinder->code, stack);
	charge_work(unwinder, NULL);
	map_updater_update(unwinder->map_updater, &unwinder->code);
}

/*
 * A generator's builtins have no unwind rules, and may run before it has generated any code. So a stack that
 * stops for want of a rule is a reason to look for a generator, and to try again if that has builtins.
 */
void unwinder_unwind(struct unwinder *unwinder, struct process *process, const struct sample *sample,
		     struct user_stack *stack)
{
	unwind(unwinder, process, sample, stack);
	if (stack->stop == STOP_NO_RULE && !process->generator.class &&
	    process_code_generator(&unwinder->code)->class && process->generator.builtins_file)
		unwind(unwinder, process, sample, stack);
}
