#include "collect/runtime/php/layout.h"

#include "collect/runtime/common/cold_part.h"
#include "collect/unwind/cfi.h"

/*
 * Each extension that is built in has a build id, such as "API20220829,NTS". The number stays the same
 * through a minor version, since it promises that the structures do.
 */
#define BUILD_ID_START "API20"
#define BUILD_ID_BYTES (sizeof("API20220829,NTS") - 1)
#define SEARCH_BLOCK_BYTES (256 << 10)
#define MAX_SEARCHED_BYTES (64 << 20)
/*
 * Built by GCC, execute_ex() holds the common instructions' code, and jumps to JIT code. Otherwise it is a
 * loop of some hundred bytes, which calls both.
 */
#define LEAST_THREADED_BYTES 4096
#define MAX_CFI_ROWS 4096

struct release {
	const char *build_id;
	uint16_t current_frame;
	uint8_t function_op_count, function_ops, function_file;
};

/* From 8.0 to 8.5. tests/unit/collect/runtime/test_php.c holds these to PHP's headers. */
static const struct release releases[] = {
	{ "API20200930,NTS", 488, 68, 72, 144 },  { "API20210902,NTS", 488, 68, 72, 144 },
	{ "API20220829,NTS", 488, 80, 88, 152 },  { "API20230831,NTS", 488, 76, 80, 144 },
	{ "API20240924,NTS", 488, 96, 104, 168 }, { "API20250925,NTS", 512, 96, 104, 168 },
};

static const struct release *release_in_block(const char *block, size_t size)
{
	const char *end = block + size;

	for (const char *at = block; (at = memmem(at, end - at, BUILD_ID_START, strlen(BUILD_ID_START))) &&
				     at + BUILD_ID_BYTES <= end;
	     at++)
		for (size_t i = 0; i < G_N_ELEMENTS(releases); i++)
			if (memcmp(at, releases[i].build_id, BUILD_ID_BYTES) == 0)
				return &releases[i];
	return NULL;
}

/* No symbol gives the version before 8.3, and from then only a function does. */
static const struct release *find_release(const struct binary *binary)
{
	const struct binary_section *constants = binary_section(binary, ".rodata");
	uint64_t start = constants ? constants->offset : 0;
	uint64_t size = MIN(constants ? constants->size : binary->file_size, MAX_SEARCHED_BYTES);
	g_autofree char *block = g_malloc(SEARCH_BLOCK_BYTES);
	const struct release *release = NULL;

	for (uint64_t done = 0; done < size && !release; done += SEARCH_BLOCK_BYTES - BUILD_ID_BYTES)
		release = release_in_block(block, binary_read_at(binary, start + done, block,
								 MIN(size - done, SEARCH_BLOCK_BYTES)));
	return release;
}

/* The longest row of a function's CFI is in its body, since prologues and epilogues are short. */
static uint64_t find_body(const struct binary *binary, uint64_t function)
{
	g_autoptr(FdeTable) fdes = fde_table_create(binary);
	struct code_range longest = { 0 };
	struct cfi_table table;
	struct fde fde;
	bool has_row = fde_table_find(fdes, function, &fde) && cfi_seek(&table, &fde, function);

	for (int rows = 0; has_row && rows < MAX_CFI_ROWS; rows++, has_row = cfi_next(&table))
		if (table.end - table.start > longest.size)
			longest = (struct code_range){ table.start, table.end - table.start };
	return longest.start;
}

static void find_interpreter(struct php_build *build, const struct binary *binary)
{
	struct code_range loop = exported_range(binary, "execute_ex");

	build->walked.interpreter[0] = loop;
	if (loop.size >= LEAST_THREADED_BYTES) {
		build->walked.interpreter[1] = cold_part_of(binary, loop);
		build->lending_address = find_body(binary, loop.start);
	}
	build->destroyer = exported_range(binary, "zend_objects_destroy_object");
	build->gateway = exported_range(binary, "zend_call_function");
	build->compilers[0] = exported_range(binary, "compile_file");
	build->compilers[1] = exported_range(binary, "compile_string");
	build->fiber_root = exported_range(binary, "make_fcontext");
}

const char *php_read_build(struct walked_build *walked, const struct binary *binary)
{
	struct php_build *build = (struct php_build *)walked;
	uint64_t globals = exported_range(binary, "executor_globals").start;

	find_interpreter(build, binary);
	if (!globals && exported_range(binary, "executor_globals_id").start)
		return "Its PHP is a thread-safe (ZTS) build, whose frames sysprof cannot read. Run it with "
		       "a "
		       "build that is not thread-safe (NTS).";

	const struct release *release = find_release(binary);
	struct code_range resume = exported_range(binary, "zend_generator_resume");

	if (!release)
		return "Its PHP is no release from 8.0 to 8.5. Run it with one of those, or if it is newer, "
		       "upgrade sysprof.";
	if (!globals || !walked->interpreter[0].size)
		return "Its PHP does not export executor_globals and execute_ex, as a standard build does.";
	build->layout = (struct php_layout){
		.current_frame = globals + release->current_frame,
		.pass_function = exported_range(binary, "zend_pass_function").start,
		.frameless_functions = exported_range(binary, "zend_flf_functions").start,
		.resume_start = resume.start,
		.resume_size = resume.size,
		.function_op_count = release->function_op_count,
		.function_ops = release->function_ops,
		.function_file = release->function_file,
	};
	walked->layout = &build->layout;
	walked->layout_size = sizeof(build->layout);
	return NULL;
}
