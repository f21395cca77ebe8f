#include "collect/runtime/common/walker_host.h"

#include <glib.h>

#include "runtime/common/platform.h"

static __thread struct walker_host *current;

struct walker_input *walker_memory(void)
{
	return &current->input;
}

struct sample *walker_spare_record(struct walker_input *input G_GNUC_UNUSED)
{
	return (void *)current->spare;
}

/* Like bpf_probe_read_user(), it leaves zeros if it fails. */
bool walker_read(void *buffer, uint64_t address, uint64_t size)
{
	if (current->read(current->context, buffer, address, size))
		return true;
	memset(buffer, 0, size);
	return false;
}

bool walker_send(void *context, const struct sample *record, uint64_t size)
{
	return current->send(context, record, size);
}

void walker_host_run(struct walker_host *host, host_walker *walker)
{
	current = host;
	walker(host->context);
	current = NULL;
}
