#include "read/analysis/waits.h"

#include "base/clock.h"
#include "base/table.h"
#include "read/analysis/wall/signs.h"

/* How many of the program's own frames lie between a thread's start and a wait for work, at most. */
#define DEEPEST_UNCLEAR_WAIT 2
#define DEEPEST_UNCLEAR_POLL 3
#define DEEPEST_QUEUE 6
#define DEEPEST_EVENT_LOOP 12
/* How many of the innermost own frames may be wrappers of a wait, whose names say what it is for. */
#define MOST_WRAPPERS 3
#define MOST_LOCK_WRAPPERS 8
/* An idle thread runs for less than this share of its life, and is stuck for less than both limits. */
#define MOST_IDLE_RUNNING 0.02
#define MOST_IDLE_STUCK 0.01
#define MOST_IDLE_STUCK_NS (100 * NS_PER_MS)
/* What a runtime's own thread counts for in that share while it waits for a CPU. */
#define HOUSEKEEPING_WEIGHT 0.1

struct frame {
	uint32_t symbol; /* 0 until the rest has been worked out */
	struct frame_class class;
	struct sign sign; /* worked out only for the stacks of waits */
	bool has_sign;
	bool is_named;
	bool is_generated;
	bool is_primitive;
	bool is_virtual_machine;
};

/* What a wait depends on, and then the wait. */
struct known_wait {
	profile_id stack;
	uint16_t state;
	uint16_t is_whole;
	bool is_known;
	struct wait wait;
};

#define KNOWN_SHAPE ((struct table_shape){ sizeof(struct known_wait), offsetof(struct known_wait, is_known) })

struct waits {
	const struct profile *profile;
	struct symbol_index *symbols;
	struct languages *languages;
	GArray *by_symbol; /* of struct frame */
	GArray *stack;     /* likewise: the one at hand */
	struct table known;
};

/* The frames of one stack, innermost first. The kernel's come before @user. */
struct frames {
	const struct frame *kernel;
	const struct frame *user;
	const struct frame *end;
};

const char *state_name(unsigned int state)
{
	static const char *const names[STATE_COUNT] = { "running", "runnable", "sleeping",
							"uninterruptible" };

	return state < STATE_COUNT ? names[state] : "other";
}

const char *wait_kind_name(enum wait_kind kind)
{
	static const char *const names[WAIT_KIND_COUNT] = {
		[WAIT_NONE] = "running",        [WAIT_CPU] = "runnable",  [WAIT_LOCK] = "lock",
		[WAIT_CONDITION] = "condition", [WAIT_JOIN] = "join",     [WAIT_SOCKET] = "socket",
		[WAIT_PIPE] = "pipe",           [WAIT_FILE] = "file",     [WAIT_SLEEP] = "sleep",
		[WAIT_POLL] = "poll",           [WAIT_CHILD] = "child",   [WAIT_PAGE_FAULT] = "page fault",
		[WAIT_MEMORY] = "memory",       [WAIT_SIGNAL] = "signal", [WAIT_TERMINAL] = "terminal",
		[WAIT_STOPPED] = "stopped",     [WAIT_FUTEX] = "futex",   [WAIT_OTHER] = "other",
	};

	return names[kind];
}

struct waits *waits_create(const struct profile *profile, struct symbol_index *symbols)
{
	struct waits *waits = g_new(struct waits, 1);

	waits->profile = profile;
	waits->symbols = symbols;
	waits->languages = languages_create(profile);
	waits->by_symbol = g_array_new(FALSE, TRUE, sizeof(struct frame));
	waits->stack = g_array_new(FALSE, FALSE, sizeof(struct frame));
	table_init(&waits->known, KNOWN_SHAPE);
	return waits;
}

void waits_destroy(struct waits *waits)
{
	languages_destroy(waits->languages);
	g_array_unref(waits->by_symbol);
	g_array_unref(waits->stack);
	table_deinit(&waits->known);
	g_free(waits);
}

static struct frame examine(struct waits *waits, uint32_t number)
{
	struct symbol symbol = symbol_index_symbol(waits->symbols, number);
	struct frame frame = { number, .class = symbol_index_class(waits->symbols, number) };
	enum language engine = languages_of_library(waits->languages, symbol.library);

	frame.is_virtual_machine = engine == LANGUAGE_JAVA || engine == LANGUAGE_JAVASCRIPT;
	frame.is_named = frame.class.role != ROLE_UNKNOWN && !strstr(symbol.name, "+0x");
	frame.is_primitive = frame.class.role == ROLE_STANDARD && is_go_primitive(symbol.name);
	frame.is_generated = profile_library(waits->profile, symbol.library)->kind == CODE_JIT;
	return frame;
}

static void add_sign(const struct waits *waits, struct frame *frame)
{
	struct symbol symbol = symbol_index_symbol(waits->symbols, frame->symbol);

	frame->sign = frame->class.role == ROLE_KERNEL
			      ? sign_of_kernel_function(symbol.name)
			      : sign_of_user_function(symbol.name, symbol.library_name);
	/* Every wait of an interpreter goes through the same few functions, whatever it is for. */
	if (frame->class.role == ROLE_INTERPRETER)
		frame->sign.flags &= ~SIGN_REPLY;
	frame->has_sign = true;
}

/* The result lasts until the next call. */
static struct frames frames_of(struct waits *waits, profile_id stack, bool with_signs)
{
	size_t count;
	const uint32_t *symbols = symbol_index_stack(waits->symbols, stack, &count);

	g_array_set_size(waits->stack, 0);
	for (size_t i = 0; i < count; i++) {
		struct frame *frame = array_slot(waits->by_symbol, symbols[i], sizeof(*frame));

		if (!frame->symbol)
			*frame = examine(waits, symbols[i]);
		if (with_signs && !frame->has_sign)
			add_sign(waits, frame);
		g_array_append_vals(waits->stack, frame, 1);
	}

	const struct frame *first = (struct frame *)waits->stack->data;
	struct frames frames = { first, first, first + count };

	while (frames.user < frames.end && frames.user->class.role == ROLE_KERNEL)
		frames.user++;
	return frames;
}

/* Places */

/* How well a frame tells a reader where the program is. Lower is better. */
static int rank_of(const struct frame *frame)
{
	enum frame_role role = frame->class.role;

	if (role == ROLE_OWN)
		return frame->class.language ? 0 : frame->is_named ? 1 : 4;
	if (!frame->is_named || frame->is_primitive || role == ROLE_START_UP)
		return INT_MAX;
	return role == ROLE_PACKAGE ? 2 : frame->class.language ? 3 : role == ROLE_INTERPRETER ? 5 : 6;
}

/* The length of "org.postgresql." in the name of a Java method, and otherwise 0. */
static size_t vendor_length(const struct waits *waits, const struct frame *frame)
{
	const char *name = symbol_index_symbol(waits->symbols, frame->symbol).name;
	const char *first = strchr(name, '.'), *second = first ? strchr(first + 1, '.') : NULL;

	return frame->class.language == LANGUAGE_JAVA && second ? (size_t)(second + 1 - name) : 0;
}

/*
 * The next frame to show after @frame, or @end. Java's libraries cannot be told from the program, so a caller
 * from another vendor is preferred, and the program is then seen beyond a driver's many frames.
 */
static const struct frame *next_caller(const struct waits *waits, const struct frame *frame,
				       const struct frame *end)
{
	const char *name = symbol_index_symbol(waits->symbols, frame->symbol).name;
	size_t vendor = vendor_length(waits, frame);
	const struct frame *nearest = end;

	for (const struct frame *caller = frame + 1; caller < end; caller++) {
		if (rank_of(caller) != rank_of(frame) || caller->symbol == frame->symbol)
			continue;
		if (!vendor ||
		    strncmp(name, symbol_index_symbol(waits->symbols, caller->symbol).name, vendor) != 0)
			return caller;
		nearest = MIN(nearest, caller);
	}
	return nearest;
}

/* The function that @frame called, if that is a package's or in the same language. */
static uint32_t call_from(const struct frame *frame, const struct frame *innermost)
{
	for (const struct frame *callee = frame; callee-- > innermost;) {
		enum frame_role role = callee->class.role;

		if (callee->is_named && !callee->is_primitive && role != ROLE_INTERPRETER)
			return role <= ROLE_PACKAGE || callee->class.language == frame->class.language
				       ? callee->symbol
				       : 0;
	}
	return 0;
}

/*
 * A kernel thread is known by the function that it was started with, or by the work that it took from a
 * queue. Any other stack with only kernel frames has lost the part that would give its place.
 */
static struct place place_in_kernel(const struct waits *waits, struct frames frames)
{
	static const char *const callers[] = { "kthread", "process_one_work", NULL };

	for (const struct frame *frame = frames.kernel + 1; frame < frames.end; frame++) {
		if (g_strv_contains(callers, symbol_index_symbol(waits->symbols, frame->symbol).name))
			return (struct place){ .functions = { frame[-1].symbol } };
	}
	return (struct place){ 0 };
}

static struct place find_place(const struct waits *waits, struct frames frames)
{
	const struct frame *best = frames.user;
	struct place place = { 0 };

	if (frames.user == frames.end)
		return place_in_kernel(waits, frames);
	for (const struct frame *frame = frames.user; frame < frames.end; frame++)
		best = rank_of(frame) < rank_of(best) ? frame : best;
	if (rank_of(best) == INT_MAX)
		return place;
	place.call = call_from(best, frames.user);
	for (size_t i = 0; i < PLACE_DEPTH && best < frames.end; i++) {
		place.functions[i] = best->symbol;
		best = next_caller(waits, best, frames.end);
	}
	return place;
}

struct place waits_place(struct waits *waits, profile_id stack)
{
	return stack ? find_place(waits, frames_of(waits, stack, false)) : (struct place){ 0 };
}

/* Kinds and purposes */

static struct sign kernel_sign(struct frames frames)
{
	struct sign sign = { 0 };

	for (const struct frame *frame = frames.kernel; frame < frames.user; frame++) {
		if (!sign.kind || (frame->sign.flags & SIGN_FINAL))
			sign = frame->sign;
	}
	sign.kind = sign.kind ?: WAIT_OTHER;
	return sign;
}

static size_t count_own(struct frames frames)
{
	size_t count = 0;

	for (const struct frame *frame = frames.user; frame < frames.end; frame++)
		count += frame->class.role == ROLE_OWN;
	return count;
}

/* A library that polls, such as a database's client, is waiting for a reply. */
static bool has_package(struct frames frames)
{
	for (const struct frame *frame = frames.user; frame < frames.end; frame++) {
		if (frame->class.role == ROLE_PACKAGE)
			return true;
	}
	return false;
}

/* The outermost frame with @flag, out to the @own-th of the program's own. NULL if there is none. */
static const struct frame *find_flag(struct frames frames, enum sign_flag flag, size_t own)
{
	const struct frame *found = NULL;

	for (const struct frame *frame = frames.user; own && frame < frames.end; frame++) {
		found = frame->sign.flags & flag ? frame : found;
		own -= frame->class.role == ROLE_OWN;
	}
	return found;
}

static bool may_be_queue(enum wait_kind kind)
{
	return kind == WAIT_CONDITION || kind == WAIT_FUTEX;
}

/* An interpreter builds its locks on condition variables and semaphores, so one that it calls proves nothing.
 */
static struct sign futex_sign(struct frames frames)
{
	struct sign sign = { .kind = WAIT_FUTEX };
	bool is_native = true;

	for (const struct frame *frame = frames.user; frame < frames.end && !(sign.flags & SIGN_FINAL);
	     frame++) {
		bool says_less = frame->sign.kind == sign.kind && (sign.flags & SIGN_FOR_WORK);

		if (frame->sign.kind && !says_less) {
			sign = frame->sign;
			is_native = !frame->class.language;
		} else if (frame->class.role == ROLE_OWN) {
			break;
		} else if (frame->class.role == ROLE_INTERPRETER && is_native && may_be_queue(sign.kind) &&
			   !(sign.flags & SIGN_FOR_WORK)) {
			sign = (struct sign){ .kind = WAIT_LOCK };
		}
	}
	return sign;
}

/* The threads of a virtual machine itself, such as its compilers, run none of the program. */
static bool is_runtime_thread(struct frames frames)
{
	bool has_engine = false;

	for (const struct frame *frame = frames.user; frame < frames.end; frame++) {
		if (frame->is_generated || frame->class.role == ROLE_OWN)
			return false;
		has_engine |= frame->is_virtual_machine;
	}
	return has_engine;
}

static struct sign poll_sign(struct frames frames, struct sign sign)
{
	if (find_flag(frames, SIGN_SLEEP, MOST_WRAPPERS))
		return (struct sign){ .kind = WAIT_SLEEP };
	if (find_flag(frames, SIGN_RUNS_CHILD, 1))
		return (struct sign){ .kind = WAIT_CHILD };
	if (sign.flags & SIGN_EVENT_LOOP)
		return sign;
	if (find_flag(frames, SIGN_ACCEPTS, 1))
		return (struct sign){ WAIT_SOCKET, SIGN_FOR_WORK };
	if (find_flag(frames, SIGN_SERVES, 1))
		return (struct sign){ WAIT_POLL, SIGN_EVENT_LOOP };
	return find_flag(frames, SIGN_SOCKET, 1) ? (struct sign){ .kind = WAIT_SOCKET } : sign;
}

static enum wait_purpose purpose_of(struct frames frames, struct sign sign)
{
	size_t depth = count_own(frames);

	if (may_be_queue(sign.kind) && find_flag(frames, SIGN_REPLY, 1))
		return PURPOSE_PROGRESS;
	if (sign.flags & SIGN_EVENT_LOOP)
		return depth <= DEEPEST_EVENT_LOOP ? PURPOSE_WORK : PURPOSE_PROGRESS;
	if (sign.flags & SIGN_FOR_WORK)
		return sign.kind != WAIT_CONDITION || depth <= DEEPEST_QUEUE ? PURPOSE_WORK
									     : PURPOSE_PROGRESS;
	if (sign.kind == WAIT_POLL)
		return depth <= DEEPEST_UNCLEAR_POLL && !has_package(frames) ? PURPOSE_UNCLEAR
									     : PURPOSE_PROGRESS;
	return (may_be_queue(sign.kind) || sign.kind == WAIT_SLEEP) && depth <= DEEPEST_UNCLEAR_WAIT
		       ? PURPOSE_UNCLEAR
		       : PURPOSE_PROGRESS;
}

/* A database may wait for its own locks in epoll or on a semaphore. The place is then where it asked. */
static const struct frame *find_own_lock(struct frames frames, struct sign sign)
{
	const struct frame *frame = find_flag(frames, SIGN_TAKES_LOCK, MOST_LOCK_WRAPPERS);

	return frame && frame->class.role == ROLE_OWN && !(sign.flags & SIGN_FINAL) &&
			       (sign.kind == WAIT_LOCK || may_be_queue(sign.kind) || sign.kind == WAIT_POLL)
		       ? frame
		       : NULL;
}

/* @is_whole says that the stack lacks no frame, so that its depth can be trusted. */
static struct wait describe_blocked(const struct waits *waits, struct frames frames, unsigned int state,
				    bool is_whole)
{
	struct sign sign = kernel_sign(frames);
	bool is_futex = sign.flags & SIGN_FUTEX;

	if (is_futex)
		sign = futex_sign(frames);

	const struct frame *lock = find_own_lock(frames, sign);

	if (lock)
		return (struct wait){ WAIT_LOCK, PURPOSE_PROGRESS,
				      find_place(waits, (struct frames){ lock, lock, frames.end }) };
	if (sign.flags & (SIGN_POLL | SIGN_EVENT_LOOP))
		sign = poll_sign(frames, sign);

	struct wait wait = { sign.kind, purpose_of(frames, sign), find_place(waits, frames) };

	if (state != STATE_SLEEPING || (!is_whole && wait.purpose == PURPOSE_UNCLEAR)) {
		wait.purpose = PURPOSE_PROGRESS;
	} else if (is_whole && frames.user == frames.end && wait.kind == WAIT_OTHER) {
		wait.purpose = PURPOSE_WORK;
	} else if (is_whole && is_futex && !(sign.flags & SIGN_FINAL) && is_runtime_thread(frames)) {
		wait.kind = wait.kind == WAIT_LOCK || wait.kind == WAIT_FUTEX ? WAIT_CONDITION : wait.kind;
		wait.purpose = PURPOSE_WORK;
	}
	return wait;
}

struct wait waits_describe(struct waits *waits, const struct tally_entry *entry)
{
	struct known_wait key = { entry->stack, entry->state,
				  .is_whole = entry->stack && entry->stop == STOP_ROOT &&
					      !entry->lacks_runtime_frames };
	struct known_wait *known = table_intern_row(&waits->known, KNOWN_SHAPE, &key);

	if (known->is_known)
		return known->wait;
	known->is_known = true;
	if (state_is_blocked(entry->state))
		known->wait = describe_blocked(waits, frames_of(waits, entry->stack, true), entry->state,
					       key.is_whole);
	else
		known->wait = (struct wait){ entry->state == STATE_RUNNING ? WAIT_NONE : WAIT_CPU,
					     PURPOSE_PROGRESS, waits_place(waits, entry->stack) };
	return known->wait;
}

profile_id waits_cut_at_place(struct waits *waits, profile_id stack)
{
	if (leaf_library(waits->profile, stack)->kind != CODE_KERNEL)
		return stack;

	struct tally_entry entry = { .stack = stack, .state = STATE_SLEEPING };
	uint32_t place = waits_describe(waits, &entry).place.functions[0];

	for (profile_id at = stack; at; at = profile_stack(waits->profile, at)->caller) {
		size_t count;
		const uint32_t *symbols = symbol_index_location(
			waits->symbols, profile_stack(waits->profile, at)->location, &count);

		while (count--) {
			if (symbols[count] == place)
				return at;
		}
	}
	return stack;
}

/* Idle threads */

struct life {
	double all;
	double running; /* or runnable */
	double stuck;   /* or holding up others with a lock */
	double joining;
};

/* In a pool of processes no thread has an id, so any that has the process's name may be the main one. */
static bool may_be_main(const struct profile *profile, profile_id id)
{
	const struct profile_thread *thread = profile_thread(profile, id);
	const struct profile_process *process = profile_process(profile, thread->process);

	return thread->tid ? thread->tid == process->pid : !thread->name || thread->name == process->name;
}

static uint32_t pid_of(const struct profile *profile, profile_id thread)
{
	return profile_process(profile, profile_thread(profile, thread)->process)->pid;
}

/* On a busy machine, a runtime's housekeeping threads are runnable far longer than they run. */
static double sign_of_work(struct waits *waits, struct wait wait)
{
	uint32_t function = wait.place.functions[0];
	bool is_housekeeping =
		function && symbol_index_class(waits->symbols, function).role == ROLE_INTERPRETER;

	return wait.kind == WAIT_CPU && is_housekeeping ? HOUSEKEEPING_WEIGHT : 1;
}

bool *waits_find_idle_threads(struct waits *waits, const struct tally *tally)
{
	const struct profile *profile = waits->profile;
	g_autofree struct life *lives = g_new0(struct life, profile_thread_end(profile));
	bool *idle = g_new(bool, profile_thread_end(profile));
	bool is_one_process = true;
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);

	for (const struct tally_entry *entry = entries; entry < entries + count; entry++) {
		struct wait wait = waits_describe(waits, entry);
		struct life *life = &lives[entry->thread];
		uint32_t pid = pid_of(profile, entry->thread);

		is_one_process &= pid && pid == pid_of(profile, entries->thread);
		life->all += entry->cost.weight;
		if (wait.kind == WAIT_LOCK || wait.kind == WAIT_FUTEX)
			lives[profile_waker(profile, entry->waker)->thread].stuck += entry->cost.weight;
		life->joining += wait.kind == WAIT_JOIN ? entry->cost.weight : 0;
		if (!state_is_blocked(entry->state))
			life->running += entry->cost.weight * sign_of_work(waits, wait);
		else if (wait.purpose == PURPOSE_PROGRESS ||
			 (wait.purpose == PURPOSE_UNCLEAR && may_be_main(profile, entry->thread)))
			life->stuck += entry->cost.weight;
	}
	for (profile_id id = 0; id < profile_thread_end(profile); id++)
		idle[id] = lives[id].running < MOST_IDLE_RUNNING * lives[id].all &&
			   lives[id].stuck < MIN(MOST_IDLE_STUCK * lives[id].all, MOST_IDLE_STUCK_NS) &&
			   !(is_one_process && may_be_main(profile, id) &&
			     lives[id].joining < lives[id].all / 2);
	return idle;
}
