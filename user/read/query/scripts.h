/*
 * The scripts of a profile, and their functions, as views must tell them apart.
 *
 * A script is a source file that a language runtime ran, and is known by its path. One of its functions may
 * be in the profile many times: once for each tier, and inlined into functions of any script. All those have
 * the same path, name and start. Short names are often not enough, since a program has many an index.js, and
 * each of them many anonymous functions. So a place adds as much as tells a function from its namesakes.
 */
#pragma once

#include "profile/profile.h"

/* The path and name are strings. The path is 0 for what is no script's function. */
struct script_function {
	profile_id path;
	profile_id name;
	uint64_t start;
};

struct script {
	/* The first library that has its path; or 0 if all its functions were inlined. */
	profile_id library;
	const char *name;
	/* Its name, with as many folders as tell it from other scripts of that name. */
	const char *place;
};

/* @profile must not change while the result lives. */
struct scripts *scripts_create(const struct profile *profile);
void scripts_destroy(struct scripts *scripts);

/* @path must be that of a script function of the profile. The strings last as long as @scripts. */
struct script scripts_at(const struct scripts *scripts, profile_id path);

/* Its script's place or @whole_path; then, if it has a namesake there, its line, and its column if need be.
 */
const char *scripts_place_of(struct scripts *scripts, struct script_function function, bool whole_path);

struct script_function script_function_compiled(const struct profile *profile, profile_id function);
struct script_function script_function_inlined(const struct profile *profile, profile_id line);
