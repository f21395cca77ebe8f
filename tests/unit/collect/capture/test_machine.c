#include "collect/capture/machine.h"
#include "unit/support/native.h"

static void kernels_that_can_freeze_are_known(void **state G_GNUC_UNUSED)
{
	assert_false(kernel_may_freeze("5.15.0-91-generic", "#101-Ubuntu SMP"));
	assert_true(kernel_may_freeze("5.19.0-50-generic", "#50-Ubuntu SMP"));
	assert_true(kernel_may_freeze("6.1.35", "#1 SMP"));
	assert_false(kernel_may_freeze("6.1.36", "#1 SMP"));
	assert_true(kernel_may_freeze("6.3.9-arch1", "#1 SMP"));
	assert_false(kernel_may_freeze("6.3.10", "#1 SMP"));
	assert_false(kernel_may_freeze("6.12.9+bpo-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.12.9-1~bpo12+1"));
	assert_true(
		kernel_may_freeze("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"));
	assert_false(
		kernel_may_freeze("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-2 (2023-07-27)"));
}

static void cpu_lists_are_merged_and_sorted(void **state G_GNUC_UNUSED)
{
	static const uint32_t expected[] = { 0, 1, 2, 3, 8, 4095 };
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	assert_true(cpu_list_parse("8, 1-3,2\n", cpus));
	assert_true(cpu_list_parse("4095,0-1", cpus));
	assert_int_equal(cpus->len, G_N_ELEMENTS(expected));
	assert_memory_equal(cpus->data, expected, sizeof(expected));
	assert_true(cpu_list_has(cpus, 8));
	assert_false(cpu_list_has(cpus, 4));
}

static void bad_cpu_lists_are_refused(void **state G_GNUC_UNUSED)
{
	static const char *const lists[] = { "", "3-1", "1-", "-1", "1,,2", "one", "0-99999999999", "1-2-3" };
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		assert_false(cpu_list_parse(lists[i], cpus));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_that_can_freeze_are_known),
		cmocka_unit_test(cpu_lists_are_merged_and_sorted),
		cmocka_unit_test(bad_cpu_lists_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
