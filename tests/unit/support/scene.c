#include "unit/support/scene.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "profile/format/writer.h"
#include "read/export/exporter.h"

#define PERIOD_NS (10 * NS_PER_MS)

profile_id scene_string(struct scene *scene, const char *text)
{
	return profile_add_string(scene->profile, text);
}

static struct scene *create_for(const char *event_name)
{
	struct scene *scene = g_new0(struct scene, 1);

	scene->profile = profile_create();
	scene->tally = tally_create();
	scene->samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));

	struct profile_run run = { .cpus = 2, .start_ns = SCENE_START_NS, .duration_ns = 10 * NS_PER_SECOND };

	run.host = scene_string(scene, "alpha");
	run.unwind = scene_string(scene, "auto");
	scene->run = profile_add_run(scene->profile, &run);

	struct profile_event event = {
		.run = scene->run, .name = scene_string(scene, event_name), .hz = 100, .period = PERIOD_NS
	};

	scene->event = profile_add_event(scene->profile, &event);
	scene->app = scene_library(scene, "/bin/app", "aa", CODE_NATIVE);
	scene->kernel = scene_library(scene, "[kernel]", NULL, CODE_KERNEL);
	scene->jit = scene_library(scene, "[jit]", NULL, CODE_JIT);
	scene->next = (struct profile_sample){
		.ticks = 1, .weight = PERIOD_NS, .event = scene->event, .has_user_stack = true
	};
	scene_switch(scene, "app", 100);
	return scene;
}

struct scene *scene_create(void)
{
	return create_for("cpu-clock");
}

struct scene *scene_create_wall(void)
{
	return create_for(WALL_EVENT_NAME);
}

void scene_destroy(struct scene *scene)
{
	g_array_unref(scene->samples);
	tally_destroy(scene->tally);
	profile_destroy(scene->profile);
	g_free(scene);
}

profile_id scene_library(struct scene *scene, const char *path, const char *build_id, enum code_kind kind)
{
	g_autofree char *name = g_path_get_basename(path);
	struct profile_library library = { .name = scene_string(scene, name), .kind = kind };

	library.path = scene_string(scene, path);
	library.build_id = scene_string(scene, build_id);
	return profile_add_library(scene->profile, &library);
}

profile_id scene_function(struct scene *scene, profile_id library, const char *name, uint64_t start)
{
	return profile_add_function(
		scene->profile,
		&(struct profile_function){
			.library = library, .name = scene_string(scene, name), .start = start, .size = 16 });
}

profile_id scene_call(struct scene *scene, profile_id caller, profile_id function)
{
	profile_id location =
		profile_add_location(scene->profile, &(struct profile_location){ .function = function });

	return profile_add_stack(scene->profile, &(struct profile_stack){ caller, location });
}

/* Moves *@frame past the part that names its library. */
static profile_id take_library(struct scene *scene, char **frame)
{
	if (strchr(*frame, '!') && strchr("/[", **frame)) {
		const char *path = strsep(frame, "!");

		if (*path == '[')
			return profile_add_library(
				scene->profile,
				&(struct profile_library){ scene_string(scene, path), .kind = CODE_JIT });
		return scene_library(scene, path, NULL,
				     g_str_has_suffix(path, ".py") ? CODE_JIT : CODE_NATIVE);
	}
	if (!**frame || (*frame)[1] != ':' || !strchr("kjc", **frame))
		return scene->app;

	char mark = **frame;

	*frame += 2;
	if (mark == 'c')
		return scene_library(scene, "/usr/lib/libc.so.6", NULL, CODE_NATIVE);
	return mark == 'k' ? scene->kernel : scene->jit;
}

profile_id scene_stack(struct scene *scene, const char *frames)
{
	g_auto(GStrv) names = g_strsplit(frames, ";", 0);
	profile_id stack = 0;

	for (char **frame = names; *frame; frame++) {
		char *name = *frame;
		profile_id library = take_library(scene, &name);

		stack = scene_call(
			scene, stack,
			scene_function(scene, library, g_str_equal(name, "?") ? NULL : name, 0x1000));
	}
	return stack;
}

profile_id scene_switch(struct scene *scene, const char *name, uint32_t pid)
{
	profile_id string = scene_string(scene, name);
	profile_id process = profile_add_process(
		scene->profile,
		&(struct profile_process){ .run = scene->run, .pid = pid, .serial = pid, .name = string });

	scene->next.thread =
		profile_add_thread(scene->profile, &(struct profile_thread){ process, pid, .name = string });
	return process;
}

profile_id scene_thread(struct scene *scene, const char *name, uint32_t tid)
{
	struct profile_thread thread = *profile_thread(scene->profile, scene->next.thread);

	thread.tid = tid;
	thread.name = scene_string(scene, name);
	return scene->next.thread = profile_add_thread(scene->profile, &thread);
}

void scene_own(struct scene *scene, struct scene_owner owner)
{
	struct profile_thread thread = *profile_thread(scene->profile, scene->next.thread);
	struct profile_cgroup cgroup = { .path = scene_string(scene, owner.cgroup) };

	cgroup.container = scene_string(scene, owner.container);
	cgroup.unit = scene_string(scene, owner.unit);
	thread.cgroup = profile_add_cgroup(scene->profile, &cgroup);
	thread.user = scene_string(scene, owner.user);
	thread.uid = owner.uid;
	scene->next.thread = profile_add_thread(scene->profile, &thread);
}

void scene_ticks_at(struct scene *scene, profile_id stack, unsigned int ticks)
{
	scene->next.stack = stack;
	for (unsigned int i = 0; i < ticks; i++) {
		g_array_append_val(scene->samples, scene->next);
		tally_add(scene->tally, &scene->next);
		scene->next.time_ns += PERIOD_NS;
	}
}

void scene_ticks(struct scene *scene, const char *frames, unsigned int ticks)
{
	scene_ticks_at(scene, scene_stack(scene, frames), ticks);
}

profile_id scene_waker(struct scene *scene, enum waker_kind kind, profile_id thread, const char *frames)
{
	profile_id stack = frames ? scene_stack(scene, frames) : 0;

	return profile_add_waker(scene->profile, &(struct profile_waker){ kind, thread, stack });
}

void scene_wait(struct scene *scene, const char *frames, unsigned int ticks, enum thread_state state,
		profile_id waker)
{
	struct profile_sample sample = scene->next;

	sample.stack = scene_stack(scene, frames);
	sample.ticks = ticks;
	sample.weight = ticks * PERIOD_NS;
	sample.time_ns = scene->next.time_ns += sample.weight;
	sample.state = state;
	sample.waker = waker;
	g_array_append_val(scene->samples, sample);
	tally_add(scene->tally, &sample);
}

void scene_count(struct scene *scene, enum counter counter, uint64_t value)
{
	struct profile_run run = *profile_run(scene->profile, scene->run);

	run.counters[counter] = value;
	profile_update_run(scene->profile, scene->run, run.duration_ns, run.counters);
}

void scene_label(struct scene *scene, const char *labels)
{
	((struct profile_run *)profile_run(scene->profile, scene->run))->labels = scene_string(scene, labels);
}

void scene_postpone(struct scene *scene)
{
	((struct profile_run *)profile_run(scene->profile, scene->run))->start_ns += NS_PER_SECOND;
}

void scene_save(const struct scene *scene, int fd)
{
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, scene->profile, NULL);

	assert_non_null(writer);
	for (unsigned int i = 0; i < scene->samples->len; i++)
		assert_true(recording_writer_add(
			writer, &g_array_index(scene->samples, struct profile_sample, i), NULL));
	assert_true(recording_writer_finish(writer, NULL));
}

char *exported(const char *format, const struct profile *profile, struct tally *tally, struct naming naming)
{
	struct event_tally event = event_of(profile, tally);
	struct events events = { .profile = profile, .each = &event, .count = 1 };
	struct query_result result = { .profile = (struct profile *)profile,
				       .events = &events,
				       .tally = tally };
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	GString *out = g_string_new(NULL);

	event.tally = tally;
	exporter_called(format)->write(
		out, &(struct export_request){
			     .result = &result, .naming = naming, .notes = notes, .cutoff = -1 });
	return g_string_free(out, FALSE);
}

int scratch_file(char **path)
{
	int fd = memfd_create("scratch", 0);

	assert_true(fd >= 0);
	if (path)
		*path = g_strdup_printf("/proc/self/fd/%d", fd);
	return fd;
}

GBytes *scratch_bytes(int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	char *bytes;
	size_t size;

	assert_true(g_file_get_contents(path, &bytes, &size, NULL));
	return g_bytes_new_take(bytes, size);
}

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
	if ((strstr(text, part) != NULL) == wanted)
		return;
	print_error("\"%s\" is %s:\n%s\n", part, wanted ? "missing from" : "unwanted in", text);
	_fail(file, line);
}
