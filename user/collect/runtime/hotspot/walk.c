#include "collect/runtime/hotspot/walk.h"

/* Room for 255 arguments, which an adapter may add between an interpreted frame and its callee. */
#define MAX_ADAPTER_BYTES (260 * WORD)
/* What the call stub saves, besides the arguments that it pushes. */
#define CALL_STUB_BYTES (32 * WORD)
/* From JDK 22 a frame keeps its own addresses as words from its frame pointer. */
#define MAX_RELATIVE_WORDS (1 << 20)

uint64_t walk_word(const struct jvm_walk *walk, uint64_t address)
{
	uint64_t word;

	return stack_read(walk->stack, address, &word) ? word : 0;
}

uint64_t walk_register(const struct jvm_walk *walk, uint32_t reg)
{
	uint64_t value;

	return register_read(walk->registers, reg, &value) ? value : 0;
}

struct caller caller_above(const struct jvm_walk *walk, uint64_t sp)
{
	return (struct caller){ walk_word(walk, sp - WORD), sp, walk_word(walk, sp - 2 * WORD) };
}

struct caller frameless_caller(const struct jvm_walk *walk, uint64_t sp)
{
	return (struct caller){ walk_word(walk, sp - WORD), sp, walk->fp };
}

struct code_site *return_site(const struct jvm_walk *walk, struct blob *blob, uint64_t ip, uint64_t sp)
{
	const struct blob_header *header = &blob->header;

	if (header->level && (ip == header->deopt_handlers[0] || ip == header->deopt_handlers[1])) {
		uint64_t original = walk_word(walk, sp + header->original_pc_offset);

		if (range_holds(header->code, original - 1))
			ip = original;
	}
	return site_at(walk->jvm, blob, ip, false);
}

bool returns_to_call_stub(struct jvm *jvm, uint64_t ip)
{
	if (!jvm->call_stub_return)
		jvm->call_stub_return = jvm_read_pointer(&jvm->memory, jvm->layout.statics.call_stub_return);
	return ip == jvm->call_stub_return;
}

bool is_continuation_stub(const struct code_site *site)
{
	const char *name = site->blob->routine.function->name;

	return !site->blob->header.method && g_str_has_prefix(name, "StubRoutines") &&
	       strstr(name, "continuation");
}

/* Compiled code may leave an ancestor's frame pointer in the register, so the frame must also be near. */
static bool is_interpreted_frame(const struct jvm_walk *walk, const struct codelet *codelet,
				 struct caller caller)
{
	if (codelet->kind == CODELET_INTRINSIC || epilogue_at(walk->jvm, caller.ip))
		return true;
	if (caller.fp % WORD || caller.fp + (int64_t)SLOT_LOWEST * WORD < caller.sp ||
	    !walk_slot(walk, caller.fp, SLOT_METHOD))
		return false;
	if (codelet->kind != CODELET_RETURN)
		return true;

	uint64_t last_sp = walk_slot(walk, caller.fp, SLOT_LAST_SP);

	if (-last_sp < MAX_RELATIVE_WORDS)
		last_sp = caller.fp + last_sp * WORD;
	/* A method handle's adapter takes an argument off the stack. */
	return last_sp + 2 * WORD - caller.sp <= MAX_ADAPTER_BYTES;
}

static bool is_native_return(const struct jvm_walk *walk, uint64_t ip)
{
	const struct process_code *process = walk->jvm->memory.process;
	uint64_t callee;

	return walk->may_return_to_native && address_space_find(&process->process->space, ip - 1) &&
	       arch_follows_call(&process->code, ip, &callee);
}

/* Sets @site to the caller's site if that is in a blob, and otherwise to NULL. */
static bool can_be_frame(const struct jvm_walk *walk, struct caller caller, const struct code_site **site)
{
	*site = NULL;
	if (caller.sp % WORD || caller.sp < walk->sp + !walk->registers->interrupted)
		return false;
	if (!code_cache_holds(walk->jvm->code_cache, caller.ip - 1))
		return is_native_return(walk, caller.ip);
	if (returns_to_call_stub(walk->jvm, caller.ip))
		return caller.fp - caller.sp <= 2 * MAX_ADAPTER_BYTES + CALL_STUB_BYTES;

	const struct codelet *codelet = codelet_at(walk->jvm, caller.ip);

	if (codelet)
		return is_interpreted_frame(walk, codelet, caller);

	struct blob *blob = blob_at(walk->jvm, caller.ip - 1);

	*site = blob ? return_site(walk, blob, caller.ip, caller.sp) : NULL;
	return *site && ((*site)->is_return || is_continuation_stub(*site));
}

static bool enter(struct jvm_walk *walk, struct caller caller)
{
	walk->registers->value[REGISTER_FP] = caller.fp;
	enter_caller(walk->registers, caller.ip, caller.sp,
		     REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP));
	return true;
}

bool try_caller(struct jvm_walk *walk, struct caller caller)
{
	const struct code_site *site;

	return can_be_frame(walk, caller, &site) && enter(walk, caller);
}

bool try_guess(struct jvm_walk *walk, struct caller caller)
{
	const struct code_site *site;

	if (!can_be_frame(walk, caller, &site))
		return false;

	struct jvm_walk above = *walk;

	above.may_return_to_native = false;
	if (site && site->is_safepoint &&
	    !can_be_frame(&above, caller_above(walk, caller.sp + site->blob->header.frame_bytes), &site))
		return false;
	return enter(walk, caller);
}

void walk_name(struct jvm_walk *walk, struct frame_info *info)
{
	struct user_frame *frame = user_stack_last(walk->frames);

	g_clear_pointer(&frame->info, frame_info_unref);
	frame->info = frame_info_ref(info);
}

void walk_name_as(struct jvm_walk *walk, const char *name, enum code_tier tier)
{
	struct runtime_function *function = java_function_create(name, NULL, tier);
	struct frame_info *info = frame_info_create(function, 0);

	walk_name(walk, info);
	frame_info_unref(info);
	runtime_function_unref(function);
}
