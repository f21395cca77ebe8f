/* A perf map. A few control characters in the input stand for what happens while it is written. */
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collect/jit/growing_file.h"
#include "fuzz/support/jit_rig.h"

#define MAX_HAPPENINGS 16

enum happening {
	SAMPLED = 1,
	EMPTIED,
	REPLACED,
	FORKED,
	LONG_NAME,
};

static int create_map(const char *path)
{
	unlink(path);
	return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static void write_map(int fd, GByteArray *written, struct cursor bytes)
{
	append_to(fd, bytes);
	g_byte_array_append(written, bytes.at, cursor_left(&bytes));
}

bool fuzz_one(struct cursor input)
{
	g_autofree char *path = g_build_filename(fuzz_folder(), JIT_RIG_MAP, NULL);
	g_autoptr(GByteArray) written = g_byte_array_new();
	auto_fd fd = create_map(path);
	struct jit_rig rig = jit_rig_create(-1, &input);

	for (int i = 0; i < MAX_HAPPENINGS && cursor_left(&input); i++) {
		size_t size = 0;

		while (size < cursor_left(&input) && (input.at[size] < SAMPLED || input.at[size] > LONG_NAME))
			size++;
		write_map(fd, written, cursor_take(&input, size));

		enum happening happening = cursor_uint(&input, 1);

		if (happening == EMPTIED) {
			g_assert_cmpint(ftruncate(fd, 0), ==, 0);
		} else if (happening == REPLACED) {
			close(fd);
			fd = create_map(path);
		} else if (happening == FORKED) {
			jit_rig_fork(&rig, monotonic_ns());
		} else if (happening == LONG_NAME) {
			g_autofree char *name = g_strnfill(GROWING_MAX_PEEK - 16, 'x');

			write_map(fd, written, cursor_over(name, strlen(name)));
		} else {
			jit_rig_sample(&rig, monotonic_ns());
		}
	}
	return jit_rig_finish(&rig, cursor_over(written->data, written->len));
}

void fuzz_seeds(GPtrArray *seeds)
{
	static const char *const maps[] = {
		"0\xef\xbb\xbf"
		"1000 40 plain\r\n\r\n0x1100 0X10 long a.B(int, int)  \n  1200\t10\ttabs\n1300 0 "
		"empty\nodd\n\1",
		"11000 20 JS:*hot /a.js:1:2\n1040 8 JS:~cold\n1100 9 JS:^warm\n1200 1 "
		"BytecodeHandler:Add\n\1\4"
		"1004 4 Builtin:Call\n\1",
		"21000 400 Interpreter\n\1\2"
		"1000 400 Interpreter\n1100 10 int A.b()\n\1\3"
		"1200 10 new\n\1",
		"01000 10 half\1 and half\n1100 10 \5\n1200 10 \5\5\n0 1 low\nffffffffffffff00 ff high\n\1",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(maps); i++)
		seed_text(seed_new(seeds), maps[i]);
}
