#include "unit/support/frames.h"

#include <stdlib.h>

static profile_id library_of(struct scene *scene, char kind, const char *place)
{
	struct profile_library generated = { .name = scene_string(scene, place), .kind = CODE_JIT };

	if (kind == 'k')
		return scene->kernel;
	if (kind == 'j')
		return profile_add_library(scene->profile, &generated);
	return place ? scene_library(scene, place, NULL, kind == 's' ? CODE_JIT : CODE_NATIVE) : scene->app;
}

static profile_id inline_call(struct scene *scene, profile_id stack, const char *name, const char *file)
{
	struct profile *profile = scene->profile;
	struct profile_stack frame = *profile_stack(profile, stack);
	struct profile_location location = *profile_location(profile, frame.location);
	struct profile_line line = { .name = scene_string(scene, name),
				     .file = scene_string(scene, file),
				     .number = 7 };

	line.caller = location.line ?: profile_add_line(profile, &(struct profile_line){ .number = 1 });
	location.line = profile_add_line(profile, &line);
	frame.location = profile_add_location(profile, &location);
	return profile_add_stack(profile, &frame);
}

static profile_id add_frame(struct scene *scene, profile_id stack, char *text)
{
	bool has_kind = text[0] && text[1] == ':' && text[2] != ':';
	char kind = has_kind ? text[0] : 'n';
	char *place = text + (has_kind ? 2 : 0);
	const char *name = strsep(&place, "@");
	char *colon = kind == 's' ? strrchr(place, ':') : NULL;
	uint64_t start = kind == 's' ? 1 : 0x1000;

	if (colon && g_ascii_isdigit(colon[1])) {
		start = strtoul(colon + 1, NULL, 10);
		*colon = '\0';
	}
	if (kind == 'i')
		return inline_call(scene, stack, name, place);
	return scene_call(scene, stack,
			  scene_function(scene, library_of(scene, kind, place),
					 g_str_equal(name, "?") ? NULL : name, start));
}

profile_id frames_stack(struct scene *scene, const char *frames)
{
	g_auto(GStrv) each = g_strsplit(frames, ";", 0);
	profile_id stack = 0;

	for (char **frame = each; *frame; frame++)
		stack = add_frame(scene, stack, *frame);
	return stack;
}

void frames_ticks(struct scene *scene, const char *frames, unsigned int ticks)
{
	scene_ticks_at(scene, frames_stack(scene, frames), ticks);
}
