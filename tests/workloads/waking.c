/*
 * Threads that wait for known things, and are woken by known means. Unlike the other workloads, these run for
 * a length of real time. If NUMBER is 1, the program first stops itself.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define NAP_NS (2 * NS_PER_MS)
#define LEAST_TURNS 100
#define TURNS_ON_ONE_CPU 8
#define LAP_ROUND_TRIPS 250
#define BRIEF_THREADS 10
#define FILE_BYTES (4 << 20)
#define FILE_READS 50

static uint64_t end_ns;
static atomic_bool is_over;
static atomic_uint_fast64_t napped_ns;
static cpu_set_t usable;

static uint64_t real_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

/* With a high priority, a busy machine leaves less of the time to waits for a CPU. */
static void begin(void)
{
	must(!sched_getaffinity(0, sizeof(usable), &usable), "sched_getaffinity");
	setpriority(PRIO_PROCESS, 0, -20);
	if (number == 1)
		raise(SIGSTOP);
	end_ns = real_ns() + budget_ns;
}

static void move_to_cpu(bool last)
{
	int cpu = last ? CPU_SETSIZE - 1 : 0;
	cpu_set_t one;

	while (!CPU_ISSET(cpu, &usable))
		cpu += last ? -1 : 1;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	must(!sched_setaffinity(0, sizeof(one), &one), "sched_setaffinity");
}

static pthread_t start_thread_at(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	must(!pthread_create(&thread, NULL, function, argument), "pthread_create");
	return thread;
}

static void nap(long ns)
{
	uint64_t start = real_ns();

	nanosleep(&(struct timespec){ .tv_nsec = ns }, NULL);
	napped_ns += real_ns() - start;
}

/* Its frame is large, so that copies of its stack soon fill a buffer. */
static void naps(void)
{
	char filler[32 << 10];

	explicit_bzero(filler, sizeof(filler));
	begin();
	for (int i = 0; i < LEAST_TURNS || real_ns() < end_ns; i++)
		nap(NAP_NS);
	report_cpu("naps", napped_ns);
}

static void *brief(void *unused)
{
	nap(5 * NAP_NS);
	return unused;
}

static void births(void)
{
	pthread_t threads[BRIEF_THREADS];
	uint64_t count = 0;

	for (begin(); real_ns() < end_ns; count += BRIEF_THREADS) {
		for (int i = 0; i < BRIEF_THREADS; i++)
			threads[i] = start_thread_at(brief, NULL);
		for (int i = 0; i < BRIEF_THREADS; i++)
			pthread_join(threads[i], NULL);
	}
	report_cpu("naps", napped_ns);
	report_cpu("threads", count);
}

static void *become_shell(void *unused)
{
	nap(NAP_NS);
	execl("/bin/sh", "sh", "-c", "kill -STOP $$", NULL);
	return unused;
}

/* After threads have come and gone, one that is not the first calls exec. The new program stops itself. */
static void execs(void)
{
	births();
	pthread_join(start_thread_at(become_shell, NULL), NULL);
}

static bool receive(int fd)
{
	return read(fd, &(char){ 0 }, 1) == 1;
}

static void send_byte(int fd)
{
	must(write(fd, "", 1) == 1, "write");
}

/* The twins' stacks differ only in the return address from here, which lies at the same place in both. */
static bool take_turn(int in, int out)
{
	if (!receive(in))
		return false;
	nap(NAP_NS / 4);
	send_byte(out);
	return true;
}

static void left(int in, int out)
{
	prctl(PR_SET_NAME, "left");
	for (int turn = 0; turn < LEAST_TURNS || real_ns() < end_ns; turn++) {
		if (turn % TURNS_ON_ONE_CPU == 0)
			move_to_cpu(turn / TURNS_ON_ONE_CPU % 2);
		take_turn(in, out);
	}
}

static void right(int in, int out)
{
	prctl(PR_SET_NAME, "right");
	for (int turn = 0; take_turn(in, out); turn++)
		if (!turn)
			move_to_cpu(false);
}

/* Forked twins wake each other. They share a CPU for half of their turns, and so switch to each other. */
static void twins(void)
{
	int to_left[2], to_right[2];

	begin();
	must(!pipe(to_left), "pipe");
	must(!pipe(to_right), "pipe");
	send_byte(to_left[1]);
	if (!fork()) {
		close(to_right[1]);
		right(to_right[0], to_left[1]);
		_exit(0);
	}
	left(to_left[0], to_right[1]);
	close(to_right[1]);
	wait(NULL);
}

/*
 * For the benchmark: two processes pass a byte back and forth for ever, on one CPU, or on two if NUMBER is 2.
 * The clock is printed after each lap.
 */
static void ping_pong(void)
{
	int there[2], back[2];

	must(!sched_getaffinity(0, sizeof(usable), &usable), "sched_getaffinity");
	must(!pipe(there), "pipe");
	must(!pipe(back), "pipe");
	if (!fork()) {
		close(there[1]);
		for (move_to_cpu(number != 2); receive(there[0]);)
			send_byte(back[1]);
		_exit(0);
	}
	for (move_to_cpu(true);; fflush(stdout)) {
		for (int i = 0; i < LAP_ROUND_TRIPS; i++) {
			send_byte(there[1]);
			receive(back[0]);
		}
		printf("%ju\n", (uintmax_t)real_ns());
	}
}

static void *spinner(void *name)
{
	prctl(PR_SET_NAME, name);

	uint64_t start = real_ns(), start_cpu = cpu_ns();

	while (real_ns() < end_ns)
		hot();
	printf("%1$s_cpu %2$ju\n%1$s_life %3$ju\n", (char *)name, (uintmax_t)(cpu_ns() - start_cpu),
	       (uintmax_t)(real_ns() - start));
	return NULL;
}

static void one_spinner(void)
{
	begin();
	spinner("first");
}

static void two_spinners(void)
{
	begin();
	move_to_cpu(true);

	pthread_t first = start_thread_at(spinner, "first"), second = start_thread_at(spinner, "second");

	pthread_join(first, NULL);
	pthread_join(second, NULL);
}

/* Interrupts land on it, both in its own code and in system calls. It wakes nobody. */
static void *bystander(void *unused)
{
	prctl(PR_SET_NAME, "bystander");
	setpriority(PRIO_PROCESS, gettid(), 0);
	while (!is_over)
		burn_exactly_until(cpu_ns() + 1);
	return unused;
}

/* Runs @first and @second on one CPU with a bystander, until @first returns. @second must then end too. */
static void beside_bystander(void *(*first)(void *), void *(*second)(void *))
{
	begin();
	move_to_cpu(true);

	pthread_t others[] = { start_thread_at(bystander, NULL), start_thread_at(second, NULL) };

	pthread_join(start_thread_at(first, NULL), NULL);
	is_over = true;
	pthread_join(others[0], NULL);
	pthread_join(others[1], NULL);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held, was_taken;

static void release_lock(void)
{
	pthread_mutex_unlock(&mutex);
}

static void *holder(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	while (real_ns() < end_ns) {
		pthread_mutex_lock(&mutex);
		sem_post(&is_held);
		nap(5 * NAP_NS);
		release_lock();
		sem_wait(&was_taken);
	}
	is_over = true;
	sem_post(&is_held);
	return unused;
}

static void take_lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void *contender(void *unused)
{
	while (!sem_wait(&is_held) && !is_over) {
		take_lock();
		pthread_mutex_unlock(&mutex);
		sem_post(&was_taken);
	}
	return unused;
}

static void lock(void)
{
	must(!sem_init(&is_held, 0, 0) && !sem_init(&was_taken, 0, 0), "sem_init");
	beside_bystander(holder, contender);
}

static int listener;
static struct sockaddr_in address = { .sin_family = AF_INET };

static void *server(void *unused)
{
	for (int fd = accept(listener, NULL, NULL); receive(fd); send_byte(fd))
		nap(5 * NAP_NS);
	return unused;
}

static void *client(void *unused)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	must(!connect(fd, (void *)&address, sizeof(address)), "connect");
	while (real_ns() < end_ns) {
		send_byte(fd);
		must(receive(fd), "read");
	}
	close(fd);
	return unused;
}

static void network(void)
{
	listener = socket(AF_INET, SOCK_STREAM, 0);
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	must(!bind(listener, (void *)&address, sizeof(address)) && !listen(listener, 1) &&
		     !getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) }),
	     "listen");
	beside_bystander(client, server);
}

static void read_file(int fd, void *buffer)
{
	must(pread(fd, buffer, FILE_BYTES, 0) == FILE_BYTES, "pread");
}

static void *reader(void *unused)
{
	static char buffer[FILE_BYTES] __attribute__((aligned(4096)));
	char *path;

	must(asprintf(&path, "%s/waking-XXXXXX", getenv("TMPDIR") ?: ".") > 0, "asprintf");

	int fd = mkostemp(path, O_DIRECT);

	memset(buffer, 1, sizeof(buffer));
	must(fd >= 0 && !unlink(path) && write(fd, buffer, FILE_BYTES) == FILE_BYTES, path);
	for (int i = 0; i < FILE_READS && (i < FILE_READS / 10 || real_ns() < end_ns); i++)
		read_file(fd, buffer);
	free(path);
	return unused;
}

static void disk(void)
{
	beside_bystander(reader, brief);
}

const struct scenario scenarios[] = { ONCE(naps),         ONCE(births), ONCE(twins),
				      ONCE(ping_pong),    ONCE(execs),  ONCE(one_spinner),
				      ONCE(two_spinners), ONCE(lock),   ONCE(network),
				      ONCE(disk),         { 0 } };
