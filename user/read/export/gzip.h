#pragma once

#include <glib.h>

/* Appends @size bytes to @out, compressed as one gzip member. Equal bytes give equal members. */
void gzip_append(GString *out, const void *bytes, size_t size);
