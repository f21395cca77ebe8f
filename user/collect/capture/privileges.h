/* This thread's capabilities. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

bool privileges_include(int capability);

/*
 * Debian's and Ubuntu's kernels open perf events only for CAP_SYS_ADMIN while kernel.perf_event_paranoid is
 * above 2. That is known only when the service starts, so its unit always grants the capability. This gives
 * it up for good if the narrower ones are held and the kernel accepts them. Root keeps it. Call this before
 * any thread or child process is started.
 */
void privileges_drop_unneeded(void);
