#include "unit/support/bombs.h"

#include <elf.h>

#include "profile/format/format.h"

#define MANY 50000

#define ADD(table, ...) profile_add_##table(scene->profile, &(struct profile_##table){ __VA_ARGS__ })

static profile_id longest_string(struct scene *scene)
{
	g_autofree char *text = g_strnfill(PROFILE_MAX_STRING, 'f');

	return scene_string(scene, text);
}

static profile_id numbered(struct scene *scene, unsigned int number)
{
	g_autofree char *text = g_strdup_printf("f%u", number);

	return scene_string(scene, text);
}

static profile_id add_inlining(struct scene *scene, profile_id name, unsigned int depth)
{
	profile_id line = 0;

	for (unsigned int i = 0; i < depth; i++)
		line = ADD(line, .caller = line, .name = i ? name : 0);
	return line;
}

/* Two functions that call each other. */
static profile_id add_recursion(struct scene *scene, profile_id name, profile_id line, unsigned int depth)
{
	profile_id stack = 0;

	for (unsigned int i = 0; i < depth; i++)
		stack = ADD(
			stack, stack,
			ADD(location, ADD(function, scene->app, name, .start = i % 2, .size = 1), line, 0));
	return stack;
}

/* With no @name, each process has another. */
static void tick_in_processes(struct scene *scene, profile_id stack, unsigned int count, profile_id name)
{
	for (unsigned int pid = 1; pid <= count; pid++) {
		profile_id process = ADD(process, scene->run, pid, pid, .name = name ?: numbered(scene, pid));

		scene->next.thread = ADD(thread, process, pid, .name = name);
		scene_ticks_at(scene, stack, 1);
	}
}

void bomb_of_inlining(struct scene *scene)
{
	profile_id name = scene_string(scene, "f");

	tick_in_processes(
		scene, add_recursion(scene, name, add_inlining(scene, name, MAX_LINE_DEPTH), MAX_STACK_DEPTH),
		1000, name);
}

void bomb_of_deep_stacks(struct scene *scene)
{
	profile_id name = scene_string(scene, "f");

	tick_in_processes(scene, add_recursion(scene, name, 0, MAX_STACK_DEPTH), MANY, name);
}

void bomb_of_long_frames(struct scene *scene)
{
	tick_in_processes(scene, add_recursion(scene, longest_string(scene), 0, MAX_STACK_DEPTH), 1000,
			  scene_string(scene, "f"));
}

void bomb_of_library_names(struct scene *scene)
{
	profile_id library = ADD(library, .name = longest_string(scene), .kind = CODE_NATIVE);

	for (unsigned int i = 0; i < MANY; i++)
		scene_ticks_at(scene, scene_call(scene, 0, ADD(function, library, .start = i, .size = 1)), 1);
}

void bomb_of_thread_names(struct scene *scene)
{
	tick_in_processes(scene, scene_stack(scene, "f"), MANY, longest_string(scene));
}

/* Every instruction is from a file with a long name. */
void bomb_of_source_names(struct scene *scene)
{
	g_autofree char *no_ops = g_strnfill(MANY, '\x90');
	profile_id library = ADD(library, .kind = CODE_NATIVE, .machine = EM_X86_64);
	profile_id function = ADD(function, library, scene_string(scene, "f"), .size = MANY);
	profile_id line = ADD(line, .file = longest_string(scene), .number = 1);

	ADD(code, function, MANY, 0, (const uint8_t *)no_ops);
	for (unsigned int i = 0; i < MANY; i++)
		scene_ticks_at(scene, ADD(stack, 0, ADD(location, function, line, i)), 1);
}

/* Within every other limit, but each of its bytes is an instruction, with a cost for each of many events. */
void bomb_of_listings(struct scene *scene)
{
	g_autofree char *no_ops = g_strnfill(PROFILE_MAX_CODE, '\x90');
	profile_id library = ADD(library, .kind = CODE_JIT, .machine = EM_X86_64);
	profile_id function = ADD(function, .library = library, .name = scene_string(scene, "f"));

	for (unsigned int i = 1; i < 64; i++)
		ADD(event, .run = scene->run, .name = numbered(scene, i));
	for (uint64_t i = 0; i < 8; i++) {
		ADD(code, function, PROFILE_MAX_CODE, i << 32, (const uint8_t *)no_ops);
		scene_ticks_at(scene, ADD(stack, 0, ADD(location, function, 0, i << 32)), 1);
	}
}

void bomb_of_line_chains(struct scene *scene)
{
	g_autofree char *text = g_strnfill(128, 'f');
	profile_id name = scene_string(scene, text), caller = add_inlining(scene, name, MAX_LINE_DEPTH - 1);
	profile_id function = scene_function(scene, scene->app, "f", 0);

	for (unsigned int i = 0; i < MANY; i++)
		ADD(location, function, ADD(line, .caller = caller, .name = name, .number = i), 0);
	scene_ticks(scene, "f", 1);
}

/* To the usual hash, which multiplies by 33, "aB" and "b!" are the same. */
void bomb_of_colliding_names(struct scene *scene)
{
	for (unsigned int i = 0; i < MANY; i++) {
		g_autoptr(GString) name = g_string_new("f");

		for (unsigned int bit = 1; bit < MANY; bit *= 2)
			g_string_append(name, i & bit ? "aB" : "b!");
		scene_ticks(scene, name->str, 1);
	}
}

void bomb_of_runs(struct scene *scene)
{
	struct profile_event event = *profile_event(scene->profile, scene->event);

	for (unsigned int i = 0; i < MANY; i++) {
		profile_id name = numbered(scene, i);

		event.run = scene->run = ADD(run, name, name, .cpus = 1, .start_ns = 2000000000ULL * (i + 1),
					     .duration_ns = 1000000000);
		scene->next.event = profile_add_event(scene->profile, &event);
		scene->next.stop = STOP_NO_RULE;
		ADD(note, scene->run, scene_switch(scene, profile_string(scene->profile, name), 1), name, 0);
		ADD(note, scene->run, 0, name, 0);
		scene_ticks(scene, "f", 1);
	}
}

void bomb_of_libraries(struct scene *scene)
{
	profile_id name = scene_string(scene, "f");

	for (unsigned int i = 0; i < MANY; i++) {
		profile_id own = numbered(scene, i);
		profile_id library = ADD(library, i % 2 ? name : own, own, own, CODE_NATIVE, EM_X86_64, own);

		scene_ticks_at(scene,
			       scene_call(scene, 0, ADD(function, library, i % 3 ? name : 0, .size = 1)), 1);
	}
}

void bomb_of_compilations(struct scene *scene)
{
	profile_id library = ADD(library, .kind = CODE_JIT, .machine = EM_X86_64);
	profile_id function = ADD(function, .library = library, .name = scene_string(scene, "f"));

	for (uint64_t i = 0; i < MANY; i++) {
		profile_id line = ADD(line, .file = numbered(scene, i), .number = 1);

		ADD(code, function, 1, i << 32, (const uint8_t *)"\xc3");
		scene_ticks_at(scene, ADD(stack, 0, ADD(location, function, line, i << 32)), 1);
	}
}
