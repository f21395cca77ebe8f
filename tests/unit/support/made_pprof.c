#include "unit/support/made_pprof.h"

#include <stdlib.h>

#define MAPPING_START 0x400000

struct made_parts {
	GPtrArray *blocks;
	GPtrArray *strings;
	GPtrArray *functions;
	GPtrArray *locations;
};

#define KEEP(parts, value) keep(parts, &(value), sizeof(value))

static void *allocate(struct made_parts *parts, size_t count, size_t size)
{
	g_ptr_array_add(parts->blocks, g_malloc0_n(count, size));
	return parts->blocks->pdata[parts->blocks->len - 1];
}

static void *keep(struct made_parts *parts, const void *value, size_t size)
{
	return memcpy(allocate(parts, 1, size), value, size);
}

static int64_t string_index(struct made_parts *parts, const char *text)
{
	unsigned int index = parts->strings->len;

	if (g_ptr_array_find_with_equal_func(parts->strings, text, g_str_equal, &index))
		return index;
	g_ptr_array_add(parts->strings, g_strdup(text));
	return parts->strings->len - 1;
}

static Pprof__Measure *make_measure(struct made_parts *parts, const char *text)
{
	g_auto(GStrv) halves = g_strsplit(text, "/", 2);
	Pprof__Measure measure = PPROF__MEASURE__INIT;

	measure.name = string_index(parts, halves[0]);
	measure.unit = string_index(parts, halves[1]);
	return KEEP(parts, measure);
}

static Pprof__Line *make_line(struct made_parts *parts, const char *name)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	function.id = line.function = parts->functions->len + 1;
	function.name = function.linkage_name = string_index(parts, name);
	function.file = string_index(parts, "app.go");
	g_ptr_array_add(parts->functions, KEEP(parts, function));
	line.number = 7;
	return KEEP(parts, line);
}

static uint64_t make_location(struct made_parts *parts, const char *frame)
{
	g_auto(GStrv) names = g_strsplit(frame, "+", 0);
	Pprof__Location location = PPROF__LOCATION__INIT;

	location.id = parts->locations->len + 1;
	location.mapping = 1;
	location.address = MAPPING_START + location.id;
	location.n_lines = g_strv_length(names);
	location.lines = allocate(parts, location.n_lines, sizeof(void *));
	for (size_t i = 0; i < location.n_lines; i++)
		location.lines[location.n_lines - 1 - i] = make_line(parts, names[i]);
	g_ptr_array_add(parts->locations, KEEP(parts, location));
	return location.id;
}

static Pprof__Label *make_label(struct made_parts *parts, const char *text)
{
	g_auto(GStrv) halves = g_strsplit(text, "=", 2);
	Pprof__Label label = PPROF__LABEL__INIT;

	label.key = string_index(parts, halves[0]);
	if (!g_ascii_string_to_signed(halves[1], 10, 0, INT64_MAX, &label.number, NULL))
		label.value = string_index(parts, halves[1]);
	return KEEP(parts, label);
}

static Pprof__Sample *make_sample(struct made_parts *parts, const char *line)
{
	g_auto(GStrv) words = g_strsplit(line, " ", 0);
	g_auto(GStrv) frames = g_strsplit(words[0], ";", 0);
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	sample.n_locations = g_strv_length(frames);
	sample.locations = allocate(parts, sample.n_locations, sizeof(uint64_t));
	for (size_t i = 0; i < sample.n_locations; i++)
		sample.locations[sample.n_locations - 1 - i] = make_location(parts, frames[i]);
	sample.values = allocate(parts, g_strv_length(words), sizeof(int64_t));
	sample.labels = allocate(parts, g_strv_length(words), sizeof(void *));
	for (char **word = words + 1; *word; word++) {
		if (strchr(*word, '='))
			sample.labels[sample.n_labels++] = make_label(parts, *word);
		else
			sample.values[sample.n_values++] = strtoll(*word, NULL, 10);
	}
	return KEEP(parts, sample);
}

static void add_mapping(struct made_parts *parts, Pprof__Profile *message)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = 1;
	mapping.start = MAPPING_START;
	mapping.limit = UINT32_MAX;
	mapping.path = string_index(parts, "/bin/app");
	message->n_mappings = 1;
	message->mappings = allocate(parts, 1, sizeof(void *));
	message->mappings[0] = KEEP(parts, mapping);
}

struct made_pprof *made_pprof_create(const char *text)
{
	struct made_pprof *made = g_new(struct made_pprof, 1);
	struct made_parts *parts = g_new(struct made_parts, 1);
	Pprof__Profile *message = &made->message;
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
	g_auto(GStrv) types = g_strsplit(lines[0], " ", 0);

	*parts = (struct made_parts){ g_ptr_array_new_with_free_func(g_free),
				      g_ptr_array_new_with_free_func(g_free), g_ptr_array_new(),
				      g_ptr_array_new() };
	*made = (struct made_pprof){ PPROF__PROFILE__INIT, parts };
	string_index(parts, "");
	add_mapping(parts, message);
	message->period_measure = make_measure(parts, "cpu/nanoseconds");
	message->period = 10000000;
	message->measures = allocate(parts, g_strv_length(types), sizeof(void *));
	for (char **type = types; *type; type++)
		message->measures[message->n_measures++] = make_measure(parts, *type);
	message->samples = allocate(parts, g_strv_length(lines), sizeof(void *));
	for (char **line = lines + 1; *line && **line; line++)
		message->samples[message->n_samples++] = make_sample(parts, *line);
	message->n_strings = parts->strings->len;
	message->strings = (char **)parts->strings->pdata;
	message->n_functions = parts->functions->len;
	message->functions = (Pprof__Function **)parts->functions->pdata;
	message->n_locations = parts->locations->len;
	message->locations = (Pprof__Location **)parts->locations->pdata;
	return made;
}

void made_pprof_destroy(struct made_pprof *made)
{
	g_ptr_array_unref(made->parts->blocks);
	g_ptr_array_unref(made->parts->strings);
	g_ptr_array_unref(made->parts->functions);
	g_ptr_array_unref(made->parts->locations);
	g_free(made->parts);
	g_free(made);
}

GString *made_pprof_bytes(const struct made_pprof *made)
{
	GString *bytes =
		g_string_set_size(g_string_new(NULL), pprof__profile__get_packed_size(&made->message));

	pprof__profile__pack(&made->message, (uint8_t *)bytes->str);
	return bytes;
}
