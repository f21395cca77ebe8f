/*
 * What V8's walker must know of one build. V8 describes much of its heap for debuggers, in exported integers
 * whose names start with v8dbg_, and those survive stripping. The numbers of frame types are not among them,
 * and come from a table of releases.
 */
#pragma once

#include "binary/binary.h"
#include "runtime/v8/objects.h"

/* Returns NULL, or static sentences that say why this build cannot be read. */
const char *v8_layout_read(struct v8_layout *layout, const struct binary *engine);

/* One of those integers, by its whole name; or 0 if it is missing. */
int32_t v8_exported_int(const struct binary *engine, const char *name);
