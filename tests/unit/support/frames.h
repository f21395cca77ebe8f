/* Stacks for a scene, whose frames are in libraries and scripts of any kind. */
#pragma once

#include "unit/support/scene.h"

/*
 * From frames parted by `;`, outermost first. A NAME of "?" is none.
 *
 *	NAME              a function of the scene's own program
 *	NAME@PATH         a native function of that file
 *	k:NAME            a function of the kernel
 *	s:NAME@PATH:LINE  a script's function that starts at that line, which may be left out
 *	j:NAME@LIBRARY    generated code that has no script, as in [java]
 *	i:NAME@PATH       a function from that source file, inlined into the frame before it
 */
profile_id frames_stack(struct scene *scene, const char *frames);

void frames_ticks(struct scene *scene, const char *frames, unsigned int ticks);
