#include "unit/support/names_rig.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"

/* Far more than any lookup needs. It only keeps a fault from hanging the tests. */
#define TIMEOUT_NS (100 * NS_PER_SECOND)

static GPtrArray *kept;
static const char *checkout;
static const char *scratch;

const char *keep_string(char *text)
{
	g_ptr_array_add(kept, text);
	return text;
}

int scratch_enter(void **state G_GNUC_UNUSED)
{
	kept = g_ptr_array_new_with_free_func(g_free);
	checkout = keep_string(g_get_current_dir());
	scratch = keep_string(g_dir_make_tmp("sysprof-names-XXXXXX", NULL));
	g_setenv("SRC", keep_string(g_build_filename(checkout, "tests/unit/names", NULL)), TRUE);
	/* Some of the tools would ask these servers, too. */
	g_unsetenv("DEBUGINFOD_URLS");
	return !scratch || chdir(scratch);
}

int scratch_enter_with_builds(void **state)
{
	if (scratch_enter(state))
		return -1;
	shell("for build in 1 2; do"
	      "  cc -O1 -g -DBUILD=$build \"$SRC/inlined.c\" -Wl,--build-id -o full$build;"
	      "  objcopy --only-keep-debug full$build debug$build; strip full$build -o bare$build;"
	      "done");
	return 0;
}

int scratch_leave(void **state G_GNUC_UNUSED)
{
	int result = chdir(checkout);

	shell("rm -rf %s", keep_string(g_shell_quote(scratch)));
	g_ptr_array_unref(kept);
	return result;
}

const char *shell(const char *format, ...)
{
	va_list arguments;
	char *output = NULL;
	int status = -1;

	va_start(arguments, format);
	const char *command[] = { "/bin/sh", "-ec", keep_string(g_strdup_vprintf(format, arguments)), NULL };

	va_end(arguments);
	g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output, NULL, &status, NULL);
	if (status)
		print_error("failed: %s\n", command[2]);
	assert_int_equal(status, 0);
	return keep_string(g_strchomp(output));
}

uint64_t symbol_address(const char *path, const char *symbol)
{
	const char *address =
		shell("llvm-nm --defined-only %s | awk '$3 == \"%s\" { print $1 }'", path, symbol);

	assert_string_not_equal(address, "");
	return strtoull(address, NULL, 16);
}

struct binary *open_binary(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	assert_return_code(fd, errno);
	return binary_create(NULL, fd, -1, keep_string(g_canonicalize_filename(path, NULL)));
}

void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		print_error("\"%s\" is not in \"%s\"\n", part, text);
	assert_non_null(strstr(text, part));
}

struct rig *rig_create(void)
{
	struct rig *rig = g_new(struct rig, 1);

	rig->profile = profile_create();
	rig->io = io_context_create();
	rig->symbolizer = symbolizer_create(rig->io);
	rig->locator = locator_create(rig->symbolizer, rig->profile,
				      profile_add_run(rig->profile, &(struct profile_run){ .cpus = 1 }));
	return rig;
}

void rig_destroy(struct rig *rig)
{
	locator_destroy(rig->locator);
	symbolizer_destroy(rig->symbolizer);
	io_context_destroy(rig->io);
	profile_destroy(rig->profile);
	g_free(rig);
}

profile_id rig_locate(struct rig *rig, struct binary *binary, uint64_t address)
{
	const struct binary_segment *segment = binary_segment_at(binary, address);

	assert_non_null(segment);
	return locate_in_file(rig->locator, binary, address - segment->address + segment->offset);
}

const char *rig_name_at(struct rig *rig, struct binary *binary, uint64_t address)
{
	return name_at(rig->profile, rig_locate(rig, binary, address));
}

void rig_finish(struct rig *rig)
{
	assert_true(symbolizer_finish(rig->symbolizer, monotonic_ns() + TIMEOUT_NS, NULL, NULL));
}

const struct profile_function *function_at(const struct profile *profile, profile_id location)
{
	return profile_function(profile, profile_location(profile, location)->function);
}

const char *name_at(const struct profile *profile, profile_id location)
{
	return profile_string(profile, function_at(profile, location)->name);
}

const struct profile_library *library_at(const struct profile *profile, profile_id location)
{
	return profile_library(profile, function_at(profile, location)->library);
}

const char *chain_at(const struct profile *profile, profile_id location)
{
	profile_id id = profile_location(profile, location)->line;
	GString *text = g_string_new(id ? "" : name_at(profile, location));

	while (id) {
		const struct profile_line *line = profile_line(profile, id);
		g_autofree char *file = g_path_get_basename(profile_string(profile, line->file));

		id = line->caller;
		g_string_append_printf(text, "%s %s:%u%s",
				       id ? profile_string(profile, line->name) : name_at(profile, location),
				       file, line->number, id ? " < " : "");
	}
	return keep_string(g_string_free(text, FALSE));
}

const char *all_notes(const struct profile *profile)
{
	GString *text = g_string_new(NULL);

	for (profile_id id = 1; id < profile_note_end(profile); id++)
		g_string_append_printf(text, "%s\n",
				       profile_string(profile, profile_note(profile, id)->text));
	return keep_string(g_string_free(text, FALSE));
}
