/*
 * Ends the process, with one line and EXIT_FAILURE, once it holds far more memory than a real file of its
 * input's size needs. It watches the whole process, so no view has to count for itself.
 */
#pragma once

/* Starts the guard if need be, and raises its limit by what the file at @path may need. */
void memory_guard_admit(const char *path);
void memory_guard_stop(void);
