/* Under a seccomp filter, such as a container's or a systemd unit's, sysprof works or says what is refused.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "live/support/names.h"

static uint32_t refused_call, verdict;

static bool install_filter(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refused_call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ G_N_ELEMENTS(filter), filter });
}

/* @how is "ENOSYS", "EPERM" or "kill". */
static struct child *start_without(uint32_t call, const char *how, const char *command)
{
	refused_call = call;
	verdict = g_str_equal(how, "kill")
			  ? SECCOMP_RET_KILL_PROCESS
			  : SECCOMP_RET_ERRNO | (g_str_equal(how, "ENOSYS") ? ENOSYS : EPERM);
	return start_prepared(install_filter, command);
}

static const struct stacks *record_without_openat2(const char *how, const char *command)
{
	succeed(start_without(SYS_openat2, how, text("sysprof record -q -F %u -- %s", test_hz(), command)));
	return read_stacks("");
}

/* A stripped program in a container, whose debug file is at the end of the link @target. */
static const struct stacks *record_with_debug_link(const char *how, const char *folder, const char *target)
{
	run(text("mkdir -p root/bin %s", folder));
	place("static-hot", "root/bin/app");
	shell(text("objcopy --only-keep-debug root/bin/app %s/app.debug; "
		   "objcopy --strip-all --add-gnu-debuglink=%s/app.debug root/bin/app; ln -s %s "
		   "root/bin/app.debug",
		   folder, folder, target));
	return record_without_openat2(how, text("contain root 1 /bin/app %u", test_ms()));
}

TEST(debug_file_without_openat2)
{
	assert_chain(record_with_debug_link(variant, "root/kept", "/../bin/.././kept/app.debug"), "hot",
		     SPIN);
}

TEST(no_link_leads_out_without_openat2)
{
	const struct stacks *stacks = record_with_debug_link("ENOSYS", "outside", "../../outside/app.debug");

	require(access("root/bin/app.debug", R_OK) == 0, "the link leads nowhere");
	assert_int_equal(ticks_under(stacks, "hot"), 0);
	assert_ticks(stacks, "(app\\+0x[0-9a-f]+;?)+", enough_ticks());
}

TEST(required_call_is_named)
{
	assert_refused(start_without(SYS_bpf, variant, "sysprof record -- true"), "seccomp.* bpf;");
	assert_refused(start_without(SYS_perf_event_open, variant, "sysprof agent --dir windows"),
		       "seccomp.* perf_event_open;");
}

TEST(optional_call_is_named)
{
	assert_matches(whole_hints(succeed(start_without(SYS_process_vm_readv, "EPERM",
							 "sysprof record -- spin-bfd 50"))
					   ->err),
		       "refuses process_vm_readv, so some languages' frames");
	assert_matches(succeed(start_without(SYS_open_by_handle_at, "kill", "sysprof doctor"))->out,
		       "limited +system calls: a seccomp filter refuses open_by_handle_at, so [^;]*; allow");
	assert_matches(succeed(start_without(SYS_reboot, "EPERM", "sysprof doctor"))->out,
		       "ok +system calls\n");
}

LIVE_TESTS(VARIANT(debug_file_without_openat2, "ENOSYS"), VARIANT(debug_file_without_openat2, "EPERM"),
	   CASE(no_link_leads_out_without_openat2), VARIANT(required_call_is_named, "EPERM"),
	   VARIANT(required_call_is_named, "kill"), CASE(optional_call_is_named))
