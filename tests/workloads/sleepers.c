/* Threads that stay off their CPUs. Each scenario makes the file "ready" once they are about to. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define TALL_FRAMES 40
#define SMALL_STACK_BYTES (128 << 10)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t started;

static void spawn(void *(*body)(void *), size_t stack_bytes)
{
	pthread_attr_t attributes;
	pthread_t thread;

	sem_init(&started, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_bytes);
	must(!pthread_create(&thread, &attributes, body, NULL), "pthread_create");
	sem_wait(&started);
}

static void be_ready(void)
{
	must(!close(creat("ready", 0600)), "ready");
}

static void rest(void)
{
	be_ready();
	pause();
}

static void *at_lock(void *unused)
{
	sem_post(&started);
	pthread_mutex_lock(&lock);
	return unused;
}

static void *at_pipe(void *unused)
{
	int ends[2];

	must(!pipe(ends), "pipe");
	sem_post(&started);
	must(read(ends[0], ends, 1) < 0, "read");
	return unused;
}

/* Most of each frame is never touched. */
static void descend(int depth)
{
	volatile char buffer[10000];

	buffer[0] = 0;
	if (depth > 1)
		descend(depth - 1);
	else if (!sem_post(&started))
		pause();
	buffer[0]++;
}

static void *on_tall_stack(void *unused)
{
	descend(TALL_FRAMES);
	return unused;
}

static void four_waits(void)
{
	pthread_mutex_lock(&lock);
	spawn(at_lock, SMALL_STACK_BYTES);
	spawn(at_pipe, SMALL_STACK_BYTES);
	spawn(on_tall_stack, 1 << 20);
	rest();
}

/* NUMBER threads wait for one lock. */
static void crowd(void)
{
	pthread_mutex_lock(&lock);
	for (unsigned long i = 0; i < number; i++)
		spawn(at_lock, SMALL_STACK_BYTES);
	rest();
}

static void *doze(void *unused)
{
	sem_post(&started);
	while (!usleep(budget_ns / 1000))
		;
	return unused;
}

/* One thread wakes every MILLISECONDS. */
static void dozing(void)
{
	spawn(doze, SMALL_STACK_BYTES);
	rest();
}

static void spinning(void)
{
	be_ready();
	burn_until(UINT64_MAX);
}

static void *starve(void *unused)
{
	must(!sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }), "sched_setscheduler");
	sem_post(&started);
	burn_until(UINT64_MAX);
	return unused;
}

/* The main thread leaves the other a few thousandths of their one CPU. */
static void starved(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	must(!sched_setaffinity(0, sizeof(one), &one), "sched_setaffinity");
	spawn(starve, SMALL_STACK_BYTES);
	spinning();
}

/* Whoever reads one page of @buffer, which has three, waits until a handler of the descriptor answers. */
static int trap_page(char *buffer)
{
	size_t page = getpagesize();
	char *hole = buffer + page - (uintptr_t)buffer % page;
	int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
	struct uffdio_register range = { { (uintptr_t)hole, page }, UFFDIO_REGISTER_MODE_MISSING, 0 };

	must(faults >= 0 && !ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) &&
		     !ioctl(faults, UFFDIO_REGISTER, &range) && !madvise(hole, page, MADV_DONTNEED),
	     "userfaultfd");
	return faults;
}

static void unanswered_fault(void)
{
	char buffer[3 * getpagesize()];

	trap_page(buffer);
	rest();
}

static sem_t is_being_read, has_moved;
static int trap;

static void *answer_fault(void *unused)
{
	struct uffd_msg fault;

	sem_post(&started);
	must(read(trap, &fault, sizeof(fault)) > 0, "read");
	sem_post(&is_being_read);
	sem_wait(&has_moved);
	close(trap);
	return unused;
}

static void first_inner(void)
{
	char buffer[3 * getpagesize()];

	trap = trap_page(buffer);
	spawn(answer_fault, SMALL_STACK_BYTES);
	be_ready();
	sem_wait(&is_being_read);
}

static void first_outer(void)
{
	first_inner();
}

static void second_inner(void)
{
	sem_post(&has_moved);
	must(!close(creat("moved", 0600)), "moved");
	pause();
}

static void second_outer(void)
{
	second_inner();
}

/* The main thread goes from one wait to another while a reader is halfway up its stack. */
static void moves_when_read(void)
{
	sem_init(&is_being_read, 0, 0);
	sem_init(&has_moved, 0, 0);
	first_outer();
	second_outer();
}

const struct scenario scenarios[] = { ONCE(four_waits),      ONCE(crowd),   ONCE(dozing),
				      ONCE(spinning),        ONCE(starved), ONCE(unanswered_fault),
				      ONCE(moves_when_read), { 0 } };
