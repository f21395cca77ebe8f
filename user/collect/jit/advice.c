#include "collect/jit/advice.h"

#include <inttypes.h>

#include "base/text.h"

static char *explain_gap(const struct jit_files *files, enum map_gap gap)
{
	const struct jit_dialect *dialect = files->origin.dialect;
	const char *map = files->perf_map.name;
	char *own = dialect->explain_gap ? dialect->explain_gap(gap, files->origin.pid, map) : NULL;

	if (own)
		return own;
	if (gap == GAP_NOT_IN_MAP)
		return g_strdup_printf(
			"Its /tmp/%s does not list that code. Have the runtime list all of its "
			"code, and flush each line.",
			map);
	if (gap == GAP_NOT_IN_DUMP)
		return g_strdup("Its jitdump does not list that code yet. Record until the process exits.");
	return g_strdup_printf("Have its runtime write /tmp/%s or a jitdump.", map);
}

char *advice_for_unnamed(const struct jit_files *files)
{
	const struct perf_map *map = &files->perf_map;
	g_autofree char *fix = explain_gap(files, GAP_NO_MAP);

	if (files->origin.was_gone && map->file.fd < 0)
		return g_strdup(
			"It exited before sysprof could find a map that was its own. Run it for longer.");
	if (!g_strcmp0(map->file.refusal, GROWING_STALLED) ||
	    !g_strcmp0(files->jitdump.file.refusal, GROWING_STALLED))
		return g_strdup("Its perf map or jitdump " GROWING_STALLED ". Check that mount.");
	if (map->file.refusal)
		return g_strdup_printf("Its /tmp/%s %s, and was ignored. Remove that. %s", map->name,
				       map->file.refusal, fix);
	if (files->jitdump.file.refusal)
		return g_strdup_printf("Its jitdump %s. %s", files->jitdump.file.refusal, fix);
	if (map->stale)
		return g_strdup_printf("Its /tmp/%s is older than the process, and was ignored. %s",
				       map->name, fix);
	if (map->was_inherited)
		return g_strdup_printf(
			"Its /tmp/%s was begun by an earlier process or program, so the lines "
			"that it already had were ignored. Remove that file before the process starts.",
			map->name);
	if (map->file.fd >= 0)
		return explain_gap(files, GAP_NOT_IN_MAP);
	return explain_gap(files, files->jitdump.file.fd >= 0 ? GAP_NOT_IN_DUMP : GAP_NO_MAP);
}

/* Takes @fault. */
static void add_note(const struct jit_files *files, struct profile *profile, profile_id run, char *fault)
{
	g_autofree char *text = g_strdup_printf("Process %u: %s", files->origin.pid, fault);

	profile_add_note(profile,
			 &(struct profile_note){ .run = run, .text = profile_add_string(profile, text) });
	g_free(fault);
}

void advice_add_notes(const struct jit_files *files, struct profile *profile, profile_id run)
{
	const struct perf_map *map = &files->perf_map;
	const struct jitdump *dump = &files->jitdump;

	if (map->bad_lines)
		add_note(files, profile, run,
			 g_strdup_printf("skipped %" PRIu64
					 " bad line%s in /tmp/%s. Each must be START SIZE NAME, "
					 "with hexadecimal numbers.",
					 map->bad_lines, plural(map->bad_lines), map->name));
	if (map->file.state == FILE_DONE && map->file.offset < map->file.size)
		add_note(files, profile, run,
			 g_strdup_printf("skipped the last line of /tmp/%s, which has no newline and may be "
					 "half written.",
					 map->name));
	if (dump->bad_records)
		add_note(files, profile, run,
			 g_strdup_printf("skipped %" PRIu64 " bad record%s in its jitdump.",
					 dump->bad_records, plural(dump->bad_records)));
	if (dump->untimed && !dump->file.refusal)
		add_note(files, profile, run,
			 g_strdup("the times in its jitdump are not CLOCK_MONOTONIC's, so it was read in "
				  "file order. Code that replaced other code may lack a name for its first "
				  "ticks."));
}
