#include "io/message.h"

#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"

#define FD_BYTES (MESSAGE_MAX_FDS * sizeof(int))

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(FD_BYTES)];
};

bool message_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
	union control control = { .space = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size }, .msg_iovlen = 1 };

	if (fd_count) {
		control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.space + CMSG_LEN(0), fds, fd_count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

ssize_t message_receive(int socket, void *bytes, size_t size, int fds[MESSAGE_MAX_FDS])
{
	union control control = { .space = { 0 } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ bytes, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		/* Without the padding, in which the kernel would place one more. */
		.msg_controllen = CMSG_LEN(FD_BYTES),
	};
	ssize_t got = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	memset(fds, -1, FD_BYTES);
	if (got >= 0 && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, control.space + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
	return got;
}

void message_close_fds(int fds[MESSAGE_MAX_FDS])
{
	for (int i = 0; i < MESSAGE_MAX_FDS; i++)
		close_fd(&fds[i]);
}
