#include "names.h"

#include <signal.h>

const char *place(const char *workload, const char *path)
{
	return copy_here(text("tests/workloads/%s", workload), path);
}

struct child *shell(const char *script)
{
	return run(text("sh -ec '%s'", script));
}

struct child *start_stopped(const char *command)
{
	struct child *child = start(command);

	wait_until_stopped(child);
	return child;
}

struct child *attach(const struct child *child)
{
	return start_recorder(text("sysprof record -F %u -p %d", test_hz(), child->pid));
}

void advance(struct child *child)
{
	kill(child->pid, SIGCONT);
	wait_until_stopped(child);
}

struct child *complete(struct child *child)
{
	kill(child->pid, SIGCONT);
	return succeed(child);
}

void hold(struct child *recorder)
{
	/* It turns on each CPU's timer before it puts the recording in place. */
	for (unsigned int give_up = 0; !g_file_test("profile.sysprof", G_FILE_TEST_EXISTS);)
		keep_waiting(&give_up, "the recording");
	suspend(recorder);
}

const struct stacks *stacks_of(const char *comm)
{
	return read_stacks(text("--comm %s", comm));
}

const char *json_text(const json_t *object, const char *key)
{
	const char *value = json_string_value(json_object_get(object, key));

	require(value, "the JSON has no string called %s", key);
	return value;
}

json_t *report_row(const char *key, const char *name)
{
	json_t *rows = json_object_get(read_json(text("report --top 0 --by %s", key)), "rows");

	for (size_t i = 0; i < json_array_size(rows); i++)
		if (g_str_equal(json_text(json_array_get(rows, i), "name"), name))
			return json_array_get(rows, i);
	fail_because("no row is called %s in:\n%s", name, run(text("sysprof report --by %s", key))->out);
}
