/* Made-up windows of an agent, for the tests of reading many. */
#pragma once

#include "unit/support/scene.h"

/* 2025-03-01T03:00:00Z */
#define WINDOWS_START_S UINT64_C(1740798000)

/* What is left out is 0, but for the host, which is "alpha", and the length, which is a minute. */
struct window_facts {
	uint64_t start_s;
	unsigned int seconds;
	const char *host;
	const char *kernel;
	const char *target;
	const char *labels;
	uint64_t agent;
	uint64_t boot; /* 0 makes it as format 1.0 had it */
	uint64_t boot_s;
};

struct task_facts {
	const char *name;
	uint32_t pid;
	uint32_t serial;
	uint32_t tid;     /* 0 for the main thread */
	uint64_t start_s; /* since the boot */
	uint64_t exec_id;
	const char *container;
};

struct scene *window_scene(struct window_facts facts);

/* Later ticks go to this thread. */
void window_switch(struct scene *window, struct task_facts task);

/* Saves it in @folder, which is made if need be, under a window's name. Returns the path, to be freed. */
char *window_save(const struct scene *window, const char *folder);

/* A window in which each of @tasks, up to one with no name, has one tick. */
void window_save_tasks(const char *folder, struct window_facts facts, const struct task_facts *tasks);

/* @count windows of a minute from @start_s on. Each has one tick, at its start. */
void windows_save_minutes(const char *folder, uint64_t start_s, unsigned int count);
