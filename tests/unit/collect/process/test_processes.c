/* Address spaces and the process table, on made-up events. */
#include "collect/process/process_table.h"
#include "unit/support/native.h"

/* Above any PID that Linux hands out. */
#define PARENT 5000001
#define CHILD 5000002

static struct file_table *files;
static struct process_table *table;
static unsigned int ended;

static void on_close(struct open_file *file G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
}

static void on_end(struct process *process G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
	ended++;
}

static void apply(struct task_event event)
{
	event.time = event.time ?: 1;
	process_table_apply(table, &event);
}

static int set_up(void **state G_GNUC_UNUSED)
{
	files = file_table_create(NULL, on_close, NULL);
	table = process_table_create(files, on_end, NULL);
	ended = 0;
	apply((struct task_event){ TASK_EXEC, .pid = PARENT, .path = "program" });
	return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	process_table_destroy(table);
	file_table_destroy(files);
	return 0;
}

static void map(uint32_t pid, uint64_t start, uint64_t end, const char *path)
{
	apply((struct task_event){ TASK_MAP, .pid = pid, .start = start, .end = end, .offset = 0x1000,
				   .path = path });
}

static struct process *find(uint32_t pid, uint64_t exec_id)
{
	return process_table_find(table, &(struct sampled_task){ .identity = { 7, exec_id }, .pid = pid },
				  true);
}

static struct mapping *mapping_at(uint32_t pid, uint64_t address)
{
	return address_space_find(&find(pid, 1)->space, address);
}

static void a_mapping_replaces_just_what_it_overlaps(void **state G_GNUC_UNUSED)
{
	map(PARENT, 0x10000, 0x20000, "/a (deleted)");
	map(PARENT, 0x14000, 0x18000, "/b");
	assert_null(mapping_at(PARENT, 0xffff));
	assert_string_equal(mapping_at(PARENT, 0x13fff)->path, "/a");
	assert_string_equal(mapping_at(PARENT, 0x14000)->path, "/b");
	assert_int_equal(mapping_file_offset(mapping_at(PARENT, 0x18000), 0x18000), 0x9000);
	assert_null(mapping_at(PARENT, 0x20000));
}

static void generated_code_that_is_reported_again_stays_taught(void **state G_GNUC_UNUSED)
{
	map(PARENT, 0x20000, 0x30000, "//anon");
	map(PARENT, 0x38000, 0x48000, "/a");
	mapping_at(PARENT, 0x20000)->uploaded_since = 5;
	map(PARENT, 0x10000, 0x40000, "//anon");
	assert_int_equal(mapping_at(PARENT, 0x20000)->uploaded_since, 5);
	assert_false(find(PARENT, 1)->space.stale_in_kernel);
	for (uint64_t address = 0x10000; address < 0x40000; address += 0x1000)
		assert_int_equal(mapping_at(PARENT, address)->kind, MAPPING_GENERATED);
	assert_string_equal(mapping_at(PARENT, 0x40000)->path, "/a");

	map(PARENT, 0x20000, 0x21000, "/b");
	assert_true(find(PARENT, 1)->space.stale_in_kernel);
}

static void a_child_inherits_until_it_execs(void **state G_GNUC_UNUSED)
{
	map(PARENT, 0x10000, 0x20000, "/a");
	apply((struct task_event){ TASK_FORK, .pid = CHILD, .tid = CHILD, .parent = PARENT });
	map(PARENT, 0x10000, 0x20000, "/b");
	assert_string_equal(mapping_at(CHILD, 0x10000)->path, "/a");

	uint32_t serial = find(CHILD, 1)->serial;

	apply((struct task_event){ TASK_EXEC, .pid = CHILD, .path = "program" });
	assert_null(address_space_find(&find(CHILD, 2)->space, 0x10000));
	assert_int_not_equal(find(CHILD, 2)->serial, serial);
	assert_false(find(CHILD, 2)->needs_reading);
}

static void a_name_taken_before_the_exec_is_heard_is_given_back(void **state G_GNUC_UNUSED)
{
	struct sampled_task early = { .process_name = "next" }, renamed = { .process_name = "renamed" };

	apply((struct task_event){ TASK_FORK, .time = 1, .pid = CHILD, .parent = PARENT });
	process_settle_name(find(CHILD, 1), &early, true);
	assert_string_equal(early.process_name, "program");
	process_settle_name(find(CHILD, 1), &renamed, false);
	process_settle_name(find(CHILD, 1), &early, true);
	assert_string_equal(renamed.process_name, "renamed");
	assert_string_equal(early.process_name, "renamed");
}

static void an_unheard_exec_is_noticed_in_the_next_tick(void **state G_GNUC_UNUSED)
{
	map(PARENT, 0x10000, 0x20000, "/a");
	assert_non_null(mapping_at(PARENT, 0x10000));
	assert_true(find(PARENT, 2)->needs_reading);
	assert_null(address_space_find(&find(PARENT, 2)->space, 0x10000));
}

static void nothing_is_trusted_across_lost_events(void **state G_GNUC_UNUSED)
{
	apply((struct task_event){ TASK_EVENTS_LOST, .time = 10, .until = 20 });
	assert_true(find(PARENT, 1)->needs_reading);
	apply((struct task_event){ TASK_EXEC, .time = 15, .pid = CHILD, .path = "program" });
	assert_true(find(CHILD, 1)->needs_reading);
	apply((struct task_event){ TASK_EXEC, .time = 21, .pid = CHILD, .path = "program" });
	assert_false(find(CHILD, 2)->needs_reading);
}

static void what_proc_shows_too_early_is_taken_back(void **state G_GNUC_UNUSED)
{
	map(PARENT, 0x10000, 0x20000, "/a");
	map(PARENT, 0x30000, 0x40000, "/later");
	process_unread(find(PARENT, 1), &(struct task_event){ TASK_EXEC, .pid = CHILD });
	process_unread(find(PARENT, 1),
		       &(struct task_event){ TASK_MAP, .pid = PARENT, .start = 0x30000, .end = 0x40000 });
	assert_non_null(mapping_at(PARENT, 0x10000));
	assert_null(mapping_at(PARENT, 0x30000));
	process_unread(find(PARENT, 1), &(struct task_event){ TASK_EXEC, .pid = PARENT });
	assert_null(mapping_at(PARENT, 0x10000));
}

static void a_process_is_kept_until_its_last_ticks_are_in(void **state G_GNUC_UNUSED)
{
	process_table_expire(table, UINT64_MAX);
	apply((struct task_event){ TASK_EXIT, .pid = PARENT, .tid = PARENT });
	process_table_expire(table, 2);
	process_table_expire(table, 3);
	assert_int_equal(ended, 0);
	process_table_expire(table, UINT64_MAX);
	assert_int_equal(ended, 1);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_mapping_replaces_just_what_it_overlaps),
		CASE(generated_code_that_is_reported_again_stays_taught),
		CASE(a_child_inherits_until_it_execs),
		CASE(a_name_taken_before_the_exec_is_heard_is_given_back),
		CASE(an_unheard_exec_is_noticed_in_the_next_tick),
		CASE(nothing_is_trusted_across_lost_events),
		CASE(what_proc_shows_too_early_is_taken_back),
		CASE(a_process_is_kept_until_its_last_ticks_are_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
