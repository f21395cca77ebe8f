/*
 * The helper that reads one file's DWARF, and the messages that it exchanges. A question is a run of queries.
 * Their answers come in order, any number of them in a message.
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

/* Takes the next answer from a message, in which its strings stay. A helper is trusted no more than its
 * input. */
bool dwarf_answer_parse(struct cursor *message, struct source_chain *chain);
