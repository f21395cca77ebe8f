/*
 * Checks a JVM's perf map against its code cache, for a JVM whose frames sysprof does not read.
 *
 * `jcmd Compiler.perfmap` lists the code that is there at one moment, but the JVM frees code and reuses its
 * addresses. So each tick is matched with the blob that held its address, its occupant, and a line of the map
 * names the tick only if it names that occupant. This needs only a few of the JVM's structures, which all
 * releases and architectures share. Nothing that is read here gets into a recording. One thread a JVM.
 */
#pragma once

#include "collect/runtime/hotspot/blob.h"

struct occupant {
	struct address_range extent;
	/* Of a compiled method: each is NULL for a stub, or if it could not be read. */
	char *class_name, *method_name, *parameters;
	/* Of a stub, or NULL. */
	char *stub_name;

	/* The rest is private. */
	uint64_t identity[2];
	/* It is known to have been there between these times. */
	uint64_t since, until;
};

struct occupant *occupant_ref(struct occupant *occupant);
/* Accepts NULL. */
void occupant_unref(struct occupant *occupant);

/* Whether a map's entry describes it, in the spelling of jcmd or of the usual JVMTI agents. */
bool occupant_is_listed_as(const struct occupant *occupant, struct address_range range, const char *name);

/* @libjvm is loaded at @bias in process @pid. NULL if it is no HotSpot. */
struct occupants *occupants_create(struct io_context *io, uint32_t pid, struct binary *mapped, uint64_t bias);
void occupants_destroy(struct occupants *occupants);

/* Call it now and then, also between ticks: it learns since when the JVM has freed no code. */
void occupants_poll(struct occupants *occupants, uint64_t time);

enum occupancy {
	OCCUPANT_FOUND,
	/* The JVM could not be read in time, or may have replaced the code since the tick. */
	OCCUPANT_IN_DOUBT,
	OUTSIDE_CODE_CACHE,
	/* The JVM does not describe its code cache, or not truly. */
	CODE_CACHE_UNKNOWN,
};

/* What held @address at @time. *@found lasts until the next call, unless a reference is taken. */
enum occupancy occupants_find(struct occupants *occupants, uint64_t address, uint64_t time,
			      struct occupant **found);
