#include "symbols/dwarf/sandbox.h"

#include <elf.h>
#include <fcntl.h>
#include <glib.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/fd.h"

#define NOBODY 65534
#define MAX_MEMORY (UINT64_C(4) << 30)
#define STATM_DATA 5

/* The linker's name for our own ELF header. */
extern const Elf64_Ehdr __ehdr_start;

/* A container may have no other user, or no right to switch. Capabilities can always be dropped. */
static bool drop_privileges(uid_t user, gid_t group)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (!geteuid() && (setgroups(0, NULL) || setgid(group) || setuid(user)) && errno != EPERM &&
	    errno != EINVAL)
		return false;
	/* A change of user cancels the parent-death signal, so it is set again. */
	return !syscall(SYS_capset, &header, none) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_DUMPABLE, 0) && !prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* If the machine runs out of memory, the kernel should kill this worker before any other process. */
static void volunteer_to_be_killed(void)
{
	auto_fd score = open("/proc/self/oom_score_adj", O_WRONLY);

	dprintf(score, "1000");
}

/* The limit is on top of what was inherited. It leaves out mapped files, which the kernel can take back. */
static bool limit_memory(void)
{
	uint64_t page = getpagesize();
	uint64_t room = MIN(MAX_MEMORY, sysconf(_SC_PHYS_PAGES) * page / 4);
	g_autofree char *statm = NULL;
	struct rlimit limit;

	if (!g_file_get_contents("/proc/self/statm", &statm, NULL, NULL) || getrlimit(RLIMIT_DATA, &limit))
		return false;
	g_auto(GStrv) pages = g_strsplit(statm, " ", 0);

	limit.rlim_cur = MIN(limit.rlim_cur, strtoull(pages[STATM_DATA], NULL, 10) * page + room);
	limit.rlim_max = limit.rlim_cur;
	return !setrlimit(RLIMIT_DATA, &limit);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(SECCOMP_RET_ALLOW)

/* Left alone, libdw opens the paths that a file's DWARF names. */
static bool limit_system_calls(void)
{
	uint32_t architecture = __ehdr_start.e_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
	struct sock_filter filter[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture, 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
		LOAD(nr),
		ALLOW(recvfrom),
		ALLOW(sendto),
		ALLOW(pread64),
		ALLOW(fstat),
		ALLOW(newfstatat),
		ALLOW(statx),
		ALLOW(close),
		ALLOW(brk),
		ALLOW(mmap),
		ALLOW(mremap),
		ALLOW(mprotect),
		ALLOW(madvise),
		ALLOW(munmap),
		ALLOW(sysinfo),
		ALLOW(futex),
		ALLOW(clock_gettime),
		ALLOW(setitimer),
		ALLOW(restart_syscall),
		ALLOW(exit_group),
		RETURN(SECCOMP_RET_ERRNO | EPERM),
	};

	return !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ G_N_ELEMENTS(filter), filter });
}

bool sandbox_enter(void)
{
	volunteer_to_be_killed();
	return limit_memory() && drop_privileges(NOBODY, NOBODY) && limit_system_calls();
}

bool sandbox_become_user(void)
{
	const char *invoker = geteuid() ? NULL : getenv("SUDO_UID");
	const struct passwd *user = invoker ? getpwuid(strtoul(invoker, NULL, 10)) : NULL;

	if (!user)
		return drop_privileges(geteuid(), getegid());
	setenv("HOME", user->pw_dir, 1);
	return drop_privileges(user->pw_uid, user->pw_gid);
}
