/* Runs the commands as a user does, each in a child process, in a folder of the test's own. */
#pragma once

#include <sys/resource.h>

#include "base/text.h"
#include "unit/support/scene.h"

/* The last command's streams. */
extern char *out;
extern char *err;

/* A group's setup and teardown. */
int commands_enter_folder(void **state);
int commands_remove_folder(void **state);

void save(const struct scene *scene, const char *path);
void save_text(const char *path, const char *text);
void read_into(char **text, const char *path);

/* Runs @command on the words of @line. No file that it writes may grow past @room bytes. */
int run_function(int (*command)(int argc, char **argv), const char *line, rlim_t room);

/* In these the first word of @line names the command. */
int run_within(const char *line, rlim_t room);
void succeeds(const char *line);
void fails(const char *line, int status, const char *cause);

/* The output of a command that must succeed. */
json_t *json_from(const char *line);

void assert_one_line(const char *part);

/* `report @arguments` has this many ticks. */
void counts(const char *arguments, int ticks);
