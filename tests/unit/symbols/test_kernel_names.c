/* Kernel names, from a made-up /proc. */
#include "unit/support/names_rig.h"

#include "base/clock.h"
#include "symbols/kernel.h"

#define TEXT UINT64_C(0xffffffff81000000)
#define MODULES UINT64_C(0xffffffffc0000000)

static const char KALLSYMS[] = "0000000000001000 A some_per_cpu_variable\n"
			       "ffffffff81000000 T _stext\n"
			       "ffffffff81000000 t first\n"
			       "ffffffff81000100 t __do_sys_getpid\n"
			       "ffffffff81000100 T __ia32_sys_getpid\n"
			       "ffffffff81000100 T __x64_sys_getpid\n"
			       "ffffffff81000200 t last\n"
			       "ffffffff81000300 D _etext\n"
			       "ffffffff82000000 T _sinittext\n"
			       "ffffffff82000000 T start_kernel\n"
			       "ffffffff82000100 T _einittext\n"
			       "ffffffffc0000100 t disk_write\t[disk]\n"
			       "ffffffffc0000000 t disk_read\t[disk]\n"
			       "ffffffffc0002000 d disk_table\t[disk]\n"
			       "ffffffffc0100f00 t bpf_prog_0123_early\t[bpf]\n";

struct machine {
	struct rig *rig;
	struct profile *profile;
	struct kernel_symbolizer *kernel;
};

/* The coarse clock, which paces the checks for modules that came or went. */
static uint64_t now_ns;

typeof(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	if (clock != CLOCK_MONOTONIC_COARSE)
		return __real_clock_gettime(clock, now);
	*now = (struct timespec){ now_ns / NS_PER_SECOND, now_ns % NS_PER_SECOND };
	return 0;
}

static int boot(void **state)
{
	struct machine *machine = g_new(struct machine, 1);

	shell("printf '%s' >kallsyms; echo 'disk 12288 1 - Live 0xffffffffc0000000' >modules", KALLSYMS);
	machine->rig = rig_create();
	machine->profile = machine->rig->profile;
	machine->kernel = kernel_symbolizer_create(".");
	machine->rig->locator->kernel = machine->kernel;
	now_ns = 100 * NS_PER_SECOND;
	*state = machine;
	return 0;
}

static int shut_down(void **state)
{
	struct machine *machine = *state;

	rig_destroy(machine->rig);
	kernel_symbolizer_destroy(machine->kernel);
	g_free(machine);
	return 0;
}

/* "LIBRARY NAME START+OFFSET", which also shows that no address is absolute. */
static const char *describe(struct machine *machine, uint64_t address)
{
	const struct profile *profile = machine->profile;
	profile_id location = locate_in_kernel(machine->rig->locator, address);

	assert_int_equal(library_at(profile, location)->kind, CODE_KERNEL);
	return keep_string(
		g_strdup_printf("%s %s %jx+%jx", profile_string(profile, library_at(profile, location)->name),
				name_at(profile, location), (uintmax_t)function_at(profile, location)->start,
				(uintmax_t)profile_location(profile, location)->offset));
}

static void interrupt_entries_are_told_from_their_handlers(void **state)
{
	static const bool is_entry[] = { false, true, true, false, true, false };
	struct machine *machine = *state;

	shell("printf 'ffffffff81000%%s\\n' '000 T _stext' '200 t "
	      "asm_call_irq_on_stack' "
	      "'210 t asm_sysvec_apic_timer_interrupt' '220 t asm_exc_page_fault' '230 t "
	      "sysvec_reschedule_ipi' "
	      "'240 t el1h_64_irq' '250 t el1h_64_irq_handler' '300 D _etext' >kallsyms");
	for (size_t i = 0; i < G_N_ELEMENTS(is_entry); i++) {
		profile_id location =
			locate_kernel_caller(machine->rig->locator, TEXT + 0x200, TEXT + 0x208 + 0x10 * i);

		/* The caller of an entry was interrupted, so its address is not taken a byte back. */
		assert_int_equal(profile_location(machine->profile, location)->offset, is_entry[i]);
	}
}

static void names_end_where_the_text_does(void **state)
{
	assert_string_equal(describe(*state, TEXT + 8), "[kernel] first 0+8");
	assert_string_equal(describe(*state, TEXT + 0x100), "[kernel] __x64_sys_getpid 100+0");
	assert_string_equal(describe(*state, TEXT + 0x2ff), "[kernel] last 200+ff");
	assert_string_equal(describe(*state, TEXT + 0x300), "[kernel]  0+0");
	assert_string_equal(describe(*state, TEXT - 1), "[kernel]  0+0");
	assert_string_equal(describe(*state, TEXT + 0x1000010), "[kernel] start_kernel 1000000+10");
	assert_string_equal(describe(*state, TEXT + 0x1000100), "[kernel]  0+0");
	assert_string_equal(describe(*state, MODULES + 0x10), "[disk] disk_read 0+10");
	assert_string_equal(describe(*state, MODULES + 0x110), "[disk] disk_write 100+10");
	assert_string_equal(describe(*state, MODULES + 0x1800), "[disk]  0+1800");
	assert_string_equal(describe(*state, MODULES + 0x3000), "[kernel]  0+0");
	assert_string_equal(describe(*state, MODULES + 0x100f10), "[bpf] bpf_prog_0123_early 0+10");
	assert_string_equal(describe(*state, MODULES + 0x101000), "[kernel]  0+0");
	assert_string_equal(all_notes(((struct machine *)*state)->profile), "");
}

static void hidden_addresses_give_one_note(void **state)
{
	struct machine *machine = *state;

	shell("sed -i -E 's/^[0-9a-f]+/0000000000000000/' kallsyms; sed -i 's/0x.*/0x0000000000000000/' "
	      "modules");
	assert_string_equal(describe(machine, TEXT + 8), "[kernel]  0+0");
	now_ns += 10 * NS_PER_SECOND;
	assert_string_equal(describe(machine, MODULES + 8), "[kernel]  0+0");
	assert_int_equal(profile_note_end(machine->profile), 2);
	assert_contains(all_notes(machine->profile), "kernel.kptr_restrict");
}

static void bpf_programs_come_and_go(void **state)
{
	struct machine *machine = *state;
	struct kernel_symbol_event event = { MODULES + 0x200000, 0x40, false, "bpf_prog_4567_late" };
	struct kernel_symbol_event early = { MODULES + 0x100f00, 0x40, true, "bpf_prog_0123_early" };

	assert_string_equal(describe(machine, event.address + 4), "[kernel]  0+0");
	/* Were it read again, the kernel's own names would go. */
	shell("rm kallsyms");
	now_ns += 10 * NS_PER_SECOND;
	kernel_symbolizer_changed(machine->kernel, &event);
	assert_string_equal(describe(machine, event.address + 4), "[bpf] bpf_prog_4567_late 0+4");
	assert_string_equal(describe(machine, event.address + 0x40), "[kernel]  0+0");
	event.removed = true;
	kernel_symbolizer_changed(machine->kernel, &event);
	kernel_symbolizer_changed(machine->kernel, &early);
	assert_string_equal(describe(machine, event.address + 4), "[kernel]  0+0");
	assert_string_equal(describe(machine, early.address), "[kernel]  0+0");
	kernel_symbolizer_changed(machine->kernel, &(struct kernel_symbol_event){ event.address, 8, false,
										  "bpf_prog_89ab_next" });
	assert_string_equal(describe(machine, event.address + 4), "[bpf] bpf_prog_89ab_next 0+4");
	assert_string_equal(describe(machine, TEXT + 8), "[kernel] first 0+8");
}

static void a_module_that_replaces_another_gets_its_own_names(void **state)
{
	struct machine *machine = *state;

	assert_string_equal(describe(machine, MODULES + 0x10), "[disk] disk_read 0+10");
	shell("sed -i s/disk/net/g kallsyms modules");
	now_ns += 200 * NS_PER_MS;
	assert_string_equal(describe(machine, MODULES + 0x10), "[net] net_read 0+10");
	shell("sed -i s/net/tape/g kallsyms modules");
	now_ns += 200 * NS_PER_MS;
	assert_string_equal(describe(machine, MODULES + 0x10), "[tape]  0+10");
	now_ns += 2 * NS_PER_SECOND;
	assert_string_equal(describe(machine, MODULES + 0x10), "[tape] tape_read 0+10");
}

static void a_module_that_is_loaded_again_gets_its_new_names(void **state)
{
	struct machine *machine = *state;

	shell("mkdir -p self/root/sys/module/disk");
	assert_string_equal(describe(machine, MODULES + 0x10), "[disk] disk_read 0+10");
	shell("sed -i s/disk_read/disk_seek/ kallsyms; cd self/root/sys/module; mv disk old; mkdir disk");
	now_ns += 200 * NS_PER_MS;
	assert_string_equal(describe(machine, MODULES + 0x10), "[disk] disk_seek 0+10");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(names_end_where_the_text_does, boot, shut_down),
		cmocka_unit_test_setup_teardown(interrupt_entries_are_told_from_their_handlers, boot,
						shut_down),
		cmocka_unit_test_setup_teardown(hidden_addresses_give_one_note, boot, shut_down),
		cmocka_unit_test_setup_teardown(bpf_programs_come_and_go, boot, shut_down),
		cmocka_unit_test_setup_teardown(a_module_that_is_loaded_again_gets_its_new_names, boot,
						shut_down),
		cmocka_unit_test_setup_teardown(a_module_that_replaces_another_gets_its_own_names, boot,
						shut_down),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
