#include "symbols/dwarf/download.h"

#include <dlfcn.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "io/fork_server.h"
#include "symbols/dwarf/sandbox.h"

#define MAX_BUILD_ID_TEXT 256

/* The library brings some 30 others with it, so it is loaded only here. Returns a descriptor or -errno. */
static int fetch(const char *build_id)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

	if (!library)
		return -ELIBACC;
	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *client, const char *build_id, int binary_size, char **path) =
		dlsym(library, "debuginfod_find_debuginfo");
	void *client = begin && find ? begin() : NULL;

	return client ? find(client, build_id, 0, NULL) : -ELIBACC;
}

static void download_main(int channel, const int files[WORKER_MAX_FILES] G_GNUC_UNUSED)
{
	char build_id[MAX_BUILD_ID_TEXT + 1] = { 0 };

	if (recv(channel, build_id, MAX_BUILD_ID_TEXT, 0) <= 0 || !sandbox_become_user())
		return;
	int result = fetch(build_id);

	message_send(channel, &result, sizeof(result), &result, result >= 0);
}

int download_start(struct fork_server *fork_server, const char *build_id)
{
	int channel = fork_server_start(fork_server, download_main, NULL, 0);

	if (!message_send(channel, build_id, strlen(build_id), NULL, 0))
		close_fd(&channel);
	return channel;
}

static const char *explain(int result)
{
	if (result == -ENOENT)
		return "no server has it";
	return result == -ELIBACC ? "libdebuginfod is not installed" : g_strerror(-result);
}

bool download_collect(int channel, const char *build_id, struct binary **file, const char **problem)
{
	int fds[MESSAGE_MAX_FDS];
	int result = -ECANCELED;

	if (message_receive(channel, &result, sizeof(result), fds) < 0 && errno == EAGAIN)
		return false;
	*file = fds[0] < 0 ? NULL : binary_create(NULL, g_steal_fd(&fds[0]), -1, build_id);
	*problem = *file ? "the server sent another file" : explain(result);
	if (*file && g_strcmp0((*file)->build_id, build_id))
		g_clear_pointer(file, binary_unref);
	message_close_fds(fds);
	return true;
}
