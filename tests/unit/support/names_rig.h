/* What the tests of user/symbols share: a scratch folder to build fixtures in, and a symbolizer to question.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
/* It has the same name as the product's, which cmocka's own fail_msg() would then call, and carry on. */
#undef fail
#undef fail_msg
#define fail_msg(format, ...) (print_error("ERROR: " format "\n", ##__VA_ARGS__), _fail(__FILE__, __LINE__))

#include "profile/locator.h"

/* What chain_at() gives for the instruction at "mark" in inlined.c. */
#define WHOLE_CHAIN "leaf inlined.h:13 < middle inlined.h:18 < hot inlined.c:12"

/* A group's setup and teardown. In between the scratch folder is the current one, and $SRC holds the sources.
 */
int scratch_enter(void **state);
int scratch_leave(void **state);

/* A setup that also builds inlined.c twice: full1 and full2, their debug files debugN, and stripped bareN. */
int scratch_enter_with_builds(void **state);

/* Runs a shell command, which must succeed. Its output, like every string here, lasts until the teardown. */
const char *shell(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *keep_string(char *text);

uint64_t symbol_address(const char *path, const char *symbol);
struct binary *open_binary(const char *path);
void assert_contains(const char *text, const char *part);

typedef struct rig {
	struct io_context *io;
	struct profile *profile;
	struct symbolizer *symbolizer;
	struct locator *locator;
} Rig;

struct rig *rig_create(void);
void rig_destroy(struct rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_destroy)

/* Takes an ELF virtual address. */
profile_id rig_locate(struct rig *rig, struct binary *binary, uint64_t address);
const char *rig_name_at(struct rig *rig, struct binary *binary, uint64_t address);
void rig_finish(struct rig *rig);

const struct profile_function *function_at(const struct profile *profile, profile_id location);
const char *name_at(const struct profile *profile, profile_id location);
const struct profile_library *library_at(const struct profile *profile, profile_id location);

/* "leaf a.c:3 < hot a.c:9" for a line inlined into hot; just "hot" if there is no line. */
const char *chain_at(const struct profile *profile, profile_id location);

/* One a line. */
const char *all_notes(const struct profile *profile);
