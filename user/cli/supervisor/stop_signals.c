#include "cli/supervisor/stop_signals.h"

#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/supervisor/job_control.h"

bool stop_signals_init(struct stop_signals *signals, GError **error)
{
	struct sigaction hangup;
	sigset_t wanted = signal_set_of(SIGINT);

	sigaddset(&wanted, SIGTERM);
	sigaddset(&wanted, SIGCHLD);
	/* A blocked signal arrives even if it is ignored, which would defeat nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&wanted, SIGHUP);
	/* Were it ignored, children would leave no status. */
	signal(SIGCHLD, SIG_DFL);

	*signals = (struct stop_signals){ .fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK) };
	if (signals->fd < 0)
		return fail(error, "too few file descriptors; raise the limit with ulimit -n");
	/* A write to a closed pipe should fail and be reported. */
	sigaddset(&wanted, SIGPIPE);
	sigprocmask(SIG_BLOCK, &wanted, NULL);
	return true;
}

bool stop_signals_read(struct stop_signals *signals)
{
	struct signalfd_siginfo info;
	bool stop = false;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		signals->received = (int)info.ssi_signo;
		stop = true;
	}
	return stop;
}

/* When a signal first asked to hurry, or 0. */
static volatile uint64_t hurried_at;

/* sudo and timeout send one signal twice, which must not cost the recording. */
static void hurry(int signal)
{
	if (!hurried_at)
		hurried_at = monotonic_ns();
	else if (monotonic_ns() - hurried_at > NS_PER_SECOND)
		_Exit(EXIT_SIGNAL_BASE + signal);
}

void stop_signals_allow_hurry(void)
{
	const struct sigaction action = { .sa_handler = hurry, .sa_flags = SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	signal_unblock(SIGINT);
	signal_unblock(SIGTERM);
}

bool stop_signals_hurried(void)
{
	return hurried_at;
}
