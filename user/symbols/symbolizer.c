#include "symbols/symbolizer.h"

#include <poll.h>

#include "base/clock.h"
#include "io/file.h"
#include "symbols/dwarf/lookup.h"

/* A DWARF worker holds its file's DWARF in memory, and a new one has to read it again. */
#define MAX_DWARF_WORKERS 8
#define MAX_DWARF_WORKERS_AT_FINISH 32
#define IDLE_WORKER_LIFE (30 * NS_PER_SECOND)
#define UNMAPPED_WORKER_LIFE (3 * NS_PER_SECOND)
/* A file whose worker was ended waits this long for the next, so that too many files cannot thrash. */
#define RESTART_DELAY (20 * NS_PER_SECOND)
#define REPORT_INTERVAL (50 * NS_PER_MS)

/* What is remembered of files that nothing maps. An item is an answer or a symbol. */
#define MAX_UNMAPPED 128
#define MAX_UNMAPPED_ITEMS (1 << 19)
/* The most that one listener inherits of the answers that were found for earlier ones. */
#define MAX_INHERITED_BYTES (8 << 20)
/* A file without lines is not inherited once it is this old, since its debug file may have been installed. */
#define RETRY_AGE (15 * 60 * NS_PER_SECOND)

struct known_file {
	struct file *file;
	struct lookup lookup;
	char *identity;     /* NULL if no further binary is to be matched with it */
	unsigned int users; /* the mapped binaries that are this file */
	uint64_t created_ns;
	uint64_t restart_ns;
	GList link;
};

struct symbolizer {
	struct symbolizer_context context;
	struct kernel_symbolizer *kernel;
	GQueue files; /* all of them; those that nothing maps are in the order of their last use */
	GHashTable *by_identity;
	GHashTable *by_binary; /* holds a reference to each */
	/* NULL, or what was last found in by_binary. Most frames are in the file of the one before. */
	const struct binary *last_binary;
	struct known_file *last_file;
};

/* The known files */

static struct known_file *add_file(struct symbolizer *symbolizer, struct binary *binary,
				   const struct symbol_library *recorded)
{
	struct known_file *known = g_new0(struct known_file, 1);

	known->file = file_create(&symbolizer->context, binary, recorded);
	known->lookup = (struct lookup){ .file = known->file, .channel = -1 };
	known->created_ns = monotonic_ns();
	known->link.data = known;
	g_queue_push_tail_link(&symbolizer->files, &known->link);
	return known;
}

static void drop_identity(struct symbolizer *symbolizer, struct known_file *known)
{
	if (known->identity)
		g_hash_table_remove(symbolizer->by_identity, known->identity);
	g_clear_pointer(&known->identity, g_free);
}

static gboolean is_user_of(void *binary G_GNUC_UNUSED, void *file, void *wanted)
{
	return file == wanted;
}

static void remove_file(struct symbolizer *symbolizer, struct known_file *known)
{
	if (known->users)
		g_hash_table_foreach_remove(symbolizer->by_binary, is_user_of, known);
	symbolizer->last_binary = NULL;
	drop_identity(symbolizer, known);
	g_queue_unlink(&symbolizer->files, &known->link);
	lookup_deinit(&known->lookup);
	file_destroy(known->file);
	g_free(known);
}

/* @stalled is the file that @mapped has been until now, or NULL. */
static struct known_file *open_file(struct symbolizer *symbolizer, struct binary *mapped,
				    struct known_file *stalled)
{
	struct io_context *io = symbolizer->context.io;
	/* The capture thread gives up on a slow server sooner than this one needs to. */
	bool has_stalled = stalled || (mapped->problem && mapped->fd >= 0);
	g_autoptr(Binary) binary = has_stalled ? binary_reopen(io, mapped) : binary_share(io, mapped);

	if (stalled) {
		drop_identity(symbolizer, stalled);
		symbolizer_forget(symbolizer, mapped);
	}
	g_autofree char *contents = binary_identity(binary);
	g_autofree char *identity = g_strjoin(" ", contents, binary->problem ?: "-", binary->path, NULL);
	struct known_file *known = g_hash_table_lookup(symbolizer->by_identity, identity);

	if (!known) {
		known = add_file(symbolizer, binary, NULL);
		known->identity = g_steal_pointer(&identity);
		g_hash_table_insert(symbolizer->by_identity, known->identity, known);
	} else if (!known->file->binary) {
		file_resume(known->file, binary);
	}
	known->users++;
	g_hash_table_insert(symbolizer->by_binary, binary_ref(mapped), known);
	return known;
}

static bool has_recovered(const struct binary *binary)
{
	return binary && binary_is_stalled(binary) && file_is_answering(binary->io, binary->fd);
}

static struct file *file_of(struct symbolizer *symbolizer, struct binary *mapped)
{
	struct known_file *known = mapped == symbolizer->last_binary
					   ? symbolizer->last_file
					   : g_hash_table_lookup(symbolizer->by_binary, mapped);

	if (!known || has_recovered(known->file->binary))
		known = open_file(symbolizer, mapped, known);
	symbolizer->last_binary = mapped;
	symbolizer->last_file = known;
	return known->file;
}

static size_t items_of(const struct file *file)
{
	return file->answers.end + (file->functions ? functions_symbol_count(file->functions) : 0);
}

/* Forgets the files that have been unmapped longest. One that waits for lines goes only if there are many. */
static void trim_unmapped(struct symbolizer *symbolizer)
{
	size_t items = 0;
	size_t kept = 0;

	for (GList *link = symbolizer->files.tail; link;) {
		struct known_file *known = link->data;

		link = link->prev;
		if (known->users)
			continue;
		items += items_of(known->file);
		if (++kept > 2 * MAX_UNMAPPED || (!file_unlined_count(known->file) &&
						  (kept > MAX_UNMAPPED || items > MAX_UNMAPPED_ITEMS))) {
			lookup_note_unfinished(&known->lookup);
			items -= items_of(known->file);
			kept--;
			remove_file(symbolizer, known);
		}
	}
}

/* NULL if the answers fit their budget, or else the file to forget: an unmapped one, or the largest. */
static struct known_file *file_over_budget(const struct symbolizer *symbolizer)
{
	struct known_file *unmapped = NULL, *largest = NULL;
	size_t bytes = 0;

	for (const GList *link = symbolizer->files.tail; link; link = link->prev) {
		struct known_file *known = link->data;

		bytes += file_cached_bytes(known->file);
		if (!known->users)
			unmapped = known;
		if (!largest || file_cached_bytes(known->file) > file_cached_bytes(largest->file))
			largest = known;
	}
	return bytes > MAX_INHERITED_BYTES ? unmapped ?: largest : NULL;
}

static void release_if_done(struct symbolizer *symbolizer, struct known_file *known)
{
	if (known->users || !known->file->binary || file_unlined_count(known->file))
		return;
	if (binary_is_stalled(known->file->binary))
		drop_identity(symbolizer, known);
	file_suspend(known->file);
}

void symbolizer_forget(struct symbolizer *symbolizer, struct binary *binary)
{
	struct known_file *known = g_hash_table_lookup(symbolizer->by_binary, binary);

	if (!known)
		return;
	g_hash_table_remove(symbolizer->by_binary, binary);
	symbolizer->last_binary = NULL;
	if (--known->users)
		return;
	known->restart_ns = 0;
	g_queue_unlink(&symbolizer->files, &known->link);
	g_queue_push_tail_link(&symbolizer->files, &known->link);
	lookup_prepare(&known->lookup);
	release_if_done(symbolizer, known);
	trim_unmapped(symbolizer);
}

/* Settings and the listener */

struct symbolizer *symbolizer_create(struct io_context *io)
{
	struct symbolizer *symbolizer = g_new0(struct symbolizer, 1);

	symbolizer->context = (struct symbolizer_context){ .io = io, .search = debug_search_create(io) };
	symbolizer->kernel = kernel_symbolizer_create("/proc");
	symbolizer->by_identity = g_hash_table_new(g_str_hash, g_str_equal);
	symbolizer->by_binary = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)binary_unref, NULL);
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	g_hash_table_remove_all(symbolizer->by_binary);
	while (symbolizer->files.head)
		remove_file(symbolizer, symbolizer->files.head->data);
	g_hash_table_unref(symbolizer->by_binary);
	g_hash_table_unref(symbolizer->by_identity);
	kernel_symbolizer_destroy(symbolizer->kernel);
	g_clear_pointer(&symbolizer->context.quota, cpu_quota_destroy);
	debug_search_destroy(symbolizer->context.search);
	g_free(symbolizer);
}

struct io_context *symbolizer_io(const struct symbolizer *symbolizer)
{
	return symbolizer->context.io;
}

struct kernel_symbolizer *symbolizer_kernel(const struct symbolizer *symbolizer)
{
	return symbolizer->kernel;
}

struct debug_search *symbolizer_debug_search(const struct symbolizer *symbolizer)
{
	return symbolizer->context.search;
}

void symbolizer_use_debuginfod(struct symbolizer *symbolizer)
{
	symbolizer->context.may_download = true;
}

static void note_skipped_dwarf(const struct symbolizer_context *context)
{
	if (context->skips_dwarf && context->listener.on_note)
		context->listener.on_note(
			context->listener.context, NULL,
			"The agent ran without --lines, so it read no lines or inlined calls from DWARF. "
			"`sysprof symbolize` adds them.");
}

void symbolizer_use_lister(struct symbolizer *symbolizer, function_lister *lister)
{
	symbolizer->context.lister = lister;
}

void symbolizer_skip_dwarf(struct symbolizer *symbolizer)
{
	symbolizer->context.skips_dwarf = true;
	note_skipped_dwarf(&symbolizer->context);
}

void symbolizer_share_time(struct symbolizer *symbolizer, uint64_t burst_ns)
{
	symbolizer->context.quota = cpu_quota_create(burst_ns, symbolizer->context.search);
}

void symbolizer_listen(struct symbolizer *symbolizer, struct symbol_listener listener)
{
	uint64_t now_ns = monotonic_ns();

	g_assert(!symbolizer->context.listener.on_note);
	for (GList *link = symbolizer->files.head; link;) {
		struct known_file *known = link->data;

		link = link->next;
		if (!known->file->unlined && now_ns - known->created_ns > RETRY_AGE)
			remove_file(symbolizer, known);
		else
			file_clear_tags(known->file);
	}
	for (struct known_file *known; (known = file_over_budget(symbolizer));)
		remove_file(symbolizer, known);
	symbolizer->context.listener = listener;
	note_skipped_dwarf(&symbolizer->context);
}

void symbolizer_stop_listening(struct symbolizer *symbolizer)
{
	symbolizer->context.listener = (struct symbol_listener){ 0 };
}

/* Lookups */

struct symbol_answer *symbolizer_find(struct symbolizer *symbolizer, struct binary *binary,
				      uint64_t file_offset)
{
	return file_find(file_of(symbolizer, binary), file_offset);
}

struct symbol_function *symbolizer_find_function(struct symbolizer *symbolizer, struct binary *binary,
						 uint64_t address)
{
	return file_find_function(file_of(symbolizer, binary), address);
}

bool symbolizer_may_find_lines(struct symbolizer *symbolizer, struct binary *binary)
{
	return file_of(symbolizer, binary)->unlined || binary_section(binary, ".gopclntab");
}

bool symbolizer_improve(struct symbolizer *symbolizer, struct symbol_library library,
			const struct recorded_address *addresses, size_t count)
{
	struct debug_search *search = symbolizer->context.search;
	g_autoptr(Binary) binary = debug_search_find_build(search, library.build_id, library.path, ".text");
	/* Only the binary itself can turn file offsets into addresses: a debug file cannot. */
	bool has_offsets = library.problem;

	if (has_offsets && !binary)
		return false;
	if (has_offsets)
		library.machine = binary->machine;
	library.problem = NULL;
	binary = binary ?: debug_search_find_build(search, library.build_id, NULL, ".symtab");
	struct file *file = add_file(symbolizer, binary, &library)->file;

	for (size_t i = 0; i < count; i++) {
		uint64_t address = addresses[i].address;

		if (!has_offsets || binary_address_of(binary, addresses[i].address, &address))
			file_improve(file, &addresses[i], address);
	}
	return true;
}

/* Sharing out the DWARF workers */

static bool has_idle_worker(const struct known_file *known)
{
	return known->lookup.channel >= 0 && !file_unlined_count(known->file);
}

static void retire_worker(struct known_file *known, uint64_t now_ns)
{
	lookup_stop_worker(&known->lookup);
	known->restart_ns = now_ns + RESTART_DELAY;
}

/* Ends the worker that has been idle longest. False if they are all at work. */
static bool make_room(struct symbolizer *symbolizer, uint64_t now_ns)
{
	struct known_file *idlest = NULL;

	for (GList *link = symbolizer->files.head; link; link = link->next) {
		struct known_file *known = link->data;

		if (has_idle_worker(known) && (!idlest || known->lookup.active_ns < idlest->lookup.active_ns))
			idlest = known;
	}
	if (idlest)
		retire_worker(idlest, now_ns);
	return idlest;
}

/* Returns how many workers are left running. */
static size_t tend_workers(struct symbolizer *symbolizer, uint64_t now_ns, bool finishing)
{
	size_t running = 0;

	for (GList *link = symbolizer->files.head; link; link = link->next) {
		struct known_file *known = link->data;

		lookup_advance(&known->lookup, now_ns, finishing);
		if (has_idle_worker(known) &&
		    now_ns - known->lookup.active_ns >
			    (known->users ? IDLE_WORKER_LIFE : UNMAPPED_WORKER_LIFE))
			retire_worker(known, now_ns);
		running += known->lookup.channel >= 0;
	}
	return running;
}

static void advance(struct symbolizer *symbolizer, uint64_t now_ns, bool finishing)
{
	size_t most = finishing ? MAX_DWARF_WORKERS_AT_FINISH : MAX_DWARF_WORKERS;
	size_t running = tend_workers(symbolizer, now_ns, finishing);

	for (GList *link = symbolizer->files.head; link; link = link->next) {
		struct known_file *known = link->data;

		if ((finishing || now_ns >= known->restart_ns) && lookup_prepare(&known->lookup)) {
			if (running >= most && make_room(symbolizer, now_ns))
				running--;
			if (running < most) {
				lookup_start_worker(&known->lookup, now_ns);
				running++;
			}
		}
		release_if_done(symbolizer, known);
	}
}

void symbolizer_poll(struct symbolizer *symbolizer)
{
	if (!symbolizer->context.skips_dwarf)
		advance(symbolizer, monotonic_ns(), false);
}

/* Gathers the channels that an answer is due on. Returns the file that waits for most lines, or NULL. */
static const struct known_file *survey(const struct symbolizer *symbolizer, GArray *channels, size_t *pending)
{
	const struct known_file *slowest = NULL;

	*pending = 0;
	for (const GList *link = symbolizer->files.head; link; link = link->next) {
		const struct known_file *known = link->data;
		struct pollfd channel = { .fd = known->lookup.channel, .events = POLLIN };
		size_t count = file_unlined_count(known->file);

		*pending += count;
		if (count && channel.fd >= 0)
			g_array_append_val(channels, channel);
		if (count > (slowest ? file_unlined_count(slowest->file) : 0))
			slowest = known;
	}
	return slowest;
}

static bool wait_for_answers(struct symbolizer *symbolizer, uint64_t deadline_ns,
			     symbolizer_progress *progress, void *context)
{
	uint64_t report_ns = monotonic_ns() + REPORT_INTERVAL;

	for (;;) {
		g_autoptr(GArray) channels = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
		size_t pending;

		advance(symbolizer, monotonic_ns(), true);
		const struct known_file *slowest = survey(symbolizer, channels, &pending);
		uint64_t now_ns = monotonic_ns();

		if (!slowest || now_ns >= deadline_ns)
			return !slowest;
		if (now_ns >= report_ns) {
			if (progress && !progress(context, pending, slowest->file->library->name))
				return false;
			report_ns = now_ns + REPORT_INTERVAL;
		}
		poll((struct pollfd *)channels->data, channels->len,
		     (int)((MIN(deadline_ns, report_ns) - now_ns) / NS_PER_MS) + 1);
	}
}

bool symbolizer_finish(struct symbolizer *symbolizer, uint64_t deadline_ns, symbolizer_progress *progress,
		       void *context)
{
	struct fork_server *server = io_context_fork_server(symbolizer->context.io);

	fork_server_hurry(server, true);
	bool finished = wait_for_answers(symbolizer, deadline_ns, progress, context);

	fork_server_hurry(server, false);
	for (GList *link = symbolizer->files.head; link; link = link->next)
		lookup_note_unfinished(&((struct known_file *)link->data)->lookup);
	trim_unmapped(symbolizer);
	return finished;
}
