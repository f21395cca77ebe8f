#include "collect/source/perf_ring.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/fd.h"
#include "collect/capture/machine.h"

static const char *remedy(int error)
{
	if (error == EMFILE || error == ENFILE)
		return "raise the limit with ulimit -n";
	/* Debian and Ubuntu add this level, at which CAP_PERFMON does not count. */
	if (error == EACCES && machine_setting("perf_event_paranoid", 0) > 2)
		return "with kernel.perf_event_paranoid above 2, that takes sudo or CAP_SYS_ADMIN";
	if (error == EACCES || error == EPERM)
		return "run it with sudo, and in a container, privileged";
	return "the kernel needs CONFIG_PERF_EVENTS and CONFIG_BPF_EVENTS";
}

bool perf_refused(uint32_t cpu, GError **error)
{
	int cause = errno;

	return fail(error, "cannot open a perf event on CPU %u (%s); %s", cpu, g_strerror(cause),
		    remedy(cause));
}

int perf_open(struct perf_event_attr attributes, uint32_t cpu)
{
	attributes.size = sizeof(attributes);
	return (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_ring_init(struct perf_ring *ring, struct perf_event_attr attributes, uint32_t cpu, size_t size,
		    GError **error)
{
	attributes.watermark = true;
	attributes.wakeup_watermark = size / 4;

	auto_fd fd = perf_open(attributes, cpu);

	if (fd < 0)
		return perf_refused(cpu, error);

	uint8_t *memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return fail(error,
			    "cannot lock %zu KB for CPU %u's buffer (%s); raise the limit with ulimit -l",
			    size >> 10, cpu, g_strerror(errno));
	*ring = (struct perf_ring){
		.fd = g_steal_fd(&fd),
		.control = (void *)memory,
		.data = memory + getpagesize(),
		.size = size,
	};
	return true;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	if (!ring->control)
		return;
	munmap(ring->control, getpagesize() + ring->size);
	close_fd(&ring->fd);
}

const struct perf_event_header *perf_ring_record(const struct perf_ring *ring, uint64_t position, void *spare)
{
	const struct perf_event_header *header = perf_ring_word(ring, position);
	size_t before_wrap = ring->data + ring->size - (const uint8_t *)header;

	if (header->size <= before_wrap)
		return header;
	memcpy(mempcpy(spare, header, before_wrap), ring->data, header->size - before_wrap);
	return spare;
}
