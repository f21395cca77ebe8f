/*
 * A spelling of a recording's rows in which any bytes are valid, so that a change to one gets as far as the
 * views. A row is its kind and a varint for each column; an id is taken modulo the size of its table.
 */
#pragma once

#include "fuzz/support/fuzz.h"
#include "profile/format/format.h"

/* Appends a record for each row. */
void loose_rows_to_records(struct cursor rows, GString *records);

/* @row is the struct of its kind, or for a string the text. */
void loose_row_put(GByteArray *rows, enum record_kind kind, const void *row);

/* Everything but its samples. */
void loose_rows_put_profile(GByteArray *rows, const struct profile *profile);
