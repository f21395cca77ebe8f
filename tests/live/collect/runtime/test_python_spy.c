/*
 * Real Python programs, against py-spy watching the same run. py-spy cannot read 3.15, which has a sampler of
 * its own. `make test-runtimes` sets the two variables.
 */
#include <stdlib.h>

#include "live/support/language.h"
#include "live/support/peer.h"

/* py-spy gives plain names, and files by their path in the package. */
static const char *key_of(const char *name, const char *file)
{
	if (!matches(file, "\\.py$|^<"))
		return NULL;
	return text("%s in %s", strrchr(name, '.') ? strrchr(name, '.') + 1 : name,
		    strrchr(file, '/') ? strrchr(file, '/') + 1 : file);
}

static const char *key_of_file_first(const char *file, const char *name)
{
	return key_of(name, file);
}

static const char *peer_command(const char *python, bool is_own)
{
	if (!is_own)
		return text("%s record -r 199 -F -f raw -o spy.txt -- ./target",
			    getenv("SYSPROF_TEST_PY_SPY"));
	write_file("peer.py", "import runpy, sys\n"
			      "sys.executable = './target'\n"
			      "runpy.run_module('profiling.sampling', run_name='__main__')\n");
	return text("%s peer.py run -r 199 --no-gc --blocking --collapsed -o spy.txt", python);
}

TEST(agrees_with_py_spy)
{
	const char *python = getenv("SYSPROF_TEST_PYTHON");
	const char *library =
		run(text("%s -c 'import os; print(os.path.dirname(os.__file__), end=\"\")'", python))->out;
	bool has_own = matches(run(text("%s -V", python))->out, "^Python 3\\.15");

	shell(text("ln -s %s target; mkdir lib", python));
	/* Asking for the CPU time would be where a busy machine preempts it, and the peer counts that wait.
	 */
	write_file("often.py", "import os, runpy, signal, sys\n"
			       "sys.stdout = open(os.devnull, 'w')\n"
			       "sys.argv.pop(0)\n"
			       "signal.signal(signal.SIGPROF, lambda *_: os._exit(0))\n"
			       "signal.setitimer(signal.ITIMER_PROF, 10)\n"
			       "while True:\n"
			       "    try:\n"
			       "        runpy.run_module(sys.argv[0], run_name='__main__')\n"
			       "    except SystemExit:\n"
			       "        pass\n");
	/* In memory and unkindly, since py-spy counts waits for a disk or a CPU. Now and then it takes its
	 * child's end for an error. */
	finish(start(text("unshare --mount sh -ec 'mount -t tmpfs tmpfs lib; cp %s/*.py lib; "
			  "nice -n -19 sysprof record -q -- %s often.py %s'",
			  library, peer_command(python, has_own), variant)));

	assert_mostly_whole(stacks_of("target"), WHOLE_WITH_LANGUAGE("_PyEval_EvalFrameDefault"));
	assert_top_ten_agree(read_self_counts("--comm target", key_of),
			     has_own ? read_folded_leaves("spy.txt", "(.+):(.+):-?[0-9]+", key_of_file_first)
				     : read_folded_leaves("spy.txt", "(.+) \\((.+?)(?::[0-9]+)?\\)", key_of));
}

LIVE_TESTS(VARIANT(agrees_with_py_spy, "compileall -fq lib"),
	   VARIANT(agrees_with_py_spy, "ast lib/argparse.py"))
