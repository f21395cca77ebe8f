/*
 * What became of each part of a recording that was sent to a server. A server that counts whatever it is sent
 * must get each part once, across failures and kills, so a part is written down here before its last byte
 * leaves, and again when its answer has come.
 *
 * A ledger is a text file that only grows. Each line is "STATE KEY TICKS SECONDS", and the last line of a key
 * holds. Any thread may use it. Another process that opens the same file waits until it is closed.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum part_state {
	PART_UNKNOWN,    /* it has no line */
	PART_UNANSWERED, /* the server may have it */
	PART_FAILED,     /* the answer was an error that can, rarely, follow a success */
	PART_DECLINED,   /* the server does not have it */
	PART_TAKEN,
	PART_STATES
};

struct ledger_entry {
	enum part_state state;
	uint64_t ticks;
	int64_t time_s; /* when it was written, by the wall clock */
};

typedef struct ledger Ledger;

/*
 * Opens or makes @folder/@backend/@name. The parent of @folder must exist; below it, no link is followed.
 * If @folder is NULL or nothing can be made there, it succeeds with a ledger that has gaps and keeps nothing.
 */
struct ledger *ledger_open(const char *folder, const char *backend, const char *name, GError **error);
void ledger_close(struct ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_close)

/* As it was when the ledger was opened. */
struct ledger_entry ledger_find(const struct ledger *ledger, uint64_t key);

/* Whether an earlier delivery may have sent parts that it could not write down. */
bool ledger_has_gaps(const struct ledger *ledger);

/*
 * A line for PART_UNANSWERED is synced before this returns. Other lines are synced with the next such line,
 * or when the ledger is closed.
 */
void ledger_record(struct ledger *ledger, uint64_t key, enum part_state state, uint64_t ticks);

/* Deletes the ledgers in @folder/@backend that have not been opened for @age_s. */
void ledgers_expire(const char *folder, const char *backend, int64_t age_s);
