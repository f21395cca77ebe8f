/*
 * Every process that may be sampled, as of the event or tick at hand. The table follows forks, execs,
 * mappings and exits from task events. Those may be lost, so it also checks each tick's identity, and reads a
 * process's mappings from /proc when the events cannot be trusted. Capture thread only.
 */
#pragma once

#include "collect/process/file_table.h"
#include "fixed_frame.h"
#include "sample.h"

/* How the code that a process generates keeps its frames. */
enum generated_frames {
	/* Nothing is known, so each step needs evidence. */
	FRAMES_UNKNOWN,
	FRAMES_KEEP_POINTER,
	/* The frame pointer holds data or skips frames, and the code's instructions may mislead. */
	FRAMES_OPAQUE,
};

/* The runtime that makes a process's generated code. It is all zeros until runtime/ has looked for one. */
struct code_generator {
	const struct runtime_class *class;
	enum generated_frames frames;
	/* The id of a file with code that keeps its frames in the same way, or 0. */
	uint32_t builtins_file;
	/* How many mappings the process had at the last search. */
	size_t mappings_searched;
};

/* One program in one process: an exec makes a new one. */
struct process {
	/* For reading its memory and its files in /proc. */
	struct io_context *io;
	uint32_t pid;
	uint32_t parent;
	/* Never the same for two. */
	uint32_t serial;
	/* As of its fork, its exec or its last tick. Empty if none was seen. */
	char name[TASK_NAME_BYTES];
	/* All zeros until its first tick with a user stack. */
	struct process_identity identity;
	struct address_space space;
	/* Its mappings were never followed, events were lost, or too many may have been unmapped. */
	bool needs_reading;
	bool sampled;
	/* Ticks have shown that @space belongs to this program, though it may not be up to date. */
	bool vouched_for;
	bool main_thread_exited;
	/* The event of its end may have been lost, or the thread that exited may have been its last. */
	bool may_be_gone;
	/* How many mappings /proc last showed. */
	size_t mappings_read;
	/* The unwinder's work on it that its ticks have not paid for. */
	uint64_t unwind_debt;
	/* When it was found to be gone, or 0. */
	uint64_t gone_at;
	/* The generation of its mappings that was last uploaded to the kernel. */
	uint32_t generation;
	/* The time of its fork or exec, or 0 if that was not seen. */
	uint64_t began;
	struct code_generator generator;
	/* The runtimes whose memory is read, and how many mappings it had at the last search for them. */
	struct runtime *runtimes;
	size_t mappings_searched;
	/* The return addresses that its generated code was seen to have, if that has a fixed frame. */
	uint64_t fixed_frame_callers[MAX_FIXED_FRAME_CALLERS];
	/* The program before its exec had generated code. */
	bool follows_generated_code;
	/* Its struct jit_origin has been handed on, at a time when this was its generator. */
	bool announced;
	const struct runtime_class *announced_generator;
	/* For cgroup_names_find(). */
	GRefString *v1_cgroup;
	uint64_t v1_cgroup_read_at;
};

/* Called just before a process is forgotten. */
typedef void process_ender(struct process *process, void *context);

struct process_table;

/* @files must outlive the table. */
struct process_table *process_table_create(struct file_table *files, process_ender *on_end, void *context);
void process_table_destroy(struct process_table *table);

void process_table_apply(struct process_table *table, const struct task_event *event);

/* Reads a process that was running before events were followed. */
struct process *process_table_add_running(struct process_table *table, uint32_t pid);

/* The process of a tick. Never NULL. It lasts until the next call on the table. */
struct process *process_table_find(struct process_table *table, const struct sampled_task *task,
				   bool has_user_stack);

/* exec takes the new name a moment before it is reported. A tick in between is given back the old one. */
void process_settle_name(struct process *process, struct sampled_task *task, bool in_exec);

/* NULL if there is none. */
struct process *process_table_lookup(const struct process_table *table, uint32_t pid);

/* Forgets the processes that are gone. Every tick up to @horizon must have been handled. */
void process_table_expire(struct process_table *table, uint64_t horizon);

/*
 * Takes its mappings from /proc, if that still shows the program that @task was. It shows the present, so if
 * this returns true, pass each event still to come to process_unread().
 */
bool process_read_mappings(struct process *process, const struct sampled_task *task);
void process_unread(struct process *process, const struct task_event *later);
