/*
 * Pairs the functions of scripts across the two sides of a diff, where a name is not enough. A file's folder
 * changes with each checkout, and a function's line with each edit above it, so neither can simply be
 * compared. What is sure is paired. If both sides then have some left over, those count as one, since a
 * function that was paired wrongly would seem to come or go.
 */
#pragma once

#include "read/analysis/diff/match.h"

struct namesake {
	/* Functions are paired only within a family of libraries, and by name. */
	const void *family;
	const char *name;
	const char *path;
	uint64_t start;
	enum diff_side side;
	uint32_t symbol;
	/* The results: numbers that are equal for the same file, and for the same function. */
	uint32_t file;
	uint32_t function;
};

/* It reorders @all, which holds struct namesake. */
void namesakes_pair(GArray *all);
