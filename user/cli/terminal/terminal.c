#include "cli/terminal/terminal.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <signal.h>
#include <unistd.h>
#include <wchar.h>

#include "base/error.h"

#define ESCAPE_WAIT_MS 50
#define CONTROL(letter) ((letter) - 'A' + 1)

struct terminal {
	SCREEN *screen;
	bool colour;
};

static volatile sig_atomic_t suspend_wanted;

static void ask_to_suspend(int signal G_GNUC_UNUSED)
{
	suspend_wanted = true;
}

/*
 * ncurses would handle Ctrl-Z, but it ignores the signal while it draws. The rest of the job would then stop,
 * and the screen would stay. It leaves a signal alone that has a handler already.
 */
static void catch_suspend(void)
{
	if (signal(SIGTSTP, ask_to_suspend) == SIG_IGN)
		signal(SIGTSTP, SIG_IGN);
}

/* The next refresh takes the screen back. */
static void suspend(void)
{
	endwin();
	signal(SIGTSTP, SIG_DFL);
	suspend_wanted = false;
	raise(SIGTSTP);
	catch_suspend();
}

bool terminal_is_usable(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

struct terminal *terminal_open(bool colour, GError **error)
{
	catch_suspend();

	SCREEN *screen = newterm(NULL, stdout, stdin);

	if (!screen) {
		fail(error,
		     "the terminal type '%s' is unknown here. Run it with TERM=xterm, or through a pipe",
		     g_getenv("TERM") ?: "");
		return NULL;
	}

	struct terminal *terminal = g_new(struct terminal, 1);

	*terminal = (struct terminal){ screen, colour };
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_WAIT_MS);
	return terminal;
}

void terminal_close(struct terminal *terminal)
{
	endwin();
	delscreen(terminal->screen);
	signal(SIGTSTP, SIG_DFL);
	g_free(terminal);
}

/* Returns 0 for a key that means nothing to the browser. */
static uint32_t translate(bool is_function_key, wint_t code)
{
	static const struct {
		bool is_function_key;
		wint_t code;
		uint32_t key;
	} special[] = {
		{ true, KEY_UP, PRESS_UP },         { true, KEY_DOWN, PRESS_DOWN },
		{ true, KEY_LEFT, PRESS_LEFT },     { true, KEY_RIGHT, PRESS_RIGHT },
		{ true, KEY_PPAGE, PRESS_PAGE_UP }, { true, KEY_NPAGE, PRESS_PAGE_DOWN },
		{ true, KEY_HOME, PRESS_HOME },     { true, KEY_END, PRESS_END },
		{ true, KEY_ENTER, PRESS_ENTER },   { true, KEY_BACKSPACE, PRESS_BACKSPACE },
		{ false, '\n', PRESS_ENTER },       { false, '\b', PRESS_BACKSPACE },
		{ false, 0x7f, PRESS_BACKSPACE },   { false, '\033', PRESS_ESCAPE },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(special); i++) {
		if (special[i].is_function_key == is_function_key && special[i].code == code)
			return special[i].key;
	}
	return is_function_key ? 0 : code;
}

bool terminal_read_key(uint32_t *key)
{
	wint_t code;

	for (int kind; (kind = wget_wch(stdscr, &code)) != ERR;) {
		*key = translate(kind == KEY_CODE_YES, code);
		if (*key == CONTROL('L'))
			clearok(curscr, TRUE);
		else if (*key)
			return true;
	}
	return false;
}

static void draw_line(const struct terminal *terminal, int row, const struct screen_line *line)
{
	static const attr_t looks[] = {
		[LOOK_TITLE] = A_BOLD, [LOOK_SELECTED] = A_REVERSE, [LOOK_STATUS] = A_REVERSE
	};
	size_t column = 0, end = line->skip + COLS;

	wattrset(stdscr, terminal->colour ? looks[line->look] : A_NORMAL);
	wmove(stdscr, row, 0);
	for (int i = 0; line->look >= LOOK_SELECTED && i < COLS; i++)
		waddch(stdscr, ' ');
	for (const char *at = line->text; *at && column < end; at = g_utf8_next_char(at)) {
		wchar_t character = (wchar_t)g_utf8_get_char(at);

		if (wcwidth(character) < 0)
			character = L'?';

		size_t width = wcwidth(character);

		if (column >= line->skip && column + width <= end)
			mvwaddnwstr(stdscr, row, (int)(column - line->skip), &character, 1);
		column += width;
	}
	if (line->look == LOOK_SELECTED && (!line->skip || !terminal->colour))
		mvwaddch(stdscr, row, 0, '>');
}

void terminal_draw(struct terminal *terminal, struct browser *browser)
{
	if (suspend_wanted)
		suspend();

	g_autofree struct screen_line *lines = g_new(struct screen_line, LINES);

	browser_lay_out(browser, (struct screen_size){ LINES, COLS }, lines);
	werase(stdscr);
	for (int row = 0; row < LINES; row++)
		draw_line(terminal, row, &lines[row]);
	wrefresh(stdscr);
}
