#include "profile/input_facts.h"

static void skipped_file_clear(void *data)
{
	struct skipped_file *file = data;

	g_free(file->path);
	g_free(file->reason);
}

struct input_facts *input_facts_create(void)
{
	struct input_facts *facts = g_new0(struct input_facts, 1);

	facts->skipped = g_array_new(FALSE, FALSE, sizeof(struct skipped_file));
	g_array_set_clear_func(facts->skipped, skipped_file_clear);
	facts->cut_off = g_ptr_array_new_with_free_func(g_free);
	return facts;
}

void input_facts_destroy(struct input_facts *facts)
{
	g_array_unref(facts->skipped);
	g_ptr_array_unref(facts->cut_off);
	g_free(facts);
}

void input_facts_skip(struct input_facts *facts, const char *path, const char *reason)
{
	struct skipped_file file = { g_strdup(path), g_strdup(reason) };

	g_array_append_val(facts->skipped, file);
}

unsigned int profile_windows_left_out(const struct profile *profile)
{
	const struct input_facts *facts = profile_input(profile);

	return facts ? facts->skipped->len + facts->unfinished_windows : 0;
}
