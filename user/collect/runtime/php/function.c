#include "collect/runtime/php/function.h"

#define MAX_TEXT_BYTES 4096
#define CLOSURE_START "{closure"
#define EVAL_SUFFIX ") : eval()'d code"

static const struct php_layout *layout_of(const struct walked_process *process)
{
	return &php_build_of(process)->layout;
}

/* 0 if the function has no such part. For PHP_CLASS it is the class, which points to its name. */
static uint64_t owner_of(const struct php_layout *layout, const union php_function *head, enum php_part part)
{
	if (part == PHP_FILE)
		return php_file_of(layout, head);
	return head->name && part == PHP_CLASS ? head->class : head->name;
}

static bool still_lives(const struct walked_process *process, const struct walked_function *function)
{
	const struct php_layout *layout = layout_of(process);
	const union php_function *then = (const void *)function->parts[PHP_HEAD].bytes;
	union php_function now = { 0 };

	return walked_fetch(process, function->address, &now, function->parts[PHP_HEAD].size) &&
	       now.name == then->name && now.class == then->class &&
	       php_file_of(layout, &now) == php_file_of(layout, then) &&
	       php_first_line_of(layout, &now) == php_first_line_of(layout, then);
}

/*
 * Reads a string that the process had no page for. The sample's request may be over, so only a string that
 * outlives requests is believed. The read maps the page, and the walker can read it at later samples.
 */
static void fetch_string(struct walked_process *process, struct walked_function *function, enum php_part part,
			 uint64_t address)
{
	struct php_string head;

	if (part == PHP_CLASS && !walked_fetch(process, address + PHP_CLASS_NAME, &address, sizeof(address)))
		return;
	if (walked_fetch(process, address, &head, sizeof(head)) && php_string_is_sound(&head) &&
	    (head.type_info & PHP_STRING_LASTS) == PHP_STRING_LASTS &&
	    walked_part_fetch(process, function, part, address, sizeof(head) + head.length) &&
	    !still_lives(process, function))
		walked_part_drop(function, part);
}

/*
 * Sets @text to a string that is to be freed, if the function has that part. Returns false if it cannot be
 * read. The text ends at a null byte, after which an anonymous class's name has its file and line.
 */
static bool take_text(struct walked_process *process, struct walked_function *function, enum php_part part,
		      char **text)
{
	uint64_t owner = owner_of(layout_of(process), (const void *)function->parts[PHP_HEAD].bytes, part);

	if (!owner)
		return true;
	if (!function->parts[part].bytes && function->address)
		fetch_string(process, function, part, owner);

	const struct php_string *string = (const void *)function->parts[part].bytes;

	if (string && php_string_is_sound(string) &&
	    function->parts[part].size == sizeof(*string) + string->length)
		*text = g_strndup((const char *)(string + 1), MIN(string->length, MAX_TEXT_BYTES));
	walked_part_drop(function, part);
	return *text;
}

/* Before 8.4 a closure's name has its namespace, and from then its line. Neither is kept. */
static char *full_name_of(const union php_function *head, const char *class, const char *name)
{
	if (!name)
		return g_strdup(head->type == PHP_EVAL_CODE ? "{eval}" : "{main}");
	if (strstr(name, CLOSURE_START))
		name = "{closure}";
	return class ? g_strconcat(class, "::", name, NULL) : g_strdup(name);
}

/* An eval's file is like "a.php(12) : eval()'d code". Without the line it is the same after an edit. */
static void remove_eval_lines(char *path)
{
	for (char *end = path; (end = strstr(end, EVAL_SUFFIX));) {
		char *digits = end++;

		while (digits > path && g_ascii_isdigit(digits[-1]))
			digits--;
		if (digits > path && digits[-1] == '(')
			end = memmove(digits - 1, end, strlen(end) + 1);
	}
}

enum function_verdict php_examine(struct walked_process *process, struct walked_function *function)
{
	const union php_function *head = (const void *)function->parts[PHP_HEAD].bytes;
	g_autofree char *name = NULL, *class = NULL, *path = NULL;

	if (!head || function->parts[PHP_HEAD].size > sizeof(*head) ||
	    !take_text(process, function, PHP_NAME, &name) ||
	    !take_text(process, function, PHP_CLASS, &class) ||
	    !take_text(process, function, PHP_FILE, &path))
		return VERDICT_UNSOUND;

	g_autofree char *full_name = full_name_of(head, class, name);
	bool is_internal = head->type == PHP_INTERNAL_FUNCTION;

	if (!*full_name || (is_internal ? !name : !path))
		return VERDICT_UNSOUND;
	if (path)
		remove_eval_lines(path);
	walked_function_name(function,
			     (struct function_name){
				     .name = full_name,
				     .path = path,
				     .library = path && *path ? NULL : "[php]",
				     .start.line = name ? php_first_line_of(layout_of(process), head) : 0,
				     .is_internal = is_internal,
			     });
	walked_part_drop(function, PHP_HEAD);
	return VERDICT_FUNCTION;
}

bool php_is_destructor(const struct walked_function *function)
{
	const char *method = strrchr(function->named->name, ':');

	return method && g_ascii_strcasecmp(method, ":__destruct") == 0;
}
