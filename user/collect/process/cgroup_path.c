#include "collect/process/cgroup_path.h"

#include <glib.h>

#define CONTAINER_ID_DIGITS 64

/* ID, RUNTIME-ID.scope, or SLICE:RUNTIME:ID. A container's monitor has its id too, but runs outside it. */
static char *container_in(const char *name)
{
	size_t length = strlen(name) - (g_str_has_suffix(name, ".scope") ? strlen(".scope") : 0);

	if (length < CONTAINER_ID_DIGITS || strstr(name, "-conmon-"))
		return NULL;

	const char *id = name + length - CONTAINER_ID_DIGITS;

	if (strspn(id, "0123456789abcdef") != CONTAINER_ID_DIGITS || (id > name && !strchr("-:", id[-1])))
		return NULL;
	return g_strndup(id, CONTAINER_ID_DIGITS);
}

static char *unit_in(const char *name)
{
	return g_str_has_suffix(name, ".service") || g_str_has_suffix(name, ".scope") ? g_strdup(name) : NULL;
}

static char *innermost(const char *path, char *(*find)(const char *name))
{
	g_auto(GStrv) names = g_strsplit(path, "/", -1);
	char *found = NULL;

	for (size_t i = g_strv_length(names); !found && i-- > 0;)
		found = find(names[i]);
	return found;
}

char *cgroup_path_container(const char *path)
{
	return innermost(path, container_in);
}

char *cgroup_path_unit(const char *path)
{
	return innermost(path, unit_in);
}
