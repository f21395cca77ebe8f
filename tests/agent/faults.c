/*
 * Preloaded into an agent and its deliveries, so that a test can set their wall clock and make calls fail.
 * Files in the current folder say how:
 *
 *   clock   how many seconds the wall clock is ahead, or behind if negative
 *   faults  "CALL ERRNO PART": fopen or pwrite fails with that number for each path that contains PART
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const char *read_setting(const char *name, char text[static PATH_MAX])
{
	int saved = errno, fd = open(name, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, PATH_MAX - 1);

	text[size < 0 ? 0 : size] = '\0';
	if (fd >= 0)
		close(fd);
	errno = saved;
	return text;
}

/* The C library has reserved names for these parameters. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	char text[PATH_MAX];
	int result = (int)syscall(SYS_clock_gettime, clock, time);

	if (clock == CLOCK_REALTIME)
		time->tv_sec += strtol(read_setting("clock", text), NULL, 10);
	return result;
}

static bool must_fail(const char *call, const char *path)
{
	char text[PATH_MAX], *part;

	if (strncmp(read_setting("faults", text), call, strlen(call)) != 0)
		return false;

	int code = (int)strtol(text + strlen(call), &part, 10);

	if (!strstr(path, part + 1))
		return false;
	errno = code;
	return true;
}

FILE *fopen(const char *path, const char *mode)
{
	typeof(fopen) *real = dlsym(RTLD_NEXT, "fopen");

	return must_fail("fopen", path) ? NULL : real(path, mode);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof(path) - 1) > 0 && must_fail("pwrite", path))
		return -1;
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
