#include "generated.h"

#include <unistd.h>

static void remove_file(void *path)
{
	unlink(path);
}

const char *claim_perf_map(pid_t pid)
{
	return until_test_ends((char *)text("/tmp/perf-%d.map", pid), remove_file);
}

pid_t record_runtime(const char *unwind, const char *preparation, const char *command)
{
	struct child *recorder =
		finish(start(text("sysprof record -q -F %u --unwind %s -- "
				  "sh -ec 'echo $$; map=/tmp/perf-$$.map; rm -f $map; %s\nexec %s'",
				  test_hz(), unwind, preparation, command)));
	pid_t pid = (pid_t)g_ascii_strtoll(recorder->out, NULL, 10);

	claim_perf_map(pid);
	succeed(recorder);
	return pid;
}

const char *full_report(void)
{
	const struct child *report = run("sysprof report --top 20");

	return text("%s%s%s", report->out, report->err, whole_hints(report->err));
}

void wait_for_file(const char *path, struct child *maker)
{
	for (unsigned int give_up = 0; access(path, F_OK); keep_waiting(&give_up, path))
		require(!has_ended(maker), "`%s` ended early:\n%s", maker->command, maker->err);
}
