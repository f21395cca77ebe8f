#include "cli/options/backend.h"

#include "cli/cli.h"

#define MAX_SPACE_BYTES 150
#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

enum field {
	FIELD_URL,
	FIELD_CA,
	FIELD_CREDENTIALS,
	FIELD_SPACE,
	FIELDS
};

/* Above the keys of keys.h. */
#define KEY(kind, field) ((int)(0x4600 + (kind)*FIELDS + (field)))

/* Each backend's are in the order of enum field. */
static const struct argp_option clickhouse_options[] = {
	{ "clickhouse", KEY(BACKEND_CLICKHOUSE, FIELD_URL), "URL", 0,
	  "The fleet's ClickHouse store, such as https://ch.example.com:8443", 0 },
	{ "clickhouse-ca", KEY(BACKEND_CLICKHOUSE, FIELD_CA), "FILE", 0,
	  "Trust the certificates in FILE, not the system's", 0 },
	{ "clickhouse-credentials", KEY(BACKEND_CLICKHOUSE, FIELD_CREDENTIALS), "FILE", 0,
	  "Read USER:PASSWORD from FILE (default: from $SYSPROF_CLICKHOUSE_CREDENTIALS)", 0 },
	{ "clickhouse-database", KEY(BACKEND_CLICKHOUSE, FIELD_SPACE), "NAME", 0,
	  "The store's database (default: sysprof)", 0 },
	{ 0 },
};

static const struct argp_option pyroscope_options[] = {
	{ "pyroscope", KEY(BACKEND_PYROSCOPE, FIELD_URL), "URL", 0,
	  "A Pyroscope server, such as http://pyroscope.example.com:4040", 0 },
	{ "pyroscope-ca", KEY(BACKEND_PYROSCOPE, FIELD_CA), "FILE", 0,
	  "Trust the certificates in FILE, not the system's", 0 },
	{ "pyroscope-credentials", KEY(BACKEND_PYROSCOPE, FIELD_CREDENTIALS), "FILE", 0,
	  "Read USER:PASSWORD or Bearer TOKEN from FILE (default: from $SYSPROF_PYROSCOPE_CREDENTIALS)", 0 },
	{ "pyroscope-tenant", KEY(BACKEND_PYROSCOPE, FIELD_SPACE), "ID", 0,
	  "The tenant, on a server that has several", 0 },
	{ 0 },
};

static const struct {
	const struct argp_option *options;
	const char *variable;
	const char *space_characters;
	const char *space_rule;
} kinds[BACKEND_KINDS] = {
	{ clickhouse_options, "SYSPROF_CLICKHOUSE_CREDENTIALS", WORD_CHARACTERS, "letters, digits and _" },
	{ pyroscope_options, "SYSPROF_PYROSCOPE_CREDENTIALS", WORD_CHARACTERS "!-.*'()",
	  "letters, digits and _!-.*'()" },
};

static const char **field_of(struct backend_settings *settings, enum field field)
{
	const char **fields[FIELDS] = { &settings->http.url, &settings->http.ca_file,
					&settings->http.credentials_file, &settings->space };

	return fields[field];
}

static void check_value(const struct argp_state *state, enum backend_kind kind, enum field field,
			const char *value)
{
	const char *name = kinds[kind].options[field].name;
	g_autoptr(GError) error = NULL;

	if (field == FIELD_URL && !http_check_url(value, &error))
		cli_usage_error(state, "--%s: %s", name, error->message);
	if (!*value)
		cli_usage_error(state, "--%s needs a value", name);
	/* An agent would pass it on to each delivery, on a command line that all users can read. */
	if (field == FIELD_CREDENTIALS && (strchr(value, ':') || g_str_has_prefix(value, "Bearer ")) &&
	    !g_file_test(value, G_FILE_TEST_EXISTS))
		cli_usage_error(
			state,
			"cannot read the credentials file: --%s takes the name of a file that holds them",
			name);
	if (field == FIELD_SPACE &&
	    (value[strspn(value, kinds[kind].space_characters)] || strlen(value) > MAX_SPACE_BYTES))
		cli_usage_error(state, "--%s takes up to %d %s, not '%s'", name, MAX_SPACE_BYTES,
				kinds[kind].space_rule, value);
}

static void check_together(const struct argp_state *state, enum backend_kind kind,
			   struct backend_settings *settings)
{
	for (enum field field = FIELD_CA; field < FIELDS; field++) {
		if (*field_of(settings, field) && !settings->http.url)
			cli_usage_error(state, "--%s needs --%s URL", kinds[kind].options[field].name,
					backend_names[kind]);
	}
	if (settings->http.ca_file && g_ascii_strncasecmp(settings->http.url, "https:", strlen("https:")))
		cli_usage_error(state, "--%s is for an https URL; this one would not be encrypted",
				kinds[kind].options[FIELD_CA].name);
}

static error_t parse_option(enum backend_kind kind, int key, const char *value, struct argp_state *state)
{
	struct backend_options *options = state->input;

	if (key == ARGP_KEY_END)
		check_together(state, kind, &options->each[kind]);
	if (key < KEY(kind, 0) || key >= KEY(kind, FIELDS))
		return ARGP_ERR_UNKNOWN;
	check_value(state, kind, key - KEY(kind, 0), value);
	*field_of(&options->each[kind], key - KEY(kind, 0)) = value;
	options->each[kind].http.credentials_variable = kinds[kind].variable;
	return 0;
}

static error_t parse_clickhouse_option(int key, char *value, struct argp_state *state)
{
	return parse_option(BACKEND_CLICKHOUSE, key, value, state);
}

static error_t parse_pyroscope_option(int key, char *value, struct argp_state *state)
{
	return parse_option(BACKEND_PYROSCOPE, key, value, state);
}

static error_t share_input(int key, G_GNUC_UNUSED char *value, struct argp_state *state)
{
	if (key != ARGP_KEY_INIT)
		return ARGP_ERR_UNKNOWN;
	for (enum backend_kind kind = 0; kind < BACKEND_KINDS; kind++)
		state->child_inputs[kind] = state->input;
	return 0;
}

const struct argp clickhouse_options_argp = { .options = clickhouse_options,
					      .parser = parse_clickhouse_option };
static const struct argp pyroscope_options_argp = { .options = pyroscope_options,
						    .parser = parse_pyroscope_option };
static const struct argp_child children[] = { { .argp = &clickhouse_options_argp },
					      { .argp = &pyroscope_options_argp },
					      { 0 } };

const struct argp backend_options_argp = { .parser = share_input, .children = children };

void backend_options_repeat(const struct backend_options *options, enum backend_kind kind,
			    GStrvBuilder *arguments)
{
	struct backend_settings settings = options->each[kind];

	for (enum field field = 0; field < FIELDS; field++) {
		const char *value = *field_of(&settings, field);
		g_autofree char *argument =
			value ? g_strdup_printf("--%s=%s", kinds[kind].options[field].name, value) : NULL;

		if (argument)
			g_strv_builder_add(arguments, argument);
	}
}
