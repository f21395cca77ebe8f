#include "read/import/pprof_file.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/error.h"

#define MAX_PPROF_BYTES (1U << 30)
/* protobuf-c takes up to 60 bytes of memory for each byte of the message that it decodes. */
#define MAX_PART_BYTES (1U << 20)
#define BLOCK_BYTES 65536

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5,
};

struct part {
	uint32_t start;
	uint32_t size;
};

struct wire_field {
	uint64_t number;
	enum wire_type type;
	uint64_t value; /* or the size of its bytes, which end where the cursor then is */
};

static const struct {
	const char *noun;
	const ProtobufCMessageDescriptor *descriptor;
} messages[PPROF_FIELD_COUNT] = {
	[PPROF_MEASURES] = { "sample type", &pprof__measure__descriptor },
	[PPROF_SAMPLES] = { "sample", &pprof__sample__descriptor },
	[PPROF_MAPPINGS] = { "mapping", &pprof__mapping__descriptor },
	[PPROF_LOCATIONS] = { "location", &pprof__location__descriptor },
	[PPROF_FUNCTIONS] = { "function", &pprof__function__descriptor },
	[PPROF_STRINGS] = { "string", NULL },
	[PPROF_PERIOD_MEASURE] = { "period type", &pprof__measure__descriptor },
};

/* Returns false if it is no field at all, or is one of a Profile's with the wrong type. */
static bool read_field(struct cursor *cursor, struct wire_field *field)
{
	uint64_t tag = cursor_uleb(cursor);

	*field = (struct wire_field){ .number = tag >> 3, .type = tag & 7 };
	if (field->type == WIRE_VARINT || field->type == WIRE_BYTES)
		field->value = cursor_uleb(cursor);
	else if (field->type == WIRE_64_BITS || field->type == WIRE_32_BITS)
		cursor_bytes(cursor, field->type == WIRE_64_BITS ? 8 : 4);
	else
		return false;
	if (field->type == WIRE_BYTES)
		cursor_bytes(cursor, field->value);
	return field->number && (field->number >= PPROF_FIELD_COUNT || !messages[field->number].noun ||
				 field->type == WIRE_BYTES);
}

/*
 * Text can pass for fields, since a newline is the tag of a sample type. But within its first few fields
 * every profile has bytes below a tab, as sizes or as the tags of small numbers.
 */
bool pprof_file_recognizes(const GString *head)
{
	struct cursor cursor = cursor_over(head->str, head->len);
	struct wire_field field;
	bool is_binary = false;

	for (size_t i = 0; i < MIN(head->len, 32); i++)
		is_binary |= (uint8_t)head->str[i] < '\t';
	for (int seen = 0; seen < 3 && cursor_left(&cursor); seen++) {
		if (!read_field(&cursor, &field) || field.number >= PPROF_FIELD_COUNT ||
		    (field.type != WIRE_VARINT && field.type != WIRE_BYTES) || (!seen && cursor.failed))
			return false;
	}
	return is_binary;
}

static bool read_bytes(GString *bytes, FILE *stream, GError **error)
{
	char block[BLOCK_BYTES];

	for (size_t size; (size = fread(block, 1, sizeof(block), stream));) {
		if (bytes->len + size > MAX_PPROF_BYTES)
			return fail(error, "is over the limit of 1 GiB for a pprof profile, unpacked");
		g_string_append_len(bytes, block, size);
	}
	return !ferror(stream) || fail(error, "cannot be read: %s", g_strerror(errno));
}

static bool find_parts(struct pprof_file *file, GError **error)
{
	struct cursor cursor = cursor_over(file->bytes->str, file->bytes->len);

	while (cursor_left(&cursor)) {
		size_t start = file->bytes->len - cursor_left(&cursor);
		struct wire_field field;
		bool is_sound = read_field(&cursor, &field);

		if (cursor.failed || !is_sound)
			return fail(error,
				    "has bad pprof data at byte %zu, unpacked: %s. Copy it again, as binary",
				    start,
				    cursor.failed ? "a field runs past the end"
						  : "that is no field of a profile");
		if (field.number >= PPROF_FIELD_COUNT)
			continue;
		file->numbers[field.number] = field.type == WIRE_VARINT ? field.value : 0;
		if (messages[field.number].noun)
			g_array_append_vals(
				file->parts[field.number],
				&(struct part){ file->bytes->len - cursor_left(&cursor) - field.value,
						field.value },
				1);
	}
	return true;
}

static void add_strings(struct pprof_file *file)
{
	for (unsigned int i = 0; i < file->parts[PPROF_STRINGS]->len; i++) {
		struct part part = g_array_index(file->parts[PPROF_STRINGS], struct part, i);
		g_autofree char *text = g_strndup(file->bytes->str + part.start, part.size);
		profile_id string = profile_add_string(file->profile, text);

		g_array_append_val(file->strings, string);
	}
}

bool pprof_file_read(struct pprof_file *file, FILE *stream, struct profile *profile, GError **error)
{
	file->profile = profile;
	file->bytes = g_string_new(NULL);
	file->strings = g_array_new(FALSE, FALSE, sizeof(profile_id));
	for (size_t i = 0; i < PPROF_FIELD_COUNT; i++)
		file->parts[i] = g_array_new(FALSE, FALSE, sizeof(struct part));
	if (!read_bytes(file->bytes, stream, error) || !find_parts(file, error))
		return false;
	add_strings(file);
	return (file->strings->len && !pprof_string(file, 0)) ||
	       fail(error,
		    "is cut off, or is no pprof profile: it has no table of strings that starts with an "
		    "empty one. Copy it again");
}

void pprof_file_clear(struct pprof_file *file)
{
	g_string_free(file->bytes, TRUE);
	g_array_unref(file->strings);
	for (size_t i = 0; i < PPROF_FIELD_COUNT; i++)
		g_array_unref(file->parts[i]);
}

bool pprof_file_each(struct pprof_file *file, enum pprof_field field,
		     void (*take)(void *context, const void *message), void *context, GError **error)
{
	for (unsigned int i = 0; i < file->parts[field]->len; i++) {
		struct part part = g_array_index(file->parts[field], struct part, i);
		const uint8_t *bytes = (const uint8_t *)file->bytes->str + part.start;
		ProtobufCMessage *message = part.size > MAX_PART_BYTES
						    ? NULL
						    : protobuf_c_message_unpack(messages[field].descriptor,
										NULL, part.size, bytes);

		if (message)
			take(context, message);
		else
			file->fault = part.size > MAX_PART_BYTES ? "it is over the limit of 1 MiB"
								 : "it is malformed";
		protobuf_c_message_free_unpacked(message, NULL);
		if (file->fault)
			return fail(error, "has bad pprof data in %s %u, at byte %u unpacked: %s",
				    messages[field].noun, i + 1, part.start, file->fault);
	}
	return true;
}

profile_id pprof_string(struct pprof_file *file, int64_t index)
{
	if ((uint64_t)index < file->strings->len)
		return g_array_index(file->strings, profile_id, index);
	file->fault = "it refers to a string that the file lacks";
	return 0;
}
