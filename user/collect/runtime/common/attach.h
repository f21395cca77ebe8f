/*
 * Finds the runtimes that are to be read. Each file is tested once for what it holds, and a process gets a
 * struct runtime when it first shows a sign of running one. Only then is that runtime's walker loaded.
 */
#pragma once

#include "collect/runtime/common/runtime.h"

/* These two are described in struct runtime_hooks. */
void attach_on_mapping(const struct process_code *code, const struct mapping *mapping);
void attach_before_upload(const struct process_code *code);

/* Begins to read the runtime in @mapping, which may be NULL, if it has a walker. */
void attach_if_walked(const struct process_code *code, const struct mapping *mapping);
