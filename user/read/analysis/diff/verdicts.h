/*
 * Which changes are beyond noise. A function costs more only if two things hold: it grew beside the other
 * functions, which a slower machine does not cause, and it grew on the diff's basis, which cheaper neighbours
 * do not cause. The first is tested against the function's own noise. The second also has the noise that is
 * common to a whole run. The chance of a false alarm is divided among the functions and the whole, by
 * Bonferroni's bound, which holds however they depend on each other.
 */
#pragma once

#include "read/analysis/diff/diff.h"

/* Sets the verdict, margin and blur of every row and of the whole. They must have their shares and costs. */
void diff_judge(struct diff *diff);
