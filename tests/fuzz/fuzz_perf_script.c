/* The text of `perf script`, through every reader. The first byte picks the command. */
#include "fuzz/support/views.h"

static const char *const texts[] = {
	"# ========\n# captured on    : Sat Mar  1 03:05:00 2025\n# hostname : alpha\n# cmdline : perf "
	"record\n"
	"# event : name = cpu-clock, , { sample_period, sample_freq } = 999, freq = 1, task = 1\n"
	"# reference time: 2025-03-01 03:05:00.25 = 1740798300.25 (TOD) = 14.5 (monotonic)\n# ========\n#\n"
	"app     7/7     [001]    15.000100:    1001001 cpu-clock:ppp: \n"
	"\tffffffff81000010 read+0x10 ([kernel.kallsyms])\n"
	"\t            11c2 peek+0x1b (inlined)\n  app.c:4\n"
	"\t            11c2 main+0x1b (/bin/app)\n  app.c:9\n\n"
	"app     7/7     [001]    15.000900: PERF_RECORD_LOST lost 3\n"
	"web 2     7/8     [000]    15.001100:          5 page-faults: \n"
	"\t            12c6 _ZN2gc3runEv+0x79 (/lib/libgc.so (deleted))\n"
	"\t    7f0000001000 [unknown] (/tmp/perf-7.map)\n\n",
	"             app     7    15.000100:     250000 cycles:u:      55d0c0de11c2 main+0x1b (/bin/app)\r\n"
	"             app     7    15.000300:     350000 cycles:u:  ffffffffc0001000 run+0x1 "
	"(/lib/x-y.ko.xz)\r\n",
	"app     7 [001]    15.000100123: sched:sched_switch: prev_comm=app ==> next_pid=0\n"
	"\t            11c2 main+0x1b (/bin/app)\n\n",
	"app \n\t            11c2 gc\n\t            12c6 main\n\napp \n\t            12c6 main\n",
};

bool fuzz_one(struct cursor input)
{
	return view_run_on_import(input);
}

void fuzz_seeds(GPtrArray *seeds)
{
	struct cursor files[G_N_ELEMENTS(texts)];

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		files[i] = cursor_over(texts[i], strlen(texts[i]));
	view_seed_imports(seeds, files, G_N_ELEMENTS(files));
}
