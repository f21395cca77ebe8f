/*
 * Lets a request that must not be repeated get its answer before a signal ends the process. Otherwise every
 * stop of the agent could leave a profile that the server may or may not have.
 */
#pragma once

/* A section may last this long from its start. By Pyroscope's defaults, so may a write. */
#define STOP_GUARD_GRACE_S 5

/*
 * From now on SIGTERM, SIGINT and SIGHUP end the process only once no thread is within a guarded section, or
 * after the grace, but at least a second. It takes SIGALRM for that.
 */
void stop_guard_install(void);

/*
 * Any thread may call these. Once a signal has come, stop_guard_enter() never returns, and stop_guard_leave()
 * may end the process.
 */
void stop_guard_enter(void);
void stop_guard_leave(void);
