/* What the tests of PHP and of its servers share. */
#pragma once

#include "language.h"

/* PHP's frames may have native ones between them, and the interpreter's own and its JIT's are gone. */
#define NATIVES "(;(?!execute_ex|\\[unknown\\])[^;]*[^];])*"
#define PHP(name) NATIVES ";" JIT(name)
#define TOP "\\{main\\}"
#define EVAL "\\{eval\\}"
#define CLOSURE "\\{closure\\}"

/* An unpacked PHP has that variable in its .env file. Without it PHP uses its own folder. */
#define PHP_OPTIONS "-n -d extension_dir=${PHP_EXTENSIONS}"

/* PHP_OPTIONS, and those for a @mode: "plain", "opcache", "function-jit" or "tracing-jit". */
const char *php_options(const char *interpreter, const char *mode);

/* Waits until the file @log, which @server writes, matches @pattern. Returns the match. */
const char *wait_for_log(const char *log, const char *pattern, struct child *server);

/* Runs curl with these @arguments, which name a server of the test's own, and returns what it fetched. */
const char *fetch_pages(const char *arguments);

/* Has the scene "requests" served from @url, for long enough to check it with assert_requests(). */
void make_requests(const char *url);

/* Each request's function has its own name. @root is a chain of the native frames that stacks start with. */
void assert_requests(const struct stacks *stacks, const char *root);
