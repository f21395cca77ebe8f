#include "read/import/rows.h"

#include <fnmatch.h>

#include "base/text.h"
#include "profile/frame_info.h"
#include "symbols/demangle.h"

#define KERNEL_LIBRARY "[kernel]"
#define DELETED " (deleted)"

profile_id imported_target(struct profile *profile, const char *format, GChecksum *digest)
{
	g_autofree char *target = g_strdup_printf("%s %.16s", format, g_checksum_get_string(digest));

	return profile_add_string(profile, target);
}

/* GLib's patterns would need valid UTF-8. */
static bool matches(const char *pattern, const char *name)
{
	return !fnmatch(pattern, name, 0);
}

/* Returns the name of the part of the kernel that the file @name holds, or NULL. */
static char *kernel_name(const char *name, bool is_kernel)
{
	if (matches("*.ko", name) || matches("*.ko.?z", name) || matches("*.ko.zst", name))
		return g_strdelimit(g_strdup_printf("[%.*s]", (int)(g_strrstr(name, ".ko") - name), name),
				    "-", '_');
	if (g_str_has_prefix(name, "[kernel") || g_str_equal(name, "vmlinux") || matches("vmlinux-*", name))
		return g_strdup(KERNEL_LIBRARY);
	if (is_kernel && g_str_has_prefix(name, "bpf_"))
		return g_strdup("[bpf]");
	if (!is_kernel || g_str_equal(name, "[vsyscall]"))
		return NULL;
	return g_strdup(*name && !g_str_equal(name, UNKNOWN_NAME) ? name : KERNEL_LIBRARY);
}

static bool is_generated(const char *name)
{
	return matches("perf-*.map", name) || matches("jitted-*-*.so", name) ||
	       g_str_equal(name, GENERATED_LIBRARY);
}

struct profile_library imported_library(struct profile *profile, const char *path, bool is_kernel)
{
	g_autofree char *file =
		g_strndup(path, strlen(path) - (g_str_has_suffix(path, DELETED) ? strlen(DELETED) : 0));
	const char *slash = strrchr(file, '/'), *name = slash && slash[1] ? slash + 1 : file;
	g_autofree char *in_kernel = kernel_name(name, is_kernel);

	if (in_kernel)
		return (struct profile_library){ profile_add_string(profile, in_kernel),
						 .kind = CODE_KERNEL };
	if (is_generated(name))
		return (struct profile_library){ profile_add_string(profile, GENERATED_LIBRARY),
						 .kind = CODE_JIT };
	if (g_str_equal(name, UNKNOWN_NAME))
		return (struct profile_library){ .kind = CODE_UNMAPPED };
	return (struct profile_library){ profile_add_string(profile, name),
					 *file == '[' ? 0 : profile_add_string(profile, file),
					 .kind = CODE_NATIVE };
}

void imported_names(struct profile *profile, const char *symbol, struct profile_function *function)
{
	g_autofree char *name = demangle(symbol);

	function->name = g_str_equal(name, UNKNOWN_NAME) ? 0 : profile_add_string(profile, name);
	function->linkage_name = g_str_equal(name, symbol) ? 0 : profile_add_string(profile, symbol);
}
