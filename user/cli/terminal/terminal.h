/*
 * The screen and the keyboard, on standard output and input. Resizing, suspending and resuming interrupt a
 * wait of the calling thread, which should then read keys and draw.
 */
#pragma once

#include "cli/terminal/browser.h"

struct terminal;

/* Whether both streams are a terminal that can show a full screen. */
bool terminal_is_usable(void);

/* Without @colour it uses no attribute at all. */
struct terminal *terminal_open(bool colour, GError **error);
/* Leaves the terminal as it was found. */
void terminal_close(struct terminal *terminal);

/* Never blocks. Returns false if no key is waiting. */
bool terminal_read_key(uint32_t *key);

void terminal_draw(struct terminal *terminal, struct browser *browser);
