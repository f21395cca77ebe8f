#include "fleet/backends/stop_guard.h"

#include <glib.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"

static atomic_int guarded_threads;
static atomic_int first_signal;
static atomic_long last_entry_ms;

static long now_ms(void)
{
	return (long)(monotonic_ns() / NS_PER_MS);
}

static void end_now(void)
{
	signal(first_signal, SIG_DFL);
	kill(getpid(), first_signal);
}

/* The alarm or a second Ctrl-C ends the wait. A second SIGTERM does not: systemd and the agent send one. */
static void on_signal(int number)
{
	int none = 0;
	long left_s = STOP_GUARD_GRACE_S - (now_ms() - last_entry_ms) / 1000;

	if (atomic_compare_exchange_strong(&first_signal, &none, number) && guarded_threads)
		alarm(MAX(left_s, 1));
	else if (number == SIGALRM || number == SIGINT || !guarded_threads)
		end_now();
}

void stop_guard_install(void)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP, SIGALRM };
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		struct sigaction before;

		sigaction(numbers[i], NULL, &before);
		if (before.sa_handler != SIG_IGN || numbers[i] == SIGALRM)
			sigaction(numbers[i], &action, NULL);
	}
}

void stop_guard_enter(void)
{
	last_entry_ms = now_ms();
	guarded_threads++;
	if (!first_signal)
		return;
	stop_guard_leave();
	for (;;)
		pause();
}

void stop_guard_leave(void)
{
	if (!--guarded_threads && first_signal)
		end_now();
}
