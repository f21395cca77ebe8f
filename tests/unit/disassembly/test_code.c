/* Decoding against other disassemblers, and the ways that code gets into a profile. */
#include "unit/support/names_rig.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/jit/live_code.h"
#include "collect/pipeline/code_store.h"
#include "read/analysis/annotate/annotation.h"
#include "read/analysis/annotate/code_loader.h"

/* Prints "ADDRESS TEXT" for each instruction, with single spaces and without comments. */
#define TIDY                                                                                                 \
	" | sed -nE 's/^ *([0-9a-f]+):[ \t]+/\\1 /p' | sed -E 's,[ \t]+(# |//).*,,; s/[ \t]+/ /g; s/ $//'"

typedef struct subject {
	struct profile *profile;
	struct events *events;
	struct hot_code *code;
	struct annotation *annotation;
} Subject;

static void subject_clear(struct subject *subject)
{
	annotation_destroy(subject->annotation);
	hot_code_destroy(subject->code);
	events_destroy(subject->events);
	profile_destroy(subject->profile);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subject, subject_clear)

/*
 * Annotates a function with one tick, of which the profile has only the bounds and the file's build id. Lines
 * and callees are looked for in the test's own files.
 */
static const struct annotated_body *annotate(struct subject *subject, const char *path, enum code_kind kind,
					     uint64_t start, uint64_t size)
{
	g_autoptr(Binary) binary = open_binary(path);
	struct profile *profile = subject->profile = profile_create();
	struct profile_library library = { .path = kind == CODE_NATIVE
							   ? profile_add_string(profile, binary->path)
							   : 0,
					   .build_id = profile_add_string(profile, binary->build_id),
					   .kind = kind,
					   .machine = binary->machine };
	profile_id function = profile_add_function(
		profile, &(struct profile_function){ .library = profile_add_library(profile, &library),
						     .start = start,
						     .size = size });
	profile_id location =
		profile_add_location(profile, &(struct profile_location){ .function = function });
	profile_id event = profile_add_event(
		profile,
		&(struct profile_event){ .run = profile_add_run(profile, &(struct profile_run){ 0 }) });
	g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(profile_id));
	g_autoptr(GPtrArray) directories = g_ptr_array_new();
	g_autoptr(IoContext) io = io_context_create();

	g_array_append_val(wanted, function);
	g_ptr_array_add(directories, ".");
	load_code((struct code_loader){ io, profile, directories, !g_path_is_absolute(path) }, wanted);
	subject->events = events_create(profile, NULL, NULL);
	tally_add(subject->events->each->tally,
		  &(struct profile_sample){
			  .ticks = 1,
			  .weight = 1,
			  .event = event,
			  .stack = profile_add_stack(profile, &(struct profile_stack){ 0, location }) });
	subject->code = hot_code_create(subject->events, false);
	subject->annotation = annotation_create(subject->code, subject->code->functions->pdata[0]);
	return subject->annotation->bodies->pdata[0];
}

static char *single_spaced(const char *text)
{
	size_t length = strcspn(text, " ");

	return g_strchomp(
		g_strdup_printf("%.*s %s", (int)length, text, text + length + strspn(text + length, " ")));
}

/* Targets are spelled differently, so those are compared as numbers. */
static void assert_same_text(const struct annotated_instruction *ours, uint64_t start, const char *theirs)
{
	g_autofree char *text = single_spaced(ours->text);

	if (!ours->jumps_within) {
		assert_string_equal(text, theirs);
		return;
	}

	size_t common = strchr(text, '<') - text;

	assert_memory_equal(text, theirs, common);
	assert_int_equal(start + ours->target, strtoull(theirs + common, NULL, 16));
}

static void assert_agrees(const char *tool, const char *path, uint64_t start, uint64_t size, bool in_text_too)
{
	g_auto(Subject) subject = { 0 };
	const struct annotated_body *body = annotate(&subject, path, CODE_NATIVE, start, size);
	g_auto(GStrv) lines = g_strsplit(shell("%s -dz --no-show-raw-insn --start-address=%" PRIu64
					       " --stop-address=%" PRIu64 " %s" TIDY,
					       tool, start, start + size, path),
					 "\n", 0);

	assert_int_equal(body->instructions->len, g_strv_length(lines));
	for (size_t i = 0; lines[i]; i++) {
		char *text;

		assert_int_equal(start + body_instruction(body, i)->offset, strtoull(lines[i], &text, 16));
		assert_string_not_equal(body_instruction(body, i)->mnemonic, BAD_MNEMONIC);
		if (in_text_too)
			assert_same_text(body_instruction(body, i), start, text + 1);
	}
}

static void assert_assembly_agrees(const char *as, const char *ld, const char *objdump, const char *source)
{
	assert_true(g_file_set_contents("f.s", source, -1, NULL));
	shell("printf '.globl f, end\nf:\n.include \"f.s\"\nend:\n' | %s -o f.o && %s --build-id -e f -o "
	      "linked "
	      "f.o",
	      as, ld);

	uint64_t start = symbol_address("linked", "f");

	assert_agrees(objdump, "linked", start, symbol_address("linked", "end") - start, true);
}

static void x86_64_reads_as_in_objdump(void **state G_GNUC_UNUSED)
{
	assert_assembly_agrees(
		"x86_64-linux-gnu-as", "x86_64-linux-gnu-ld", "x86_64-linux-gnu-objdump",
		"endbr64; 1: movzbl 1(%rdi,%rsi,4),%eax; movslq %eax,%rdx; cltq; cqto; jne 1b; ja 2f\n"
		"cmovge %rax,%rbx; sete 8(%rsp); addl $-2,(%rax); shlq %cl,(%rax); call *8(%rax)\n"
		"lock cmpxchg %edx,16(%rip); movabs $0x1122334455667788,%r9; mov %fs:0x28,%rax\n"
		"fldt (%rsp); fildll (%rsp); cvtsi2sdl (%rax),%xmm0; jmp *%rax\n"
		"vmovdqu8 64(%rsi),%zmm16{%k1}{z}; vpternlogd $0xfe,%zmm2,%zmm3,%zmm4; kmovq %k1,%rax\n"
		"vaddps (%rax){1to16},%zmm1,%zmm2; vptestnmb %ymm17,%ymm17,%k0; 2: ret\n");
}

static void i386_reads_as_in_objdump(void **state G_GNUC_UNUSED)
{
	assert_assembly_agrees(
		"x86_64-linux-gnu-as --32", "x86_64-linux-gnu-ld -m elf_i386", "x86_64-linux-gnu-objdump",
		"push %ebp; 1: inc %eax; dec %ecx; mov 8(%ebp),%edx; jle 1b; int $0x80; leave; ret\n");
}

static void arm64_reads_as_in_llvm_objdump(void **state G_GNUC_UNUSED)
{
	assert_assembly_agrees(
		"aarch64-linux-gnu-as -march=armv8.5-a", "aarch64-linux-gnu-ld",
		"llvm-objdump --mattr=+v8.5a",
		"bti c; paciasp; 1: ldr x0, [x1, #8]; udiv x2, x0, x3; add x0, x1, x2, lsl #3\n"
		"cbz x0, 2f; tbnz w1, #3, 1b; b.ne 1b; b 2f; fmla v0.4s, v1.4s, v2.4s; blr x3\n"
		"ldaxr w0, [x1]; csel x0, x1, x2, lt; br x16; 2: autiasp; ret\n");
}

/* libc has these whatever the CPU, and its debug file names them. */
static void avx_512_in_libc_has_objdumps_boundaries(void **state G_GNUC_UNUSED)
{
	const char *path = shell("realpath $(gcc -print-file-name=libc.so.6)");
	g_autoptr(Binary) libc = open_binary(path);
	g_auto(GStrv) functions =
		g_strsplit(shell("llvm-nm -S /usr/lib/debug/.build-id/%.2s/%s.debug | grep -E ' [tT] "
				 "__(mem|str)[a-z]*_%s' | "
				 "cut -d' ' -f1,2 | sort -u",
				 libc->build_id, libc->build_id + 2,
				 libc->machine == EM_X86_64 ? "(avx512|evex512|evex$)" : "(generic|asimd)"),
			   "\n", 0);

	assert_true(g_strv_length(functions) >= 3);
	for (char **function = functions; *function; function++) {
		char *size;
		uint64_t start = strtoull(*function, &size, 16);

		assert_agrees("objdump", path, start, strtoull(size, NULL, 16), false);
	}
}

static void build(const char *name, const char *flags)
{
	assert_true(g_file_set_contents("k.c",
					"void _stext(void) {}\n"
					"void callee(void) {}\n"
					"void hot(void) { callee(); }\n"
					"int main(void) { return VERSION; }\n",
					-1, NULL));
	shell("gcc -g -Wl,--build-id %s -o %s k.c", flags, name);
}

static void kernel_code_comes_from_its_vmlinux(void **state G_GNUC_UNUSED)
{
	g_auto(Subject) subject = { 0 };
	g_autoptr(GString) all = g_string_new(NULL);

	build("vmlinux", "-DVERSION=0");

	uint64_t hot = symbol_address("vmlinux", "hot");
	const struct annotated_body *body =
		annotate(&subject, "vmlinux", CODE_KERNEL, hot - symbol_address("vmlinux", "_stext"),
			 symbol_address("vmlinux", "main") - hot);

	for (size_t i = 0; i < body->instructions->len; i++) {
		assert_non_null(body_instruction(body, i)->line);
		assert_int_equal(body_instruction(body, i)->line->number, 3);
		g_string_append(all, body_instruction(body, i)->text);
	}
	assert_contains(all->str, "<callee>");
}

static void calls_through_the_got_are_named(void **state G_GNUC_UNUSED)
{
	g_auto(Subject) subject = { 0 };

	shell("echo '.globl f, end; f: call *free@GOTPCREL(%%rip); end: ret' | x86_64-linux-gnu-as -o g.o && "
	      "x86_64-linux-gnu-ld --build-id -shared -o g.so g.o");

	uint64_t start = symbol_address("g.so", "f");
	const struct annotated_body *body =
		annotate(&subject, "g.so", CODE_NATIVE, start, symbol_address("g.so", "end") - start);

	assert_contains(body_instruction(body, 0)->text, "(%rip)  # free@got");
}

static void another_build_is_never_used(void **state G_GNUC_UNUSED)
{
	build("program", "-DVERSION=1");

	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("program");
	g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(profile_id));
	profile_id location = rig_locate(rig, binary, symbol_address("program", "main"));

	g_array_append_vals(wanted, &profile_location(rig->profile, location)->function, 1);
	shell("mv program original");
	build("program", "-DVERSION=2");
	load_code((struct code_loader){ .profile = rig->profile }, wanted);
	assert_int_equal(profile_code_bytes(rig->profile), 0);
	shell("mv original program");
	load_code((struct code_loader){ .profile = rig->profile }, wanted);
	assert_int_equal(profile_code_bytes(rig->profile), function_at(rig->profile, location)->size);
}

static void add_ticks(struct rig *rig, struct batch *batch, GArray *samples, struct frame frame,
		      uint64_t ticks)
{
	profile_id location = locate_in_file(rig->locator, frame.binary, frame.address);
	struct profile_sample sample = { .ticks = ticks,
					 .stack = profile_add_stack(rig->profile,
								    &(struct profile_stack){ 0, location }) };
	struct item item = { .kind = ITEM_TICK,
			     .tick = { .first_frame = batch->frames->len, .frame_count = 1 } };

	g_array_append_val(batch->frames, frame);
	g_array_append_val(batch->items, item);
	g_array_append_val(samples, sample);
}

static void closed_file_leaves_its_hottest_code_within_the_budget(void **state G_GNUC_UNUSED)
{
	enum {
		FUNCTIONS = 100,
		SIZE = 1024,
		BUDGET = 32 * 1024
	};

	shell("for i in $(seq %d); do echo \".type f$i, %%function; f$i: .skip %d; .size f$i, %d\"; done "
	      ">many.s; "
	      "gcc -shared -nostdlib -o many many.s",
	      FUNCTIONS, SIZE, SIZE);

	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Batch) batch = batch_create(NULL);
	g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	struct code_store *code_store = code_store_create(rig->locator);
	struct binary *binary = open_binary("many");
	uint64_t start = symbol_address("many", "f1");
	const struct binary_segment *segment = binary_segment_at(binary, start);

	for (uint64_t i = 0; i < FUNCTIONS; i++)
		add_ticks(rig, batch, samples,
			  (struct frame){ .kind = CODE_NATIVE,
					  .binary = binary,
					  .address = start - segment->address + segment->offset + i * SIZE },
			  i < FUNCTIONS / 2 ? 1 : 2);
	g_array_append_vals(batch->items, &(struct item){ .kind = ITEM_FILE_CLOSED, .closed = binary }, 1);
	symbolizer_forget(rig->symbolizer, binary);
	code_store_add(code_store, batch, samples);
	g_clear_pointer(&batch, batch_destroy);
	shell(": >many");
	code_store_finish(code_store);
	code_store_destroy(code_store);

	assert_int_equal(profile_code_bytes(rig->profile), BUDGET);
	for (profile_id id = 1; id < profile_code_end(rig->profile); id++)
		assert_true(profile_function(rig->profile, profile_code(rig->profile, id)->function)->start >=
			    start + FUNCTIONS / 2 * SIZE);
}

static void only_executable_memory_is_read(void **state G_GNUC_UNUSED)
{
	size_t page = getpagesize();
	uint8_t *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct live_code live = { .pid = getpid() };

	memset(memory, 0x5a, 2 * page);
	assert_return_code(mprotect(memory, page, PROT_READ | PROT_EXEC), 0);

	g_autoptr(GBytes) code = live_code_read(&live, (uintptr_t)memory, page);

	assert_non_null(code);
	assert_memory_equal(g_bytes_get_data(code, NULL), memory, page);
	assert_null(live_code_read(&live, (uintptr_t)memory, page + 1));

	/* The page now holds data, and the last look at the mappings was long ago. */
	assert_int_equal(mprotect(memory, page, PROT_READ | PROT_WRITE), 0);
	live.looked_at = 0;
	assert_null(live_code_read(&live, (uintptr_t)memory, page));
	live_code_deinit(&live);
	munmap(memory, 2 * page);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_64_reads_as_in_objdump),
		cmocka_unit_test(i386_reads_as_in_objdump),
		cmocka_unit_test(arm64_reads_as_in_llvm_objdump),
		cmocka_unit_test(avx_512_in_libc_has_objdumps_boundaries),
		cmocka_unit_test(kernel_code_comes_from_its_vmlinux),
		cmocka_unit_test(calls_through_the_got_are_named),
		cmocka_unit_test(another_build_is_never_used),
		cmocka_unit_test(closed_file_leaves_its_hottest_code_within_the_budget),
		cmocka_unit_test(only_executable_memory_is_read),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
