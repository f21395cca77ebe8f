/* The one list of runtimes. Each NAME has a folder beside this file, which defines NAME_runtime. */
#include "collect/runtime/common/runtime.h"

/* clang-format off */
#define EACH_CLASS(apply) \
	apply(python) \
	apply(php) \
	apply(hotspot) \
	apply(perl) \
	apply(ruby) \
	apply(v8)
/* clang-format on */

#define DECLARE_CLASS(name) extern const struct runtime_class name##_runtime;
#define POINT_TO_CLASS(name) &name##_runtime,

EACH_CLASS(DECLARE_CLASS)

const struct runtime_class *const runtime_classes[] = { EACH_CLASS(POINT_TO_CLASS) NULL };

_Static_assert(G_N_ELEMENTS(runtime_classes) - 1 <= MAX_RUNTIME_ID, "each needs an id");
