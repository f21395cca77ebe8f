#include "collect/capture/privileges.h"

#include <sched.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "collect/capture/side_band.h"
#include "collect/source/perf_ring.h"

struct capabilities {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

static struct capabilities get_capabilities(void)
{
	struct capabilities held = { .header.version = _LINUX_CAPABILITY_VERSION_3 };

	syscall(SYS_capget, &held.header, held.words);
	return held;
}

bool privileges_include(int capability)
{
	return get_capabilities().words[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool can_open_perf_events(void)
{
	auto_fd event = perf_open(side_band_attributes(), sched_getcpu());

	return event >= 0;
}

void privileges_drop_unneeded(void)
{
	/* CAP_SYS_ADMIN stands in for any of the last three. */
	if (!geteuid() || !privileges_include(CAP_SYS_ADMIN) || !privileges_include(CAP_BPF) ||
	    !privileges_include(CAP_PERFMON) || !privileges_include(CAP_CHECKPOINT_RESTORE))
		return;

	struct capabilities wanted = get_capabilities();
	struct __user_cap_data_struct *word = &wanted.words[CAP_TO_INDEX(CAP_SYS_ADMIN)];
	uint32_t admin = CAP_TO_MASK(CAP_SYS_ADMIN);

	/* No program that we run may inherit it. This also clears it from the ambient set. */
	word->inheritable &= ~admin;
	word->effective &= ~admin;
	if (!syscall(SYS_capset, &wanted.header, wanted.words) && can_open_perf_events())
		word->permitted &= ~admin;
	else
		word->effective |= admin;
	syscall(SYS_capset, &wanted.header, wanted.words);
}
