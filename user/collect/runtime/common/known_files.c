#include "collect/runtime/common/known_files.h"

#include "binary/dynamic.h"

#define MAX_KEPT_BUILDS 64

struct known_files {
	/* By binary_identity(). */
	GHashTable *builds;
	file_lister *list;
	void *context;
};

struct known_files *known_files_create(file_lister *list, void *context)
{
	struct known_files *known = g_new(struct known_files, 1);

	*known = (struct known_files){ g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							     (GDestroyNotify)walked_build_unref),
				       list, context };
	return known;
}

void known_files_destroy(struct known_files *known)
{
	g_hash_table_unref(known->builds);
	g_free(known);
}

struct walked_build *known_files_read(struct known_files *known, const struct walked_class *class,
				      const struct binary *file)
{
	g_autofree char *identity = known ? binary_identity(file) : NULL;
	struct walked_build *build = known ? g_hash_table_lookup(known->builds, identity) : NULL;

	if (build)
		return g_rc_box_acquire(build);
	build = walked_build_read(class, file);
	if (known && binary_is_intact(file)) {
		if (g_hash_table_size(known->builds) >= MAX_KEPT_BUILDS)
			g_hash_table_remove_all(known->builds);
		g_hash_table_insert(known->builds, g_steal_pointer(&identity), g_rc_box_acquire(build));
	}
	return build;
}

/* The kernel takes the last segment for the data. */
static uint64_t key_of_program(const struct binary *program)
{
	struct code_range code = code_range_of(program);
	uint64_t start_data = 0, end_data = 0;

	for (size_t i = 0; i < program->segment_count; i++) {
		start_data = MAX(start_data, program->segments[i].address);
		end_data = MAX(end_data, program->segments[i].address + program->segments[i].size);
	}
	return program_key(code.start, code.start + code.size, start_data, end_data);
}

uint64_t known_files_add(struct known_files *known, uint32_t walker, const struct walked_build *build,
			 const struct binary *file, const struct binary *program)
{
	struct known_file entry = { .settings.walker = walker, .check = build->check };

	walked_build_configure(build, 0, &entry.settings);
	if (file == program)
		return known->list(known->context, key_of_program(program), &entry);

	struct known_file host = { .settings.text_start = code_range_of(program).start,
				   .debug_slot = dynamic_value_address(program, DT_DEBUG) };

	if (!host.debug_slot)
		return 0;

	uint64_t file_since = known->list(known->context, library_key(file->dynamic_address), &entry);
	uint64_t host_since = known->list(known->context, key_of_program(program), &host);

	return file_since && host_since ? MAX(file_since, host_since) : 0;
}
