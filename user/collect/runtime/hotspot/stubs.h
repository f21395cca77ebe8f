/* The routines that share a blob, such as array copies and checksums. libjvm's symbol table leads to them. */
#pragma once

#include "collect/runtime/hotspot/routine.h"

void stubs_destroy(struct stubs *stubs);

/* NULL if none is known at @address. It lasts as long as the JVM's stubs. */
struct routine *stub_at(struct jvm *jvm, uint64_t address);
