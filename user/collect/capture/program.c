#include "collect/capture/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "recognizer.skel.h"
#include "sampler.skel.h"
#include "scheduler.skel.h"

/* A refusal may be for a passing lack of memory or descriptors, but each try stalls the drain. */
#define WALKER_RETRY_NS (10 * NS_PER_SECOND)
/* The map of waiters has room for twice the machine's threads, and this many more. */
#define SPARE_WAITERS 32768

G_GNUC_PRINTF(2, 0)
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_WARN)
		g_logv("sysprof", G_LOG_LEVEL_DEBUG, format, arguments);
	return 0;
}

static bool has_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helper, NULL) == 1;
}

bool program_can_walk(void)
{
	return has_helper(BPF_FUNC_loop);
}

/* Whether the kernel takes a program that calls a subprogram and also makes a tail call. */
static bool can_mix_calls(void)
{
	auto_fd table =
		bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, sizeof(uint32_t), sizeof(uint32_t), 1, NULL);
	const struct bpf_insn code[] = {
		{ .code = BPF_LD | BPF_DW, .dst_reg = BPF_REG_2, .src_reg = BPF_PSEUDO_MAP_FD, .imm = table },
		{ 0 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		{ .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
		/* The subprogram, which returns 0. */
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	auto_fd probe = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", code, G_N_ELEMENTS(code), NULL);

	return probe >= 0;
}

static void *map_array(struct program *program, const struct bpf_map *map)
{
	size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (start == MAP_FAILED)
		return NULL;
	/* No child may keep a map alive. */
	madvise(start, size, MADV_DONTFORK);
	program->mapped[program->mapped_count++] = (struct iovec){ start, size };
	return start;
}

static bool refused(GError **error, const char *what)
{
	if (errno == EPERM)
		return fail(error,
			    "the kernel does not permit %s; in a container, run it privileged, and check "
			    "ulimit -l",
			    what);
	if (errno == EMFILE || errno == ENFILE)
		return fail(error, "too few file descriptors for %s; raise the limit with ulimit -n", what);
	return fail(error, "the kernel refused %s (%s); set G_MESSAGES_DEBUG=sysprof to see why", what,
		    g_strerror(errno));
}

static int ignore_ring(void *context G_GNUC_UNUSED, void *data G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
	return 0;
}

static bool set_slot(const struct bpf_map *table, uint32_t slot, const struct bpf_program *program)
{
	return !bpf_map_update_elem(bpf_map__fd(table), &slot, &(int){ bpf_program__fd(program) }, BPF_ANY);
}

static bool connect_maps(struct program *program, bool walks)
{
	const struct sampler_bpf *sampler = program->sampler;

	program->samples_fd = bpf_map__fd(sampler->maps.samples);
	program->doorbell_fd = bpf_map__fd(sampler->maps.doorbell);
	program->doorbell = ring_buffer__new(program->doorbell_fd, ignore_ring, NULL, NULL);
	program->group_names_fd = bpf_map__fd(sampler->maps.group_names);
	program->chosen_cgroups_fd = bpf_map__fd(sampler->maps.chosen_cgroups);
	program->reports = map_array(program, sampler->maps.reports);
	program->targets = map_array(program, sampler->maps.targets);
	program->processes =
		(struct arena){ map_array(program, sampler->maps.process_arena), PROCESS_ARENA_WORDS,
				MAX_PROCESS_BLOCKS, bpf_map__fd(sampler->maps.process_index) };
	program->rules =
		(struct arena){ map_array(program, sampler->maps.rule_arena), RULE_ARENA_WORDS,
				MAX_RULE_BLOCKS, walks ? bpf_map__fd(sampler->maps.rule_index) : -1 };
	return program->doorbell && program->reports && program->targets && program->processes.words &&
	       program->rules.words &&
	       set_slot(sampler->maps.perf_programs, 0,
			walks ? sampler->progs.perf_walk : sampler->progs.perf_deliver);
}

/* A name has two spellings. */
static void prepare_groups(struct sampler_bpf *sampler, uint32_t count)
{
	bpf_program__set_autoload(sampler->progs.follow_mkdir, count);
	bpf_program__set_autoload(sampler->progs.follow_rmdir, count);
	bpf_map__set_max_entries(sampler->maps.group_names, MAX(2 * count, 1));
	bpf_map__set_max_entries(sampler->maps.chosen_cgroups, count ? MAX_CHOSEN_CGROUPS : 1);
}

static bool follow_groups(struct sampler_bpf *sampler)
{
	return (sampler->links.follow_rmdir = bpf_program__attach(sampler->progs.follow_rmdir)) &&
	       (sampler->links.follow_mkdir = bpf_program__attach(sampler->progs.follow_mkdir));
}

static bool load(struct program *program, const struct settings *settings, GError **error)
{
	struct sampler_bpf *sampler = program->sampler;
	bool walks = settings->unwind == UNWIND_AUTO;

	LIBBPF_OPTS(bpf_test_run_opts, once);

	sampler->rodata_settings->settings = *settings;
	bpf_program__set_autoload(sampler->progs.perf_walk, walks);
	bpf_program__set_autoload(sampler->progs.perf_deliver, !walks);
	bpf_program__set_autoload(sampler->progs.follow_fork, settings->select_tasks);
	bpf_map__set_max_entries(sampler->maps.workspaces, program->possible_cpus);
	bpf_map__set_max_entries(sampler->maps.reports, program->possible_cpus);
	bpf_map__set_max_entries(sampler->maps.targets, settings->select_tasks ? TARGET_WORDS : 1);
	bpf_map__set_max_entries(sampler->maps.doorbell, getpagesize());
	prepare_groups(sampler, settings->group_count);

	/* sampler_bpf__load() would also map the global variables, which a child would then keep alive. */
	if (bpf_object__load(sampler->obj))
		return refused(error, "the BPF program");
	if (!connect_maps(program, walks))
		return refused(error, "the BPF maps");
	if (bpf_prog_test_run_opts(bpf_program__fd(sampler->progs.identify_recorder), &once))
		return refused(error, "running a BPF program");
	if (settings->select_tasks &&
	    !(sampler->links.follow_fork = bpf_program__attach(sampler->progs.follow_fork)))
		return refused(error, "the tracepoint that follows children");
	if (settings->group_count && !follow_groups(sampler))
		return refused(error, "the tracepoints that follow cgroups");
	program->perf_event_fd = bpf_program__fd(sampler->progs.on_perf_event);
	return true;
}

static bool share_maps(const struct bpf_object *owner, struct bpf_object *late)
{
	for (struct bpf_map *map = NULL; (map = bpf_object__next_map(late, map));) {
		const struct bpf_map *shared = bpf_object__find_map_by_name(owner, bpf_map__name(map));

		if (shared && bpf_map__reuse_fd(map, bpf_map__fd(shared)))
			return false;
	}
	return true;
}

bool program_share_maps(const struct program *program, struct bpf_object *late)
{
	/* The scheduler's programs have all the sampler's maps that a late program can declare. */
	return share_maps(program->scheduler ? program->scheduler->obj : program->sampler->obj, late);
}

static uint32_t count_threads(void)
{
	g_autofree char *load = NULL;
	/* As in "0.20 0.18 0.12 1/80 11206", whatever the PID namespace. */
	const char *slash =
		g_file_get_contents("/proc/loadavg", &load, NULL, NULL) ? strchr(load, '/') : NULL;

	return slash ? MIN(strtoul(slash + 1, NULL, 10), MAX_TASK_ID) : 0;
}

static bool load_scheduler(struct program *program, bool walks, GError **error)
{
	struct scheduler_bpf *scheduler = program->scheduler = scheduler_bpf__open();

	if (!scheduler)
		return refused(error, "the BPF program for --wall");

	struct bpf_program *second = walks ? scheduler->progs.wait_walk : scheduler->progs.wait_deliver,
			   *each;

	/* The core's headers bring programs of their own, which the sampler has loaded. */
	bpf_object__for_each_program(each, scheduler->obj) bpf_program__set_autoload(
		each, each == second || each == scheduler->progs.note_switch ||
			      each == scheduler->progs.on_waking || each == scheduler->progs.on_nudge ||
			      each == scheduler->progs.note_exec);
	bpf_program__set_autoload(scheduler->progs.sweep_task, true);
	bpf_map__set_max_entries(scheduler->maps.waiters, 2 * count_threads() + SPARE_WAITERS);
	if (!share_maps(program->sampler->obj, scheduler->obj) || bpf_object__load(scheduler->obj))
		return refused(error, "the BPF program for --wall");
	program->nudges_fd = bpf_map__fd(scheduler->maps.nudges);
	program->wall_span = map_array(program, scheduler->maps.wall_span);
	if (!program->wall_span || !set_slot(scheduler->maps.wait_programs, 0, second))
		return refused(error, "the BPF maps for --wall");
	program->wall_span->start = program->wall_span->end = UINT64_MAX;
	if (!(scheduler->links.on_nudge = bpf_program__attach(scheduler->progs.on_nudge)) ||
	    !(scheduler->links.note_exec = bpf_program__attach(scheduler->progs.note_exec)) ||
	    !(scheduler->links.note_switch = bpf_program__attach(scheduler->progs.note_switch)) ||
	    !(scheduler->links.on_waking = bpf_program__attach(scheduler->progs.on_waking)))
		return refused(error, "the scheduler's tracepoints");
	return true;
}

struct program *program_load(struct settings settings, GError **error)
{
	g_autoptr(Program) program = g_new0(struct program, 1);

	program->known_files_fd = -1;
	libbpf_set_print(log_libbpf);
	settings.typed_task = has_helper(BPF_FUNC_task_pt_regs);
	settings.mixes_calls = settings.unwind == UNWIND_AUTO && can_mix_calls();
	if (settings.event_count > 1 && !has_helper(BPF_FUNC_get_attach_cookie))
		fail(error, "several events at once need Linux 5.15 or later; record one at a time");
	else if ((program->possible_cpus = libbpf_num_possible_cpus()) < 0)
		fail(error, "cannot count the CPUs (%s); mount /sys", g_strerror(-program->possible_cpus));
	else if (!(program->sampler = sampler_bpf__open()))
		fail(error, "libbpf cannot read the built-in BPF program (%s); rebuild sysprof",
		     g_strerror(errno));
	else if (load(program, &settings, error) &&
		 (!settings.samples_waits || load_scheduler(program, settings.unwind == UNWIND_AUTO, error)))
		return g_steal_pointer(&program);
	return NULL;
}

void program_destroy(struct program *program)
{
	for (size_t i = 0; i < program->mapped_count; i++)
		munmap(program->mapped[i].iov_base, program->mapped[i].iov_len);
	close_fd(&program->known_files_fd);
	ring_buffer__free(program->doorbell);
	scheduler_bpf__destroy(program->scheduler);
	sampler_bpf__destroy(program->sampler);
	g_free(program);
}

static bool keep_known_files(struct program *program, const struct bpf_map *map)
{
	if (program->known_files_fd < 0)
		program->known_files_fd = fcntl(bpf_map__fd(map), F_DUPFD_CLOEXEC, 0);
	return program->known_files_fd >= 0;
}

/* Tail calls join only programs of one type, so a walker or the recognizer is loaded once for each @table. */
static bool load_late(struct program *program, const struct bpf_map *table, enum bpf_prog_type type,
		      uint32_t slot, const void *elf, size_t size)
{
	struct bpf_object *late = bpf_object__open_mem(elf, size, NULL);

	if (!late)
		return false;

	struct bpf_program *entry = bpf_object__next_program(late, NULL);
	struct bpf_map *own_table = bpf_object__find_map_by_name(late, "callers_programs");
	struct bpf_map *files = bpf_object__find_map_by_name(late, "known_files");
	bool is_loaded = !bpf_program__set_type(entry, type) && program_share_maps(program, late) &&
			 (!own_table || !bpf_map__reuse_fd(own_table, bpf_map__fd(table))) &&
			 (!files || program->known_files_fd < 0 ||
			  !bpf_map__reuse_fd(files, program->known_files_fd)) &&
			 !bpf_object__load(late) && (!files || keep_known_files(program, files)) &&
			 set_slot(table, slot, entry);

	/* The table keeps the program. */
	bpf_object__close(late);
	return is_loaded;
}

static bool load_for_all_sources(struct program *program, uint32_t slot, const void *elf, size_t size)
{
	return load_late(program, program->sampler->maps.perf_programs, BPF_PROG_TYPE_PERF_EVENT, slot, elf,
			 size) &&
	       (!program->scheduler || load_late(program, program->scheduler->maps.wait_programs,
						 BPF_PROG_TYPE_RAW_TRACEPOINT, slot, elf, size));
}

uint64_t program_load_walker(void *context, uint32_t runtime, const void *elf, size_t size)
{
	struct program *program = context;
	uint64_t *loaded_at = &program->loaded_at[runtime];

	if (!*loaded_at && monotonic_ns() >= program->next_try[runtime]) {
		*loaded_at = load_for_all_sources(program, runtime, elf, size) ? monotonic_ns() : 0;
		program->next_try[runtime] = monotonic_ns() + WALKER_RETRY_NS;
	}
	return *loaded_at;
}

/* A file that is dropped to make room is listed again at its next process. */
static bool put_file(int map, uint64_t key, const struct known_file *file)
{
	uint64_t other;

	return !bpf_map_update_elem(map, &key, file, BPF_ANY) ||
	       (errno == E2BIG && !bpf_map_get_next_key(map, NULL, &other) &&
		!bpf_map_delete_elem(map, &other) && !bpf_map_update_elem(map, &key, file, BPF_ANY));
}

uint64_t program_list_file(void *context, uint64_t key, const struct known_file *file)
{
	struct program *program = context;
	struct known_file listed;
	size_t size;
	const void *elf = recognizer_bpf__elf_bytes(&size);

	if (!program_load_walker(program, RECOGNIZER_SLOT, elf, size))
		return 0;
	/* The kernel reuses a replaced entry at once, even if the recognizer is reading it. */
	if (!bpf_map_lookup_elem(program->known_files_fd, &key, &listed) &&
	    !memcmp(&listed, file, offsetof(struct known_file, since)))
		return listed.since;
	listed = *file;
	listed.since = monotonic_ns();
	return put_file(program->known_files_fd, key, &listed) ? listed.since : 0;
}

void program_add_target(struct program *program, uint32_t id, uint64_t kind)
{
	if (id < MAX_TASK_ID)
		__atomic_fetch_or(&program->targets[id / TARGET_IDS_PER_WORD], TARGET_BIT(id, kind),
				  __ATOMIC_RELAXED);
}

bool program_has_target(const struct program *program, uint32_t id, uint64_t kind)
{
	return id < MAX_TASK_ID &&
	       (__atomic_load_n(&program->targets[id / TARGET_IDS_PER_WORD], __ATOMIC_RELAXED) &
		TARGET_BIT(id, kind));
}
