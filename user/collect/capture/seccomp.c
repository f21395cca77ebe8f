#include "collect/capture/seccomp.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "collect/capture/privileges.h"

#define REMEDY "allow it in the container's seccomp profile, or in the unit's SystemCallFilter"

/*
 * Each call is made with arguments that are invalid, so it does nothing. The kernel rejects those before it
 * looks at privileges, so that only a filter gives EPERM, EACCES or ENOSYS.
 */
static const struct call {
	const char *name;
	long number;
	long arguments[6];
	/* What is missing without it, or NULL if nothing can be recorded. */
	const char *loss;
} calls[] = {
	{ "bpf", SYS_bpf, { -1, 0, -1 }, NULL },
	{ "perf_event_open", SYS_perf_event_open, { 0, -1, -1, -1, -1 }, NULL },
	{ "statx", SYS_statx, { -1, 0, -1 }, NULL },
	{ "memfd_create", SYS_memfd_create, { 0, -1 }, "names from the vDSO and from compressed sections" },
	{ "process_vm_readv",
	  SYS_process_vm_readv,
	  { -1, 0, 0, 0, 0, -1 },
	  "some languages' frames, and stacks through generated code" },
	{ "open_by_handle_at", SYS_open_by_handle_at, { -1 }, "the names of cgroups, containers and units" },
	{ "socketpair", SYS_socketpair, { -1, -1 }, "source lines, and files on network file systems" },
	{ "capset", SYS_capset, { 0 }, "source lines and inlined functions" },
};

/* A filter may kill the caller, so a child makes the call. It sends no SIGCHLD, which others wait for. */
static bool is_refused(const struct call *call)
{
	const long *a = call->arguments;
	int status = 0;

	/* On older kernels this one call looks at privileges first. */
	if (prctl(PR_GET_SECCOMP) == SECCOMP_MODE_DISABLED ||
	    (call->number == SYS_open_by_handle_at && !privileges_include(CAP_DAC_READ_SEARCH)))
		return false;

	pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);

	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		_exit(syscall(call->number, a[0], a[1], a[2], a[3], a[4], a[5]) < 0 &&
		      (errno == EPERM || errno == ENOSYS || errno == EACCES));
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE));
	return WIFSIGNALED(status) ? WTERMSIG(status) == SIGSYS : WEXITSTATUS(status);
}

bool seccomp_check_required(GError **error)
{
	for (const struct call *call = calls; call < calls + G_N_ELEMENTS(calls); call++)
		if (!call->loss && is_refused(call))
			return fail(error, "a seccomp filter refuses the system call %s; " REMEDY,
				    call->name);
	return true;
}

bool seccomp_check_optional(GError **error)
{
	g_autoptr(GString) losses = g_string_new(NULL);

	for (const struct call *call = calls; call < calls + G_N_ELEMENTS(calls); call++)
		if (call->loss && is_refused(call))
			g_string_append_printf(losses, "a seccomp filter refuses %s, so %s may be missing; ",
					       call->name, call->loss);
	return !losses->len || fail(error, "%s" REMEDY, losses->str);
}
