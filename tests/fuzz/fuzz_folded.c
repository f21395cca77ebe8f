/* Folded stacks, through every reader. The first byte picks the command. */
#include "fuzz/support/views.h"

static const char *const texts[] = {
	"app;_start;main;parse;next_[i];peek_[i];read_[k] 12\n"
	"app;[truncated];main;gc;gc;gc 3\n"
	"node;start_thread;main;JS:*hot a.js:1_[j];[unknown] 700\n",
	"\xef\xbb\xbf# made by hand\r\n\r\nmain;a b(int, char) 5\r\nmain;<&\"\x1b[0m;=1 0\r\n main \t1\r",
	"run_[0];get_[i]_[j]; 0.25\nrun_[1];worker 2; 5e-05\n",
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
