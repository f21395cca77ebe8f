/*
 * What the tests of interpreted languages share. Each language has a script of scenes, which is run as
 *
 *     INTERPRETER OPTIONS SCRIPT SCENE MILLISECONDS [nonstop]
 *
 * The script gets ready, stops itself with SIGSTOP, and once continued runs the scene for that much CPU time.
 * Then it exits, or stops itself again, which keeps its interpreter's tear-down out of the recording. With
 * "nonstop" it never stops. Every script has a scene called "chain", which guests run too, so that one should
 * need little of the language's library.
 */
#pragma once

#include "generated.h"

/* In a chain: any native frames, and those followed by a function of the language. */
#define NATIVE_FRAMES "(;[^;]*[^];])*"
#define IN_LANGUAGE(name) NATIVE_FRAMES ";" JIT(name)

/* A chain that has its root and the language's frames, and has no unnamed frame and none called @unread. */
#define WHOLE_WITH_LANGUAGE(unread) "(?!.*\\[unknown\\]|.*;(" unread ")(;|$))(_start|" THREAD ");.*_\\[j\\].*"

struct language {
	/* The environment variable that may name an interpreter, and the one to use if it does not. */
	const char *variable;
	const char *interpreter;
	const char *options;
	/* The script's name in tests/workloads. */
	const char *scenes;
	/* Where the scene "chain" spends its time, and all its calls: see assert_exact(). */
	const char *chain;
	const char *calls;
	/* A pattern for a frame that is seen only where the language's own frames are missing. */
	const char *unread;
	/* Stacks are read with their inlined frames. */
	bool inlined;
};

/* The interpreter's path. If there is a file PATH.env, its variables are set until the test ends. */
const char *interpreter_of(const struct language *language);

const char *scene_command(const struct language *language, const char *scene);

/* Attaches to a child that has stopped itself, and records it until it ends or next stops. */
const struct stacks *record_stopped(const struct language *language, struct child *child,
				    const char *options);
const struct stacks *record_scene_of(const struct language *language, const char *scene, const char *options);

/*
 * @calls is a regular expression for every path that the program can take through its own functions: their
 * names without the _[j] marks, outermost first, joined by semicolons. A stack is true if its language's
 * frames are the start of such a path. Frames under [truncated] or [unknown] may be from any part of one.
 */
void assert_no_false_frame(const struct stacks *stacks, const char *calls);

/* At least 97% of the ticks are @chain, and none has a false frame. */
void assert_exact(const struct stacks *stacks, const char *chain, const char *calls);

/* At least 95% of a real program's ticks are @chain. */
void assert_mostly_whole(const struct stacks *stacks, const char *chain);

/* Tests of the scene "chain" that suit every language. The state of each is its struct language. */
void known_chain(void **state);
void known_chain_from_copies(void **state);
void in_a_container(void **state);
void under_the_agent(void **state);
void short_scripts(void **state);

#define NAMED_LANGUAGE_CASE(title, test, language)                                                           \
	{                                                                                                    \
		.name = (title), .test_func = (test), .initial_state = (void *)&(language)                   \
	}
#define LANGUAGE_CASE(test, language) NAMED_LANGUAGE_CASE(#test, test, language)
#define LANGUAGE_CASES(language)                                                                             \
	LANGUAGE_CASE(known_chain, language),                                                                \
		NAMED_LANGUAGE_CASE("known_chain/copy", known_chain_from_copies, language),                  \
		LANGUAGE_CASE(in_a_container, language), LANGUAGE_CASE(under_the_agent, language),           \
		LANGUAGE_CASE(short_scripts, language)

/* Records a false interpreter, whose function @loop calls hot(). It must keep native frames, with @hint. */
void assert_stand_in_is_unread(const char *command, const char *loop, const char *hint);
