#include "read/export/pprof.h"

#include "base/hash.h"
#include "base/text.h"
#include "pprof.pb-c.h"
#include "profile/labels.h"
#include "read/analysis/wall/wait_index.h"
#include "read/export/exporter.h"
#include "read/export/gzip.h"
#include "read/export/inlined_lines.h"

/* A message's id is its index plus one. The lists own their messages, and @parts owns what those point to. */
struct encoder {
	const struct profile *profile;
	struct symbol_index *symbols;
	bool for_server;
	bool has_only_amounts; /* its event has weights, but no count of samples */
	size_t most_text_bytes;
	GPtrArray *strings;
	GHashTable *string_indexes;
	GPtrArray *samples;
	GPtrArray *mappings;
	GPtrArray *locations;
	GPtrArray *functions;
	GPtrArray *parts;
	GHashTable *function_ids;    /* by symbol and file */
	Pprof__Mapping **mapping_of; /* by library */
	uint32_t *location_ids;      /* by location */
	uint32_t truncated_id;
	GHashTable *labels_of;    /* of GPtrArray, by thread and run */
	struct wait_index *waits; /* NULL unless samples have the labels of waits */
};

static const char *const own_labels[] = { "process",   "pid",  "thread", "tid", "cgroup",
					  "container", "unit", "host",   NULL };

static const char *const wait_labels[] = { "state", "wait", "waker", NULL };

static void *keep(GPtrArray *list, const void *message, size_t size)
{
	g_ptr_array_add(list, g_memdup2(message, size));
	return list->pdata[list->len - 1];
}

/* Escapes @text, since pprof prints names as they are, and servers refuse a profile with invalid UTF-8. */
static int64_t add_text(struct encoder *encoder, const char *text)
{
	g_autofree char *escaped = text_cut(text_escaped(text), encoder->most_text_bytes);
	void *index;

	if (!g_hash_table_lookup_extended(encoder->string_indexes, escaped, NULL, &index)) {
		index = GUINT_TO_POINTER(encoder->strings->len);
		g_hash_table_insert(encoder->string_indexes, escaped, index);
		g_ptr_array_add(encoder->strings, g_steal_pointer(&escaped));
	}
	return GPOINTER_TO_UINT(index);
}

static int64_t add_string(struct encoder *encoder, profile_id string)
{
	return add_text(encoder, profile_string(encoder->profile, string));
}

static Pprof__Library *describe_library(struct encoder *encoder, const struct profile_library *library)
{
	Pprof__Library message = PPROF__LIBRARY__INIT;

	message.name = add_string(encoder, library->name);
	message.has_path = library->path != 0;
	message.kind = library->kind;
	message.machine = library->machine;
	message.problem = add_string(encoder, library->problem);
	return keep(encoder->parts, &message, sizeof(message));
}

static Pprof__Compiled *describe_compiled(struct encoder *encoder, const struct profile_function *function)
{
	Pprof__Compiled message = PPROF__COMPILED__INIT;

	message.has_name = function->name != 0;
	message.tier = function->tier;
	message.start = function->start;
	message.size = function->size;
	return keep(encoder->parts, &message, sizeof(message));
}

/* A mapping that spans all addresses tells pprof that they are the ELF file's own, as ours are. */
static Pprof__Mapping *mapping_of(struct encoder *encoder, profile_id any_library)
{
	profile_id id = symbol_index_library(encoder->symbols, any_library);
	const struct profile_library *library = profile_library(encoder->profile, id);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	if (encoder->mapping_of[id])
		return encoder->mapping_of[id];
	mapping.id = encoder->mappings->len + 1;
	mapping.limit = UINT64_MAX;
	mapping.path = add_text(encoder, name_or_unknown(encoder->profile, library->path ?: library->name));
	mapping.build_id = add_string(encoder, library->build_id);
	mapping.has_functions = true;
	mapping.library = encoder->for_server ? NULL : describe_library(encoder, library);
	return encoder->mapping_of[id] = keep(encoder->mappings, &mapping, sizeof(mapping));
}

/* A function has one file, so a symbol whose lines lie in several is several functions of one name. */
static uint64_t function_id(struct encoder *encoder, uint32_t number, profile_id file,
			    profile_id linkage_name)
{
	struct symbol symbol = symbol_index_symbol(encoder->symbols, number);
	void *key = GSIZE_TO_POINTER((uint64_t)number << 32 | (file ?: symbol.script));
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = GPOINTER_TO_SIZE(g_hash_table_lookup(encoder->function_ids, key));
	if (!function.id) {
		function.id = encoder->functions->len + 1;
		function.name = add_text(encoder, symbol.name);
		/* One that equals the name would make pprof shorten it, so there is none unless it differs.
		 */
		function.linkage_name = add_string(encoder, linkage_name);
		function.file = add_string(encoder, file ?: symbol.script);
		function.start_line = symbol_line(symbol);
		function.start_column = symbol.script && !encoder->for_server ? symbol.start >> 32 : 0;
		keep(encoder->functions, &function, sizeof(function));
		g_hash_table_insert(encoder->function_ids, key, GSIZE_TO_POINTER(function.id));
	}
	return function.id;
}

static Pprof__Location *add_location(struct encoder *encoder, size_t lines)
{
	Pprof__Location location = PPROF__LOCATION__INIT;

	location.id = encoder->locations->len + 1;
	location.lines = g_new(Pprof__Line *, lines);
	g_ptr_array_add(encoder->parts, location.lines);
	return keep(encoder->locations, &location, sizeof(location));
}

static void add_line(struct encoder *encoder, Pprof__Location *location, uint64_t function, uint32_t number)
{
	Pprof__Line line = PPROF__LINE__INIT;

	line.function = function;
	line.number = number;
	location->lines[location->n_lines++] = keep(encoder->parts, &line, sizeof(line));
}

static uint32_t location_id(struct encoder *encoder, profile_id id)
{
	if (encoder->location_ids[id])
		return encoder->location_ids[id];

	const struct profile *profile = encoder->profile;
	const struct profile_location *row = profile_location(profile, id);
	const struct profile_function *function = profile_function(profile, row->function);
	profile_id rest = row->line;
	size_t count;
	const uint32_t *symbols = symbol_index_location(encoder->symbols, id, &count);
	Pprof__Location *location = add_location(encoder, count);
	Pprof__Mapping *mapping = mapping_of(encoder, function->library);

	location->mapping = mapping->id;
	location->compiled = encoder->for_server ? NULL : describe_compiled(encoder, function);
	location->address = row->offset;
	if (!library_is_script(profile_library(profile, function->library)))
		location->address += function->start;
	mapping->has_files = mapping->has_lines = mapping->has_lines || profile_line(profile, rest)->number;
	mapping->has_inlining |= count > 1;
	for (size_t i = 0; i < count; i++) {
		bool is_inlined = i + 1 < count;
		const struct profile_line *line = next_symbols_line(profile, &rest, is_inlined);

		add_line(
			encoder, location,
			function_id(encoder, symbols[i], line->file, is_inlined ? 0 : function->linkage_name),
			line->number);
	}
	return encoder->location_ids[id] = location->id;
}

static uint32_t truncated_id(struct encoder *encoder)
{
	if (!encoder->truncated_id) {
		Pprof__Location *location = add_location(encoder, 1);

		add_line(encoder, location, function_id(encoder, TRUNCATED_SYMBOL, 0, 0), 0);
		encoder->truncated_id = location->id;
	}
	return encoder->truncated_id;
}

/* A label with neither @value nor @number is left out. */
static void add_label(struct encoder *encoder, GPtrArray *labels, const char *key, const char *value,
		      int64_t number)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	if (!*value && !number)
		return;
	label.key = add_text(encoder, key);
	label.value = add_text(encoder, value);
	label.number = number;
	keep(labels, &label, sizeof(label));
}

static void add_run_labels(struct encoder *encoder, GPtrArray *labels, profile_id run)
{
	g_auto(GStrv) given = run_labels(encoder->profile, run);

	for (char **label = given; *label; label++) {
		char *value = *label;
		const char *key = strsep(&value, "=");
		bool is_taken = g_strv_contains(own_labels, key) ||
				(encoder->waits && g_strv_contains(wait_labels, key));
		g_autofree char *distinct = g_strconcat(is_taken ? "label_" : "", key, NULL);

		add_label(encoder, labels, distinct, value, 0);
	}
}

/* A thread may span runs that have different labels. */
static const GPtrArray *labels_of(struct encoder *encoder, const struct tally_entry *entry)
{
	const struct profile *profile = encoder->profile;
	profile_id run = profile_event(profile, entry->event)->run;
	void *key = GSIZE_TO_POINTER((uint64_t)entry->thread << 32 | run);
	GPtrArray *labels = g_hash_table_lookup(encoder->labels_of, key);

	if (labels)
		return labels;

	const struct profile_thread *thread = profile_thread(profile, entry->thread);
	const struct profile_process *process = profile_process(profile, thread->process);
	const struct profile_cgroup *cgroup = profile_cgroup(profile, thread->cgroup);

	/* A store sums the windows of all hosts together. */
	if (process->is_pool && !process->pool_size)
		run = 0;

	/* In the order of own_labels. */
	const struct {
		profile_id string;
		uint32_t number;
	} values[] = { { process->name, 0 }, { 0, process->pid },
		       { thread->name, 0 },  { 0, thread->tid },
		       { cgroup->path, 0 },  { cgroup->container, 0 },
		       { cgroup->unit, 0 },  { profile_run(profile, run)->host, 0 } };

	labels = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
		add_label(encoder, labels, own_labels[i], profile_string(profile, values[i].string),
			  values[i].number);
	add_run_labels(encoder, labels, run);
	g_hash_table_insert(encoder->labels_of, key, labels);
	return labels;
}

static void add_wait_labels(struct encoder *encoder, Pprof__Sample *sample, const struct tally_entry *entry)
{
	struct wait_index *index = encoder->waits;
	GPtrArray *labels = g_ptr_array_new();

	add_label(encoder, labels, "state", state_name(entry->state), 0);
	if (state_is_blocked(entry->state)) {
		g_autofree char *waker = wakers_name(index->wakers, wakers_add(index->wakers, entry));

		add_label(encoder, labels, "wait", wait_kind_name(waits_describe(index->waits, entry).kind),
			  0);
		add_label(encoder, labels, "waker", waker, 0);
	}
	g_ptr_array_extend(encoder->parts, labels, NULL, NULL);
	for (size_t i = 0; i < sample->n_labels; i++)
		g_ptr_array_add(labels, sample->labels[i]);
	sample->n_labels = labels->len;
	sample->labels = (Pprof__Label **)g_ptr_array_free(labels, FALSE);
	g_ptr_array_add(encoder->parts, sample->labels);
}

static Pprof__Waker *describe_waker(struct encoder *encoder, const struct tally_entry *entry)
{
	const struct profile *profile = encoder->profile;
	const struct profile_waker *waker = profile_waker(profile, entry->waker);
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	Pprof__Waker message = PPROF__WAKER__INIT;

	message.kind = waker->kind;
	for (profile_id at = waker->stack; at; at = symbol_index_caller(encoder->symbols, waker->stack, at))
		g_array_append_vals(
			ids, &(uint64_t){ location_id(encoder, profile_stack(profile, at)->location) }, 1);
	message.n_locations = ids->len;
	message.locations = (uint64_t *)g_array_free(ids, FALSE);
	g_ptr_array_add(encoder->parts, message.locations);
	if (waker->thread) {
		const GPtrArray *labels =
			labels_of(encoder, &(struct tally_entry){ entry->event, .thread = waker->thread });

		message.n_labels = labels->len;
		message.labels = (Pprof__Label **)labels->pdata;
	}
	return keep(encoder->parts, &message, sizeof(message));
}

static void add_sample(struct encoder *encoder, const struct tally_entry *entry, size_t measures, GArray *ids)
{
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	int64_t weight = MIN(entry->cost.weight, INT64_MAX);
	const int64_t values[] = { encoder->has_only_amounts ? weight : (int64_t)entry->cost.ticks, weight };
	profile_id frame = entry->stack;

	g_array_set_size(ids, 0);
	do {
		uint32_t id = location_id(encoder, profile_stack(encoder->profile, frame)->location);

		g_array_append_val(ids, id);
	} while ((frame = symbol_index_caller(encoder->symbols, entry->stack, frame)));

	struct call_path path = call_path_of(entry, (const uint32_t *)ids->data, ids->len);

	/* pprof lists the innermost location first. */
	sample.locations = g_new(uint64_t, path.depth);
	g_ptr_array_add(encoder->parts, sample.locations);
	for (size_t level = path.depth; level--;)
		sample.locations[sample.n_locations++] = call_path_at(path, level) ?: truncated_id(encoder);
	sample.n_values = measures;
	sample.values = keep(encoder->parts, values, sizeof(values));
	if (!encoder->for_server) {
		const GPtrArray *labels = labels_of(encoder, entry);

		sample.n_labels = labels->len;
		sample.labels = (Pprof__Label **)labels->pdata;
	}
	if (encoder->waits)
		add_wait_labels(encoder, &sample, entry);
	if (encoder->waits && entry->waker)
		sample.waker = describe_waker(encoder, entry);
	keep(encoder->samples, &sample, sizeof(sample));
}

/* pprof takes the first mapping for the program. Ours is that of the heaviest stack that has one. */
static void add_main_mapping(struct encoder *encoder, const struct tally_entry *entries, size_t count)
{
	const struct profile *profile = encoder->profile;
	profile_id program = 0;
	uint64_t most = 0;

	for (const struct tally_entry *entry = entries; entry < entries + count; entry++) {
		for (profile_id at = entry->stack; at && entry->cost.weight > most;
		     at = profile_stack(profile, at)->caller) {
			const struct profile_library *library = leaf_library(profile, at);
			const char *name = profile_string(profile, library->name);

			if (library->kind == CODE_NATIVE && *name != '[' && !strstr(name, ".so")) {
				program = leaf_function(profile, at)->library;
				most = entry->cost.weight;
			}
		}
	}
	if (program)
		mapping_of(encoder, program);
}

static void encoder_init(struct encoder *encoder, const struct profile *profile, struct naming naming,
			 bool for_server, size_t most_text_bytes)
{
	*encoder = (struct encoder){
		.profile = profile,
		.symbols = symbol_index_create(profile, naming),
		.for_server = for_server,
		.most_text_bytes = most_text_bytes,
		.strings = g_ptr_array_new_with_free_func(g_free),
		.string_indexes = g_hash_table_new(hash_text, g_str_equal),
		.samples = g_ptr_array_new_with_free_func(g_free),
		.mappings = g_ptr_array_new_with_free_func(g_free),
		.locations = g_ptr_array_new_with_free_func(g_free),
		.functions = g_ptr_array_new_with_free_func(g_free),
		.parts = g_ptr_array_new_with_free_func(g_free),
		.function_ids = g_hash_table_new(hash_number, NULL),
		.mapping_of = g_new0(Pprof__Mapping *, profile_library_end(profile)),
		.location_ids = g_new0(uint32_t, profile_location_end(profile)),
		.labels_of =
			g_hash_table_new_full(hash_number, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
	};
	add_text(encoder, "");
}

static void encoder_deinit(struct encoder *encoder)
{
	GPtrArray *lists[] = { encoder->strings,   encoder->samples,   encoder->mappings,
			       encoder->locations, encoder->functions, encoder->parts };

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		g_ptr_array_unref(lists[i]);
	g_hash_table_unref(encoder->string_indexes);
	g_hash_table_unref(encoder->function_ids);
	symbol_index_destroy(encoder->symbols);
	wait_index_destroy(encoder->waits);
	g_free(encoder->mapping_of);
	g_free(encoder->location_ids);
	g_hash_table_unref(encoder->labels_of);
}

static size_t pack(GString *out, const struct encoder *encoder, Pprof__Profile *message)
{
	message->n_samples = encoder->samples->len;
	message->samples = (Pprof__Sample **)encoder->samples->pdata;
	message->n_mappings = encoder->mappings->len;
	message->mappings = (Pprof__Mapping **)encoder->mappings->pdata;
	message->n_locations = encoder->locations->len;
	message->locations = (Pprof__Location **)encoder->locations->pdata;
	message->n_functions = encoder->functions->len;
	message->functions = (Pprof__Function **)encoder->functions->pdata;
	message->n_strings = encoder->strings->len;
	message->strings = (char **)encoder->strings->pdata;

	size_t size = pprof__profile__get_packed_size(message);
	g_autofree uint8_t *bytes = g_malloc(size);

	gzip_append(out, bytes, pprof__profile__pack(message, bytes));
	return size;
}

static Pprof__Measure *add_measure(struct encoder *encoder, const char *name, const char *unit)
{
	Pprof__Measure measure = PPROF__MEASURE__INIT;
	g_autofree char *identifier = encoder->for_server ? text_identifier(name) : NULL;

	measure.name = add_text(encoder, identifier ?: name);
	measure.unit = add_text(encoder, unit);
	return keep(encoder->parts, &measure, sizeof(measure));
}

static size_t encode(GString *out, const struct profile *profile, const struct tally *tally,
		     struct pprof_options options, struct pprof_part part, bool for_server)
{
	struct event_tally event = event_of(profile, tally);
	g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	Pprof__Profile message = PPROF__PROFILE__INIT;
	Pprof__Measure *measures[2];
	struct encoder encoder;
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);

	encoder_init(&encoder, profile, options.naming, for_server, part.most_text_bytes);
	if (event.is_wall && !for_server)
		encoder.waits = wait_index_create(profile, tally, options.naming);
	count = MIN(count - part.first, part.count);
	message.measures = measures;
	encoder.has_only_amounts = event_has(&event, RUN_WEIGHTS) && !event_has(&event, RUN_COUNTS);
	measures[message.n_measures++] = encoder.has_only_amounts
						 ? add_measure(&encoder, event.name, event.unit)
						 : add_measure(&encoder, "samples", "count");
	if (event_has(&event, RUN_WEIGHTS | RUN_COUNTS)) {
		message.period_measure = measures[message.n_measures++] =
			add_measure(&encoder, event.is_clock && !event.is_wall ? "cpu" : event.name,
				    event.is_time ? "nanoseconds" : "count");
		message.period = MIN(event.least_period, INT64_MAX);
	}
	message.start_ns = MIN(options.start_ns, INT64_MAX);
	message.duration_ns = MIN(options.duration_ns, INT64_MAX);
	if (count)
		add_main_mapping(&encoder, entries + part.first, count);
	for (size_t i = 0; i < count; i++)
		add_sample(&encoder, &entries[part.first + i], message.n_measures, ids);

	size_t size = pack(out, &encoder, &message);

	encoder_deinit(&encoder);
	return size;
}

size_t pprof_append_part(GString *out, const struct profile *profile, const struct tally *tally,
			 struct pprof_options options, struct pprof_part part)
{
	return encode(out, profile, tally, options, part, true);
}

static void write_pprof(GString *out, const struct export_request *request)
{
	const struct events *events = request->result->events;
	struct pprof_options options = { .naming = request->naming };
	g_autofree bool *counted = g_new0(bool, profile_run_end(events->profile));

	/* The start and the summed duration are those of the runs that recorded the first event. */
	for (profile_id id = 1; id < profile_event_end(events->profile); id++) {
		profile_id run = profile_event(events->profile, id)->run;
		const struct run_cover *cover = &request->result->input.covers[run];
		profile_id whole = profile_run(events->profile, run)->first_part;

		if (events->by_id[id] != events->each->tally || !cover->chosen || counted[whole])
			continue;
		counted[whole] = true;
		if (cover->start_ns && run_has(events->profile, run, RUN_DATE))
			options.start_ns = MIN(options.start_ns ?: UINT64_MAX, cover->start_ns);
		options.duration_ns += run_has(events->profile, run, RUN_DURATION) ? cover->duration_ns : 0;
	}
	encode(out, request->result->profile, request->result->tally, options,
	       (struct pprof_part){ .count = SIZE_MAX, .most_text_bytes = SIZE_MAX }, false);
}

const struct exporter pprof_exporter = {
	.name = "pprof",
	.extensions = { ".pb.gz", ".pprof", ".pprof.gz" },
	.help = "for `go tool pprof`",
	.is_binary = true,
	.write = write_pprof,
};
