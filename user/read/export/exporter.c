#include "read/export/exporter.h"

/* A line X(name) stands for the `const struct exporter name_exporter` that a format's file defines. */
#define EXPORTERS(X)                                                                                         \
	X(html)                                                                                              \
	X(svg)                                                                                               \
	X(pprof)                                                                                             \
	X(folded)                                                                                            \
	X(dot)                                                                                               \
	X(firefox)

#define DECLARE_EXPORTER(name) extern const struct exporter name##_exporter;
#define POINT_TO(name) &name##_exporter,

EXPORTERS(DECLARE_EXPORTER)

const struct exporter *const exporters[] = { EXPORTERS(POINT_TO) NULL };

const struct exporter *exporter_of_file(const char *path)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);

	for (const struct exporter *const *each = exporters; *each; each++) {
		for (const char *const *extension = (*each)->extensions; *extension; extension++) {
			if (g_str_has_suffix(lower, *extension))
				return *each;
		}
	}
	return NULL;
}

const struct exporter *exporter_called(const char *name)
{
	const struct exporter *const *each = exporters;

	while (*each && !g_str_equal((*each)->name, name))
		each++;
	return *each;
}
