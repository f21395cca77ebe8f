#include "collect/capture/groups.h"

#include <bpf/bpf.h>

#include "base/error.h"
#include "base/id_map.h"
#include "base/spelling.h"
#include "collect/capture/program.h"
#include "collect/process/cgroups.h"

#define HEX_DIGITS "0123456789abcdef"

/* In systemd's order of precedence. */
static const char *const unit_folders[] = {
	"/run/systemd/transient",      "/run/systemd/generator.early",
	"/etc/systemd/system",         "/run/systemd/system",
	"/run/systemd/generator",      "/usr/local/lib/systemd/system",
	"/usr/lib/systemd/system",     "/lib/systemd/system",
	"/run/systemd/generator.late", NULL,
};

bool group_is_container(const char *group)
{
	return strspn(group, HEX_DIGITS) == CONTAINER_ID_DIGITS && !group[CONTAINER_ID_DIGITS];
}

/* These are the kinds of unit that have a cgroup. */
static bool is_unit_name(const char *name)
{
	return g_strv_contains(
		(const char *[]){ ".service", ".scope", ".slice", ".socket", ".mount", ".swap", NULL },
		strrchr(name, '.') ?: "");
}

/* systemd puts an underscore before a name that could be a file of the kernel's, such as cpu.service. */
static const char *unescaped(const char *name)
{
	return name + (*name == '_');
}

static bool note_unit(const struct visited_cgroup *cgroup, void *names)
{
	if (is_unit_name(cgroup->name))
		g_hash_table_add(names, g_strdup(unescaped(cgroup->name)));
	return false;
}

static bool note_container(const struct visited_cgroup *cgroup, void *names)
{
	char *id = cgroup_path_container(cgroup->name);

	if (id)
		g_hash_table_add(names, id);
	return false;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The names that @note finds among all cgroups, sorted, for g_strfreev(). */
static char **list_running(cgroup_visitor *note)
{
	g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	unsigned int count;

	cgroups_visit(note, found);

	char **names = (char **)g_hash_table_get_keys_as_array(found, &count);

	g_hash_table_steal_all(found);
	qsort(names, count, sizeof(*names), compare_names);
	return names;
}

/* Returns how many of @names start with @prefix. */
static size_t add_with_prefix(GPtrArray *groups, char **names, const char *prefix)
{
	size_t before = groups->len;

	for (; *names; names++)
		if (g_str_has_prefix(*names, prefix))
			g_ptr_array_add(groups, g_strdup(*names));
	return groups->len - before;
}

static char *find_unit_file(const char *name, const char *const *folders)
{
	for (; *folders; folders++) {
		g_autofree char *path = g_build_filename(*folders, name, NULL);
		g_autofree char *real = realpath(path, NULL);

		if (real)
			return g_path_get_basename(real);
	}
	return NULL;
}

char *unit_installed_as(const char *name, const char *const *folders)
{
	const char *at = strchr(name, '@'), *kind = strrchr(name, '.');
	g_autofree char *template =
		at && kind > at ? g_strdup_printf("%.*s@%s", (int)(at - name), name, kind) : NULL;
	g_autofree char *file =
		find_unit_file(name, folders) ?: (template ? find_unit_file(template, folders) : NULL);

	if (!file || !is_unit_name(file) || !g_strcmp0(name, template))
		return NULL;

	const char *gap = template ? strstr(file, "@.") : NULL;

	return gap ? g_strdup_printf("%.*s%s", (int)(gap - file), file, at) : g_steal_pointer(&file);
}

static bool refuse_unit(const char *typed, const char *name, char **running, GError **error)
{
	const char *meant = spelling_closest(name, (const char **)running)
				    ?: spelling_closest(typed, (const char **)running);

	if (meant)
		return fail(error, "there is no unit %s; did you mean %s?", name, meant);
	return fail(error, "there is no unit %s, running or installed; %s", name,
		    *running ? "systemctl list-units names them"
			     : "no systemd unit is visible from here, so use -p, --comm or --cgroup");
}

bool groups_add_unit(GPtrArray *groups, const char *typed, bool *is_running, GError **error)
{
	g_auto(GStrv) running = list_running(note_unit);
	g_autofree char *name = g_strconcat(typed, is_unit_name(typed) ? "" : ".service", NULL);
	g_autofree char *instances = g_strconcat(typed, g_str_has_suffix(typed, "@") ? "" : "@", NULL);
	g_autofree char *real = g_strv_contains((const char **)running, name)
					? g_strdup(name)
					: unit_installed_as(name, unit_folders);

	/* Debian's postgresql.service runs nothing itself. Its servers are units such as postgresql@15-main.
	 */
	*is_running = (real && g_strv_contains((const char **)running, real)) ||
		      add_with_prefix(groups, running, instances);
	if (real)
		g_ptr_array_add(groups, g_strdup(real));
	return real || *is_running || refuse_unit(typed, name, running, error);
}

bool groups_add_container(GPtrArray *groups, const char *typed, bool *is_running, GError **error)
{
	/* Kubernetes shows an id as containerd://ID. */
	const char *scheme = strstr(typed, "://");
	g_autofree char *id = g_ascii_strdown(scheme ? scheme + strlen("://") : typed, -1);

	if (!*id || id[strspn(id, HEX_DIGITS)])
		return fail(error,
			    "there is no container with the id '%s'; for a name, write --container "
			    "$(docker inspect -f '{{.Id}}' NAME)",
			    typed);

	g_auto(GStrv) running = list_running(note_container);
	size_t count = add_with_prefix(groups, running, id);

	*is_running = count;
	if (count > 1)
		return fail(error, "the ids of %zu containers start with %s; give more of it", count, id);
	if (!count && !group_is_container(id))
		return fail(error,
			    "there is no running container whose id starts with %s; check docker ps or "
			    "crictl ps, or give all %d digits to wait for one",
			    id, CONTAINER_ID_DIGITS);
	if (!count)
		g_ptr_array_add(groups, g_steal_pointer(&id));
	return true;
}

struct upload {
	const GPtrArray *groups;
	struct program *program;
	GArray *pids;
	struct id_map *listed;
	bool is_full;
};

static bool is_group(const GPtrArray *groups, const char *name)
{
	g_autofree char *id = cgroup_path_container(name);

	for (size_t i = 0; i < groups->len; i++)
		if (g_str_equal(groups->pdata[i], unescaped(name)) || !g_strcmp0(groups->pdata[i], id))
			return true;
	return false;
}

static void list_processes(struct upload *upload, const char *folder)
{
	g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL);
	g_autofree char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		uint32_t pid = strtoul(line, NULL, 10);

		if (pid && !id_map_add(upload->listed, pid)->value++)
			g_array_append_val(upload->pids, pid);
	}
}

static bool choose_cgroup(const struct visited_cgroup *cgroup, void *context)
{
	struct upload *upload = context;

	if (!cgroup->is_below_chosen && !is_group(upload->groups, cgroup->name))
		return false;
	if (bpf_map_update_elem(upload->program->chosen_cgroups_fd, &cgroup->key, &(bool){ true }, BPF_ANY))
		upload->is_full = true;
	list_processes(upload, cgroup->folder);
	return true;
}

static bool upload_name(struct program *program, const char *prefix, const char *name)
{
	char key[CGROUP_NAME_BYTES] = "";

	g_snprintf(key, sizeof(key), "%s%s", prefix, name);
	return !bpf_map_update_elem(program->group_names_fd, key, &(bool){ true }, BPF_ANY);
}

/* The names go first, and a parent before its children. So a cgroup that is made meanwhile is not missed. */
bool groups_upload(const GPtrArray *groups, struct program *program, GArray *pids, GError **error)
{
	g_autoptr(IdMap) listed = id_map_create();
	struct upload upload = { groups, program, pids, listed, false };

	for (size_t i = 0; i < groups->len; i++)
		if (!upload_name(program, "", groups->pdata[i]) ||
		    !upload_name(program, "_", groups->pdata[i]))
			return fail(error, "the kernel refused the names of the targets (%s)",
				    g_strerror(errno));
	cgroups_visit(choose_cgroup, &upload);
	return !upload.is_full ||
	       fail(error, "the units and containers have more than the limit of %d cgroups; use --cgroup",
		    MAX_CHOSEN_CGROUPS);
}
