/* A run's labels are one string: a "KEY=VALUE\n" line for each, sorted by key. */
#pragma once

#include "profile/profile.h"

#define MAX_LABELS 20
#define MAX_LABEL_BYTES 1024

bool label_key_is_valid(const char *key);

/* Whether a user may give @label, which should be KEY=VALUE. */
bool label_check(const char *label, GError **error);

/* Adds a label to *@labels, which starts as NULL and is to be freed. Fails on a bad one or a repeated key. */
bool labels_add(char **labels, const char *label, GError **error);

/* Each KEY=VALUE of @run, for g_strfreev(). All have a key and an equals sign, but may hold any bytes. */
char **run_labels(const struct profile *profile, profile_id run);

/* The value of @run's label @key, to be freed; or NULL if it has no such label. */
char *run_label(const struct profile *profile, profile_id run, const char *key);

/* Whether @run has, for each key among the KEY=VALUE strings of @wanted, one of that key's values. */
bool run_has_labels(const struct profile *profile, profile_id run, const GPtrArray *wanted);

static inline size_t label_key_length(const char *label)
{
	return strcspn(label, "=");
}

static inline bool labels_share_key(const char *left, const char *right)
{
	return strncmp(left, right, label_key_length(left) + 1) == 0;
}
