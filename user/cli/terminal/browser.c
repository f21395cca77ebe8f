#include "cli/terminal/browser.h"

#include "base/text.h"

#define SCROLL_COLUMNS 16
#define MAX_FILTER_BYTES 200
/* On a screen with fewer rows than this to spare, headings give way. */
#define LEAST_BODY_ROWS 2
/* The table follows a language from the first of these shares, and leaves it again under the second. */
#define LANGUAGE_LEADS_PERCENT 50
#define LANGUAGE_TRAILS_PERCENT 25

const struct table_key table_keys[] = {
	{ 's', BY_SYMBOL }, { 'f', BY_FUNCTION }, { 'l', BY_LIBRARY },   { 'p', BY_PROCESS },
	{ 't', BY_THREAD }, { 'u', BY_UNIT },     { 'C', BY_CONTAINER }, { 'U', BY_USER },
};
const size_t table_key_count = G_N_ELEMENTS(table_keys);

struct position {
	size_t cursor; /* among the lines that scroll */
	size_t first;  /* of those, on the screen */
	size_t skip;   /* columns */
};

struct browser {
	const char *save_path;
	bool shows_hints;
	bool follows_language;
	struct snapshot *snapshot;
	struct snapshot *waiting;
	bool paused;
	bool typing;
	struct page_request request;
	struct top_page page;
	bool page_is_stale;
	struct position in_table;
	struct position in_text;
	/* The cursor follows this row as the order changes. With none it stays at the top. */
	struct subject followed;
	size_t body_rows;
	char *message; /* escaped; until the next key */
	GString *status;
};

struct browser *browser_create(struct browser_options options)
{
	struct browser *browser = g_new0(struct browser, 1);

	browser->save_path = options.save_path;
	browser->shows_hints = options.shows_hints;
	browser->follows_language = options.follows_language;
	browser->request = (struct page_request){ .key = options.key,
						  .debug_directories = options.debug_directories,
						  .io = options.io,
						  .filter = g_string_new(NULL) };
	browser->status = g_string_new(NULL);
	page_init(&browser->page, NULL, &browser->request);
	return browser;
}

void browser_destroy(struct browser *browser)
{
	g_clear_pointer(&browser->snapshot, snapshot_destroy);
	g_clear_pointer(&browser->waiting, snapshot_destroy);
	page_deinit(&browser->page);
	subject_clear(&browser->request.scope);
	subject_clear(&browser->request.symbol);
	subject_clear(&browser->followed);
	g_string_free(browser->request.filter, TRUE);
	g_string_free(browser->status, TRUE);
	g_free(browser->message);
	g_free(browser);
}

static void follow_language(struct browser *browser, const struct snapshot *snapshot)
{
	g_autoptr(Events) events = snapshot_tally(snapshot, &(struct filter_options){ 0 }, 0);
	double least = browser->request.key == BY_FUNCTION ? LANGUAGE_TRAILS_PERCENT : LANGUAGE_LEADS_PERCENT;

	if (events->each->is_wall)
		browser->request.kind = PAGE_WAITS;
	browser->request.key =
		language_percent(events->profile, events->each->tally) >= least ? BY_FUNCTION : BY_SYMBOL;
}

static bool lists_functions(const struct browser *browser)
{
	return ranking_keys[browser->request.key].facts & FACT_SYMBOL;
}

void browser_show(struct browser *browser, struct snapshot *snapshot)
{
	struct snapshot **slot = browser->paused ? &browser->waiting : &browser->snapshot;

	g_clear_pointer(slot, snapshot_destroy);
	*slot = snapshot;
	if (browser->follows_language)
		follow_language(browser, snapshot);
	browser->page_is_stale |= !browser->paused;
}

static const struct subject *subject_at(const struct browser *browser, size_t index)
{
	const GArray *subjects = browser->page.subjects;

	return index < subjects->len ? &g_array_index(subjects, struct subject, index) : NULL;
}

static void renew_page(struct browser *browser)
{
	if (!browser->page_is_stale)
		return;
	browser->page_is_stale = false;
	page_deinit(&browser->page);
	page_init(&browser->page, browser->snapshot, &browser->request);

	const struct subject *selected = subject_at(browser, browser->in_table.cursor);

	if (selected && subject_equal(selected, &browser->followed))
		return;
	for (size_t i = 0; subject_at(browser, i); i++) {
		if (subject_equal(subject_at(browser, i), &browser->followed)) {
			browser->in_table.cursor = i;
			return;
		}
	}
}

G_GNUC_PRINTF(2, 3) static void say(struct browser *browser, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *message = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	g_free(browser->message);
	browser->message = text_escaped(message);
}

static struct position *position_of(struct browser *browser)
{
	return browser->request.kind == PAGE_TABLE ? &browser->in_table : &browser->in_text;
}

static void open_page(struct browser *browser, enum page_kind kind)
{
	browser->request.kind = kind;
	browser->in_text = (struct position){ 0 };
	browser->page_is_stale = true;
}

static void open_table(struct browser *browser, enum ranking_key key)
{
	open_page(browser, PAGE_TABLE);
	browser->request.key = key;
	browser->in_table = (struct position){ 0 };
	subject_clear(&browser->followed);
}

/* Opens a page about the selected row of a table or, from a page about a symbol, about that symbol. */
static void open_symbol(struct browser *browser, enum page_kind kind)
{
	enum page_kind from = browser->request.kind;
	const struct subject *selected = subject_at(browser, browser->in_table.cursor);

	if (from == PAGE_HELP || from == PAGE_WAITS ||
	    (from == PAGE_TABLE && (!selected || !lists_functions(browser)))) {
		say(browser, "Select a symbol first: s lists them.");
		return;
	}
	if (selected) {
		subject_assign(&browser->request.symbol, selected);
		subject_assign(&browser->followed, selected);
	}
	open_page(browser, kind);
}

static void enter(struct browser *browser)
{
	struct page_request *request = &browser->request;
	const struct subject *selected = subject_at(browser, browser->in_table.cursor);

	if (selected && lists_functions(browser)) {
		open_symbol(browser, PAGE_CALLERS);
	} else if (selected && !subject_is_scope(selected, request->key)) {
		say(browser, "Select a row that has a name.");
	} else if (selected) {
		subject_assign(&request->scope, selected);
		request->scope_key = request->key;
		g_string_truncate(request->filter, 0);
		open_table(browser, BY_SYMBOL);
	}
}

static void go_back(struct browser *browser)
{
	struct page_request *request = &browser->request;

	if (request->kind != PAGE_TABLE) {
		open_page(browser, PAGE_TABLE);
	} else if (request->filter->len) {
		g_string_truncate(request->filter, 0);
		browser->page_is_stale = true;
	} else if (request->scope.name) {
		open_table(browser, request->scope_key);
		subject_assign(&browser->followed, &request->scope);
		subject_clear(&request->scope);
	}
}

static void move(struct browser *browser, ptrdiff_t lines)
{
	struct position *position = position_of(browser);
	ptrdiff_t last = (ptrdiff_t)(browser->page.count - browser->page.fixed) - 1;

	if (browser->request.kind != PAGE_TABLE) {
		position->first = MAX(0, MIN((ptrdiff_t)position->first + lines, last));
		return;
	}
	position->cursor = MAX(0, MIN((ptrdiff_t)position->cursor + lines, last));
	if (position->cursor)
		subject_assign(&browser->followed, subject_at(browser, position->cursor));
	else
		subject_clear(&browser->followed);
}

static void navigate(struct browser *browser, uint32_t key)
{
	struct position *position = position_of(browser);
	ptrdiff_t page = MAX(browser->body_rows, 1);

	if (key == PRESS_UP || key == 'k')
		move(browser, -1);
	else if (key == PRESS_DOWN || key == 'j')
		move(browser, 1);
	else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN)
		move(browser, key == PRESS_PAGE_UP ? -page : page);
	else if (key == PRESS_HOME || key == PRESS_END)
		move(browser, key == PRESS_HOME ? -INT32_MAX : INT32_MAX);
	else if (key == PRESS_LEFT)
		position->skip -= MIN(position->skip, SCROLL_COLUMNS);
	else if (key == PRESS_RIGHT)
		position->skip += SCROLL_COLUMNS;
	else
		say(browser, "That key does nothing. ? lists the keys, and q quits.");
}

static void type(struct browser *browser, uint32_t key)
{
	GString *filter = browser->request.filter;

	browser->typing = key != PRESS_ENTER && key != PRESS_ESCAPE;
	if (key == PRESS_ESCAPE)
		g_string_truncate(filter, 0);
	else if (key == PRESS_BACKSPACE && filter->len)
		g_string_truncate(filter, g_utf8_prev_char(filter->str + filter->len) - filter->str);
	else if (key < PRESS_UP && g_unichar_isprint(key) && filter->len < MAX_FILTER_BYTES)
		g_string_append_unichar(filter, key);
	open_table(browser, browser->request.key);
}

static void toggle_pause(struct browser *browser)
{
	browser->paused = !browser->paused;
	if (browser->waiting)
		browser_show(browser, g_steal_pointer(&browser->waiting));
}

static void next_event(struct browser *browser)
{
	profile_id end = browser->snapshot ? profile_event_end(browser->snapshot->profile) : 0;

	if (end <= 2) {
		say(browser, "There is only one event. Start top with -e to sample more.");
		return;
	}
	browser->request.event = (browser->request.event + 1) % end;
	browser->page_is_stale = true;
}

static void save(struct browser *browser)
{
	g_autoptr(GError) error = NULL;

	if (!browser->snapshot)
		say(browser, "There is nothing to save before the first refresh.");
	else if (snapshot_save(browser->snapshot, browser->save_path, &error))
		say(browser, "Saved %s, for sysprof report.", browser->save_path);
	else
		say(browser, "Not saved: %s", error->message);
}

static void act(struct browser *browser, uint32_t key)
{
	for (size_t i = 0; i < table_key_count; i++) {
		if (key == (uint32_t)table_keys[i].press) {
			open_table(browser, table_keys[i].key);
			return;
		}
	}
	switch (key) {
	case 'c':
	case 'd':
	case 'a':
		open_symbol(browser, key == 'c' ? PAGE_CALLERS : key == 'd' ? PAGE_CALLEES : PAGE_ANNOTATION);
		break;
	case 'W':
		open_page(browser, PAGE_WAITS);
		break;
	case '?':
	case 'h':
		open_page(browser, browser->request.kind == PAGE_HELP ? PAGE_TABLE : PAGE_HELP);
		break;
	case '/':
		browser->typing = true;
		open_table(browser, browser->request.key);
		break;
	case PRESS_ENTER:
		enter(browser);
		break;
	case PRESS_ESCAPE:
	case PRESS_BACKSPACE:
		go_back(browser);
		break;
	case ' ':
		toggle_pause(browser);
		break;
	case 'e':
		next_event(browser);
		break;
	case 'w':
		save(browser);
		break;
	default:
		navigate(browser, key);
	}
}

bool browser_press(struct browser *browser, uint32_t key)
{
	g_clear_pointer(&browser->message, g_free);
	browser->follows_language = false;
	renew_page(browser);
	if (browser->typing)
		type(browser, key);
	else if (key == 'q')
		return false;
	else
		act(browser, key);
	return true;
}

static const char *keys_of(enum page_kind kind)
{
	if (kind == PAGE_WAITS)
		return "? help  q quit  s symbols  W back to waits  Space pause  w save";
	return kind == PAGE_TABLE ? "? help  q quit  f/s/l/p/t view  Enter open  a annotate  / filter  w save"
				  : "? help  q quit  Esc back  c callers  d callees  a annotate  Space pause";
}

static const char *status_of(struct browser *browser)
{
	const struct page_request *request = &browser->request;
	g_autofree char *filter = text_escaped(request->filter->str);
	g_autofree char *scope = text_escaped(request->scope.name ?: "");
	int scope_length = request->scope_key == BY_CONTAINER ? CONTAINER_ID_SHOWN : INT_MAX;
	GString *status = g_string_assign(browser->status, browser->paused ? "[paused] " : "");

	if (browser->typing) {
		g_string_append_printf(status, "Filter: %s_", filter);
		return status->str;
	}
	if (*scope)
		g_string_append_printf(status, "[in %.*s] ", scope_length, scope);
	if (*filter && request->kind == PAGE_TABLE)
		g_string_append_printf(status, "[/%s] ", filter);
	g_string_append(status, browser->message ?: keys_of(request->kind));
	return status->str;
}

/* Keeps the cursor on the screen, and the screen full. */
static void scroll(struct position *position, bool has_cursor, size_t lines, size_t rows)
{
	position->first = MIN(position->first, lines - MIN(lines, rows));
	if (!has_cursor || !rows)
		return;
	position->cursor = MIN(position->cursor, lines - 1);
	position->first = MIN(position->first, position->cursor);
	if (position->cursor >= position->first + rows)
		position->first = position->cursor + 1 - rows;
}

void browser_lay_out(struct browser *browser, struct screen_size size, struct screen_line *lines)
{
	const struct top_page *page = &browser->page;
	struct position *position = position_of(browser);
	size_t rows = size.rows;

	browser->page_is_stale |= size.columns != browser->request.columns;
	browser->request.columns = size.columns;
	renew_page(browser);
	if (rows > 1)
		lines[--rows] = (struct screen_line){ status_of(browser), 0, LOOK_STATUS };
	if (page->hint && browser->shows_hints &&
	    (browser->request.kind == PAGE_TABLE || browser->request.kind == PAGE_WAITS) &&
	    rows > page->fixed + 2 * LEAST_BODY_ROWS)
		lines[--rows] = (struct screen_line){ page->hint, position->skip, LOOK_PLAIN };

	size_t fixed = MIN(page->fixed, page->count > page->fixed ? rows - MIN(rows, LEAST_BODY_ROWS) : rows);

	browser->body_rows = rows - fixed;
	scroll(position, page->subjects->len, page->count - page->fixed, browser->body_rows);
	for (size_t row = 0; row < fixed; row++)
		lines[row] = (struct screen_line){ page->lines[row], position->skip, LOOK_TITLE };
	for (size_t row = fixed, index = position->first; row < rows; row++, index++) {
		bool selected = page->subjects->len && index == position->cursor;

		lines[row] = (struct screen_line){ page->fixed + index < page->count
							   ? page->lines[page->fixed + index]
							   : "",
						   position->skip, selected ? LOOK_SELECTED : LOOK_PLAIN };
	}
}
