/*
 * The DWARF worker, and the messages that it exchanges. libdw trusts its input and can take gigabytes, so
 * each file's DWARF is read by a sandboxed process of its own. A question is one message, with a run of
 * queries. Their replies come in the same order, any number of them in a message.
 */
#pragma once

#include <glib.h>

#include "base/cursor.h"
#include "io/fork_server.h"
#include "symbols/source.h"

#define DWARF_MAX_QUESTIONS 4096
#define DWARF_MAX_MESSAGE (96 << 10)

/* Its files are the one with the DWARF and, if it needs one, the one that dwz made. */
worker_main dwarf_worker_main;

/* Adds a query to a question. False if that is full, which an empty one never is. */
bool dwarf_question_add(GString *question, const struct source_query *query);

/* Parses the next reply, whose strings stay in @message. It trusts the worker no more than the DWARF. */
bool dwarf_reply_parse(struct cursor *message, struct source_chain *chain);
