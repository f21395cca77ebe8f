/* The mapped files that have been opened. All processes that map a file share its entry. */
#pragma once

#include "collect/process/file_finder.h"

struct open_file {
	struct binary *binary;
	/* Never 0, and not reused before 2^28 files have been opened. */
	uint32_t id;
	/* How many mappings refer to it. */
	uint32_t users;
	uint64_t last_used;
	/* What its mappings say of it. The binary's path may be a corrected one. */
	struct file_identity identity;
	GRefString *mapped_path;
	enum file_system_kind file_system;
	/* The unwinder owns these. */
	struct file_rules *rules;
	/* The language runtime that it holds, or NULL; once that has been looked for. */
	const struct runtime_class *runtime;
	bool runtime_known;
	/* It has stalled, and its server is answering again. */
	bool has_recovered;
};

/* Called just before a file is closed. */
typedef void file_closer(struct open_file *file, void *context);

struct file_table {
	struct file_finder finder;
	GPtrArray *files; /* of struct open_file */
	/* The readable files, by device, inode and path. An open file's inode number cannot be reused. */
	GHashTable *by_identity;
	uint32_t last_id;
	size_t max_unused;
	file_closer *on_close;
	void *context;
};

struct file_table *file_table_create(struct io_context *io, file_closer *on_close, void *context);
/* No mapping may be left. */
void file_table_destroy(struct file_table *table);

/* Gives @mapping its file, if that is open already and its identity leaves no doubt. */
void file_table_match(struct file_table *table, struct mapping *mapping);

/* Gives @mapping its file, which may be unreadable; or finds that it holds generated code after all. */
void file_table_open(struct file_table *table, uint32_t pid, uint32_t tid, struct mapping *mapping);

/* Marks the stalled files whose mounts answer again. False if it marked none. */
bool file_table_find_recovered(struct file_table *table);

/* Closes the files that nothing has mapped for a while. */
void file_table_expire(struct file_table *table, uint64_t now);
