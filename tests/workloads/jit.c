/* A JIT in miniature. Code that is called NAME calls in_NAME(), so a stack shows whether its name is right.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define CODE_BYTES 64
#define AREA_BYTES 65536
/* The same in every run, so that a stale map would fit. */
#define AREA ((char *)0x2000000000)
#define ELSEWHERE (AREA + 4096)

extern const char trampoline_code[CODE_BYTES], twin_code[CODE_BYTES], loop_code[CODE_BYTES];

static int dump_fd;

static void in_first(void)
{
	hot();
}

static void in_second(void)
{
	hot();
}

static void generate(char *at, const char *code)
{
	static bool mapped;

	if (!mapped)
		must(mmap(AREA, AREA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
			  0) == AREA,
		     "mmap");
	mapped = true;
	must(!mprotect(AREA, AREA_BYTES, PROT_READ | PROT_WRITE), "mprotect");
	memcpy(at, code, CODE_BYTES);
	must(!mprotect(AREA, AREA_BYTES, PROT_READ | PROT_EXEC), "mprotect");
	__builtin___clear_cache(at, at + CODE_BYTES);
}

static void enter(char *at, void (*callee)(void))
{
	for (uint64_t end_ns = cpu_ns() + budget_ns; cpu_ns() < end_ns;)
		((void (*)(void (*)(void)))at)(callee);
}

/* Whatever a test has put in the map's place is written to. */
static void list(const char *at, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	int fd = open(path, O_RDWR | O_APPEND);

	if (fd < 0)
		fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
	must(dprintf(fd, "%p %x %s\n", at, CODE_BYTES, name) > 0 && !close(fd), path);
}

static void redefine(void)
{
	generate(AREA, trampoline_code);
	list(AREA, "first");
	enter(AREA, in_first);
	generate(AREA, trampoline_code);
	list(AREA, "second");
	enter(AREA, in_second);
}

/* The line of the second code is written only after that has run; or with a NUMBER, never. */
static void buffers(void)
{
	generate(AREA, trampoline_code);
	list(AREA, "first");
	enter(AREA, in_first);
	generate(AREA, twin_code);
	enter(AREA, in_second);
	if (!number)
		list(AREA, "second");
}

static void unlisted(void)
{
	generate(AREA, loop_code);
	enter(AREA, NULL);
}

static void listed(void)
{
	list(AREA, "loop");
	unlisted();
}

/* Makes the file "spun", and lists its code only when there is one called "go". */
static void late(void)
{
	unlisted();
	must(!close(creat("spun", 0644)), "spun");
	while (access("go", F_OK))
		usleep(1000);
	list(AREA, "loop");
}

static void become(const char *scenario)
{
	char milliseconds[24];

	snprintf(milliseconds, sizeof(milliseconds), "%llu", budget_ns / NS_PER_MS);
	must(!execl("/proc/self/exe", "jit", scenario, milliseconds, NULL), "exec");
}

/* With a NUMBER it has generated the code too, and leaves no time between the line and the exec. */
static void stale(void)
{
	if (number)
		generate(AREA, loop_code);
	list(AREA, "loop");
	if (!number)
		usleep(100000);
	become("unlisted");
}

static void appends(void)
{
	list(ELSEWHERE, "other");
	unlisted();
}

/* The next program adds to the map before its first tick. */
static void inherited(void)
{
	list(AREA, "loop");
	usleep(100000);
	become("appends");
}

static void forks(void)
{
	generate(AREA, trampoline_code);
	list(AREA, "first");

	pid_t child = fork();

	must(child >= 0, "fork");
	if (child)
		must(wait(NULL) == child, "wait");
	else
		enter(AREA, in_first);
}

/* Stops itself between its parts. No event tells of the page of mnt/victim that ends up over its code. */
static void covered(void)
{
	raise(SIGSTOP);
	burn_until(cpu_ns() + budget_ns);
	raise(SIGSTOP);
	unlisted();
	must(mmap(AREA, 1, PROT_READ, MAP_PRIVATE | MAP_FIXED, open("mnt/victim", O_RDONLY), 0) == AREA,
	     "mmap");
	raise(SIGSTOP);
}

static void put(const void *bytes, size_t size)
{
	must(write(dump_fd, bytes, size) == (ssize_t)size, "write");
}

#define PUT(type, ...) put((type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

/* With a NUMBER, the times are the wall clock's, which the header does not admit. */
static void begin_record(uint32_t kind, uint32_t body_size)
{
	struct timespec now;

	clock_gettime(number ? CLOCK_REALTIME : CLOCK_MONOTONIC, &now);
	PUT(uint32_t, kind, 16 + body_size);
	PUT(uint64_t, now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec);
}

static void dump_load(char *at, const char *name, uint32_t line)
{
	static const char file[] = "source.toy";

	generate(at, trampoline_code);
	begin_record(2, 32 + sizeof(file));
	PUT(uint64_t, (uintptr_t)at, 1, (uintptr_t)at, line);
	put(file, sizeof(file));
	begin_record(0, 40 + strlen(name) + 1 + CODE_BYTES);
	PUT(uint32_t, getpid(), getpid());
	PUT(uint64_t, (uintptr_t)at, (uintptr_t)at, CODE_BYTES, line);
	put(name, strlen(name) + 1);
	put(at, CODE_BYTES);
}

static void open_dump(void)
{
	char path[32];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	dump_fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
	PUT(uint32_t, 0x4a695444, 1, 40, 0, 0, getpid(), 0, 0, 0, 0);
	must(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump_fd, 0) != MAP_FAILED, "mmap");
}

/* The record of the second code never leaves the runtime's buffer. */
static void unflushed(void)
{
	open_dump();
	dump_load(AREA, "first", 11);
	enter(AREA, in_first);
	generate(AREA, twin_code);
	enter(AREA, in_second);
}

/* Code moves away, other code takes its place, and the last record is torn. */
static void dump(void)
{
	open_dump();
	dump_load(AREA, "first", 11);
	enter(AREA, in_first);

	generate(ELSEWHERE, trampoline_code);
	begin_record(1, 48);
	PUT(uint32_t, getpid(), getpid());
	PUT(uint64_t, (uintptr_t)ELSEWHERE, (uintptr_t)AREA, (uintptr_t)ELSEWHERE, CODE_BYTES, 11);
	dump_load(AREA, "second", 22);
	begin_record(0, 100);
	enter(AREA, in_second);
	enter(ELSEWHERE, in_first);
}

const struct scenario scenarios[] = { ONCE(redefine), ONCE(unlisted), ONCE(listed),    ONCE(late),
				      ONCE(stale),    ONCE(forks),    ONCE(dump),      ONCE(covered),
				      ONCE(buffers),  ONCE(appends),  ONCE(inherited), ONCE(unflushed),
				      { 0 } };
