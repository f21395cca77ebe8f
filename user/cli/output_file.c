#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/cli.h"
#include "io/new_file.h"
#include "io/owner.h"
#include "profile/format/reader.h"

bool cannot_write(const char *path, const char *cause, GError **error)
{
	return fail(error, "cannot write %s: %s. Choose another place with -o", path, cause);
}

static bool is_standard_output(const struct stat *status)
{
	struct stat out;

	return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == status->st_dev &&
	       out.st_ino == status->st_ino;
}

/* Closes @fd. */
static bool write_and_close(int fd, const GString *text)
{
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	bool written = file && fwrite(text->str, 1, text->len, file) == text->len;

	return file && fclose(file) == 0 && written;
}

/* A device or a pipe must not be renamed over. */
static bool write_through(const char *target, const GString *text)
{
	int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | (g_str_has_prefix(target, "/proc/") ? 0 : O_NOFOLLOW);
	g_autofree char *name = g_path_get_basename(target);
	auto_fd folder = output_path_open_folder(target);

	return folder >= 0 && write_and_close(openat(folder, name, flags), text);
}

static mode_t current_umask(void)
{
	mode_t mask = umask(0777);

	umask(mask);
	return mask;
}

static void set_access(int fd, const char *target, struct audience audience, mode_t mode)
{
	struct owner owner = owner_find();

	audience_add_replaced(&audience, target);
	/* Otherwise the user who typed sudo could not open the export of their own recording. */
	if (owner.under_sudo && !audience.has_everyone && audience_has_user(&audience, owner.uid) &&
	    fchown(fd, owner.uid, owner.gid))
		return;
	audience_grant(&audience, fd, mode & ~current_umask());
}

static bool replace(const char *target, const GString *text, const struct audience *audience, mode_t mode)
{
	g_auto(NewFile) file;

	if (!new_file_init(&file, target, 0600))
		return false;
	set_access(file.fd, target, *audience, mode);
	return write_and_close(dup(file.fd), text) && !fsync(file.fd) && new_file_put_in_place(&file);
}

bool output_file_write(const char *path, const GString *text, const struct audience *audience, GError **error)
{
	if (!path || g_str_equal(path, "-")) {
		cli_print(text);
		return true;
	}

	/* A link stays a link. */
	const char *cause;
	g_autofree char *target = output_path_resolve(path, &cause);
	struct stat status;

	if (!target)
		return cannot_write(path, cause, error);
	if (stat(path, &status) != 0)
		return (errno == ENOENT && replace(target, text, audience, 0666)) ||
		       cannot_write(path, g_strerror(errno), error);
	if (is_recording(path))
		return cannot_write(path, "it is a recording", error);
	if (is_standard_output(&status)) {
		cli_print(text);
		return true;
	}
	if (!S_ISREG(status.st_mode))
		return write_through(target, text) || cannot_write(path, g_strerror(errno), error);
	/* A file that cannot be read might be a recording. */
	if (access(target, R_OK | W_OK) != 0)
		return cannot_write(path, g_strerror(errno), error);
	return replace(target, text, audience, is_trusted_user(status.st_uid) ? status.st_mode : 0600) ||
	       cannot_write(path, g_strerror(errno), error);
}
