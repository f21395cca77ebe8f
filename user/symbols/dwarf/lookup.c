#include "symbols/dwarf/lookup.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "symbols/dwarf/worker.h"

/* A worker limits its own CPU time. This catches one that waits, on a dead file system say. */
#define MAX_SILENCE (120 * NS_PER_SECOND)

/* New addresses keep trickling in, and each question wakes a process, so they are sent in batches. */
#define BATCH_INTERVAL (200 * NS_PER_MS)
#define NO_WORKER "no process could be started to read them. Add them with `sysprof symbolize`"

void lookup_stop_worker(struct lookup *lookup)
{
	close_fd(&lookup->channel);
	lookup->asked = 0;
	if (!lookup->primary.downloaded)
		g_clear_pointer(&lookup->primary.binary, binary_unref);
	if (!lookup->shared.downloaded)
		g_clear_pointer(&lookup->shared.binary, binary_unref);
	lookup->awaited = NULL;
	g_clear_pointer(&lookup->awaited_id, g_free);
}

void lookup_deinit(struct lookup *lookup)
{
	lookup->primary.downloaded = lookup->shared.downloaded = false;
	lookup_stop_worker(lookup);
}

/* @why is NULL if there is simply no DWARF. */
static void give_up(struct lookup *lookup, const char *why)
{
	if (why)
		file_note(lookup->file, "lines and inlined calls are missing, because %s.", why);
	lookup_stop_worker(lookup);
	g_clear_pointer(&lookup->file->unlined, g_array_unref);
}

static bool has_dwarf(const struct binary *binary)
{
	return binary_section(binary, ".debug_info") || binary_section(binary, ".zdebug_info");
}

/* False if the search has to wait for the file's owner to have time again. */
static bool find_primary(struct lookup *lookup)
{
	struct file *file = lookup->file;
	g_autofree char *refusal = NULL;

	if (lookup->primary.binary || !file->binary)
		return true;
	if (!cpu_quota_begin(file->context->quota, file->binary))
		return false;
	lookup->primary.binary =
		has_dwarf(file->binary)
			? binary_ref(file->binary)
			: debug_search_find(file->context->search, file->binary, ".debug_info", &refusal);
	cpu_quota_end(file->context->quota);
	if (refusal)
		file_note(file, "%s", refusal);
	return true;
}

static bool can_download(const struct lookup *lookup, const struct dwarf_part *part, const char *build_id)
{
	return lookup->file->context->may_download && !part->download_tried && build_id;
}

static void download(struct lookup *lookup, struct dwarf_part *part, const char *build_id)
{
	lookup->channel = download_start(io_context_fork_server(lookup->file->context->io), build_id);
	if (lookup->channel < 0) {
		give_up(lookup, NO_WORKER);
		return;
	}
	lookup->awaited = part;
	lookup->awaited_id = g_strdup(build_id);
}

static void collect_download(struct lookup *lookup)
{
	struct dwarf_part *part = lookup->awaited;
	const char *problem;

	if (!download_collect(lookup->channel, lookup->awaited_id, &part->binary, &problem))
		return;
	part->download_tried = true;
	part->downloaded = part->binary;
	if (!part->binary)
		file_note(lookup->file,
			  "debuginfod gave no debug file for build %s: %s. Check DEBUGINFOD_URLS.",
			  lookup->awaited_id, problem);
	else if (part == &lookup->primary)
		file_offer_debug_file(lookup->file, part->binary);
	lookup_stop_worker(lookup);
}

/* Finds the dwz file, if there is one. False if it has to be downloaded first. */
static bool find_shared(struct lookup *lookup)
{
	struct file *file = lookup->file;
	g_autofree char *build_id = debug_shared_build_id(lookup->primary.binary);

	if (build_id && !lookup->shared.binary)
		lookup->shared.binary =
			debug_search_find_shared(file->context->search, file->binary, lookup->primary.binary);
	if (!build_id || lookup->shared.binary)
		return true;
	if (can_download(lookup, &lookup->shared, build_id)) {
		download(lookup, &lookup->shared, build_id);
		return false;
	}
	file_note(file,
		  "inlined calls may be missing, because part of its DWARF is in a dwz file that was not "
		  "found (build id %s). Give it with --debug-dir.",
		  build_id);
	return true;
}

static void ask(struct lookup *lookup, uint64_t now_ns)
{
	size_t count = MIN(file_unlined_count(lookup->file), DWARF_MAX_QUESTIONS);

	if (lookup->asked || !count)
		return;
	g_autoptr(GString) question = g_string_new(NULL);

	file_sort_unlined(lookup->file, count);
	for (; lookup->asked < count; lookup->asked++) {
		struct source_query query = file_source_query(lookup->file, lookup->asked);

		if (!dwarf_question_add(question, &query))
			break;
	}
	/* If the worker has died, that shows when its reply is read. */
	message_send(lookup->channel, question->str, question->len, NULL, 0);
	lookup->active_ns = now_ns;
}

bool lookup_prepare(struct lookup *lookup)
{
	struct dwarf_part *part = &lookup->primary;

	if (lookup->channel >= 0 || !file_unlined_count(lookup->file) || !find_primary(lookup))
		return false;
	if (part->binary && binary_is_stalled(part->binary)) {
		give_up(lookup, BINARY_STALLED);
		return false;
	}
	if (part->binary ? has_dwarf(part->binary)
			 : can_download(lookup, part, lookup->file->library->build_id))
		return true;
	give_up(lookup, NULL);
	return false;
}

void lookup_start_worker(struct lookup *lookup, uint64_t now_ns)
{
	lookup->active_ns = now_ns;
	if (!lookup->primary.binary) {
		download(lookup, &lookup->primary, lookup->file->library->build_id);
		return;
	}
	if (!find_shared(lookup))
		return;
	int files[] = { lookup->primary.binary->fd, lookup->shared.binary ? lookup->shared.binary->fd : -1 };

	lookup->channel = fork_server_start(io_context_fork_server(lookup->file->context->io),
					    dwarf_worker_main, files, lookup->shared.binary ? 2 : 1);
	if (lookup->channel < 0)
		give_up(lookup, NO_WORKER);
	else
		ask(lookup, now_ns);
}

static bool apply_replies(struct lookup *lookup, struct cursor message)
{
	struct source_chain chain;
	size_t done = 0;

	while (done < lookup->asked && cursor_left(&message) && dwarf_reply_parse(&message, &chain))
		file_set_line(lookup->file, done++, &chain);
	g_array_remove_range(lookup->file->unlined, 0, done);
	lookup->asked -= done;
	return done && !message.failed && !cursor_left(&message);
}

/* Returns NULL, or why the worker is of no more use. */
static const char *receive_replies(struct lookup *lookup, uint64_t now_ns)
{
	g_autofree uint8_t *message = g_malloc(DWARF_MAX_MESSAGE);

	while (lookup->asked) {
		ssize_t size = recv(lookup->channel, message, DWARF_MAX_MESSAGE, MSG_DONTWAIT);

		/* A worker that ended with a question unread is reported before its last replies are. */
		if (size < 0 && errno == ECONNRESET)
			continue;
		if (size < 0 && errno == EAGAIN)
			return now_ns - lookup->active_ns > MAX_SILENCE
				       ? "reading its DWARF stalled. Add them with `sysprof symbolize`"
				       : NULL;
		if (binary_is_stalled(lookup->primary.binary))
			return BINARY_STALLED;
		if (!binary_is_intact(lookup->primary.binary) ||
		    (lookup->shared.binary && !binary_is_intact(lookup->shared.binary)))
			return "its DWARF was overwritten. Add them from a copy with `sysprof symbolize "
			       "--debug-dir DIR`";
		if (size <= 0 || !apply_replies(lookup, cursor_over(message, size)))
			return "its DWARF is damaged, or takes too much memory or time to read";
		lookup->active_ns = now_ns;
	}
	return NULL;
}

void lookup_advance(struct lookup *lookup, uint64_t now_ns, bool urgent)
{
	if (lookup->awaited) {
		collect_download(lookup);
	} else if (lookup->channel >= 0) {
		const char *failure = lookup->asked ? receive_replies(lookup, now_ns) : NULL;

		if (failure)
			give_up(lookup, failure);
		else if (urgent || now_ns - lookup->active_ns >= BATCH_INTERVAL ||
			 file_unlined_count(lookup->file) >= DWARF_MAX_QUESTIONS)
			ask(lookup, now_ns);
	}
}

/* The lines may yet come, so the file does not keep this note. */
void lookup_note_unfinished(const struct lookup *lookup)
{
	const struct symbol_listener *listener = &lookup->file->context->listener;
	bool needs_download = lookup->awaited || lookup->primary.downloaded || lookup->shared.downloaded;

	if (!file_unlined_count(lookup->file) || !listener->on_note)
		return;
	g_autofree char *note =
		g_strdup_printf("%s: %s when the recording ended. Add them with `sysprof symbolize%s`.",
				lookup->file->library->name,
				lookup->awaited ? "its debug symbols were still downloading"
						: "some lines and inlined calls were still being read",
				needs_download ? " --debuginfod" : "");

	listener->on_note(listener->context, lookup->file->library, note);
}
