#include "io/audience.h"

#include <errno.h>
#include <glib.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "io/new_file.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

void audience_make_private(struct audience *audience)
{
	*audience = (struct audience){ .output = audience->output, .has_inputs = true };
}

/* @access is S_IROTH for a file, and S_IXOTH for a folder on the way to one. */
static void narrow(struct audience *audience, const char *path, const struct stat *status, mode_t access)
{
	/* With an ACL, the group's bits are only a mask, and an entry can shut out any user. */
	bool has_acl = getxattr(path, ACL_ATTRIBUTE, NULL, 0) > 0;
	bool admits_group = !has_acl && (status->st_mode & access << 3);

	if (admits_group && (status->st_mode & access))
		return;
	if (audience->has_everyone) {
		audience->has_everyone = false;
		audience->has_group = audience->has_owner = true;
		audience->group = status->st_gid;
		audience->owner = status->st_uid;
	}
	audience->has_group &= admits_group && audience->group == status->st_gid;
	audience->has_owner &= audience->owner == status->st_uid;
}

static void narrow_by_file(struct audience *audience, const char *path, const struct stat *status)
{
	audience->common_mode &= status->st_mode;
	narrow(audience, path, status, S_IROTH);
}

/* A folder that is above the output too guards both files alike. @input has no links, and is overwritten. */
static void narrow_by_folders(struct audience *audience, char *input)
{
	const char *cause;
	g_autofree char *output = output_path_resolve(audience->output, &cause);

	for (char *slash = strrchr(input, '/'); slash && slash > input; slash = strrchr(input, '/')) {
		struct stat status;

		if (output && !strncmp(output, input, slash + 1 - input))
			return;
		*slash = '\0';
		if (stat(input, &status))
			audience_make_private(audience);
		else
			narrow(audience, input, &status, S_IXOTH);
	}
}

void audience_add_input(struct audience *audience, const char *input)
{
	if (!audience->output)
		return;

	/* For /dev/stdin, this finds the file that the shell opened. */
	g_autofree char *path = realpath(input, NULL);
	struct stat status;

	if (!path || stat(path, &status) || !S_ISREG(status.st_mode)) {
		audience_make_private(audience);
		return;
	}
	if (!audience->has_inputs) {
		audience->has_inputs = audience->has_everyone = true;
		audience->common_mode = ACCESSPERMS;
	}
	narrow_by_file(audience, path, &status);
	narrow_by_folders(audience, path);
}

void audience_add_replaced(struct audience *audience, const char *path)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return;
	narrow_by_file(audience, path, &status);
	/* Another user does not get to choose who can read it. */
	if (!is_trusted_user(status.st_uid))
		audience->has_everyone = audience->has_group = false;
}

bool audience_has_user(const struct audience *audience, uid_t user)
{
	return audience->has_everyone || (audience->has_owner && audience->owner == user);
}

/* An ACL that the file inherited from its folder would take effect with the group's bits. */
static bool restrict_to_group(int fd, gid_t group)
{
	return !fchown(fd, -1, group) &&
	       (!fremovexattr(fd, ACL_ATTRIBUTE) || errno == ENODATA || errno == EOPNOTSUPP);
}

void audience_grant(const struct audience *audience, int fd, mode_t mode)
{
	mode_t shared = 0;

	if (audience->has_everyone)
		shared = S_IRWXG | S_IRWXO;
	else if (audience->has_group && restrict_to_group(fd, audience->group))
		shared = S_IRWXG;
	fchmod(fd, mode & (S_IRWXU | (shared & audience->common_mode)));
}
