/*
 * Which language a frame is in, and what part it plays: the program's own code, or plumbing of some kind.
 *
 * A recording stores neither. Both are worked out from what every recording and the store do have: the names
 * of functions, the names and paths of libraries, and which interpreter a script's frames stand under. So the
 * answers are for choosing what to show first. They never change a count.
 *
 * A view that has a symbol index asks that, with symbol_index_class(), which remembers its answers.
 */
#pragma once

#include "profile/profile.h"

enum language {
	/* Native and kernel code, a runtime's stubs, and generated code that has no name. */
	LANGUAGE_NONE,
	LANGUAGE_PYTHON,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_JAVA,
	LANGUAGE_PHP,
	LANGUAGE_RUBY,
	LANGUAGE_PERL,
	LANGUAGE_WEBASSEMBLY,
	/* A named function of some other runtime, as from a perf map or from folded stacks. */
	LANGUAGE_OTHER,
	LANGUAGE_COUNT
};

/* From the most to the least likely to be what the reader of a profile can change. */
enum frame_role {
	/* Whatever is none of the others. */
	ROLE_OWN,
	/* An installed dependency: site-packages, node_modules, a gem, a shared library of the system. */
	ROLE_PACKAGE,
	/* A language's standard library and built-in functions, the C library, and Go's runtime. */
	ROLE_STANDARD,
	/* The native code and the stubs of an interpreter or a virtual machine. */
	ROLE_INTERPRETER,
	/* What starts a process, a thread or a script, such as _start or threading's bootstrap. */
	ROLE_START_UP,
	ROLE_KERNEL,
	/* Code that is in no known function, and the mark of a truncated stack. */
	ROLE_UNKNOWN,
};

struct frame_class {
	enum language language;
	enum frame_role role;
	/* It has a language, but is part of the runtime and has no source: preg_match, or Array#each. */
	bool is_builtin;
};

/* Whether it is neither the program's own code nor that of a package. */
static inline bool frame_is_plumbing(struct frame_class class)
{
	return class.role > ROLE_PACKAGE;
}

/* "Python" or "JavaScript". It is "JIT" for LANGUAGE_OTHER, and NULL for LANGUAGE_NONE. */
const char *language_name(enum language language);

/* From a bit for each language: "Python", "Python, Java and PHP", "script" for more, or "". To be freed. */
char *languages_join(unsigned int set);

typedef struct languages Languages;

/* @profile must not change while the result lives. */
struct languages *languages_create(const struct profile *profile);
void languages_destroy(struct languages *languages);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Languages, languages_destroy)

/* The class of a function as compiled. */
struct frame_class languages_of_function(const struct languages *languages, profile_id function);

/* What a frame is classed by. An inlined function has the library of the one that it is inlined in. */
struct frame_names {
	profile_id library;
	profile_id name;   /* string */
	profile_id script; /* string: its source file, if it is a script's function. See scripts.h */
	bool has_bounds;   /* matters only for native code with no name */
};

struct frame_class languages_of_frame(const struct languages *languages, struct frame_names frame);

/* The language of a script, or the one that a native library interprets, such as libpython. */
enum language languages_of_library(const struct languages *languages, profile_id library);

/* By stack, and to be freed: the enum language of its innermost frame that has one and is not built in. */
uint8_t *languages_of_stacks(const struct profile *profile);
