#include "cli/commands/record_export.h"

#include "base/error.h"
#include "read/export/exporter.h"

char *record_export_source(const char *output)
{
	return exporter_of_file(output) ? g_strconcat(output, ".sysprof", NULL) : NULL;
}

/* It needs a process of its own, since a reader forks its workers, and limits its memory. */
bool record_export_run(const char *recording, const char *output, GError **error)
{
	const char *argv[] = { "/proc/self/exe", "sysprof", "export",  "-q", "-o",
			       output,           "--",      recording, NULL };
	int status;

	return (g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_FILE_AND_ARGV_ZERO, NULL, NULL, NULL, NULL,
			     &status, NULL) &&
		!status) ||
	       fail(error, "%s was not made, but the recording is saved as %s, for `sysprof export`", output,
		    recording);
}
