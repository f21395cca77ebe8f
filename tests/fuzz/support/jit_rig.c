#include "fuzz/support/jit_rig.h"

#include <fcntl.h>
#include <unistd.h>

#include "collect/runtime/common/runtime.h"

extern const struct runtime_class v8_runtime, hotspot_runtime;

enum {
	PARENT = 1,
	CHILD
};

/* With a PID of 0, no process's memory is read. */
static void add_process(struct jit_rig *rig, struct jit_origin origin)
{
	origin.dialect = rig->dialect;
	origin.uid = getuid();
	origin.tmp_fd = open(fuzz_folder(), O_PATH | O_CLOEXEC);
	jit_symbolizer_add_process(rig->symbolizer, &origin);
}

struct jit_rig jit_rig_create(int dump_fd, struct cursor *input)
{
	/* There is no JVM to find occupants in, and without them HotSpot's maps would name nothing. */
	static struct jit_dialect hotspot;
	const struct jit_dialect *dialects[JIT_RIG_RUNTIMES] = {
		[JIT_RIG_V8] = v8_runtime.dialect, [JIT_RIG_HOTSPOT] = &hotspot
	};

	hotspot = *hotspot_runtime.dialect;
	hotspot.occupants = NULL;

	struct jit_rig rig = { .profile = profile_create(),
			       .dialect = dialects[cursor_uint(input, 1) % JIT_RIG_RUNTIMES],
			       .locations = g_array_new(FALSE, FALSE, sizeof(profile_id)) };

	rig.symbolizer = jit_symbolizer_create(NULL, rig.profile, 0);
	add_process(&rig, (struct jit_origin){ .serial = PARENT, .inner_pid = 7, .dump_fd = dump_fd });
	return rig;
}

static void sample(struct jit_rig *rig, uint32_t serial, uint64_t time)
{
	static const int64_t offsets[] = { -JIT_RIG_CODE,    0, 1, 4, 0x10, 0x40, 0x100, 0x108, 0x200, 0x300,
					   -JIT_RIG_CODE - 2 };

	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
		profile_id location =
			jit_symbolizer_locate(rig->symbolizer, serial, JIT_RIG_CODE + offsets[i], time);

		g_array_append_val(rig->locations, location);
	}
	jit_symbolizer_poll(rig->symbolizer, time);
}

void jit_rig_sample(struct jit_rig *rig, uint64_t time)
{
	sample(rig, PARENT, time);
}

void jit_rig_fork(struct jit_rig *rig, uint64_t time)
{
	add_process(rig, (struct jit_origin){
				 .serial = CHILD, .forked_from = PARENT, .began = time, .dump_fd = -1 });
	sample(rig, CHILD, time);
}

bool jit_rig_finish(struct jit_rig *rig, struct cursor written)
{
	bool any = false;

	jit_symbolizer_finish(rig->symbolizer);
	for (unsigned int i = 0; i < rig->locations->len; i++) {
		profile_id function =
			profile_location(rig->profile, g_array_index(rig->locations, profile_id, i))
				->function;
		const char *name =
			profile_string(rig->profile, profile_function(rig->profile, function)->name);

		g_assert(!*name || memmem(written.at, cursor_left(&written), name, strlen(name)));
		any |= *name != '\0';
	}
	g_array_unref(rig->locations);
	jit_symbolizer_destroy(rig->symbolizer);
	profile_destroy(rig->profile);
	return any;
}
