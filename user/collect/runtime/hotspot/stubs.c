#include "collect/runtime/hotspot/stubs.h"

#define MAX_STUBS 4096
#define MAX_STUB_NAME_BYTES 128

/* HotSpot's StubCodeDesc, which its tables do not describe. The newest is first in the list. */
struct description {
	uint64_t next, group, name, start, end;
};

struct stubs {
	/* The first in the list when it was last read. */
	uint64_t newest;
	GPtrArray *routines;
};

static void routine_destroy(void *routine)
{
	routine_deinit(routine);
	g_free(routine);
}

static struct stubs *stubs_create(void)
{
	struct stubs *stubs = g_new0(struct stubs, 1);

	stubs->routines = g_ptr_array_new_with_free_func(routine_destroy);
	return stubs;
}

void stubs_destroy(struct stubs *stubs)
{
	g_ptr_array_unref(stubs->routines);
	g_free(stubs);
}

/* Some stubs are made while Java code is already running. */
static void read_new_stubs(struct jvm *jvm, struct stubs *stubs)
{
	uint64_t newest = jvm_read_pointer(&jvm->memory, jvm->variables.stub_list);
	struct description stub = { .next = newest };
	char name[MAX_STUB_NAME_BYTES];

	for (size_t count = stubs->routines->len; count < MAX_STUBS && stub.next != stubs->newest; count++) {
		uint64_t address = stub.next;

		if (!jvm_read(&jvm->memory, address, &stub, sizeof(stub)))
			break;
		if (address == newest && !stub.end) {
			/* It is still being made. */
			newest = stub.next;
		} else if (stub.start < stub.end && stub.end - stub.start <= PROFILE_MAX_CODE &&
			   jvm_read_string(&jvm->memory, stub.name, name, sizeof(name)) && *name) {
			struct routine *routine = g_new(struct routine, 1);

			routine_init(routine, jvm, java_function_create(name, NULL, TIER_UNKNOWN), stub.start,
				     stub.end, 0);
			g_ptr_array_add(stubs->routines, routine);
		}
	}
	stubs->newest = newest ?: stubs->newest;
}

struct routine *stub_at(struct jvm *jvm, uint64_t address)
{
	if (!jvm->stubs)
		jvm->stubs = stubs_create();
	read_new_stubs(jvm, jvm->stubs);
	for (size_t i = 0; i < jvm->stubs->routines->len; i++) {
		struct routine *routine = jvm->stubs->routines->pdata[i];

		if (address >= routine->start && address < routine->end)
			return routine;
	}
	return NULL;
}
