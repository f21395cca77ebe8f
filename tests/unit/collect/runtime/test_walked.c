/*
 * Where a walker's frames go among the native ones, with a toy runtime whose stacks are strings, leaf first.
 *
 * A native frame is a capital: I is the interpreter, J compiled code, T a trampoline, and any other is
 * unrelated. A stack that ends with ~ stopped short. Among a walker's entries a small letter is a function,
 * of which c is internal, h hidden and u unsound. A digit is a stack anchor in the native frame with that
 * index, | a counted anchor, and a capital a code anchor. A list that ends with ~ is cut.
 */
#include "collect/runtime/common/walked.h"
#include "unit/support/names_rig.h"

#define BIAS 0x10000
#define FRAME_BYTES 64
#define TEXT_START 0x40

static struct {
	struct walked_class class;
	struct runtime_class runtime_class;
	struct walked_process *walked;
	struct process process;
	struct process_code code;
	uint64_t reads;
	/* What the next records say of the kernel's guess. */
	uint64_t guessed_text;
	uint32_t guessed_check;
	uint16_t failure;
} toy;

static const char *read_build(struct walked_build *build, const struct binary *binary G_GNUC_UNUSED)
{
	build->text = (struct code_range){ TEXT_START, 0x100 };
	return NULL;
}

static enum function_verdict examine(struct walked_process *process G_GNUC_UNUSED,
				     struct walked_function *function)
{
	const char *name = (const char *)function->parts[0].bytes;

	if (*name == 'h' || *name == 'u')
		return *name == 'h' ? VERDICT_HIDDEN : VERDICT_UNSOUND;
	return walked_function_name(function,
				    (struct function_name){ .name = name, .is_internal = *name == 'c' });
}

/* Addresses are even, so that none is taken for the return address of another. */
static uint64_t address_of(char letter)
{
	return BIAS + 2 * letter;
}

static char letter_of(const struct user_frame *frame)
{
	if (frame->info)
		return *frame->info->function->name;
	return (char)(frame->mapping ? (frame->address - BIAS) / 2 : '?');
}

static enum native_role role_of(const struct walked_process *process G_GNUC_UNUSED,
				const struct user_stack *native, size_t index)
{
	char letter = letter_of(user_stack_at(native, index));

	if (letter == 'I')
		return ROLE_INTERPRETER;
	return letter == 'J' ? ROLE_INNER_PART : letter == 'T' ? ROLE_TRAMPOLINE : ROLE_NONE;
}

static int set_up(void **state G_GNUC_UNUSED)
{
	static const char *const failures[] = { NULL, "It is asleep." };

	memset(&toy, 0, sizeof(toy));
	toy.class = (struct walked_class){ .read_build = read_build,
					   .examine = examine,
					   .role_of = role_of,
					   .if_unreadable = "unreadable",
					   .if_incomplete = "incomplete",
					   .failures = failures,
					   .failure_count = G_N_ELEMENTS(failures) };
	toy.runtime_class = (struct runtime_class){ .phrases[PHRASE_LANGUAGE] = "Toy", .walked = &toy.class };
	toy.code = (struct process_code){ .process = &toy.process, .reads = &toy.reads };

	struct walked_build *build = walked_build_read(&toy.class, &(struct binary){ 0 });

	toy.walked = (struct walked_process *)walked_create(build, BIAS);
	toy.walked->runtime = (struct runtime){ .class = &toy.runtime_class, .walker = 1 };
	walked_build_unref(build);
	return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	walked_destroy(&toy.walked->runtime);
	return 0;
}

static struct sample *create_record(size_t size)
{
	struct sample *record = g_malloc0(sizeof(*record) + size);

	record->time = toy.code.time;
	record->guessed_text = toy.guessed_text;
	record->guessed_check = toy.guessed_check;
	return record;
}

static void describe(char letter)
{
	struct walker_piece piece = { .fingerprint = letter, .size = 1 };
	g_autofree struct sample *record = create_record(sizeof(struct walker_pieces) + sizeof(piece) + 1);
	struct walker_pieces *pieces = (void *)record->frames;

	*pieces = (struct walker_pieces){ WALKER_PIECES, sizeof(piece) + 1 };
	*(char *)mempcpy(pieces->bytes, &piece, sizeof(piece)) = letter;
	walked_on_record(&toy.walked->runtime, &toy.code, record);
}

static struct walker_entry entry_of(char letter)
{
	if (g_ascii_isdigit(letter))
		return (struct walker_entry){ .kind = ENTRY_STACK_ANCHOR,
					      .value = (uint64_t)(letter - '0' + 1) * FRAME_BYTES + 8 };
	if (g_ascii_isupper(letter))
		return (struct walker_entry){ .kind = ENTRY_CODE_ANCHOR, .value = address_of(letter) + 1 };
	if (letter == '|')
		return (struct walker_entry){ .kind = ENTRY_COUNTED_ANCHOR };
	describe(letter);
	return (struct walker_entry){ .kind = ENTRY_FUNCTION, .value = letter };
}

static void send_stack(const char *entries)
{
	size_t count = strcspn(entries, "~");
	g_autofree struct sample *record =
		create_record(sizeof(struct walker_stack) + count * sizeof(struct walker_entry));
	struct walker_stack *stack = (void *)record->frames;

	*stack = (struct walker_stack){
		.record = WALKER_STACK, .count = count, .is_cut = !!entries[count], .failure = toy.failure
	};
	for (size_t i = 0; i < count; i++)
		stack->entries[i] = entry_of(entries[i]);
	walked_on_record(&toy.walked->runtime, &toy.code, record);
}

static void check(const char *native, const char *entries, const char *expected, const char *advice)
{
	static struct open_file file;
	static const struct mapping mapping = { .file = &file };
	struct user_stack stack = { .stop = strchr(native, '~') ? STOP_NO_RULE : STOP_ROOT };
	g_autoptr(GString) result = g_string_new(NULL);

	toy.code.time++;
	for (size_t i = 0; i < strcspn(native, "~"); i++)
		*user_stack_add(&stack) = (struct user_frame){ .address = address_of(native[i]),
							       .mapping = &mapping,
							       .sp = (i + 1) * FRAME_BYTES };
	send_stack(entries);
	walked_finish(&toy.walked->runtime, &toy.code, &stack);
	for (size_t i = 0; i < stack.count; i++)
		g_string_append_c(result, letter_of(user_stack_at(&stack, i)));
	g_string_append(result, stack.stop == STOP_ROOT ? "" : "~");
	user_stack_deinit(&stack);
	assert_string_equal(result->str, expected);
	assert_int_equal(stack.lacks_runtime_frames, advice != NULL);
	assert_contains(stack.advice ?: "", advice ?: "");
}

static void runs_go_where_their_stack_anchors_are(void **state G_GNUC_UNUSED)
{
	check("AIBIM", "fg1k3", "AfgBkM", NULL);
	check("AXBIM", "f1k3", "AfBkM", NULL);
	check("AIBIM", "1k3", "AIBkM", NULL);
	check("AIBIM", "k3", "AIBkM", "incomplete");
	check("AIBIM", "f3k1", "AIBIM", "unreadable");
	check("AIM", "f1k", "AIM", "unreadable");
}

static void runs_go_where_their_code_anchors_are(void **state G_GNUC_UNUSED)
{
	check("AXXYM", "fXgXkY", "AfgkM", NULL);
	check("AXXYM", "XgXkY", "AXgkM", NULL);
	check("AXM", "fXgY", "AXM", "unreadable");
}

static void runs_are_counted_only_if_the_counts_agree(void **state G_GNUC_UNUSED)
{
	check("AIBIM", "f|gk|", "AfBgkM", NULL);
	check("AIBIM", "|k|", "AIBkM", NULL);
	check("AIBIM", "k|", "AIBIM", "unreadable");
	check("AIM", "f|k|", "AIM", "unreadable");
	check("AIM", "", "AIM", "unreadable");
	check("AM", "", "AM", NULL);
}

static void only_the_leaf_may_differ(void **state G_GNUC_UNUSED)
{
	toy.class.leaf_may_differ = true;
	check("IM", "", "IM", "unreadable");
	check("IBIM", "k|", "IBkM", NULL);
	check("IM", "", "IM", NULL);
	check("BIM", "f|k|", "BkM", NULL);
	check("IAIBIM", "k|", "IAIBIM", "unreadable");
	check("IBI~", "k|", "IBI~", "unreadable");
}

static void callers_of_a_short_native_stack_follow_a_gap(void **state G_GNUC_UNUSED)
{
	check("AIB~", "f|g|k|", "AfB?gk~", NULL);
	check("AIB~", "f1g7", "AfB?g~", NULL);
	check("AXB~", "fXgY", "AfB?g~", NULL);
}

static void a_cut_list_cuts_the_stack(void **state G_GNUC_UNUSED)
{
	check("AIBIAIM", "f|gk~", "AfBgk~", NULL);
	check("AIBIAIM", "f1gk~", "AfBgk~", NULL);
}

static void a_run_replaces_its_compiled_code_and_trampoline(void **state G_GNUC_UNUSED)
{
	check("JAJJITBIM", "f|k|", "JAfBkM", NULL);
}

static void internal_and_hidden_functions(void **state G_GNUC_UNUSED)
{
	check("IBIM", "f|ck|c", "fBckM", NULL);
	check("IM", "fhk|", "fkM", NULL);
	check("IM", "fuk|", "IM", "unreadable");
}

static void a_walker_s_reason_is_passed_on(void **state G_GNUC_UNUSED)
{
	toy.failure = 1;
	check("IM", "", "IM", "It is asleep.");
	toy.failure = 2;
	check("IM", "", "IM", "unreadable");
}

static void a_wrong_guess_of_the_kernel_s_gives_no_frames(void **state G_GNUC_UNUSED)
{
	toy.guessed_text = BIAS + TEXT_START + 4096;
	toy.guessed_check = toy.walked->build->check;
	check("IM", "f|", "IM", "from its second tick");
	toy.guessed_text = BIAS + TEXT_START;
	toy.guessed_check++;
	check("IM", "f|", "IM", "from its second tick");
	toy.guessed_check--;
	check("IM", "f|", "fM", NULL);
}

static void assert_stored_as(const char *path, const char *library, const char *expected)
{
	struct walked_function function = { 0 };

	walked_function_name(&function,
			     (struct function_name){ .name = "f", .path = path, .library = library });

	g_autofree char *stored = g_strjoin("|", function.named->library, function.named->library_path, NULL);

	runtime_function_unref(function.named);
	assert_string_equal(stored, expected);
}

static void a_script_s_url_gives_away_no_secret(void **state G_GNUC_UNUSED)
{
	assert_stored_as("ftp://me:secret@host/a.inc", NULL, "a.inc|ftp://host/a.inc");
	assert_stored_as("https://host/a.inc?key=x/secret", "secret", "a.inc|https://host/a.inc");
	assert_stored_as("DATA://text/plain,secret", NULL, "[data]|[data]");
	assert_stored_as("phar:///srv/what?.phar/a.inc", NULL, "a.inc|phar:///srv/what?.phar/a.inc");
	assert_stored_as("/srv/me@host/#a", "own", "own|/srv/me@host/#a");
}

static void many_processes_share_one_limit(void **state G_GNUC_UNUSED)
{
	static struct walked_process workers[40];

	for (size_t i = 0; i < G_N_ELEMENTS(workers); i++)
		function_table_init(&workers[i].functions);
	walked_hold(&workers[0], 1 << 20);
	assert_false(function_table_is_full(&workers[0].functions));
	for (size_t i = 1; i < G_N_ELEMENTS(workers); i++)
		walked_hold(&workers[i], i == 1 ? 100 << 10 : 1 << 20);
	assert_true(function_table_is_full(&workers[0].functions));
	assert_false(function_table_is_full(&workers[1].functions));
	for (size_t i = 1; i < G_N_ELEMENTS(workers); i++) {
		if (i % 2)
			function_table_change_salt(&workers[i].functions);
		function_table_deinit(&workers[i].functions);
	}
	assert_false(function_table_is_full(&workers[0].functions));
	function_table_deinit(&workers[0].functions);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(runs_go_where_their_stack_anchors_are),
		CASE(runs_go_where_their_code_anchors_are),
		CASE(runs_are_counted_only_if_the_counts_agree),
		CASE(only_the_leaf_may_differ),
		CASE(callers_of_a_short_native_stack_follow_a_gap),
		CASE(a_cut_list_cuts_the_stack),
		CASE(a_run_replaces_its_compiled_code_and_trampoline),
		CASE(internal_and_hidden_functions),
		CASE(a_walker_s_reason_is_passed_on),
		CASE(a_wrong_guess_of_the_kernel_s_gives_no_frames),
		CASE(a_script_s_url_gives_away_no_secret),
		CASE(many_processes_share_one_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
