/*
 * The model that every view reads: tables of everything that samples refer to. Samples themselves are not
 * kept here; they stream past, into a recording or a tally. One thread at a time.
 *
 * An id indexes one table. Id 0 is "none" in every table, and reads as a row of zeros, or as "". Adding a row
 * equal to an earlier one returns the earlier id. A pointer to a row lasts until the next addition to its
 * table.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "code_tier.h"
#include "stop_reason.h"
#include "thread_state.h"

typedef uint32_t profile_id;

#define PROFILE_MAX_STRING 65536
#define PROFILE_MAX_CODE (1 << 20)

/* In generated code, the bits of an offset that tell one compilation from another. */
#define COMPILATION_BITS (~(uint64_t)UINT32_MAX)

/* Recordings store the numbers of the next three enumerations: add to their ends, never renumber. */
enum code_kind {
	/* In no known mapping. */
	CODE_UNMAPPED = 0,
	CODE_NATIVE = 1,
	CODE_KERNEL = 2,
	/* Generated at run time, or interpreted. */
	CODE_JIT = 3,
};

enum counter {
	/* Ticks of a CPU that had nothing to do. */
	COUNTER_IDLE = 0,
	/* Ticks of tasks that are no target. */
	COUNTER_OTHER_TASKS = 1,
	/* Ticks of a target that are in no table: both the CPU's buffer and its overflow table were full. */
	COUNTER_LOST = 2,
	/* Ticks that fell due while a target ran but never fired: stolen time, interrupts off, throttling. */
	COUNTER_TIMER_MISSED = 3,
	/* Reports of mappings, forks and exits that the kernel dropped. /proc was read again after them. */
	COUNTER_TASK_EVENTS_LOST = 4,
	/* CPU time that the recorder itself used, in nanoseconds. */
	COUNTER_OWN_CPU_NS = 5,
	/* 1 if the target was a command that ended by itself, so that the run is all of its work. */
	COUNTER_FINISHED_COMMANDS = 6,
	COUNTER_COUNT
};

/*
 * What the source of a run may have recorded besides stacks. sysprof records all of it, and folded stacks
 * have none of it. Recordings store these bits: never renumber them.
 */
enum run_content {
	/* The time of each sample, since the run's start. */
	RUN_TIMES = 1 << 0,
	/* How much of its event each sample stands for. */
	RUN_WEIGHTS = 1 << 1,
	/* The PID of each sample. Without this, a process has only a name. */
	RUN_TASKS = 1 << 2,
	/* The recorder's account of its own work: its counters, and why each stack ends. Only sysprof has it.
	 */
	RUN_COUNTERS = 1 << 3,
	/* The library of each frame. */
	RUN_CODE = 1 << 4,
	/* When the run began. Without this, its start is 0. */
	RUN_DATE = 1 << 5,
	/* How long sampling lasted. Without this, its duration reaches from the first sample to the last. */
	RUN_DURATION = 1 << 6,
	/* How many samples were taken. With weights but not this, ticks are amounts, such as bytes. */
	RUN_COUNTS = 1 << 7,
	/* The name of each sample's task, apart from its stack. */
	RUN_TASK_NAMES = 1 << 8,
	RUN_CPUS = 1 << 9,
	RUN_CGROUPS = 1 << 10,
	/* The offset or the line of each frame in its function. */
	RUN_PLACES = 1 << 11,
	RUN_EVERYTHING = (1 << 12) - 1,
};

enum event_kind {
	/* Something that the hardware or the kernel counts, or that another tool counted. */
	EVENT_OCCURRENCES,
	/* A clock that runs while a task is on a CPU. Its samples are ticks. */
	EVENT_CPU_CLOCK,
	/* A clock that runs throughout a thread's life, on a CPU or not. Its samples are ticks too. */
	EVENT_WALL_CLOCK,
};

#define WALL_EVENT_NAME "wall"

/* What an event's period and its samples' weights measure. */
enum event_quantity {
	QUANTITY_COUNT,
	QUANTITY_NANOSECONDS,
};

/* Rows are hashed and compared as bytes. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/* One stretch of sampling on one machine. Runs are never equal to each other. */
struct profile_run {
	profile_id host;    /* string */
	profile_id kernel;  /* string: its release */
	profile_id machine; /* string: "x86_64" or "arm64" */
	profile_id target;  /* string: what was sampled, in words, with no command arguments */
	profile_id unwind;  /* string: the --unwind method in force */
	uint32_t cpus;      /* how many were sampled */
	profile_id labels;  /* string: see labels.h */
	uint32_t flags;     /* as a recording stores them */
	uint64_t start_ns;  /* since the Unix epoch */
	uint64_t agent;     /* a random number for each start of an agent, or 0 */
	uint64_t boot;      /* a random number for each boot of the machine, or 0 if that is unknown */
	uint64_t boot_ns;   /* since the Unix epoch: when its monotonic clock was at 0 */
	/* These grow while the run lasts. */
	uint64_t duration_ns;
	uint64_t counters[COUNTER_COUNT];
	/* The enum run_content that its source did not record. profile_add_run() keeps @flags in step. */
	uint32_t lacks;
	/*
	 * An imported file has a run for each set of labels, and those share one stretch of time. This is the
	 * first of them, and for any other run its own id. profile_add_run() sets it.
	 */
	profile_id first_part;
};

struct profile_event {
	profile_id run;
	profile_id name; /* string: "cpu-clock" */
	profile_id unit; /* string: of the period and of weights, "nanoseconds" */
	uint32_t hz;     /* the rate asked for, or 0 */
	uint64_t period; /* the usual weight of one tick */
	/* A recording does not store these. profile_add_event() derives them from the name and the unit. */
	uint32_t kind;     /* enum event_kind */
	uint32_t quantity; /* enum event_quantity */
};

/* One program in one process: an exec, or a reused PID, makes a new row. */
struct profile_process {
	profile_id run;
	uint32_t pid;    /* 0 outside the recorder's PID namespace */
	uint32_t serial; /* tells apart the rows of one run */
	profile_id name; /* string: the main thread's. A rename makes a new row, with the same serial */
	/* With the pid and the run's boot, these two identify it in any run. They are 0 if unknown. */
	uint64_t start_ns; /* on the monotonic clock */
	uint64_t exec_id;  /* the kernel's count, which each exec raises */
	/* A pool is a row with no pid that stands for many processes of one name. It is never stored. */
	uint32_t is_pool;
	uint32_t pool_size; /* how many. It is 0 if they were not counted, and may then be of any host */
};

struct profile_cgroup {
	profile_id path;      /* string */
	profile_id container; /* string: its id, if the path holds one */
	profile_id unit;      /* string: the systemd unit, if the path holds one */
};

/* A thread that is renamed or moved, or changes its user, gets a new row. */
struct profile_thread {
	profile_id process;
	uint32_t tid;
	profile_id name; /* string */
	profile_id cgroup;
	uint32_t uid;    /* the effective one */
	profile_id user; /* string: its name, or its number if it has none; or 0 if @uid is unknown */
};

/* Where code came from: an ELF file, the kernel, a module, or generated code. */
struct profile_library {
	profile_id name;     /* string: "libc.so.6", "[kernel]", "[vdso]", "[jit]" */
	profile_id path;     /* string: as the process saw it */
	profile_id build_id; /* string: lower-case hex */
	uint32_t kind;       /* enum code_kind */
	uint32_t machine;    /* ELF's e_machine, or 0 */
	/* String: why names are missing, as a phrase. Set for a file that could not be read at all, whose
	 * addresses are then file offsets. For generated code: whole sentences, with the fix. */
	profile_id problem;
};

/*
 * A function as compiled. With no name it is shown as LIBRARY+0xSTART. With neither name nor size it stands
 * for all the code of its library whose function's bounds are unknown.
 */
struct profile_function {
	profile_id library;
	profile_id name;         /* string: demangled, without parameters or hashes */
	profile_id linkage_name; /* string: as the symbol table has it, where that differs */
	uint32_t tier;           /* enum code_tier */
	/* The ELF virtual address, and never an absolute kernel address. In a script, see script_start(). */
	uint64_t start;
	uint64_t size;
};

/* A script's function has no address. Its start is where it begins in its file, so its low half is a line. */
static inline uint64_t script_start(uint32_t line, uint32_t column)
{
	return (uint64_t)column << 32 | line;
}

/* Whether its path is the source file of its functions, which a language runtime ran. */
static inline bool library_is_script(const struct profile_library *library)
{
	return library->kind == CODE_JIT && library->path;
}

/* A place in source code. The chain of @caller leads out through inlining to the function as compiled. */
struct profile_line {
	profile_id caller; /* line: the call that was inlined here. 0 in the function as compiled */
	profile_id name;   /* string: the inlined function's name. 0 in the function as compiled */
	profile_id file;   /* string */
	uint32_t number;
	/*
	 * In an interpreter: the instruction that was running, and the one before it in its block. Each is
	 * there only if it has a name. An inlined function is never interpreted. If it is a script's, the two
	 * numbers say where it begins in @file.
	 */
	union {
		uint32_t bytecode, start_line;
	};
	profile_id bytecode_name; /* string */
	union {
		uint32_t previous_bytecode, start_column;
	};
	profile_id previous_bytecode_name; /* string */
};

/* An address in a function. In a caller it lies inside the call instruction. */
struct profile_location {
	profile_id function;
	profile_id line;
	uint64_t offset; /* from the function's start */
};

/* A stack is its innermost frame. Kernel frames continue the user frames that they interrupted. */
struct profile_stack {
	profile_id caller; /* stack */
	profile_id location;
};

/* What ended a wait. Only WAKER_THREAD has a thread, and its stack at that moment, which may be 0. */
struct profile_waker {
	uint32_t kind; /* enum waker_kind, or a later version's */
	profile_id thread;
	profile_id stack;
};

/* Something the recorder learned that explains missing names or frames, as one line with its fix. */
struct profile_note {
	profile_id run;
	profile_id process; /* or 0, if it is about the whole run */
	profile_id text;    /* string */
	profile_id library; /* or 0, unless it says why that library's names or lines are missing */
};

/* A piece of a function's machine code. Its offset counts from the function's start, as a location's does. */
struct profile_code {
	profile_id function;
	uint32_t size; /* 1 to PROFILE_MAX_CODE */
	uint64_t offset;
	const uint8_t *bytes;
};

#pragma GCC diagnostic pop

/* Several ticks of the wall clock cover the time from @time_ns - @weight to @time_ns: see sample_time.h. */
struct profile_sample {
	uint64_t time_ns; /* since its run's start; nearly, but not strictly, in order */
	uint64_t ticks;   /* 1, unless several were counted together */
	uint64_t weight;  /* of all its ticks, in the event's unit */
	uint32_t cpu;
	profile_id event;
	profile_id thread;
	profile_id stack;
	uint8_t stop;              /* enum stop_reason */
	bool has_user_stack;       /* false for kernel threads, and within exec and exit */
	bool unwound_in_kernel;    /* it has a user stack, and no stack copy was needed */
	bool lacks_runtime_frames; /* a language runtime was running functions that are not in the stack */
	uint8_t state;             /* enum thread_state, or a later version's */
	profile_id waker;          /* of a thread that was blocked, or 0 if that is unknown */
};

typedef struct profile Profile;

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_destroy)

/*
 * @text may hold any bytes but NUL, and is cut at PROFILE_MAX_STRING. NULL and "" are id 0. Unlike rows,
 * strings never move.
 */
profile_id profile_add_string(struct profile *profile, const char *text);
const char *profile_string(const struct profile *profile, profile_id id);
profile_id profile_string_end(const struct profile *profile);

/* For each table: add a row; read one; and one more than the highest id. */
#define PROFILE_TABLE(row)                                                                                   \
	profile_id profile_add_##row(struct profile *profile, const struct profile_##row *value);            \
	const struct profile_##row *profile_##row(const struct profile *profile, profile_id id);             \
	profile_id profile_##row##_end(const struct profile *profile)

PROFILE_TABLE(run);
PROFILE_TABLE(event);
PROFILE_TABLE(process);
PROFILE_TABLE(cgroup);
PROFILE_TABLE(thread);
PROFILE_TABLE(library);
PROFILE_TABLE(function);
PROFILE_TABLE(line);
PROFILE_TABLE(location);
PROFILE_TABLE(stack);
PROFILE_TABLE(note);
PROFILE_TABLE(waker);
/* Adding copies the bytes. Of pieces with one function, size and offset, the first is kept. */
PROFILE_TABLE(code);

/* Adds a note that is about the whole of @run. */
void profile_add_run_note(struct profile *profile, profile_id run, const char *text);

/* The size of all code rows together. */
uint64_t profile_code_bytes(const struct profile *profile);

#define PROFILE_EACH_PLAIN_TABLE(DO)                                                                         \
	DO(cgroup) DO(thread) DO(library) DO(function) DO(line) DO(location) DO(stack) DO(note) DO(waker)
#define PROFILE_EACH_TABLE(DO) DO(run) DO(event) DO(process) PROFILE_EACH_PLAIN_TABLE(DO)

static inline bool run_has(const struct profile *profile, profile_id run, enum run_content content)
{
	return !(profile_run(profile, run)->lacks & content);
}

static inline bool run_is_imported(const struct profile *profile, profile_id run)
{
	return profile_run(profile, run)->lacks;
}

/* Counts one more process in @pool. */
void profile_grow_pool(struct profile *profile, profile_id pool);

/* This must come before a writer has seen any note. */
void profile_clear_notes(struct profile *profile);

void profile_update_run(struct profile *profile, profile_id run, uint64_t duration_ns,
			const uint64_t counters[COUNTER_COUNT]);

/* Adds a location even if there is an equal one, so that amending it changes only the caller's stacks. */
profile_id profile_add_own_location(struct profile *profile, const struct profile_location *value);

/* Gives a location the function or line that was found later. Every stack through it changes with it. */
void profile_amend_location(struct profile *profile, profile_id id, const struct profile_location *value);

/* The location of every amendment so far, oldest first. The array lasts until the next one. */
const profile_id *profile_amendments(const struct profile *profile, size_t *count);
