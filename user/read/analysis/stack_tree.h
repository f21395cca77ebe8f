/* Stacks as one tree, merged from the roots: what every flame graph draws. */
#pragma once

#include "profile/table.h"
#include "profile/tally.h"
#include "read/query/symbol_index.h"

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_JIT,
	FRAME_INLINED,
	FRAME_UNKNOWN,
	FRAME_TRUNCATED,
	/* The root, and the process names under it. They are no functions. */
	FRAME_GROUP,
	FRAME_KIND_COUNT
};

/* As legends spell them. */
extern const char *const frame_kind_names[FRAME_KIND_COUNT];

/* What a box says. Its strings are escaped. */
struct flame_label {
	const char *name;
	const char *library;
	enum frame_kind kind;
};

/* Node 0 is the root, and has label 0. A node's number is higher than its parent's. */
struct flame_node {
	uint32_t parent;
	uint32_t label;
};

#define FLAME_ROOT 0
#define FLAME_TRUNCATED_LABEL 1

typedef struct flame {
	GArray *labels;
	struct table nodes;
	GHashTable *texts;
} Flame;

struct flame *flame_create(void);
void flame_destroy(struct flame *flame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flame, flame_destroy)

/* Copies the strings, which need not be escaped. Returns the new label's number. */
uint32_t flame_add_label(struct flame *flame, const char *name, const char *library, enum frame_kind kind);

/* The child of @parent that has @label. It is added if there is none. */
uint32_t flame_descend(struct flame *flame, uint32_t parent, uint32_t label);

struct flame_node flame_node(const struct flame *flame, uint32_t number);

static inline const struct flame_label *flame_label(const struct flame *flame, uint32_t number)
{
	return &g_array_index(flame->labels, struct flame_label, number);
}

enum frame_kind frame_kind_of_code(enum code_kind kind);

/* Puts one profile's stacks into a flame, under their processes' names. A label is a row of `report`. */
typedef struct flame_builder FlameBuilder;

/* @flame and @profile must outlive it. */
struct flame_builder *flame_builder_create(struct flame *flame, const struct profile *profile,
					   struct naming naming);
void flame_builder_destroy(struct flame_builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FlameBuilder, flame_builder_destroy)

/* The node at which @entry's stack ends. */
uint32_t flame_builder_add(struct flame_builder *builder, const struct tally_entry *entry);

/* The label of a function as compiled. */
uint32_t flame_builder_function(struct flame_builder *builder, profile_id function);
