#include "collect/runtime/common/command.h"

#include <dlfcn.h>

#include "binary/dynamic.h"
#include "io/file.h"

/* A shell's command may be one of the words. */
#define WORD_ENDS " \t\n'\"`;&|()<>=!"

/* Where the loader looks for any program's libraries, with a colon after each. Its cache is not read. */
static void append_usual_folders(GString *folders)
{
	void *self = dlopen(NULL, RTLD_LAZY);
	Dl_serinfo size;

	if (!dlinfo(self, RTLD_DI_SERINFOSIZE, &size)) {
		g_autofree Dl_serinfo *info = g_malloc(size.dls_size);
		const Dl_serpath *paths = info->dls_serpath;

		dlinfo(self, RTLD_DI_SERINFOSIZE, info);
		dlinfo(self, RTLD_DI_SERINFO, info);
		for (size_t i = 0; i < info->dls_cnt; i++)
			g_string_append_printf(folders, "%s:", paths[i].dls_name);
	}
	dlclose(self);
}

/* Separated by colons. To be freed. */
static char *library_folders(const struct binary *program)
{
	g_autofree char *path = file_path(program->fd);
	g_autofree char *origin = g_path_get_dirname(path ?: program->path);
	g_auto(GStrv) old_style = dynamic_strings(program, DT_RPATH);
	g_auto(GStrv) new_style = dynamic_strings(program, DT_RUNPATH);
	GString *folders = g_string_new(*new_style ?: *old_style);

	g_string_replace(folders, "$ORIGIN", origin, 0);
	g_string_replace(folders, "${ORIGIN}", origin, 0);
	g_string_append(folders, folders->len ? ":" : "");
	append_usual_folders(folders);
	return g_string_free(g_string_append(folders, "/usr/local/lib"), FALSE);
}

/* NULL unless it is a readable ELF file. */
static struct binary *open_binary_in(struct io_context *io, const char *folders, const char *name)
{
	int fd = open_in_folders(io, folders, name);
	g_autoptr(Binary) binary = fd < 0 ? NULL : binary_create(io, fd, -1, name);

	return binary && !binary->problem ? g_steal_pointer(&binary) : NULL;
}

static void expect_program(const struct process_code *code, struct io_context *io, const char *name)
{
	g_autoptr(Binary) program = open_binary_in(io, g_getenv("PATH"), name);

	if (!program || runtimes_expect_file(code, program, program))
		return;

	g_auto(GStrv) needed = dynamic_strings(program, DT_NEEDED);

	for (char **each = needed; *each; each++) {
		g_autofree char *folders = runtimes_has_usual_name(*each) ? library_folders(program) : NULL;
		g_autoptr(Binary) library = folders ? open_binary_in(io, folders, *each) : NULL;

		if (library)
			runtimes_expect_file(code, library, program);
	}
}

void runtimes_expect_command(const struct process_code *code, struct io_context *io, const char *text)
{
	g_auto(GStrv) words = g_strsplit_set(text, WORD_ENDS, -1);

	for (char **word = words; *word; word++)
		if (runtimes_has_usual_name(*word))
			expect_program(code, io, *word);
}
