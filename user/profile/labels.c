#include "profile/labels.h"

#include "base/error.h"

/* Keys are what Prometheus and Pyroscope take for a label's name. */
static size_t valid_key_length(const char *text)
{
	return g_ascii_isdigit(*text) ? 0 : strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
}

bool label_key_is_valid(const char *key)
{
	return *key && !key[valid_key_length(key)];
}

bool label_check(const char *label, GError **error)
{
	size_t key = valid_key_length(label);

	if (strlen(label) > MAX_LABEL_BYTES)
		return fail(error, "a label has at most %d bytes", MAX_LABEL_BYTES);
	if (!key || label[key] != '=' || !label[key + 1])
		return fail(
			error,
			"a label is KEY=VALUE, such as env=prod, with a key of letters, digits and _ that "
			"starts with no digit; not '%s'",
			label);
	if (strpbrk(label, "\r\n") || !g_utf8_validate(label, -1, NULL))
		return fail(error, "a label is one line of UTF-8, not '%s'", label);
	return true;
}

static char **split(const char *labels)
{
	g_auto(GStrv) lines = g_strsplit(labels, "\n", 0);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (char **line = lines; *line; line++) {
		if (**line != '=' && strchr(*line, '='))
			g_strv_builder_add(builder, *line);
	}
	return g_strv_builder_end(builder);
}

static int compare_keys(const char *left, const char *right)
{
	size_t a = label_key_length(left), b = label_key_length(right);

	return memcmp(left, right, MIN(a, b)) ?: (a > b) - (a < b);
}

bool labels_add(char **labels, const char *label, GError **error)
{
	g_auto(GStrv) old = split(*labels ?: "");
	g_autoptr(GString) joined = g_string_new(*labels);
	size_t place = 0;

	if (!label_check(label, error))
		return false;
	if (g_strv_length(old) == MAX_LABELS)
		return fail(error, "a run has at most %d labels", MAX_LABELS);
	for (char **each = old; *each; each++) {
		if (compare_keys(*each, label) == 0)
			return fail(error, "a key has one value, so %s cannot go with %s", label, *each);
		if (compare_keys(*each, label) < 0)
			place += strlen(*each) + 1;
	}
	g_string_insert(g_string_insert_c(joined, place, '\n'), place, label);
	g_free(*labels);
	*labels = g_strdup(joined->str);
	return true;
}

char **run_labels(const struct profile *profile, profile_id run)
{
	return split(profile_string(profile, profile_run(profile, run)->labels));
}

char *run_label(const struct profile *profile, profile_id run, const char *key)
{
	g_auto(GStrv) labels = run_labels(profile, run);

	for (char **label = labels; *label; label++) {
		if (compare_keys(*label, key) == 0)
			return g_strdup(*label + label_key_length(*label) + 1);
	}
	return NULL;
}

static bool has_a_value(const char *const *labels, const GPtrArray *wanted, const char *key)
{
	for (unsigned int i = 0; i < wanted->len; i++) {
		if (compare_keys(wanted->pdata[i], key) == 0 && g_strv_contains(labels, wanted->pdata[i]))
			return true;
	}
	return false;
}

bool run_has_labels(const struct profile *profile, profile_id run, const GPtrArray *wanted)
{
	g_auto(GStrv) labels = run_labels(profile, run);

	for (unsigned int i = 0; i < wanted->len; i++) {
		if (!has_a_value((const char *const *)labels, wanted, wanted->pdata[i]))
			return false;
	}
	return true;
}
