/* Real Python programs, against py-spy watching the same run. `make test-runtimes` sets the two variables. */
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

TEST(agrees_with_py_spy)
{
	const char *python = getenv("SYSPROF_TEST_PYTHON");
	const char *library =
		run(text("%s -c 'import os; print(os.path.dirname(os.__file__), end=\"\")'", python))->out;

	shell(text("ln -s %s target; mkdir lib", python));
	write_file("often.py", "import os, runpy, sys, time\n"
			       "sys.stdout = open(os.devnull, 'w')\n"
			       "sys.argv.pop(0)\n"
			       "while time.process_time() < 10:\n"
			       "    try:\n"
			       "        runpy.run_module(sys.argv[0], run_name='__main__')\n"
			       "    except SystemExit:\n"
			       "        pass\n");
	/* In memory and unkindly, since py-spy counts waits for a disk or a CPU. Now and then it takes its
	 * child's end for an error. */
	finish(start(text("unshare --mount sh -ec 'mount -t tmpfs tmpfs lib; cp %s/*.py lib; "
			  "nice -n -19 sysprof record -q -- %s record -r 199 -F -f raw -o spy.txt -- "
			  "./target often.py %s'",
			  library, getenv("SYSPROF_TEST_PY_SPY"), variant)));

	assert_mostly_whole(stacks_of("target"), WHOLE_WITH_LANGUAGE("_PyEval_EvalFrameDefault"));
	assert_top_ten_agree(read_self_counts("--comm target", key_of),
			     read_folded_leaves("spy.txt", "(.+) \\((.+?)(?::[0-9]+)?\\)", key_of));
}

LIVE_TESTS(VARIANT(agrees_with_py_spy, "compileall -fq lib"),
	   VARIANT(agrees_with_py_spy, "ast lib/argparse.py"))
