#include "symbols/dwarf/worker.h"

#include <sys/socket.h>
#include <sys/time.h>

#include "base/clock.h"
#include "io/file.h"
#include "symbols/dwarf/dwarf_lines.h"
#include "symbols/dwarf/sandbox.h"

#define CPU_SECONDS_A_REPLY 20
/* Replies are sent this often, so that a deadline or a crash loses few. */
#define SEND_INTERVAL (20 * NS_PER_MS)
#define MAX_REPLY (DWARF_MAX_MESSAGE * 2 / 3)

static void put_string(GString *message, const char *text)
{
	g_string_append_c(g_string_append(message, text ?: ""), 0);
}

/* A query is its three numbers and its symbol. */
bool dwarf_question_add(GString *question, const struct source_query *query)
{
	const uint64_t numbers[] = { query->address, query->function_start, query->function_size };
	size_t symbol_bytes = strnlen(query->symbol, DWARF_MAX_MESSAGE - sizeof(numbers) - 1);

	if (question->len + sizeof(numbers) + symbol_bytes + 1 > DWARF_MAX_MESSAGE)
		return false;
	g_string_append_len(question, (const char *)numbers, sizeof(numbers));
	g_string_append_c(g_string_append_len(question, query->symbol, (gssize)symbol_bytes), 0);
	return true;
}

static struct source_query take_query(struct cursor *question)
{
	struct source_query query;

	query.address = cursor_uint(question, 8);
	query.function_start = cursor_uint(question, 8);
	query.function_size = cursor_uint(question, 8);
	query.symbol = cursor_string(question);
	return query;
}

/*
 * A reply is a byte that says whether it is ambiguous, its symbol, and a byte that counts its frames. Each
 * frame is a line number, a name and a file.
 */
static void put_reply(GString *message, const struct source_chain *chain)
{
	size_t start = message->len;

	g_string_append_c(message, chain->is_ambiguous);
	put_string(message, chain->symbol);
	g_string_append_c(message, (char)chain->count);
	for (size_t i = 0; i < chain->count; i++) {
		const struct source_frame *frame = &chain->frames[i];

		g_string_append_len(message, (const char *)&frame->number, sizeof(frame->number));
		put_string(message, frame->name);
		put_string(message, frame->file);
	}
	if (message->len - start > MAX_REPLY)
		put_reply(g_string_truncate(message, start), &(struct source_chain){ 0 });
}

bool dwarf_reply_parse(struct cursor *message, struct source_chain *chain)
{
	chain->is_ambiguous = cursor_uint(message, 1);
	const char *symbol = cursor_string(message);

	chain->symbol = *symbol ? symbol : NULL;
	chain->count = cursor_uint(message, 1);
	for (size_t i = 0; i < chain->count; i++) {
		chain->frames[i].number = cursor_uint(message, 4);
		chain->frames[i].name = cursor_string(message);
		chain->frames[i].file = cursor_string(message);
	}
	return !message->failed;
}

/* SIGPROF ends a worker that damaged DWARF has sent round in circles. */
static void renew_time_limit(void)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = CPU_SECONDS_A_REPLY }, NULL);
}

static bool reply(int channel, struct dwarf_lines *lines, struct cursor question)
{
	g_autoptr(GString) message = g_string_new(NULL);
	uint64_t due = monotonic_ns() + SEND_INTERVAL;
	struct source_chain chain;

	while (cursor_left(&question)) {
		struct source_query query = take_query(&question);

		dwarf_lines_find(lines, &query, &chain);
		put_reply(message, &chain);
		if (cursor_left(&question) && message->len < DWARF_MAX_MESSAGE - MAX_REPLY &&
		    monotonic_ns() < due)
			continue;
		if (send(channel, message->str, message->len, MSG_NOSIGNAL) < 0)
			return false;
		g_string_truncate(message, 0);
		due = monotonic_ns() + SEND_INTERVAL;
		renew_time_limit();
	}
	return true;
}

static int made_readable(int fd)
{
	return is_remote_handle(fd) ? reopen_directly(fd) : fd;
}

static const struct dwarf_file *open_dwarf(int fd)
{
	const struct binary *binary = fd < 0 ? NULL : binary_create(NULL, fd, -1, "");

	return binary && !binary->problem ? dwarf_file_open(binary) : NULL;
}

void dwarf_worker_main(int channel, const int files[WORKER_MAX_FILES])
{
	uint8_t question[DWARF_MAX_MESSAGE];

	renew_time_limit();
	int primary = made_readable(files[0]), shared = made_readable(files[1]);
	const struct dwarf_file *file = sandbox_enter() ? open_dwarf(primary) : NULL;

	if (!file)
		return;
	const struct dwarf_file *shared_file = open_dwarf(shared);

	dwarf_setalt(file->dwarf, shared_file ? shared_file->dwarf : NULL);
	struct dwarf_lines *lines = dwarf_lines_create(file);

	while (lines) {
		ssize_t size = recv(channel, question, sizeof(question), 0);

		if (size <= 0 || !reply(channel, lines, cursor_over(question, size)))
			return;
	}
}
