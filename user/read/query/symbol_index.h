/*
 * Decides which frames are the same symbol and which libraries the same build, and what each is called, so
 * that all views agree. The profile must not change while a symbol index of it lives.
 *
 * A function is one symbol whatever its tier, and also where it is inlined. An inlined call has only a name,
 * so it stays a symbol of its own if its library has several functions of that name, or none.
 */
#pragma once

#include "profile/tally.h"
#include "read/query/languages.h"

struct naming {
	bool no_inline;  /* an inlined function's ticks go to the function it was compiled into */
	bool full_names; /* with parameters and hashes */
	bool no_native;  /* a stack with interpreted or generated frames has only those */
	/* With no_native, a runtime's built-in function counts for the script that called it, which has
	 * lines. */
	bool ends_in_scripts;
	/* A stack that has functions of a language has only those, without the built-in ones. */
	bool only_language;
	bool marks_all_inlined; /* a function is another symbol where it is inlined */
};

struct symbol {
	const char *name; /* never empty, and not yet escaped */
	/* As symbol_index_library() gives it. For a script that was only inlined, that of a caller. */
	profile_id library;
	const char *library_name; /* not yet escaped, and "" for TRUNCATED_SYMBOL */
	bool inlined;             /* it stands for inlined calls alone */
	bool has_name;            /* or else @name is an address, or "[unknown]" */
	uint64_t start;    /* tells apart namesakes in a library, such as overloads; 0 if inlined natively */
	profile_id script; /* string: the path of its script, or 0. See scripts.h */
	/* For people: the library's name, and for a script as much more as tells namesakes apart. */
	const char *place;
};

/* It stands for the missing callers of a stack that did not reach its root. */
#define TRUNCATED_SYMBOL 0
#define TRUNCATED_NAME "[truncated]"

typedef struct symbol_index SymbolIndex;

struct symbol_index *symbol_index_create(const struct profile *profile, struct naming naming);
void symbol_index_destroy(struct symbol_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SymbolIndex, symbol_index_destroy)

/*
 * The symbols at a location, or in a whole stack, innermost first. There is at least one. They are numbered
 * densely from 1, as they are met. The array lasts until the next call of either.
 */
const uint32_t *symbol_index_location(struct symbol_index *index, profile_id location, size_t *count);
const uint32_t *symbol_index_stack(struct symbol_index *index, profile_id stack, size_t *count);

/* Whether the symbol at @position of that array is an inlined call. */
bool symbol_index_is_inlined(const struct symbol_index *index, size_t position);

/*
 * For a view that needs locations and not only symbols. The frames of @stack that are shown are @stack
 * itself, and each frame that this returns for the one before, until it returns 0.
 */
profile_id symbol_index_caller(const struct symbol_index *index, profile_id stack, profile_id frame);

/* A stack as every view shows it: outermost frame first, under TRUNCATED_SYMBOL if its root is missing. */
struct call_path {
	const uint32_t *frames; /* innermost first, as stacks are walked. Read them with call_path_at() */
	size_t count;
	size_t depth; /* of the whole path, and at least 1 */
};

/* The path of @entry's symbols. It lasts as long as the array of symbol_index_stack(). */
struct call_path symbol_index_path(struct symbol_index *index, const struct tally_entry *entry);

/* The path of @entry for a view that numbers frames its own way, from 1. It borrows @frames. */
static inline struct call_path call_path_of(const struct tally_entry *entry, const uint32_t *frames,
					    size_t count)
{
	return (struct call_path){ frames, count, count + (entry->stop != STOP_ROOT) };
}

/* The frame that is @level calls below the outermost. */
static inline uint32_t call_path_at(struct call_path path, size_t level)
{
	size_t index = path.depth - 1 - level;

	return index < path.count ? path.frames[index] : TRUNCATED_SYMBOL;
}

/* Adds @entry's cost to @sum once, however often its stack comes by. *@last is the entry added before. */
static inline void cost_add_once(struct cost *sum, const struct tally_entry **last,
				 const struct tally_entry *entry)
{
	if (*last != entry)
		cost_add(sum, entry->cost);
	*last = entry;
}

/* The symbol of a function as compiled. */
uint32_t symbol_index_function(struct symbol_index *index, profile_id id);

/* The symbol of the innermost function at @line of @function, even with no_inline. */
uint32_t symbol_index_innermost(struct symbol_index *index, profile_id function, profile_id line);

struct symbol symbol_index_symbol(const struct symbol_index *index, uint32_t number);

/* Its language and its role. TRUNCATED_SYMBOL has ROLE_UNKNOWN. */
struct frame_class symbol_index_class(struct symbol_index *index, uint32_t number);

/* What a view of a language's functions calls all the stacks that have none. */
#define NO_LANGUAGE_NAME "[native code]"

/* Whether it is one of the functions that only_language keeps. */
static inline bool symbol_index_is_of_language(struct symbol_index *index, uint32_t number)
{
	struct frame_class class = symbol_index_class(index, number);

	return class.language && !class.is_builtin;
}

/* The place of a symbol's library alone, with no line. */
const char *symbol_index_library_place(const struct symbol_index *index, struct symbol symbol);

/* The line at which a script's function begins, or 0. */
static inline uint32_t symbol_line(struct symbol symbol)
{
	return symbol.script ? (uint32_t)symbol.start : 0;
}

/* The first library of the profile that is the same build as @library. */
profile_id symbol_index_library(const struct symbol_index *index, profile_id library);

/* The string, or "[unknown]" for id 0. */
const char *name_or_unknown(const struct profile *profile, profile_id string);

/* The function as compiled of a stack's innermost frame. */
static inline const struct profile_function *leaf_function(const struct profile *profile, profile_id stack)
{
	return profile_function(profile,
				profile_location(profile, profile_stack(profile, stack)->location)->function);
}

static inline const struct profile_library *leaf_library(const struct profile *profile, profile_id stack)
{
	return profile_library(profile, leaf_function(profile, stack)->library);
}

static inline bool stack_has_script(const struct profile *profile, profile_id stack)
{
	while (stack && !library_is_script(leaf_library(profile, stack)))
		stack = profile_stack(profile, stack)->caller;
	return stack;
}
