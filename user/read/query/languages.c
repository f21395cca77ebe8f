#include "read/query/languages.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* How the code of one language is recognised. Each list ends with NULL, or is NULL itself. */
struct language_signs {
	const char *name;
	/* The names of its interpreter's files. A version or a suffix may follow. */
	const char *const *engines;
	/* What its interpreter's functions start with, even if it is linked into another program. */
	const char *const *engine_functions;
	/* The libraries that sysprof makes up for its code that has no source file. */
	const char *const *libraries;
	const char *const *extensions;
	/* Parts of the paths of scripts. The first list that has a match decides. */
	const char *const *package_paths;
	const char *const *start_up_paths;
	const char *const *standard_paths;
};

static const struct language_signs signs[LANGUAGE_COUNT] = {
	[LANGUAGE_PYTHON] = { "Python", LIST("python", "libpython"),
			      LIST("PyEval_", "_PyEval_", "PyObject_", "_PyObject_", "_PyFunction_", "PyRun_",
				   "Py_"),
			      LIST("[python]"), LIST(".py"),
			      .package_paths = LIST("/site-packages/", "/dist-packages/"),
			      .start_up_paths = LIST("<frozen runpy>", "/runpy.py"),
			      .standard_paths = LIST("<frozen ", "/lib/python3", "/lib64/python3") },
	[LANGUAGE_JAVASCRIPT] = { "JavaScript", LIST("node", "nodejs", "libnode"), LIST("Builtins_", "v8::"),
				  LIST("[v8]", "[regexp]"), LIST(".js", ".mjs", ".cjs", ".ts"),
				  .package_paths = LIST("/node_modules/"),
				  .start_up_paths = LIST("node:internal/main/", "node:internal/modules/",
							 "node:internal/bootstrap/"),
				  .standard_paths = LIST("node:", "/usr/share/nodejs/") },
	[LANGUAGE_JAVA] = { "Java", LIST("java", "libjvm", "libjli", "libjava"),
			    .libraries = LIST("[java]") },
	[LANGUAGE_PHP] = { "PHP", LIST("php", "libphp", "opcache"), LIST("zend_"), LIST("[php]"),
			   LIST(".php"), .package_paths = LIST("/vendor/", "/usr/share/php/") },
	[LANGUAGE_RUBY] = { "Ruby", LIST("ruby", "libruby"), LIST("rb_vm_", "ruby_"), LIST("[ruby]"),
			    LIST(".rb"), .package_paths = LIST("/gems/", "/vendor_ruby/", "/site_ruby/"),
			    .standard_paths =
				    LIST("<internal:", "/lib/ruby/", "/lib64/ruby/", "/usr/share/ruby/") },
	[LANGUAGE_PERL] = { "Perl", LIST("perl", "libperl"), LIST("Perl_", "perl_"), LIST("[perl]"),
			    LIST(".pl", ".pm"),
			    .package_paths = LIST("/site_perl/", "/vendor_perl/", "/usr/share/perl5/",
						  "-gnu/perl5/", "/usr/local/share/perl/"),
			    .standard_paths = LIST("/share/perl/5", "-gnu/perl/5", "/perl-base/",
						   "/core_perl/", "/lib/perl5/5") },
	[LANGUAGE_WEBASSEMBLY] = { "WebAssembly", .libraries = LIST("[wasm]") },
	[LANGUAGE_OTHER] = { .name = "JIT" },
};

static const char *const system_libraries[] = { "libc",        "libm",        "libmvec",   "libpthread",
						"libdl",       "librt",       "ld",        "libgcc_s",
						"libstdc++",   "libc++",      "libc++abi", "libunwind",
						"libjemalloc", "libtcmalloc", "libstd",    "libuv",
						"[vdso]",      NULL };

static const char *const start_up_functions[] = { "_start",
						  "__libc_start_main",
						  "__libc_start_main_impl",
						  "__libc_start_call_main",
						  "libc_start_main_stage2",
						  "start_thread",
						  "thread_start",
						  "clone",
						  "clone3",
						  "__clone",
						  "__clone3",
						  "__GI___clone",
						  "__GI___clone3",
						  "execute_native_thread_routine",
						  "runtime.goexit",
						  "runtime.main",
						  "runtime.mstart",
						  "runtime.rt0_go",
						  NULL };

/* C reserves the first for its implementation. The rest matter in a static program, which has no libc.so. */
static const char *const standard_prefixes[] = { "__",    "std::", "operator new", "operator delete", "_IO_",
						 "_int_", "_dl_",  "_Unwind_",     "pthread_",        NULL };
static const char *const standard_functions[] = { "malloc",   "calloc",     "realloc",         "free",
						  "memcpy",   "memmove",    "memset",          "memcmp",
						  "memchr",   "strlen",     "strcmp",          "qsort",
						  "read",     "write",      "readv",           "writev",
						  "pread",    "pread64",    "pwrite",          "pwrite64",
						  "recv",     "recvfrom",   "recvmsg",         "send",
						  "sendto",   "sendmsg",    "accept",          "accept4",
						  "connect",  "poll",       "ppoll",           "select",
						  "pselect",  "epoll_wait", "epoll_pwait",     "sleep",
						  "usleep",   "nanosleep",  "clock_nanosleep", "pause",
						  "wait4",    "waitpid",    "fsync",           "fdatasync",
						  "sem_wait", "sem_post",   "syscall",         NULL };

static const char *const rust_crates[] = { "std::", "core::", "alloc::", "hashbrown::", NULL };

/* The first parts of the import paths of Go's standard library. */
static const char *const go_packages[] = {
	"archive",  "bufio",   "bytes",   "cmp",      "compress", "container", "context", "crypto",
	"database", "debug",   "embed",   "encoding", "errors",   "expvar",    "flag",    "fmt",
	"go",       "hash",    "html",    "image",    "index",    "internal",  "io",      "iter",
	"log",      "maps",    "math",    "mime",     "net",      "os",        "path",    "plugin",
	"reflect",  "regexp",  "runtime", "slices",   "sort",     "strconv",   "strings", "sync",
	"syscall",  "testing", "text",    "time",     "type",     "unicode",   "unique",  "vendor",
	"weak",     NULL
};

static const char *const java_packages[] = { "java.",   "javax.", "jdk.",          "sun.", "com.sun.",
					     "kotlin.", "scala.", "clojure.lang.", NULL };

struct library_facts {
	uint8_t language; /* see languages_of_library() */
	uint8_t role;     /* of a native library's functions, unless their names say otherwise */
	bool has_go;
	bool has_rust;
};

struct languages {
	const struct profile *profile;
	struct library_facts *libraries;
	/* By string: for the name of an inlined native function, a bit for each role that its files have. */
	uint8_t *inlined_roles;
};

static bool has_part(const char *text, const char *part)
{
	return strstr(text, part);
}

static bool has_prefix(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix);
}

static bool has_suffix(const char *text, const char *suffix)
{
	return g_str_has_suffix(text, suffix);
}

static bool is_equal(const char *text, const char *other)
{
	return g_str_equal(text, other);
}

/* "python3.11", "php-fpm8.2" and "libc.so.6" are named after their stems. "node_exporter" is not. */
static bool has_stem(const char *file, const char *stem)
{
	return g_str_has_prefix(file, stem) && strchr("0123456789.-", file[strlen(stem)]);
}

static bool is_in_go_package(const char *name, const char *package)
{
	const char *rest = g_str_has_prefix(name, package) ? name + strlen(package) : "";

	/* A dot that a slash follows is part of a host's name, as in go.uber.org/zap. */
	return *rest == '/' || *rest == ':' || (*rest == '.' && rest[strcspn(rest, "/[")] != '/');
}

static bool any(bool (*matches)(const char *, const char *), const char *text, const char *const *list)
{
	while (list && *list && !matches(text, *list))
		list++;
	return list && *list;
}

const char *language_name(enum language language)
{
	return signs[language].name;
}

#define MOST_LANGUAGES_NAMED 3

char *languages_join(unsigned int set)
{
	GString *text = g_string_new(NULL);
	int left = __builtin_popcount(set & ~(1U << LANGUAGE_NONE));

	if (left > MOST_LANGUAGES_NAMED)
		return g_string_free(g_string_append(text, "script"), FALSE);
	for (enum language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++) {
		if (!(set & 1U << language))
			continue;
		left--;
		g_string_append_printf(text, "%s%s", signs[language].name,
				       left > 1 ? ", "
				       : left   ? " and "
						: "");
	}
	return g_string_free(text, FALSE);
}

/* The language whose list at @offset in its signs has a match for @text. */
static enum language find_language(bool (*matches)(const char *, const char *), const char *text,
				   size_t offset)
{
	for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
		const char *const *list;

		memcpy(&list, (const char *)&signs[language] + offset, sizeof(list));
		if (any(matches, text, list))
			return language;
	}
	return LANGUAGE_NONE;
}

#define LANGUAGE_BY(matches, text, list) find_language(matches, text, offsetof(struct language_signs, list))

/* A program is "node" or "php8.2", but "node-exporter" and "java-agent" are others. */
static enum language engine_of(const char *file)
{
	enum language language = LANGUAGE_BY(has_stem, file, engines);
	const char *dash = strchr(file, '-');

	return language == LANGUAGE_PHP || !dash || g_ascii_isdigit(dash[1]) ? language : LANGUAGE_NONE;
}

static struct library_facts examine_library(const struct profile *profile,
					    const struct profile_library *library)
{
	const char *name = profile_string(profile, library->name),
		   *path = profile_string(profile, library->path);

	if (library->kind == CODE_JIT)
		return (struct library_facts){ .language =
						       LANGUAGE_BY(is_equal, name, libraries)
							       ?: LANGUAGE_BY(has_suffix, path, extensions) };
	if (engine_of(name))
		return (struct library_facts){ .language = engine_of(name), .role = ROLE_INTERPRETER };
	if (any(has_stem, name, system_libraries))
		return (struct library_facts){ .role = ROLE_STANDARD };
	if (has_part(path, "/lib-dynload/"))
		return (struct library_facts){ .role = ROLE_STANDARD };
	if (has_part(name, ".so") && (any(has_prefix, path, LIST("/usr/lib", "/lib/", "/lib64/")) ||
				      any(has_part, path, signs[LANGUAGE_PYTHON].package_paths)))
		return (struct library_facts){ .role = ROLE_PACKAGE };
	return (struct library_facts){ .role = ROLE_OWN };
}

/* "core::" and "sort." mark a standard library only in a program that is written in Rust or Go. */
static void find_go_and_rust(struct languages *languages)
{
	const struct profile *profile = languages->profile;

	for (profile_id id = 1; id < profile_function_end(profile); id++) {
		const struct profile_function *function = profile_function(profile, id);
		struct library_facts *facts = &languages->libraries[function->library];
		const char *name = profile_string(profile, function->name);

		facts->has_go |= any(has_prefix, name, LIST("runtime.goexit", "runtime.m", "main.main"));
		facts->has_rust |= any(has_prefix, name,
				       LIST("std::rt::lang_start", "std::sys",
					    "core::ops::function::", "core::ptr::drop_in_place"));
	}
}

/* DWARF may name an inlined function without its namespace. Its file then tells whose it is. */
static void find_inlined_roles(struct languages *languages)
{
	const struct profile *profile = languages->profile;

	for (profile_id id = 1; id < profile_line_end(profile); id++) {
		const struct profile_line *line = profile_line(profile, id);
		const char *file = profile_string(profile, line->file);

		if (!line->name || !line->file)
			continue;
		languages->inlined_roles[line->name] |=
			1 << (any(has_part, file,
				  LIST("/include/c++/", "/rustc/", "/usr/src/rustc", "-gnu/bits/",
				       "/lib/gcc/"))
				      ? ROLE_STANDARD
			      : any(has_part, file, LIST("/usr/include/", "/.cargo/registry/")) ? ROLE_PACKAGE
												: ROLE_OWN);
	}
}

/* The language that a frame is in or interprets, as far as that is known yet. */
static enum language language_at(const struct languages *languages, const struct profile_function *function)
{
	return languages->libraries[function->library].language
		       ?: LANGUAGE_BY(has_prefix, profile_string(languages->profile, function->name),
				      engine_functions);
}

static const struct profile_function *function_at(const struct profile *profile, profile_id stack)
{
	return profile_function(profile,
				profile_location(profile, profile_stack(profile, stack)->location)->function);
}

/* An interpreter runs its scripts directly, so few frames lie between one and the frame that identifies it.
 */
#define MOST_FRAMES_TO_ENGINE 8

static enum language language_above(const struct languages *languages, profile_id stack)
{
	enum language language = LANGUAGE_NONE;

	for (int i = 0; !language && stack && i < MOST_FRAMES_TO_ENGINE; i++) {
		stack = profile_stack(languages->profile, stack)->caller;
		language = language_at(languages, function_at(languages->profile, stack));
	}
	return language;
}

/*
 * A script may have no extension, and a perf map has no paths. Such code is in the language that calls it. A
 * library that several languages call, as "[jit]" may be, is in none of them.
 */
static void find_languages_by_callers(struct languages *languages)
{
	const struct profile *profile = languages->profile;
	g_autofree uint8_t *found = g_new0(uint8_t, profile_library_end(profile));

	for (profile_id id = 1; id < profile_stack_end(profile); id++) {
		const struct profile_function *function = function_at(profile, id);
		profile_id library = function->library;

		if (profile_library(profile, library)->kind != CODE_JIT ||
		    languages->libraries[library].language || !function->name)
			continue;

		enum language above = language_above(languages, id);

		if (above && above != found[library])
			found[library] = found[library] ? LANGUAGE_OTHER : above;
	}
	for (profile_id id = 1; id < profile_library_end(profile); id++)
		if (profile_library(profile, id)->kind == CODE_JIT && !languages->libraries[id].language)
			languages->libraries[id].language = found[id] ?: LANGUAGE_OTHER;
}

struct languages *languages_create(const struct profile *profile)
{
	struct languages *languages = g_new(struct languages, 1);

	languages->profile = profile;
	languages->libraries = g_new0(struct library_facts, profile_library_end(profile));
	languages->inlined_roles = g_new0(uint8_t, profile_string_end(profile));
	for (profile_id id = 0; id < profile_library_end(profile); id++)
		languages->libraries[id] = examine_library(profile, profile_library(profile, id));
	find_go_and_rust(languages);
	find_inlined_roles(languages);
	find_languages_by_callers(languages);
	return languages;
}

void languages_destroy(struct languages *languages)
{
	if (!languages)
		return;
	g_free(languages->libraries);
	g_free(languages->inlined_roles);
	g_free(languages);
}

enum language languages_of_library(const struct languages *languages, profile_id library)
{
	return languages->libraries[library].language;
}

/* "<T as core::fmt::Debug>::fmt" belongs to whoever has T. A primitive type or a parameter has no path. */
static bool is_standard_rust(const char *name)
{
	const char *type = name + strspn(name, "<&*");
	const char *trait = *name == '<' ? strstr(type, " as ") : NULL;

	if (trait && !memchr(type, ':', trait - type))
		type = trait + strlen(" as ");
	return any(has_prefix, type, rust_crates);
}

/* The routines that Go's runtime has in assembly, such as memeqbody, are in no package. */
static bool is_go_assembly(const char *name)
{
	return !has_part(name, ".") && any(has_suffix, name, LIST("body", "gogo"));
}

static enum frame_role role_of_native(const struct languages *languages, struct frame_names frame)
{
	const struct library_facts *library = &languages->libraries[frame.library];
	const char *name = profile_string(languages->profile, frame.name);
	uint8_t roles_of_files = languages->inlined_roles[frame.name];

	if (!frame.name && !frame.has_bounds)
		return ROLE_UNKNOWN;
	if (any(is_equal, name, start_up_functions) || has_prefix(name, "std::rt::lang_start"))
		return ROLE_START_UP;
	if (library->role > ROLE_PACKAGE)
		return library->role;
	if (LANGUAGE_BY(has_prefix, name, engine_functions))
		return ROLE_INTERPRETER;
	/* Cython names the user's own functions so. */
	if (has_prefix(name, "__pyx_"))
		return library->role;
	if (any(has_prefix, name, standard_prefixes) || any(is_equal, name, standard_functions) ||
	    has_suffix(name, "@plt") || roles_of_files == 1 << ROLE_STANDARD ||
	    (library->has_rust && is_standard_rust(name)))
		return ROLE_STANDARD;
	if (library->has_go && (any(is_in_go_package, name, go_packages) || is_go_assembly(name)))
		return ROLE_STANDARD;
	return roles_of_files == 1 << ROLE_PACKAGE ? ROLE_PACKAGE : library->role;
}

static enum frame_role role_of_script(enum language language, const char *path, const char *name)
{
	if (any(has_part, path, signs[language].package_paths))
		return ROLE_PACKAGE;
	if (any(has_part, path, signs[language].start_up_paths))
		return ROLE_START_UP;
	if (!any(has_part, path, signs[language].standard_paths))
		return ROLE_OWN;
	return has_suffix(path, "/threading.py") &&
			       any(has_suffix, name, LIST("_bootstrap", "_bootstrap_inner", "run"))
		       ? ROLE_START_UP
		       : ROLE_STANDARD;
}

static struct frame_class class_of_method(const char *name)
{
	/* A perf map has a method's return type before its name, and its parameters after. */
	const char *space = memchr(name, ' ', strcspn(name, "("));
	const char *method = space ? space + 1 : name;

	/* The JVM's stubs, such as "call_stub" and "vtable chunks", are in no class. */
	if (!has_part(method, "."))
		return (struct frame_class){ .role = ROLE_INTERPRETER };
	if (any(is_equal, method, LIST("java.lang.Thread.run", "java.lang.Thread.runWith")))
		return (struct frame_class){ LANGUAGE_JAVA, .role = ROLE_START_UP };
	return (struct frame_class){ LANGUAGE_JAVA, .role = any(has_prefix, method, java_packages) ||
									    has_part(method, "$$Lambda")
								    ? ROLE_STANDARD
								    : ROLE_OWN };
}

static struct frame_class class_of_generated(const struct languages *languages, struct frame_names frame)
{
	const struct profile *profile = languages->profile;
	const char *library = profile_string(profile, profile_library(profile, frame.library)->name);
	const char *name = profile_string(profile, frame.name);
	enum language language = languages->libraries[frame.library].language;

	if (!frame.name)
		return (struct frame_class){ .role = ROLE_UNKNOWN };
	if (frame.script)
		return (struct frame_class){ language,
					     .role = role_of_script(
						     language, profile_string(profile, frame.script), name) };
	if (language == LANGUAGE_JAVA)
		return class_of_method(name);
	/* Where V8's frames are not read, its interpreter counts as generated code. */
	if (has_prefix(name, "Builtins_"))
		return (struct frame_class){ .role = ROLE_INTERPRETER };
	if (language != LANGUAGE_WEBASSEMBLY && any(is_equal, library, signs[language].libraries))
		return (struct frame_class){ language, ROLE_STANDARD, .is_builtin = true };
	return (struct frame_class){ language, .role = ROLE_OWN };
}

struct frame_class languages_of_frame(const struct languages *languages, struct frame_names frame)
{
	switch (profile_library(languages->profile, frame.library)->kind) {
	case CODE_JIT:
		return class_of_generated(languages, frame);
	case CODE_KERNEL:
		return (struct frame_class){ .role = ROLE_KERNEL };
	default:
		return (struct frame_class){ .role = role_of_native(languages, frame) };
	}
}

struct frame_class languages_of_function(const struct languages *languages, profile_id function)
{
	const struct profile_function *row = profile_function(languages->profile, function);
	const struct profile_library *library = profile_library(languages->profile, row->library);

	return languages_of_frame(
		languages, (struct frame_names){ row->library, row->name,
						 library_is_script(library) ? library->path : 0, row->size });
}

uint8_t *languages_of_stacks(const struct profile *profile)
{
	g_autoptr(Languages) languages = NULL;
	g_autofree uint8_t *of_functions = g_new0(uint8_t, profile_function_end(profile));
	uint8_t *of_stacks = g_new0(uint8_t, profile_stack_end(profile));

	for (profile_id id = 1; id < profile_function_end(profile); id++) {
		if (profile_library(profile, profile_function(profile, id)->library)->kind != CODE_JIT)
			continue;
		languages = languages ?: languages_create(profile);

		struct frame_class class = languages_of_function(languages, id);

		of_functions[id] = class.is_builtin ? LANGUAGE_NONE : class.language;
	}
	/* A caller's id is lower than its callees'. */
	for (profile_id id = 1; languages && id < profile_stack_end(profile); id++) {
		const struct profile_stack *stack = profile_stack(profile, id);

		of_stacks[id] = of_functions[profile_location(profile, stack->location)->function]
					?: of_stacks[stack->caller];
	}
	return of_stacks;
}
