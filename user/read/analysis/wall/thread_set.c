#include "read/analysis/wall/thread_set.h"

#include "read/query/symbol_index.h"

static profile_id name_of(const struct profile *profile, profile_id id)
{
	const struct profile_thread *thread = profile_thread(profile, id);

	return thread->name ?: profile_process(profile, thread->process)->name;
}

void thread_set_add(struct thread_set *set, uint32_t number, struct id_map *members,
		    const struct profile *profile, profile_id thread)
{
	if (id_map_add(members, (uint64_t)number << 32 | thread)->value++)
		return;
	if (!set->count++)
		set->first = thread;
	set->names_differ |= name_of(profile, thread) != name_of(profile, set->first);
	set->is_uncounted |= !profile_thread(profile, thread)->tid;
}

static char *full_name(const struct profile *profile, profile_id thread, bool hides_numbers)
{
	profile_id process = profile_process(profile, profile_thread(profile, thread)->process)->name;
	GString *name = g_string_new(name_or_unknown(profile, process));

	if (name_of(profile, thread) == process)
		return g_string_free(name, FALSE);
	g_string_append_c(name, '/');
	for (const char *at = profile_string(profile, name_of(profile, thread)); *at; at++) {
		if (!hides_numbers || !g_ascii_isdigit(*at))
			g_string_append_c(name, *at);
		else if (!g_ascii_isdigit(at[1]))
			g_string_append_c(name, '*');
	}
	return g_string_free(name, FALSE);
}

/* Each kernel thread is a process of its own, such as kworker/3:1. */
static char *family_of_kernel_thread(const struct profile *profile, profile_id thread)
{
	const char *name = name_or_unknown(
		profile, profile_process(profile, profile_thread(profile, thread)->process)->name);
	const char *slash = strchr(name, '/');

	return slash ? g_strdup_printf("%.*s/*", (int)(slash - name), name) : NULL;
}

char *thread_pool_name(const struct profile *profile, profile_id thread)
{
	return family_of_kernel_thread(profile, thread) ?: full_name(profile, thread, true);
}

char *thread_set_name(const struct thread_set *set, const struct profile *profile)
{
	return set->names_differ ? thread_pool_name(profile, set->first)
				 : full_name(profile, set->first, false);
}

char *thread_set_label(const struct thread_set *set, const struct profile *profile)
{
	g_autofree char *name = thread_set_name(set, profile);

	if (set->is_uncounted)
		return g_steal_pointer(&name);
	return set->count > 1 ? g_strdup_printf("%s x%u", name, set->count)
			      : g_strdup_printf("%s (%u)", name, profile_thread(profile, set->first)->tid);
}
