#include "fleet/agent/marks.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"
#include "profile/window_name.h"

#define MAX_REASON_BYTES (1 << 20)

static const char *const kind_names[MARK_KINDS] = { "delivered", "refused", "partial" };

/* These folders are opened for each use, since anyone may remove them meanwhile. */
static int open_marks(const struct folder *folder, enum mark_kind kind, enum backend_kind backend)
{
	int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	auto_fd parent = openat(folder->fd, kind_names[kind], flags);

	return parent < 0 ? -1 : openat(parent, backend_names[backend], flags);
}

static int open_or_make_marks(const struct folder *folder, enum mark_kind kind, enum backend_kind backend)
{
	auto_fd parent = folder_open_subfolder(folder, folder->fd, kind_names[kind]);

	return parent < 0 ? -1 : folder_open_subfolder(folder, parent, backend_names[backend]);
}

GPtrArray *marks_list(const struct folder *folder, enum mark_kind kind, enum backend_kind backend,
		      GError **error)
{
	auto_fd marks = open_or_make_marks(folder, kind, backend);

	if (marks < 0 && means_disk_is_full(errno))
		return g_ptr_array_new();

	GPtrArray *names = marks < 0 ? NULL : folder_list(marks);

	if (!names)
		fail(error, "cannot use %s/%s/%s: %s; move it away", folder->path, kind_names[kind],
		     backend_names[backend], g_strerror(errno));
	for (unsigned int i = names ? names->len : 0; i--;)
		if (!window_name_parse(names->pdata[i], &(uint64_t){ 0 }, &(uint64_t){ 0 }))
			g_ptr_array_remove_index_fast(names, i);
	return names;
}

bool mark_write(const struct folder *folder, enum mark_kind kind, enum backend_kind backend,
		const char *window, const char *text)
{
	auto_fd marks = open_or_make_marks(folder, kind, backend);

	return marks >= 0 && folder_write_file(folder, marks, window, text);
}

void mark_remove(const struct folder *folder, enum mark_kind kind, enum backend_kind backend,
		 const char *window)
{
	auto_fd marks = open_marks(folder, kind, backend);

	if (marks >= 0)
		unlinkat(marks, window, 0);
}

void marks_remove_all(const struct folder *folder, const char *window)
{
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		for (enum mark_kind kind = 0; kind < MARK_KINDS; kind++)
			mark_remove(folder, kind, backend, window);
}

static bool has_mark(int folder_fd, enum mark_kind kind, enum backend_kind backend, const char *window)
{
	auto_fd marks = open_marks(&(struct folder){ .fd = folder_fd }, kind, backend);

	return marks >= 0 && !faccessat(marks, window, F_OK, AT_EACCESS);
}

bool marks_show_partial_delivery(int folder_fd, const char *window)
{
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++) {
		if (has_mark(folder_fd, MARK_PARTIAL, backend, window) &&
		    !has_mark(folder_fd, MARK_DELIVERED, backend, window))
			return true;
	}
	return false;
}

bool mark_blames_reading(const struct folder *folder, enum backend_kind backend, const char *window)
{
	auto_fd marks = open_marks(folder, MARK_REFUSED, backend);
	g_autofree char *reason = folder_read_file(marks, window, MAX_REASON_BYTES);
	g_autofree char *read_error = g_strconcat(window, " cannot be read: ", NULL);

	return reason && (!*reason || g_str_has_prefix(reason, "cannot open ") || strstr(reason, read_error));
}
