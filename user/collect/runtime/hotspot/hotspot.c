/* HotSpot, the JVM of OpenJDK: steps over its frames in the stack copy, and names them from its memory. */
#include <errno.h>

#include "collect/process/procfs.h"
#include "collect/runtime/common/runtime.h"
#include "collect/runtime/hotspot/methods.h"
#include "collect/runtime/hotspot/walk.h"

/* Past this, all that was learned of a JVM's code and methods is dropped, and what is hot is read again. */
#define MAX_CACHED_BYTES (48 << 20)

/* A JVM is given up if its unnamed frames outnumber the rest by this. */
#define MAX_EXCESS_UNNAMED 32

#define FRAME_POINTER_FIX " Start it with -XX:+PreserveFramePointer."
#define MAP_FIX "Run `jcmd %u Compiler.perfmap` just before the recording ends."
#define NOT_AS_EXPECTED                                                                                      \
	"Its JVM's structures are not as sysprof expects, so Java frames were not read." FRAME_POINTER_FIX

struct hotspot {
	struct runtime runtime;
	struct jvm jvm;
	/* NULL, or why this JVM is not read. */
	const char *refusal;
	/* Of frames in a JVM that could be read, and had freed nothing since their tick. */
	uint64_t named, unnamed;
};

static struct runtime *create(const struct process_code *code G_GNUC_UNUSED, const struct binary *binary,
			      uint64_t bias)
{
	struct hotspot *hotspot = g_new0(struct hotspot, 1);

	hotspot->jvm.binary = binary_ref((struct binary *)binary);
	hotspot->jvm.bias = bias;
	if (arch_elf_machine == EM_X86_64 && binary->machine == EM_X86_64)
		hotspot->jvm.variables = jvm_variables_find(binary, bias);
	else
		hotspot->refusal = "sysprof reads Java frames only on x86-64." FRAME_POINTER_FIX;
	return &hotspot->runtime;
}

static void configure(const struct runtime *runtime, struct process_info *process)
{
	const struct jvm_variables *variables = &((const struct hotspot *)runtime)->jvm.variables;

	memcpy(process->runtime.watched, variables->epochs, sizeof(variables->epochs));
}

static void forget_code(struct jvm *jvm)
{
	g_clear_pointer(&jvm->code_cache, code_cache_destroy);
	g_clear_pointer(&jvm->methods, g_hash_table_unref);
	g_clear_pointer(&jvm->replaced_methods, g_ptr_array_unref);
	jvm->cached_bytes = 0;
}

static void destroy(struct runtime *runtime)
{
	struct jvm *jvm = &((struct hotspot *)runtime)->jvm;

	forget_code(jvm);
	g_clear_pointer(&jvm->stubs, g_ptr_array_unref);
	g_clear_pointer(&jvm->codelets, g_array_unref);
	g_clear_pointer(&jvm->epilogues, g_array_unref);
	read_cache_destroy(jvm->memory.lines);
	binary_unref(jvm->binary);
	g_free(runtime);
}

/* Returns NULL, or why the JVM cannot be read. It has been set up by the time that it runs generated code. */
static const char *open_jvm(struct jvm *jvm)
{
	enum layout_verdict verdict =
		jvm->layout.version ? LAYOUT_GOOD
				    : jvm_layout_read(&jvm->layout, &jvm->memory, jvm->binary, jvm->bias);
	bool has_epochs = jvm->variables.epochs[CODE_EPOCH] && jvm->variables.epochs[CLASS_EPOCH];

	if (verdict == LAYOUT_GOOD && !has_epochs)
		return "Its libjvm.so has been stripped of the symbols that sysprof needs to read Java "
		       "frames." FRAME_POINTER_FIX;
	if (verdict == LAYOUT_GOOD)
		jvm->code_cache = code_cache_create(jvm);
	if (jvm->code_cache) {
		methods_init(jvm);
		jvm->records_all_scopes = jvm_read_uint(&jvm->memory, jvm->variables.debug_non_safepoints, 1);
		return NULL;
	}
	if (jvm->memory.refusal == EPERM)
		return "sysprof may not read its memory. Give sysprof CAP_SYS_PTRACE.";
	if (jvm->memory.refusal)
		return "It exited before its Java frames could be read. Run it for longer.";
	if (verdict == LAYOUT_OTHER_VERSION)
		return "sysprof reads the Java frames of HotSpot 17, 21 and 25, and this is another "
		       "version." FRAME_POINTER_FIX;
	return NOT_AS_EXPECTED;
}

static void refuse(struct hotspot *hotspot, const char *why)
{
	hotspot->refusal = why;
	hotspot->jvm.memory.process->process->space.stale_in_kernel = true;
}

/* Whether the JVM can be read for the tick at hand. @copy may be NULL. */
static bool begin_tick(struct hotspot *hotspot, const struct process_code *code,
		       const struct stack_copy *copy)
{
	if (hotspot->refusal)
		return false;
	jvm_memory_begin_tick(&hotspot->jvm.memory, code);

	const char *refusal = hotspot->jvm.code_cache ? NULL : open_jvm(&hotspot->jvm);

	if (refusal) {
		refuse(hotspot, refusal);
		return false;
	}
	epochs_begin_tick(&hotspot->jvm, copy);
	return true;
}

static bool step_frame(struct jvm_walk *walk)
{
	if (returns_to_call_stub(walk->jvm, walk->ip)) {
		walk_name_as(walk, "call_stub", TIER_UNKNOWN);
		walk->may_return_to_native = true;
		return try_caller(walk, caller_above(walk, walk->fp + 2 * WORD));
	}

	const struct codelet *codelet = codelet_at(walk->jvm, walk->ip);

	if (codelet)
		return step_interpreted(walk, codelet);

	struct blob *blob = blob_at(walk->jvm, frame_address(walk->registers));

	if (!blob)
		walk_name_as(walk, NULL, TIER_UNKNOWN);
	return blob && step_compiled(walk, blob);
}

/* Tables that look sound may still describe something else. */
static void judge_jvm(struct hotspot *hotspot, const struct user_frame *frame)
{
	if (frame->info && frame->info->function->name) {
		hotspot->named++;
	} else if (!jvm_has_doubted_tick(&hotspot->jvm) && epoch_lasts(&hotspot->jvm, CODE_EPOCH) &&
		   epoch_lasts(&hotspot->jvm, CLASS_EPOCH) &&
		   ++hotspot->unnamed > hotspot->named + MAX_EXCESS_UNNAMED) {
		refuse(hotspot, NOT_AS_EXPECTED);
	}
}

static bool claims(const struct runtime *runtime, const struct mapping *mapping)
{
	return !mapping->file && !((const struct hotspot *)runtime)->refusal;
}

static int step(struct runtime *runtime, const struct process_code *code, struct user_stack *frames,
		struct registers *registers, struct stack_memory *stack)
{
	struct hotspot *hotspot = (struct hotspot *)runtime;
	struct jvm_walk walk = { .jvm = &hotspot->jvm,
				 .frames = frames,
				 .registers = registers,
				 .stack = stack,
				 .ip = registers->ip };

	if (!begin_tick(hotspot, code, stack->copy) ||
	    !code_cache_holds(hotspot->jvm.code_cache, frame_address(registers)))
		return STEP_DECLINED;
	walk.sp = walk_register(&walk, REGISTER_SP);
	walk.fp = walk_register(&walk, REGISTER_FP);

	bool has_stepped = step_frame(&walk);

	judge_jvm(hotspot, user_stack_last(frames));
	if (has_stepped)
		return STEP_TAKEN;
	/* In a leaf, it was a wrong guess that looked outside the copy. */
	if (stack->ran_out && !registers->interrupted)
		return STOP_UNREADABLE;
	frames->advice = "They stop where the JVM was between two frames, or where it had exited or may have "
			 "replaced code before that could be read.";
	return STOP_NO_RULE;
}

/* A tick that found no room in the buffer has only an address. */
static void name_lone_address(struct hotspot *hotspot, const struct process_code *code,
			      struct user_stack *frames)
{
	const struct user_frame *frame = user_stack_last(frames);
	struct jvm_walk walk = { .jvm = &hotspot->jvm, .frames = frames };

	if (frame->info || !frame->mapping || frame->mapping->file || !begin_tick(hotspot, code, NULL) ||
	    !code_cache_holds(walk.jvm->code_cache, frame->address))
		return;
	if (codelet_at(walk.jvm, frame->address)) {
		walk_name_as(&walk, INTERPRETER_NAME, TIER_INTERPRETED);
		return;
	}

	struct blob *blob = blob_at(walk.jvm, frame->address);
	bool is_leaf = frames->count == 1;

	if (blob)
		walk_name(&walk, site_frame_info(walk.jvm,
						 site_at(walk.jvm, blob, frame->address + !is_leaf, is_leaf),
						 is_leaf));
	else
		walk_name_as(&walk, NULL, TIER_UNKNOWN);
}

static void finish(struct runtime *runtime, const struct process_code *code, struct user_stack *frames)
{
	struct hotspot *hotspot = (struct hotspot *)runtime;
	struct jvm *jvm = &hotspot->jvm;

	if (frames->stop == STOP_BUFFER_FULL && frames->count)
		name_lone_address(hotspot, code, frames);
	if (hotspot->refusal && frames->stop == STOP_NO_RULE &&
	    code->process->generator.frames == FRAMES_OPAQUE)
		frames->advice = hotspot->refusal;
	if (!hotspot->refusal && frames->stop == STOP_COPY_ENDED)
		frames->advice = "Java frames are always read from a copy, so recording for longer does not "
				 "help them.";
	if (jvm->cached_bytes > MAX_CACHED_BYTES)
		forget_code(jvm);
	if (jvm->code_cache) {
		code_cache_sweep(jvm->code_cache);
		g_ptr_array_set_size(jvm->replaced_methods, 0);
	}
}

/* It goes by the name alone, so that a JVM whose library cannot be opened is not walked by guesses. */
static bool is_engine(const struct process_code *code G_GNUC_UNUSED, struct mapping *mapping)
{
	return g_str_has_suffix(mapping->path, "/libjvm.so");
}

/* Updates @value from the last mention of the JVM's flag in the thread's /proc/TID/@name. */
static void read_frame_pointer_flag(const struct process_code *code, const char *name, bool *value)
{
	static const char flag[] = "PreserveFramePointer";
	size_t size = 0;
	g_autofree char *text = procfs_read(code->process->io, code->tid, name, &size);

	for (const char *at = text; at && (at = memmem(at, text + size - at, flag, strlen(flag))); at++)
		if (at > text && (at[-1] == '+' || at[-1] == '-'))
			*value = at[-1] == '+';
}

static enum generated_frames frames_of(const struct process_code *code)
{
	bool preserved = false;

	read_frame_pointer_flag(code, "environ", &preserved);
	read_frame_pointer_flag(code, "cmdline", &preserved);
	return preserved ? FRAMES_KEEP_POINTER : FRAMES_OPAQUE;
}

static enum code_tier tier(const char *name)
{
	return g_str_equal(name, INTERPRETER_NAME) ? TIER_INTERPRETED : TIER_UNKNOWN;
}

static char *explain_gap(enum map_gap gap, uint32_t pid, const char *map)
{
	if (gap == GAP_NOT_IN_MAP)
		return g_strdup_printf(
			"Its /tmp/%s does not list that code, which was compiled after the list "
			"was written or freed before. " MAP_FIX
			" For code that does not last, run it during the recording too.",
			map, pid);
	return gap == GAP_NO_MAP ? g_strdup_printf(MAP_FIX, pid) : NULL;
}

static const struct jit_dialect dialect = {
	.tier = tier,
	.empties_map = true,
	.occupants = &jvm_occupant_ops,
	.explain_gap = explain_gap,
	.doubts[DOUBT_OCCUPANT] = "Before it could be checked against the JVM's perf map, the JVM had exited "
				  "or may have put other code there. Record it for longer, with a libjvm.so "
				  "that is not stripped, and with CAP_SYS_PTRACE.",
	.doubts[DOUBT_FREED] = "The JVM freed that code before any perf map had listed it. Run `jcmd PID "
			       "Compiler.perfmap` while the code is in use, and again just before the "
			       "recording ends.",
};

const struct runtime_class hotspot_runtime = {
	.phrases[PHRASE_LANGUAGE] = "Java",
	.phrases[PHRASE_INTERPRETER] = "HotSpot",
	.phrases[PHRASE_HOW_TO_GET_LINES] =
		"start a JVM with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
	.is_engine = is_engine,
	.frames = frames_of,
	.dialect = &dialect,
	.opaque_advice = "Its stacks end at Java code. Record with --unwind auto and without --no-runtimes, "
			 "or start it with -XX:+PreserveFramePointer.",
	.symbol = JVM_SYMBOL,
	.create = create,
	.destroy = destroy,
	.claims = claims,
	.step = step,
	.configure = configure,
	.finish = finish,
};
