#include "cli/memory_guard.h"

#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#define ALLOWED_KIB (1L << 20)
#define FILE_BYTES_PER_KIB 2
/* A pipe's size is not known beforehand. */
#define ASSUMED_FILE_BYTES (64L << 20)
/* The timer counts CPU time, since a process that does not run touches no new memory. */
#define INTERVAL_US 20000

/* The limit, or 0 while the guard is stopped. */
static _Atomic long most_kib;

static long peak_kib(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

static void check(int signal G_GNUC_UNUSED)
{
	static const char refusal[] =
		"sysprof: the input needs more memory than the limit of 1 GiB plus 512 times "
		"its size. If you trust it, read it with --unlimited\n";

	if (most_kib && peak_kib() > most_kib) {
		G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, refusal, sizeof(refusal) - 1);

		_exit(EXIT_FAILURE);
	}
}

static void set_timer(suseconds_t interval)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, interval }, { 0, interval } }, NULL);
}

void memory_guard_admit(const char *path)
{
	struct stat status;

	if (!most_kib) {
		/* A program starts with the peak of the one that it replaced. */
		most_kib = peak_kib() + ALLOWED_KIB;
		sigaction(SIGPROF, &(struct sigaction){ .sa_handler = check, .sa_flags = SA_RESTART }, NULL);
		set_timer(INTERVAL_US);
	}
	if (stat(path, &status) == 0)
		most_kib +=
			(S_ISREG(status.st_mode) ? status.st_size : ASSUMED_FILE_BYTES) / FILE_BYTES_PER_KIB;
}

void memory_guard_stop(void)
{
	if (most_kib)
		set_timer(0);
	most_kib = 0;
}
