/*
 * false_php MILLISECONDS: exports what PHP does, and has the build id BUILD_ID. With IS_ZTS it claims to be a
 * thread-safe build. Its running frame has a function of no known type.
 */
#include <stdlib.h>

#include "workload.h"

#ifndef BUILD_ID
#define BUILD_ID "API20220829,NTS"
#endif

/* Indexes of words. */
#define CURRENT_FRAME 61
#define FUNCTION 3

#ifdef IS_ZTS
int executor_globals_id;
static
#endif
	uintptr_t executor_globals[256];

void execute_ex(unsigned int ms);
void (*zend_execute_ex)(unsigned int ms) = execute_ex;
const char build_id[] = BUILD_ID;

__attribute__((noinline)) void execute_ex(unsigned int ms)
{
	static uintptr_t frame[16], function[32] = { 7 };

	frame[FUNCTION] = (uintptr_t)function;
	*(volatile uintptr_t *)&executor_globals[CURRENT_FRAME] = (uintptr_t)frame;
	for (uint64_t end = cpu_ns() + ms * NS_PER_MS; cpu_ns() < end;)
		hot();
}

int main(int argc, char **argv)
{
	zend_execute_ex(argc > 1 ? strtoul(argv[1], NULL, 10) : 0);
	return 0;
}
