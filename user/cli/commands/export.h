#pragma once

/* The name of the format that `export` would choose by the extension of @path, or NULL. */
const char *export_format_of(const char *path);
