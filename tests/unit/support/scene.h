/* Made-up profiles whose right answers are known, for the tests of the recording and its views. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "profile/tally.h"
#include "read/query/symbol_index.h"

/* 2025-03-01T03:05:00Z */
#define SCENE_START_NS UINT64_C(1740798300000000000)

/* One run of 10 s on 2 CPUs at 100 Hz, on the host "alpha". */
typedef struct scene {
	struct profile *profile;
	struct tally *tally;
	GArray *samples;
	profile_id run;
	profile_id event;
	profile_id app; /* libraries */
	profile_id kernel;
	profile_id jit;
	/* The next tick is like this one. Each moves the time on by 10 ms. */
	struct profile_sample next;
} Scene;

/* Its ticks start in the process "app", 100. */
struct scene *scene_create(void);
/* The same, but its event is the wall clock. */
struct scene *scene_create_wall(void);
void scene_destroy(struct scene *scene);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scene, scene_destroy)

profile_id scene_string(struct scene *scene, const char *text);
profile_id scene_library(struct scene *scene, const char *path, const char *build_id, enum code_kind kind);
profile_id scene_function(struct scene *scene, profile_id library, const char *name, uint64_t start);
profile_id scene_call(struct scene *scene, profile_id caller, profile_id function);

/*
 * From "main;a;k:read;j:loop", outermost first. k:, j: and c: are kernel, JIT and libc's code, and "?" has no
 * name. "/app.py!run", "/lib/libz.so!inflate" and "[java]!Shop.buy" are in other libraries.
 */
profile_id scene_stack(struct scene *scene, const char *frames);

/* Later ticks go to this process's main thread. Returns the process. */
profile_id scene_switch(struct scene *scene, const char *name, uint32_t pid);

/* Later ticks go to this thread of the current process. Returns the thread. */
profile_id scene_thread(struct scene *scene, const char *name, uint32_t tid);

/* A thread's cgroup and user. What is NULL is absent or unknown. */
struct scene_owner {
	const char *cgroup;
	const char *unit;
	const char *container;
	const char *user;
	uint32_t uid;
};

/* For later ticks, the current thread has this owner. */
void scene_own(struct scene *scene, struct scene_owner owner);

void scene_ticks_at(struct scene *scene, profile_id stack, unsigned int ticks);
void scene_ticks(struct scene *scene, const char *frames, unsigned int ticks);

/* A waker for scene_wait(). Only WAKER_THREAD takes a @thread and @frames, which may be NULL. */
profile_id scene_waker(struct scene *scene, enum waker_kind kind, profile_id thread, const char *frames);
/* Adds one sample of many ticks, which starts at the scene's time and moves that on to its end. */
void scene_wait(struct scene *scene, const char *frames, unsigned int ticks, enum thread_state state,
		profile_id waker);

void scene_count(struct scene *scene, enum counter counter, uint64_t value);

/* Gives its run @labels, in the form that profile/labels.h describes. */
void scene_label(struct scene *scene, const char *labels);

/* Makes it another run, which starts a second later. */
void scene_postpone(struct scene *scene);

/* Writes a complete recording. */
void scene_save(const struct scene *scene, int fd);

/* What `export --format @format` would write of @tally, which holds one event. To be freed. */
char *exported(const char *format, const struct profile *profile, struct tally *tally, struct naming naming);

/* A file with no name, and a path that opens it, to be freed. */
int scratch_file(char **path);
GBytes *scratch_bytes(int fd);

#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);
