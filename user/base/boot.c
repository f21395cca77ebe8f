#include "base/boot.h"

#include <glib.h>

uint64_t boot_id(void)
{
	g_autofree char *text = NULL;

	if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL))
		return 0;

	g_autoptr(GString) digits = g_string_new(text);

	g_string_replace(digits, "-", "", 0);
	return g_ascii_strtoull(g_string_truncate(digits, 16)->str, NULL, 16);
}
