/* Demangles symbols with libiberty, within limits of space and time, since anyone can craft one. */
#pragma once

/*
 * The readable form of a C++ or Rust symbol, without parameters or hashes, to be freed. Any other name, and
 * one that takes unreasonable space or time, comes back as it is. It uses SIGVTALRM.
 */
char *demangle(const char *symbol);

/* The same with parameters and hashes, but NULL where demangle() would give the symbol back. */
char *demangle_fully(const char *symbol);
