/*
 * A service that mostly waits, and times its own steps by the wall clock. It prints "NAME NANOSECONDS" for
 * each step and for the life of each thread and of all_threads, and "NAME_tid ID" for each thread.
 * scenes_steps.py and java/Steps.java do the same.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

#define HOLD_US 31000
#define ANSWER_US 19000
#define WORK_NS (13 * NS_PER_MS)
#define NAPS 100
#define NAP_US 50
#define SYNCS 4
#define STALL_US 2000000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, held;
static int ends[2], file;
static bool is_over;

static uint64_t wall_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

struct thread {
	const char *name;
	void (*run)(void);
	pthread_t id;
};

static void *live(void *context)
{
	const struct thread *thread = context;
	uint64_t start = wall_ns();

	pthread_setname_np(pthread_self(), thread->name);
	thread->run();
	printf("%1$s %2$" PRIu64 "\n%1$s_tid %3$d\n", thread->name, wall_ns() - start, gettid());
	return NULL;
}

static void run_threads(struct thread *threads, size_t count)
{
	uint64_t start = wall_ns();

	must(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	for (size_t i = 0; i < count; i++)
		must(!pthread_create(&threads[i].id, NULL, live, &threads[i]), "pthread_create");
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i].id, NULL);
	report_cpu("all_threads", wall_ns() - start);
}

static void hold_lock(void)
{
	while (!sem_wait(&wanted) && !is_over) {
		pthread_mutex_lock(&lock);
		sem_post(&held);
		usleep(HOLD_US);
		pthread_mutex_unlock(&lock);
	}
}

/* A request says for how many microseconds the answer is to be delayed. */
static void serve(void)
{
	for (unsigned int delay; read(ends[1], &delay, sizeof(delay)) > 0;) {
		if (delay)
			usleep(delay);
		must(write(ends[1], "", 1) == 1, "write");
	}
}

static void ask(unsigned int delay)
{
	char answer;

	must(write(ends[0], &delay, sizeof(delay)) > 0 && read(ends[0], &answer, 1) == 1, "ask");
}

static void take_lock(void)
{
	sem_post(&wanted);
	sem_wait(&held);
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

static void ask_server(void)
{
	ask(ANSWER_US);
}

static void sync_file(void)
{
	static const char block[1 << 16];

	for (int i = 0; i < SYNCS; i++)
		must(pwrite(file, block, sizeof(block), 0) > 0 && !fsync(file), "fsync");
}

static void compute(void)
{
	burn_until(cpu_ns() + WORK_NS);
}

static void take_naps(void)
{
	for (int i = 0; i < NAPS; i++)
		usleep(NAP_US);
}

static void work(void)
{
	struct {
		const char *name;
		void (*run)(void);
		uint64_t spent;
	} steps[] = { { "take_lock", take_lock, 0 },
		      { "ask_server", ask_server, 0 },
		      { "sync_file", sync_file, 0 },
		      { "compute", compute, 0 },
		      { "take_naps", take_naps, 0 } };
	size_t count = sizeof(steps) / sizeof(*steps);

	for (uint64_t now = wall_ns(), end = now + budget_ns; now < end;) {
		for (size_t i = 0; i < count; i++) {
			uint64_t start = now;

			steps[i].run();
			now = wall_ns();
			steps[i].spent += now - start;
		}
	}
	for (size_t i = 0; i < count; i++)
		report_cpu(steps[i].name, steps[i].spent);
	is_over = true;
	sem_post(&wanted);
	close(ends[0]);
}

static void service(void)
{
	struct thread threads[] = { { "holder", hold_lock, 0 },
				    { "server", serve, 0 },
				    { "worker", work, 0 } };

	sem_init(&wanted, 0, 0);
	sem_init(&held, 0, 0);
	file = open("synced", O_WRONLY | O_CREAT, 0600);
	must(file >= 0, "open");
	run_threads(threads, 3);
}

static void stall(void)
{
	uint64_t start = wall_ns();

	ask(STALL_US);
	report_cpu("stall", wall_ns() - start);
}

static void ask_often(void)
{
	for (unsigned long i = 0; i < number; i++) {
		if (i == number / 2)
			stall();
		ask(0);
	}
	close(ends[0]);
}

/* NUMBER requests that are answered at once, and among them one that takes two seconds. */
static void one_stall(void)
{
	run_threads((struct thread[]){ { "server", serve, 0 }, { "worker", ask_often, 0 } }, 2);
}

const struct scenario scenarios[] = { ONCE(service), ONCE(one_stall), { 0 } };
