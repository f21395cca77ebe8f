#include "symbols/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

#include "base/clock.h"

#define MAX_DEMANGLED 16384
/* libiberty refuses a longer C++ symbol. What is cut off is nearly always parameters, which it would skip. */
#define MAX_CXX_SYMBOL 1024
#define CPU_LIMIT (10 * NS_PER_MS)

typedef int demangler(const char *symbol, int options, demangle_callbackref emit, void *data);

/*
 * A short crafted symbol can make libiberty write, or silently search, for years, and it cannot be told to
 * stop. So we jump out of it, which its callback interface allows.
 */
struct attempt {
	sigjmp_buf escape;
	volatile sig_atomic_t overdue;
	size_t size;
	char text[MAX_DEMANGLED];
};

static __thread struct attempt *volatile running;

static void append(const char *piece, size_t size, void *data)
{
	struct attempt *attempt = data;

	if (attempt->overdue || size > MAX_DEMANGLED - attempt->size)
		siglongjmp(attempt->escape, 1);
	memcpy(attempt->text + attempt->size, piece, size);
	attempt->size += size;
}

/* The first signal only sets a flag, since the demangler may be inside malloc(). If it is still writing,
 * append() sees the flag and jumps out. Otherwise the second signal does. */
static void on_overdue(int signal G_GNUC_UNUSED)
{
	if (running && running->overdue++)
		siglongjmp(running->escape, 1);
}

/* This fails in a DWARF worker's sandbox, which has a time limit of its own. */
static bool start_timer(timer_t *timer)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = SIGVTALRM,
				  ._sigev_un._tid = gettid() };

	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, timer))
		return false;
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = on_overdue, .sa_flags = SA_RESTART }, NULL);
	timer_settime(*timer, 0, &(struct itimerspec){ { 0, CPU_LIMIT }, { 0, CPU_LIMIT } }, NULL);
	return true;
}

static bool run(struct attempt *attempt, demangler *demangle_with, const char *symbol, int options)
{
	attempt->size = 0;
	return demangle_with(symbol, options, append, attempt) && attempt->size;
}

static bool try_each_language(struct attempt *attempt, const char *symbol, bool fully)
{
	char shortened[MAX_CXX_SYMBOL + 1];

	g_strlcpy(shortened, symbol, sizeof(shortened));
	attempt->overdue = 0;
	if (sigsetjmp(attempt->escape, 0))
		return false;
	running = attempt;
	/* Rust comes first, since its legacy symbols are valid C++ too. */
	return run(attempt, rust_demangle_callback, symbol, fully ? DMGL_VERBOSE : DMGL_NO_OPTS) ||
	       run(attempt, cplus_demangle_v3_callback, fully ? symbol : shortened,
		   fully ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS);
}

static char *demangle_guarded(const char *symbol, bool fully)
{
	struct attempt attempt;
	sigset_t alarm;
	sigset_t mask;
	timer_t timer;

	if (!g_str_has_prefix(symbol, "_Z") && !g_str_has_prefix(symbol, "_R"))
		return NULL;
	bool timed = start_timer(&timer);

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGVTALRM);
	if (timed)
		pthread_sigmask(SIG_UNBLOCK, &alarm, &mask);
	bool understood = try_each_language(&attempt, symbol, fully);

	running = NULL;
	if (timed) {
		timer_delete(timer);
		pthread_sigmask(SIG_SETMASK, &mask, NULL);
	}
	return understood ? g_strndup(attempt.text, attempt.size) : NULL;
}

char *demangle(const char *symbol)
{
	return demangle_guarded(symbol, false) ?: g_strdup(symbol);
}

char *demangle_fully(const char *symbol)
{
	return demangle_guarded(symbol, true);
}
