#include "collect/runtime/hotspot/routine.h"

/* A large program has thousands of methods with a tick or two, whose code would be most of its recording. */
#define CODE_FOR_ANY_TICK (1 << 20)
#define TICKS_TO_EARN_CODE 8

static char *copy_of(const char *text)
{
	return text ? g_ref_string_new(text) : NULL;
}

struct runtime_function *java_function_create(const char *name, const char *full_name, enum code_tier tier)
{
	struct runtime_function *function = runtime_function_create();

	function->name = copy_of(name);
	function->full_name = copy_of(full_name);
	function->library = copy_of("[java]");
	function->tier = tier;
	if (!name)
		function->explanation = "Before it could be read, the JVM had exited or may have put other "
					"code there. Record it for longer.";
	return function;
}

void routine_init(struct routine *routine, const struct jvm *jvm, struct runtime_function *function,
		  uint64_t start, uint64_t end, uint32_t id)
{
	const uint64_t parts[] = { jvm->memory.process->process->identity.start_time, start, id };

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		function->compilation = (function->compilation ^ parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
		function->compilation ^= function->compilation >> 32;
	}
	*routine = (struct routine){ .start = start, .end = end, .function = function };
}

/* A JVM may misreport where its code is, and its data must never get into a recording. */
static bool is_executable(const struct jvm *jvm, uint64_t start, uint64_t end)
{
	const struct address_space *space = &jvm->memory.process->process->space;

	for (const struct mapping *mapping; start < end && (mapping = address_space_find(space, start));)
		start = mapping->end;
	return start >= end;
}

GBytes *routine_count_tick(struct routine *routine, struct jvm *jvm)
{
	size_t size = routine->end - routine->start;

	if (routine->function->code || size > PROFILE_MAX_CODE || routine->ticks >= TICKS_TO_EARN_CODE)
		return NULL;
	if (++routine->ticks < TICKS_TO_EARN_CODE && jvm->code_bytes + size > CODE_FOR_ANY_TICK)
		return NULL;

	g_autofree void *bytes = g_malloc(size);

	if (!is_executable(jvm, routine->start, routine->end) ||
	    !jvm_read(&jvm->memory, routine->start, bytes, size))
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

void routine_store_code(struct routine *routine, struct jvm *jvm, GBytes *code)
{
	struct runtime_function *plain = routine->function;

	routine->function = java_function_create(plain->name, plain->full_name, plain->tier);
	routine->function->compilation = plain->compilation;
	routine->function->code = g_bytes_ref(code);
	runtime_function_unref(plain);
	jvm->code_bytes += g_bytes_get_size(code);
	jvm->cached_bytes += g_bytes_get_size(code);
}

#define MAX_STUBS 4096
#define MAX_STUB_NAME_BYTES 128

/* HotSpot's StubCodeDesc, which its tables do not describe. The newest is first in the list. */
struct description {
	uint64_t next, group, name, start, end;
};

static void routine_destroy(void *routine)
{
	runtime_function_unref(((struct routine *)routine)->function);
	g_free(routine);
}

/* Some stubs are made while Java code is already running. */
static void read_new_stubs(struct jvm *jvm)
{
	uint64_t newest = jvm_read_pointer(&jvm->memory, jvm->variables.stub_list);
	struct description stub = { .next = newest };
	char name[MAX_STUB_NAME_BYTES];

	for (size_t count = jvm->stubs->len; count < MAX_STUBS && stub.next != jvm->newest_stub; count++) {
		uint64_t address = stub.next;

		if (!jvm_read(&jvm->memory, address, &stub, sizeof(stub)))
			break;
		if (address == newest && !stub.end) {
			/* This stub is still being generated. */
			newest = stub.next;
		} else if (stub.start < stub.end && stub.end - stub.start <= PROFILE_MAX_CODE &&
			   jvm_read_string(&jvm->memory, stub.name, name, sizeof(name)) && *name) {
			struct routine *routine = g_new(struct routine, 1);

			routine_init(routine, jvm, java_function_create(name, NULL, TIER_UNKNOWN), stub.start,
				     stub.end, 0);
			g_ptr_array_add(jvm->stubs, routine);
		}
	}
	jvm->newest_stub = newest ?: jvm->newest_stub;
}

struct routine *stub_at(struct jvm *jvm, uint64_t address)
{
	if (!jvm->stubs)
		jvm->stubs = g_ptr_array_new_with_free_func(routine_destroy);
	read_new_stubs(jvm);
	for (size_t i = 0; i < jvm->stubs->len; i++) {
		struct routine *routine = jvm->stubs->pdata[i];

		if (address >= routine->start && address < routine->end)
			return routine;
	}
	return NULL;
}
