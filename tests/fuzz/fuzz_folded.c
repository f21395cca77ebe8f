/* Folded stacks, through every reader. The first byte picks the command. */
#include "base/fd.h"
#include "fuzz/support/views.h"

static const char *const texts[] = {
	"app;_start;main;parse;next_[i];peek_[i];read_[k] 12\n"
	"app;[truncated];main;gc;gc;gc 3\n"
	"node;start_thread;main;JS:*hot a.js:1_[j];[unknown] 700\n",
	"\xef\xbb\xbf# made by hand\r\n\r\nmain;a b(int, char) 5\r\nmain;<&\"\x1b[0m;=1 0\r\n main \t1\r",
	"run_[0];get_[i]_[j]; 0.25\nrun_[1];worker 2; 5e-05\n",
};

static struct cursor over_text(const char *text)
{
	return cursor_over(text, strlen(text));
}

bool fuzz_one(struct cursor input)
{
	unsigned int view = cursor_uint(&input, 1);
	auto_fd fd = memory_file(input);
	auto_fd other = memory_file(over_text("app;_start;main;parse 9\napp;_start;main;gc 900\n"));

	return view_run(view, fd, other);
}

/* Some commands refuse all folded stacks, which have no times or code. */
void fuzz_seeds(GPtrArray *seeds)
{
	unsigned int accepted = 0;

	for (unsigned int view = 0; view < view_count; view++) {
		GByteArray *seed = seed_new(seeds);

		seed_uint(seed, view, 1);
		seed_text(seed, texts[view % G_N_ELEMENTS(texts)]);
		if (fuzz_one(cursor_over(seed->data, seed->len)))
			accepted++;
		else
			g_ptr_array_remove(seeds, seed);
	}
	g_assert_cmpuint(accepted, >, view_count * 3 / 4);
}
