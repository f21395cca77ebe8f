/*
 * Reads Java methods from a JVM, by the address of HotSpot's Method object: their names, lines and bytecode.
 *
 * A method is cached for as long as the class epoch (see epochs.h) or its fingerprint (see memory.h) shows
 * that the address has not been reused.
 */
#pragma once

#include "collect/runtime/hotspot/jvm.h"

struct method {
	/* GRefStrings. @file may be NULL. */
	char *name;
	char *full_name;
	char *file;
	/* Where its bytecode is in the process. A native method has none. */
	uint64_t code_address;
	uint32_t code_size;

	/* The rest is private. */
	uint64_t epoch;
	/* Its class is never unloaded. */
	bool is_permanent;
	uint64_t checked_at;
	/* Before this time, an old version of a redefined method may have had its address. */
	uint64_t since;
	/* The JVM's count of redefinitions when it was last checked. */
	uint64_t redefinitions;
	struct fingerprint fingerprint;
	/* The bytecode, and then the table of lines. */
	uint8_t *bytes;
	uint32_t table_size;
	uint8_t *marks;
	struct runtime_function *interpreted;
	GHashTable *frame_infos;
};

void methods_init(struct jvm *jvm);

/* The method that was at @address at the tick, or NULL if that is in doubt. It lasts until the tick ends. */
struct method *method_at(struct jvm *jvm, uint64_t address);

/* Like method_at(), but stricter: no compiled code keeps an interpreted frame's method from being freed. */
struct method *interpreted_method_at(struct jvm *jvm, uint64_t address);

/* A method's class and names. @parameters is set only if all of them could be read. */
typedef struct declaration {
	uint64_t pool, holder;
	char *internal_class, *name, *parameters;
} Declaration;

void declaration_clear(struct declaration *declaration);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Declaration, declaration_clear)

/* Fills the empty @found from whatever method is at @address now. */
void method_read_declaration(struct jvm *jvm, uint64_t address, struct declaration *found);

/* The address of one of the classes that the JVM loads at its start, by its internal name; or 0. */
uint64_t known_class(struct jvm *jvm, const char *name);

/* Whether @klass has run its static initialiser, which it does before its first use. */
bool class_is_initialised(struct jvm *jvm, uint64_t klass);

/* The line of the bytecode at @index, or 0. */
uint32_t method_line(const struct jvm *jvm, const struct method *method, uint32_t index);

/* Values for @running: the instruction at @index is running, or none is. */
#define BYTECODE_AT_INDEX 256
#define NO_BYTECODE 257

/*
 * Describes an interpreted frame whose bytecode pointer is at @index. That pointer advances before an
 * instruction has ended, so @running gives the bytecode whose template the interpreter is in. The method owns
 * the result.
 */
struct frame_info *method_frame_info(struct jvm *jvm, struct method *method, uint32_t index,
				     uint32_t running);
