/* A path inside a layer, and after its NUL the text of /proc/PID/mountinfo, whose paths any user may choose.
 */
#include "collect/process/root_table.h"
#include "fuzz/support/fuzz.h"

bool fuzz_one(struct cursor input)
{
	const char *layer_path = cursor_string(&input);
	struct root_table table = { .entries[0] = { .fd = -1, .mountinfo_fd = memory_file(input) },
				    .count = 1 };
	g_autoptr(GPtrArray) paths = root_overlay_paths(table.entries, layer_path);

	for (size_t i = 0; i < paths->len; i++)
		g_assert_cmpstr(paths->pdata[i], !=, layer_path);
	root_table_deinit(&table);
	return paths->len;
}

void fuzz_seeds(GPtrArray *seeds)
{
	static const char *const tables[] = {
		"21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
		"40 21 0:35 / /run/box\\040one rw shared:1 - overlay overlay rw,lowerdir=/a\n",
		"22 1 259:2 /sub /data rw - xfs /dev/nvme0n1p2 rw\n"
		"41 22 0:36 /usr /mnt/back\\134slash ro - overlay none ro",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		GByteArray *seed = seed_new(seeds);

		seed_string(seed, "/usr/bin/program");
		seed_text(seed, tables[i]);
	}
}
