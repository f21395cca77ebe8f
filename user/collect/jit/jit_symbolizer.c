#include "collect/jit/jit_symbolizer.h"

#include "base/clock.h"
#include "base/fd.h"
#include "collect/jit/advice.h"
#include "collect/jit/sites.h"
#include "collect/process/procfs.h"
#include "profile/frame_info.h"

#define MAP_POLL_INTERVAL_NS (50 * NS_PER_MS)
/* A turn is the time for which one process's files are read in one batch. The last turns share a limit. */
#define TURN_NS (25 * NS_PER_MS)
#define LAST_TURNS_NS (5 * NS_PER_SECOND)

struct jit_process {
	struct jit_files files;
	struct code_map maps[SOURCE_COUNT];
	struct sites sites;
	/* NULL, or what finds the occupants of its code, and how. */
	void *finder;
	const struct occupant_ops *occupants;
	/* Its map must be checked against occupants, but its engine could not be opened. */
	bool lacks_engine;
	/* The process that forked it, until its code is needed. Most children exec instead. */
	struct jit_process *parent;
	bool sampled;
	/* It was gone before its files were last read, so they are as complete as they will be. */
	bool has_exited;
	/* Its end on the wall clock, or UINT64_MAX. */
	uint64_t until;
	/* When its turn in this batch ends, or 0 if it has had none. */
	uint64_t deadline;
};

struct jit_symbolizer {
	struct io_context *io;
	struct profile *profile;
	uint64_t generation;
	profile_id run;
	GHashTable *by_serial;
	/* The processes that have had a turn in this batch. */
	GPtrArray *active;
	/* What jit_symbolizer_locate_builtin() has made of each location. */
	GHashTable *builtins;
	int64_t room;
	uint64_t polled_at;
};

static void release_process(void *process);

static void clear_process(void *data)
{
	struct jit_process *process = data;

	g_clear_pointer(&process->parent, release_process);
	sites_deinit(&process->sites);
	if (process->finder)
		process->occupants->destroy(process->finder);
	for (enum map_source source = 0; source < SOURCE_COUNT; source++)
		code_map_deinit(&process->maps[source]);
	perf_map_deinit(&process->files.perf_map);
	jitdump_deinit(&process->files.jitdump);
	close_fd(&process->files.origin.tmp_fd);
}

static void release_process(void *process)
{
	g_rc_box_release_full(process, clear_process);
}

struct jit_symbolizer *jit_symbolizer_create(struct io_context *io, struct profile *profile, profile_id run)
{
	struct jit_symbolizer *symbolizer = g_new0(struct jit_symbolizer, 1);

	symbolizer->profile = profile;
	symbolizer->io = io;
	symbolizer->run = run;
	symbolizer->by_serial = g_hash_table_new_full(NULL, NULL, NULL, release_process);
	symbolizer->active = g_ptr_array_new_with_free_func(release_process);
	symbolizer->builtins = g_hash_table_new(NULL, NULL);
	symbolizer->room = CODE_MAP_ROOM_BYTES;
	return symbolizer;
}

void jit_symbolizer_destroy(struct jit_symbolizer *symbolizer)
{
	g_hash_table_unref(symbolizer->builtins);
	g_ptr_array_unref(symbolizer->active);
	g_hash_table_unref(symbolizer->by_serial);
	g_free(symbolizer);
}

static struct jit_process *find_process(const struct jit_symbolizer *symbolizer, uint32_t serial)
{
	return g_hash_table_lookup(symbolizer->by_serial, GUINT_TO_POINTER(serial));
}

static void abandon(struct jit_process *process, enum map_source source, const struct growing_file *file)
{
	code_map_clear(&process->maps[source]);
	sites_distrust(&process->sites, source, file->earliest);
}

static void note_progress(struct jit_process *process)
{
	const struct perf_map *map = &process->files.perf_map;
	const struct jitdump *dump = &process->files.jitdump;
	struct map_progress progress = {
		.complete_until = { [SOURCE_PERF_MAP] = perf_map_complete_until(map),
				    [SOURCE_JITDUMP] = jitdump_complete_until(dump) },
		.has_perf_map = map->file.fd >= 0,
		.has_timed_dump = dump->file.fd >= 0 && !dump->untimed && dump->file.state != FILE_FAILED,
		.dump_is_torn = jitdump_is_torn(dump),
	};

	if (process->has_exited && process->sites.check.dialect->flushes_dump_at_exit &&
	    dump->file.state == FILE_DONE && !dump->next_time && !progress.dump_is_torn)
		progress.complete_until[SOURCE_JITDUMP] = UINT64_MAX;
	sites_note_progress(&process->sites, &progress);
}

static void read_files(struct jit_symbolizer *symbolizer, struct jit_process *process, uint64_t time)
{
	struct perf_map *map = &process->files.perf_map;
	struct jitdump *dump = &process->files.jitdump;

	if (!process->deadline) {
		process->deadline = monotonic_ns() + TURN_NS;
		g_ptr_array_add(symbolizer->active, g_rc_box_acquire(process));
	}
	if (map->file.state != FILE_FAILED) {
		perf_map_advance(map, &process->files.origin, &process->maps[SOURCE_PERF_MAP], time,
				 process->until, process->deadline);
		if (map->file.state == FILE_FAILED)
			abandon(process, SOURCE_PERF_MAP, &map->file);
	}
	if (dump->file.state != FILE_FAILED) {
		jitdump_advance(dump, &process->maps[SOURCE_JITDUMP], time, process->deadline);
		if (dump->file.state == FILE_FAILED)
			abandon(process, SOURCE_JITDUMP, &dump->file);
	}
	note_progress(process);
}

static bool is_behind(const struct jit_process *process)
{
	return process->files.perf_map.file.state == FILE_BEHIND ||
	       process->files.jitdump.file.state == FILE_BEHIND;
}

static void inherit(struct jit_symbolizer *symbolizer, struct jit_process *process)
{
	struct jit_process *parent = g_steal_pointer(&process->parent);
	uint64_t forked_at = process->files.origin.began;

	if (!parent)
		return;
	read_files(symbolizer, parent, forked_at);
	/* A map that has been read only in part would give the child names that are out of date. */
	for (enum map_source source = 0; source < SOURCE_COUNT && !is_behind(parent); source++)
		code_map_inherit(&process->maps[source], &parent->maps[source], forked_at);
	release_process(parent);
}

static void advance(struct jit_symbolizer *symbolizer, struct jit_process *process, uint64_t time)
{
	inherit(symbolizer, process);
	read_files(symbolizer, process, time);
}

static void set_dialect(struct io_context *io, struct jit_process *process, const struct jit_origin *origin)
{
	static const struct jit_dialect unknown;
	const struct jit_dialect *dialect = origin->dialect ?: &unknown;

	process->files.origin.dialect = process->sites.check.dialect = dialect;
	process->lacks_engine = dialect->occupants && !origin->engine && !process->finder;
	if (dialect->occupants && origin->engine && !process->finder) {
		process->occupants = dialect->occupants;
		process->finder =
			process->occupants->create(io, origin->pid, origin->engine, origin->engine_bias);
	}
}

void jit_symbolizer_add_process(struct jit_symbolizer *symbolizer, struct jit_origin *origin)
{
	struct jit_process *process = find_process(symbolizer, origin->serial);
	struct jit_process *parent = find_process(symbolizer, origin->forked_from);

	if (process) {
		if (process->files.jitdump.file.fd < 0)
			jitdump_init(symbolizer->io, &process->files.jitdump, origin);
		set_dialect(symbolizer->io, process, origin);
		return;
	}
	process = g_rc_box_new0(struct jit_process);
	process->until = UINT64_MAX;
	perf_map_init(symbolizer->io, &process->files.perf_map, origin);
	jitdump_init(symbolizer->io, &process->files.jitdump, origin);
	process->files.origin = *origin;
	process->files.origin.dump_fd = origin->tmp_fd = -1;
	process->files.origin.engine = NULL;
	sites_init(&process->sites, symbolizer->profile);
	set_dialect(symbolizer->io, process, origin);
	process->sites.check.live = (struct live_code){ .io = symbolizer->io, .pid = origin->pid };
	process->sites.generation = symbolizer->generation;
	for (enum map_source source = 0; source < SOURCE_COUNT; source++)
		code_map_init(&process->maps[source], &symbolizer->room, sites_on_definition,
			      &process->sites);
	g_hash_table_insert(symbolizer->by_serial, GUINT_TO_POINTER(origin->serial), process);
	if (parent) {
		/* The parent takes its own inheritance first, so that no chain of ancestors is kept. */
		inherit(symbolizer, parent);
		process->parent = g_rc_box_acquire(parent);
	}
}

void jit_symbolizer_end_process(struct jit_symbolizer *symbolizer, uint32_t serial, uint64_t time)
{
	struct jit_process *process = find_process(symbolizer, serial);

	if (!process)
		return;
	process->until = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - time);
	process->sites.check.live.pid = 0;
}

static void explain(struct jit_process *process)
{
	g_autofree char *advice = advice_for_unnamed(&process->files);

	sites_explain(&process->sites, advice);
}

void jit_symbolizer_move(struct jit_symbolizer *symbolizer, struct profile *profile)
{
	GHashTableIter each;
	struct jit_process *process;

	symbolizer->profile = profile;
	symbolizer->generation++;
	g_hash_table_remove_all(symbolizer->builtins);
	for (g_hash_table_iter_init(&each, symbolizer->by_serial);
	     g_hash_table_iter_next(&each, NULL, (void **)&process);) {
		/* A parent that has ended is known only to its children. */
		for (; process; process = process->parent) {
			sites_move(&process->sites, profile, symbolizer->generation);
			if (process->sampled)
				explain(process);
		}
	}
}

/* Returns 0 if the runtime's own structures say nothing of the tick. */
static profile_id locate_by_occupant(struct jit_process *process, uint64_t address, uint64_t time)
{
	struct occupant *occupant;
	enum occupancy occupancy = process->occupants->find(process->finder, address, time, &occupant);
	struct jit_code *codes[SOURCE_COUNT];

	process->sites.check.doubts_earlier_lists = occupancy == CODE_CACHE_UNKNOWN;
	if (occupancy == OCCUPANT_IN_DOUBT)
		return location_in_doubt(&process->sites, DOUBT_OCCUPANT);
	if (occupancy != OCCUPANT_FOUND)
		return 0;
	for (enum map_source source = 0; source < SOURCE_COUNT; source++)
		codes[source] = code_map_last_at(&process->maps[source], address);
	return sites_visit_occupant(&process->sites, address, time, codes, occupant);
}

bool jit_symbolizer_has_files(struct jit_symbolizer *symbolizer, uint32_t serial, uint64_t time)
{
	struct jit_process *process = find_process(symbolizer, serial);

	g_assert(process);
	advance(symbolizer, process, time);
	return process->files.perf_map.file.fd >= 0 || process->files.jitdump.file.fd >= 0;
}

profile_id jit_symbolizer_locate(struct jit_symbolizer *symbolizer, uint32_t serial, uint64_t address,
				 uint64_t time)
{
	struct jit_process *process = find_process(symbolizer, serial);
	struct jit_code *codes[SOURCE_COUNT];
	bool in_doubt = false;

	g_assert(process);
	advance(symbolizer, process, time);
	if (!process->sampled)
		explain(process);
	process->sampled = true;
	if (process->lacks_engine)
		return location_in_doubt(&process->sites, DOUBT_OCCUPANT);

	profile_id by_occupant = process->finder ? locate_by_occupant(process, address, time) : 0;

	if (by_occupant)
		return by_occupant;
	for (enum map_source source = 0; source < SOURCE_COUNT; source++)
		codes[source] = code_map_find(&process->maps[source], address, time, &in_doubt);
	if (in_doubt)
		return location_in_doubt(&process->sites, DOUBT_REPLACED);
	return sites_visit(&process->sites, address, time, codes);
}

profile_id jit_symbolizer_locate_builtin(struct jit_symbolizer *symbolizer, const struct jit_dialect *dialect,
					 profile_id location)
{
	if (!dialect->is_interpreter)
		return location;

	struct profile *profile = symbolizer->profile;
	profile_id found =
		GPOINTER_TO_UINT(g_hash_table_lookup(symbolizer->builtins, GUINT_TO_POINTER(location)));

	if (found)
		return found;

	struct profile_location value = *profile_location(profile, location);
	const struct profile_function *function = profile_function(profile, value.function);
	const char *name = profile_string(profile, function->name);

	found = location;
	if (dialect->is_interpreter(name)) {
		const struct profile_library *file = profile_library(profile, function->library);

		/* Each build of the engine is another compilation of it. */
		value.offset +=
			compilation_offset(g_str_hash(profile_string(profile, file->build_id ?: file->path)));
		value.function = generated_function(profile, name, TIER_INTERPRETED, NULL);
		found = profile_add_location(profile, &value);
	}
	g_hash_table_insert(symbolizer->builtins, GUINT_TO_POINTER(location), GUINT_TO_POINTER(found));
	return found;
}

static void conclude(struct jit_symbolizer *symbolizer, struct jit_process *process)
{
	explain(process);
	sites_publish(&process->sites);
	advice_add_notes(&process->files, symbolizer->profile, symbolizer->run);
}

/* Returns true for a process that is done with. */
static gboolean poll_process(void *serial G_GNUC_UNUSED, void *data, void *context)
{
	struct jit_symbolizer *symbolizer = context;
	struct jit_process *process = data;
	bool ended = process->until != UINT64_MAX;

	process->has_exited = ended;
	if (process->finder && !ended)
		process->occupants->poll(process->finder, symbolizer->polled_at);
	if (!process->sampled)
		return ended;
	advance(symbolizer, process, ended ? UINT64_MAX : symbolizer->polled_at);
	if (!ended || is_behind(process))
		return false;
	conclude(symbolizer, process);
	return true;
}

void jit_symbolizer_poll(struct jit_symbolizer *symbolizer, uint64_t horizon)
{
	if (horizon - symbolizer->polled_at >= MAP_POLL_INTERVAL_NS) {
		symbolizer->polled_at = horizon;
		g_hash_table_foreach_remove(symbolizer->by_serial, poll_process, symbolizer);
	}
	for (size_t i = 0; i < symbolizer->active->len; i++) {
		struct jit_process *process = symbolizer->active->pdata[i];

		/* The explanation can need to change only in a process that has new sites. */
		if (sites_need_publishing(&process->sites) && !is_behind(process)) {
			explain(process);
			sites_publish(&process->sites);
		}
		process->deadline = 0;
	}
	g_ptr_array_set_size(symbolizer->active, 0);
}

static void finish_process(struct jit_symbolizer *symbolizer, struct jit_process *process, uint64_t deadline)
{
	struct jit_files *files = &process->files;
	uint64_t layout;

	process->has_exited =
		process->until != UINT64_MAX ||
		!procfs_layout(symbolizer->io,
			       procfs_living_thread(symbolizer->io, files->origin.pid, files->origin.pid),
			       &layout);
	process->deadline = MAX(deadline, monotonic_ns() + TURN_NS);
	advance(symbolizer, process, UINT64_MAX);
	for (enum map_source source = 0; source < SOURCE_COUNT; source++) {
		struct growing_file *file =
			source == SOURCE_PERF_MAP ? &files->perf_map.file : &files->jitdump.file;

		if (file->state == FILE_BEHIND) {
			growing_file_refuse(file, "is too long to be read in the time that there was");
			abandon(process, source, file);
		}
	}
	conclude(symbolizer, process);
}

void jit_symbolizer_finish(struct jit_symbolizer *symbolizer)
{
	uint64_t deadline = monotonic_ns() + LAST_TURNS_NS;
	GHashTableIter each;
	struct jit_process *process;

	for (g_hash_table_iter_init(&each, symbolizer->by_serial);
	     g_hash_table_iter_next(&each, NULL, (void **)&process);)
		if (process->sampled)
			finish_process(symbolizer, process, deadline);
	g_ptr_array_set_size(symbolizer->active, 0);
	g_hash_table_remove_all(symbolizer->by_serial);
}
