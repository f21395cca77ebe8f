/* The files that a symbolizer knows, and the sharing of helpers between them. */
#pragma once

#include "symbols/file.h"
#include "symbols/symbolizer.h"

struct files;

/* Starts the helpers' server. @naming must outlive the result. */
struct files *files_create(const struct naming_context *naming);
void files_destroy(struct files *files);

/* Forgets every file, mapped or not. */
void files_clear(struct files *files);
void files_allow_downloads(struct files *files);

/* The file for a binary that some process maps. It lasts until files_forget(). */
struct file *files_get(struct files *files, struct binary *mapped);
void files_forget(struct files *files, struct binary *binary);

/* Takes a file that nothing maps, and sees to its unlined locations. */
void files_adopt(struct files *files, struct file *file);

/* As their namesakes in namer.h. */
void files_poll(struct files *files);
bool files_finish(struct files *files, uint64_t deadline_ns, symbolizer_progress *progress, void *context);
