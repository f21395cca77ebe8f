#include "fleet/backends/pyroscope/ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/hash.h"
#include "io/new_file.h"

#define FOLDER_MODE 0750
#define FILE_MODE 0640
#define OPEN_FLAGS (O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK)
#define MAX_LEDGER_BYTES (64 << 20)

static const char *const state_names[PART_STATES] = { "unknown", "unanswered", "failed", "declined",
						      "taken" };

struct ledger {
	int fd; /* or -1 */
	GHashTable *entries;
	bool has_gaps;
	GMutex lock;
	bool ends_within_a_line;
};

static bool cannot_write_there(int code)
{
	return code == ENOSPC || code == EDQUOT || code == EROFS || code == EACCES || code == EPERM;
}

/* Under sudo an agent's folder belongs to the invoking user, who must be able to delete all of it. */
static void inherit_owner(int parent, int fd)
{
	struct stat status;

	if (fd >= 0 && !geteuid() && !fstat(parent, &status) && fchown(fd, status.st_uid, status.st_gid))
		g_debug("cannot set a ledger's owner: %s", g_strerror(errno));
}

static int open_subfolder(int parent, const char *name)
{
	if (parent < 0)
		return -1;

	bool is_new = !mkdirat(parent, name, FOLDER_MODE);

	if (!is_new && errno != EEXIST)
		return -1;

	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | OPEN_FLAGS);

	if (is_new) {
		inherit_owner(parent, fd);
		fsync(parent);
	}
	return fd;
}

static int open_folder(const char *folder, const char *backend)
{
	const char *cause;
	g_autofree char *whole = g_canonicalize_filename(folder, NULL);
	g_autofree char *above = g_path_get_dirname(whole), *name = g_path_get_basename(whole);
	g_autofree char *resolved = output_path_resolve(above, &cause);

	if (!resolved) {
		errno = ELOOP;
		return -1;
	}

	g_autofree char *path = g_build_filename(resolved, name, NULL);
	auto_fd place = output_path_open_folder(path);
	auto_fd parent = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_CLOEXEC);
	auto_fd own = open_subfolder(parent, name);

	return open_subfolder(own, backend);
}

/* Leaves the descriptor at -1 if there is no such file and none can be made. */
static bool open_file(struct ledger *ledger, int parent, const char *name)
{
	ledger->fd = openat(parent, name, O_RDWR | O_APPEND | O_CREAT | O_EXCL | OPEN_FLAGS, FILE_MODE);
	if (ledger->fd >= 0) {
		inherit_owner(parent, ledger->fd);
		fsync(parent);
		return true;
	}
	if (errno == EEXIST)
		ledger->fd = openat(parent, name, O_RDWR | O_APPEND | OPEN_FLAGS);
	if (ledger->fd >= 0 || !cannot_write_there(errno))
		return ledger->fd >= 0;
	ledger->has_gaps = true;
	ledger->fd = openat(parent, name, O_RDONLY | OPEN_FLAGS);
	return ledger->fd >= 0 || errno == ENOENT;
}

static bool take_line(struct ledger *ledger, const char *line)
{
	g_auto(GStrv) words = g_strsplit(line, " ", 4);
	struct ledger_entry entry = { .state = PART_STATES - 1 };
	uint64_t key;

	if (g_strv_length(words) != 4 ||
	    !g_ascii_string_to_unsigned(words[1], 16, 0, UINT64_MAX, &key, NULL) ||
	    !g_ascii_string_to_unsigned(words[2], 10, 0, UINT64_MAX, &entry.ticks, NULL) ||
	    !g_ascii_string_to_signed(words[3], 10, 0, INT64_MAX, &entry.time_s, NULL))
		return false;
	while (entry.state && !g_str_equal(words[0], state_names[entry.state]))
		entry.state--;
	if (entry.state)
		g_hash_table_insert(ledger->entries, GSIZE_TO_POINTER(key), g_memdup2(&entry, sizeof(entry)));
	return entry.state;
}

/* A line that is cut, or that holds a zero byte, stands for something that was not written down. */
static void take_lines(struct ledger *ledger, char *text, size_t size)
{
	for (char *line = text, *end; line < text + size; line = end + 1) {
		end = memchr(line, '\n', text + size - line);
		if (!end) {
			ledger->has_gaps = ledger->ends_within_a_line = true;
			return;
		}
		*end = '\0';
		if (line + strlen(line) != end || !take_line(ledger, line))
			ledger->has_gaps = true;
	}
}

static bool load(struct ledger *ledger)
{
	struct stat status;

	/* Some file systems have no locks. */
	TEMP_FAILURE_RETRY(flock(ledger->fd, LOCK_EX));
	if (fstat(ledger->fd, &status))
		return false;
	if (!S_ISREG(status.st_mode) || status.st_nlink > 1 || status.st_size > MAX_LEDGER_BYTES) {
		errno = status.st_size > MAX_LEDGER_BYTES ? EFBIG : S_ISREG(status.st_mode) ? EMLINK : EINVAL;
		return false;
	}

	g_autofree char *text = g_malloc(status.st_size + 1);

	errno = EIO;
	if (pread(ledger->fd, text, status.st_size, 0) != status.st_size)
		return false;
	take_lines(ledger, text, status.st_size);
	futimens(ledger->fd, NULL);
	return true;
}

struct ledger *ledger_open(const char *folder, const char *backend, const char *name, GError **error)
{
	g_autoptr(Ledger) ledger = g_new(struct ledger, 1);

	*ledger = (struct ledger){ .fd = -1,
				   .entries = g_hash_table_new_full(hash_number, NULL, NULL, g_free) };
	g_mutex_init(&ledger->lock);

	auto_fd parent = folder ? open_folder(folder, backend) : -1;

	if (!folder || (parent < 0 && cannot_write_there(errno))) {
		ledger->has_gaps = true;
	} else if (parent < 0 || !open_file(ledger, parent, name) || (ledger->fd >= 0 && !load(ledger))) {
		fail(error, "cannot use %s/%s/%s, which tells what has been sent: %s", folder, backend, name,
		     g_strerror(errno));
		return NULL;
	}
	return g_steal_pointer(&ledger);
}

void ledger_close(struct ledger *ledger)
{
	if (ledger->fd >= 0)
		fdatasync(ledger->fd);
	close_fd(&ledger->fd);
	g_hash_table_unref(ledger->entries);
	g_mutex_clear(&ledger->lock);
	g_free(ledger);
}

struct ledger_entry ledger_find(const struct ledger *ledger, uint64_t key)
{
	const struct ledger_entry *entry = g_hash_table_lookup(ledger->entries, GSIZE_TO_POINTER(key));

	return entry ? *entry : (struct ledger_entry){ .state = PART_UNKNOWN };
}

bool ledger_has_gaps(const struct ledger *ledger)
{
	return ledger->has_gaps;
}

/* A file can be made longer by a zero byte even on a full disk, since a hole takes no space. */
static void mark_gap(struct ledger *ledger)
{
	ledger->ends_within_a_line = true;
	if (ftruncate(ledger->fd, lseek(ledger->fd, 0, SEEK_END) + 1))
		g_debug("cannot mark a gap in a ledger: %s", g_strerror(errno));
}

void ledger_record(struct ledger *ledger, uint64_t key, enum part_state state, uint64_t ticks)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
	g_autofree char *line = g_strdup_printf("%s%s %016" PRIx64 " %" PRIu64 " %" PRId64 "\n",
						ledger->ends_within_a_line ? "\n" : "", state_names[state],
						key, ticks, g_get_real_time() / G_USEC_PER_SEC);

	if (ledger->fd < 0)
		return;
	ledger->ends_within_a_line = false;
	if (write(ledger->fd, line, strlen(line)) != (ssize_t)strlen(line) ||
	    (state == PART_UNANSWERED && fdatasync(ledger->fd)))
		mark_gap(ledger);
}

void ledgers_expire(const char *folder, const char *backend, int64_t age_s)
{
	auto_fd parent = open_folder(folder, backend);
	g_autofree char *path = g_build_filename(folder, backend, NULL);
	g_autoptr(GDir) dir = parent < 0 ? NULL : g_dir_open(path, 0, NULL);
	int64_t oldest_s = g_get_real_time() / G_USEC_PER_SEC - age_s;
	struct stat status;

	for (const char *name; dir && (name = g_dir_read_name(dir));) {
		if (!fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) && status.st_mtime < oldest_s)
			unlinkat(parent, name, 0);
	}
}
