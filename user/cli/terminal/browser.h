/* What top's keys do, and what is then on the screen. It knows nothing of terminals. */
#pragma once

#include "cli/terminal/pages.h"

/* Keys are Unicode characters, or these. */
enum {
	PRESS_UP = 0x110000,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_ENTER,
	PRESS_BACKSPACE,
	PRESS_ESCAPE,
};

/* The tables that top has, and the key that opens each. */
extern const struct table_key {
	char press;
	enum ranking_key key;
} table_keys[];
extern const size_t table_key_count;

struct screen_size {
	size_t rows;
	size_t columns;
};

/* One row of the screen. */
struct screen_line {
	const char *text; /* escaped, and of any width */
	size_t skip;      /* columns that are scrolled out of sight */
	enum {
		LOOK_PLAIN,
		LOOK_TITLE,
		LOOK_SELECTED,
		LOOK_STATUS,
	} look;
};

typedef struct browser Browser;

/* What these point to must outlive the browser. */
struct browser_options {
	enum ranking_key key;
	const char *save_path;
	const GPtrArray *debug_directories; /* may be NULL */
	bool shows_hints;
	struct io_context *io; /* for finding code and source */
	/* Until a key is pressed, the table is by function whenever a language has most of the ticks, and a
	 * wall clock shows its waits. */
	bool follows_language;
};

struct browser *browser_create(struct browser_options options);
void browser_destroy(struct browser *browser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Browser, browser_destroy)

/* Takes @snapshot. During a pause it waits. */
void browser_show(struct browser *browser, struct snapshot *snapshot);

/* Returns false to quit. */
bool browser_press(struct browser *browser, uint32_t key);

/* Fills @lines, which has one for each row. Their texts last until the next call of any of these. */
void browser_lay_out(struct browser *browser, struct screen_size size, struct screen_line *lines);
