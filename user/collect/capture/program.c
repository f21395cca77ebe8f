#include "collect/capture/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

__asm__(".pushsection .rodata\n"
	".balign 8\n"
	"sampler_object: .incbin \"sampler.bpf.o\"\n"
	"sampler_object_end:\n"
	".popsection");

extern const char sampler_object[] __attribute__((visibility("hidden")));
extern const char sampler_object_end[] __attribute__((visibility("hidden")));

struct mapped_range {
	void *start;
	size_t size;
};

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

static struct bpf_map *find_map(const struct program *program, const char *name)
{
	return bpf_object__find_map_by_name(program->object, name);
}

static struct bpf_program *find_program(const struct program *program, const char *name)
{
	return bpf_object__find_program_by_name(program->object, name);
}

static void *map_array(struct program *program, const char *name)
{
	const struct bpf_map *map = find_map(program, name);
	struct mapped_range range = { .size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map) };

	range.start = mmap(NULL, range.size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
	if (range.start == MAP_FAILED)
		return NULL;
	/* No child may keep a map alive. */
	madvise(range.start, range.size, MADV_DONTFORK);
	g_array_append_val(program->mapped, range);
	return range.start;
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

static bool connect_maps(struct program *program, bool walks)
{
	program->samples_fd = bpf_map__fd(find_map(program, "samples"));
	program->doorbell_fd = bpf_map__fd(find_map(program, "doorbell"));
	program->doorbell = ring_buffer__new(program->doorbell_fd, ignore_ring, NULL, NULL);
	program->reports = map_array(program, "reports");
	program->targets = map_array(program, "targets");
	program->processes =
		(struct arena){ map_array(program, "process_arena"), PROCESS_ARENA_WORDS, MAX_PROCESS_BLOCKS,
				bpf_map__fd(find_map(program, "process_index")) };
	program->rules = (struct arena){ map_array(program, "rule_arena"), RULE_ARENA_WORDS, MAX_RULE_BLOCKS,
					 walks ? bpf_map__fd(find_map(program, "rule_index")) : -1 };
	return program->doorbell && program->reports && program->targets && program->processes.words &&
	       program->rules.words;
}

static bool load(struct program *program, const struct settings *settings, GError **error)
{
	bool walks = settings->unwind == UNWIND_AUTO;
	struct bpf_program *tick = find_program(program, walks ? "tick_and_walk" : "tick");
	struct bpf_program *follow_fork = find_program(program, "follow_fork");

	LIBBPF_OPTS(bpf_test_run_opts, once);

	bpf_program__set_autoload(find_program(program, walks ? "tick" : "tick_and_walk"), false);
	bpf_program__set_autoload(follow_fork, settings->select_tasks);
	bpf_map__set_max_entries(find_map(program, "workspaces"), program->possible_cpus);
	bpf_map__set_max_entries(find_map(program, "reports"), program->possible_cpus);
	bpf_map__set_max_entries(find_map(program, "targets"), settings->select_tasks ? TARGET_WORDS : 1);
	bpf_map__set_max_entries(find_map(program, "doorbell"), getpagesize());

	if (bpf_map__set_initial_value(find_map(program, ".rodata.settings"), settings, sizeof(*settings)) ||
	    bpf_object__load(program->object))
		return refused(error, "the BPF program");
	if (!connect_maps(program, walks))
		return refused(error, "the BPF maps");
	if (bpf_prog_test_run_opts(bpf_program__fd(find_program(program, "meet_recorder")), &once))
		return refused(error, "running a BPF program");
	if (settings->select_tasks && !(program->fork_link = bpf_program__attach(follow_fork)))
		return refused(error, "the tracepoint that follows children");
	program->tick_fd = bpf_program__fd(tick);
	return true;
}

struct program *program_load(struct settings settings, GError **error)
{
	g_autoptr(Program) program = g_new0(struct program, 1);

	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "sysprof");

	libbpf_set_print(log_libbpf);
	settings.typed_task = has_helper(BPF_FUNC_task_pt_regs);
	program->mapped = g_array_new(FALSE, FALSE, sizeof(struct mapped_range));
	if (settings.event_count > 1 && !has_helper(BPF_FUNC_get_attach_cookie)) {
		fail(error, "several events at once need Linux 5.15 or later; record one at a time");
		return NULL;
	}
	program->possible_cpus = libbpf_num_possible_cpus();
	if (program->possible_cpus < 0) {
		fail(error, "cannot count the CPUs (%s); mount /sys", g_strerror(-program->possible_cpus));
		return NULL;
	}
	program->object = bpf_object__open_mem(sampler_object, sampler_object_end - sampler_object, &options);
	if (!program->object) {
		fail(error, "libbpf cannot read the built-in BPF program (%s); rebuild sysprof",
		     g_strerror(errno));
		return NULL;
	}
	return load(program, &settings, error) ? g_steal_pointer(&program) : NULL;
}

void program_destroy(struct program *program)
{
	for (size_t i = 0; i < program->mapped->len; i++) {
		const struct mapped_range *range = &g_array_index(program->mapped, struct mapped_range, i);

		munmap(range->start, range->size);
	}
	g_array_unref(program->mapped);
	ring_buffer__free(program->doorbell);
	bpf_link__destroy(program->fork_link);
	bpf_object__close(program->object);
	g_free(program);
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

void program_answer_doorbell(struct program *program)
{
	ring_buffer__consume(program->doorbell);
}
