#include "lines.h"
/* cmocka's has the same name as the product's. */
#undef fail
#include "read/import/importer.h"

struct line_count {
	const struct profile *profile;
	const char *file;
	unsigned int line;
	uint64_t ticks;
};

static bool count_line(void *context, const struct profile_sample *sample, GError **error G_GNUC_UNUSED)
{
	struct line_count *count = context;
	const struct profile *profile = count->profile;

	for (profile_id stack = sample->stack; stack; stack = profile_stack(profile, stack)->caller) {
		profile_id id = profile_location(profile, profile_stack(profile, stack)->location)->line;
		const struct profile_line *line = id ? profile_line(profile, id) : NULL;

		if (line && line->number == count->line &&
		    g_str_has_suffix(profile_string(profile, line->file), count->file)) {
			count->ticks += sample->ticks;
			break;
		}
	}
	return true;
}

uint64_t ticks_at(const char *file, unsigned int line)
{
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(Recording) recording = recording_open("profile.sysprof", profile, NULL);
	struct line_count count = { profile, file, line, 0 };

	assert_true(recording && recording_read_samples(recording, count_line, &count, NULL));
	return count.ticks;
}

uint64_t ticks_at_mark(const struct language *language, const char *mark)
{
	const char *script = text("tests/workloads/%s", language->scenes);
	char **lines = split_text(read_file(built(script)), "\n");
	unsigned int index = 0;

	while (lines[index] && !g_str_has_suffix(lines[index], mark))
		index++;
	require(lines[index], "no line of %s ends in %s", script, mark);
	return ticks_at(text("/%s", script), index + 1);
}
