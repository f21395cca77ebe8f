#include "collect/source/event.h"
#include "unit/support/native.h"

static void assert_event(const char *typed, const char *name, uint32_t type, uint64_t config)
{
	struct event event;

	assert_true(event_parse(typed, &event));
	assert_string_equal(event.name, name);
	assert_int_equal(event.type, type);
	assert_int_equal(event.config, config);
}

static void names_give_the_kernels_numbers(void **state G_GNUC_UNUSED)
{
	assert_event("cpu-cycles", "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	assert_event("branch-misses", "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES);
	assert_event("cs", "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
	assert_event("l1-dcache-load-misses", "L1-dcache-load-misses", PERF_TYPE_HW_CACHE,
		     PERF_COUNT_HW_CACHE_L1D | PERF_COUNT_HW_CACHE_OP_READ << 8 |
			     PERF_COUNT_HW_CACHE_RESULT_MISS << 16);
	assert_event("dTLB-stores", "dTLB-stores", PERF_TYPE_HW_CACHE,
		     PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_OP_WRITE << 8);
	assert_event("node-prefetch-misses", "node-prefetch-misses", PERF_TYPE_HW_CACHE,
		     PERF_COUNT_HW_CACHE_NODE | PERF_COUNT_HW_CACHE_OP_PREFETCH << 8 |
			     PERF_COUNT_HW_CACHE_RESULT_MISS << 16);
	assert_false(event_parse("LLC", &(struct event){ 0 }));
}

static void hardware_events_follow_the_rate_unless_counted(void **state G_GNUC_UNUSED)
{
	struct event_set set = { .hz = 999 };
	struct event cycles;

	assert_true(event_parse("cycles", &cycles));
	assert_true(event_attributes(&set, &cycles).freq);
	assert_int_equal(event_attributes(&set, &cycles).sample_freq, 999);
	set.fixed_period = 5000;
	assert_false(event_attributes(&set, &cycles).freq);
	assert_int_equal(event_attributes(&set, &cycles).sample_period, 5000);
	assert_int_equal(event_attributes(&set, &clock_event).sample_period, 1001001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_give_the_kernels_numbers),
		cmocka_unit_test(hardware_events_follow_the_rate_unless_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
