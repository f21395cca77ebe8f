/*
 * The text that top shows for a snapshot. It is made by the views of `report` and `annotate`, and is all
 * escaped.
 */
#pragma once

#include "cli/terminal/snapshot.h"
#include "io/context.h"
#include "read/analysis/ranking.h"

enum page_kind {
	PAGE_TABLE,
	PAGE_CALLERS,
	PAGE_CALLEES,
	PAGE_ANNOTATION,
	PAGE_WAITS,
	PAGE_HELP,
};

/* A row of the table, in terms that hold from one snapshot to the next. Strings are not yet escaped. */
struct subject {
	char *name; /* NULL for none */
	char *library;
	uint32_t pid;
	uint64_t start;
	char *script; /* its path, or NULL */
	uint32_t tid;
};

void subject_clear(struct subject *subject);
void subject_assign(struct subject *subject, const struct subject *from);
bool subject_equal(const struct subject *a, const struct subject *b);

/* Whether pages can be narrowed to @subject, a row of the table by @key. */
bool subject_is_scope(const struct subject *subject, enum ranking_key key);

struct page_request {
	enum page_kind kind;
	enum ranking_key key;
	profile_id event; /* or 0 for all */
	/* The row to whose ticks all pages are narrowed, and the key of the table that it is from. */
	struct subject scope;
	enum ranking_key scope_key;
	/* The symbol of a page that is about one. */
	struct subject symbol;
	/* The table's rows must hold this text, in either case. */
	GString *filter;
	size_t columns;
	const GPtrArray *debug_directories; /* may be NULL */
	struct io_context *io;
};

struct top_page {
	char **lines;
	size_t count;
	size_t fixed;     /* the first lines, which do not scroll */
	GArray *subjects; /* of a table: one for each line after those */
	char *hint;       /* the first, or NULL */
};

/* @snapshot may be NULL. */
void page_init(struct top_page *page, const struct snapshot *snapshot, const struct page_request *request);
void page_deinit(struct top_page *page);
