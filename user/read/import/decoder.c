#include "read/import/decoder.h"

#include <errno.h>
#include <inttypes.h>
#include <zlib.h>

#define BLOCK_BYTES 65536
/* zlib's widest window, plus the 16 that ask for a gzip header. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
/* Deflate reaches about 1,000 to 1. The most repetitive of real profiles stay under 200. */
#define MOST_EXPANSION 512
#define FREE_BYTES (16U << 20)

struct decoder {
	FILE *source;
	struct decoding *decoding;
	uint64_t decoded_bytes;
	/* The part of @block that is still to be decoded. */
	char *next;
	size_t left;
	char block[BLOCK_BYTES];

	z_stream gzip;
	bool is_between_members;

	GIConv utf16;
};

bool is_gzip(const GString *head)
{
	return g_str_has_prefix(head->str, "\x1f\x8b");
}

const char *utf16_encoding(const GString *head)
{
	return g_str_has_prefix(head->str, "\xff\xfe")   ? "UTF-16LE"
	       : g_str_has_prefix(head->str, "\xfe\xff") ? "UTF-16BE"
							 : NULL;
}

/* Adds to what is left of the block. Returns false at the source's end. */
static bool refill(struct decoder *decoder)
{
	memmove(decoder->block, decoder->next, decoder->left);

	size_t size = fread(decoder->block + decoder->left, 1, BLOCK_BYTES - decoder->left, decoder->source);

	decoder->next = decoder->block;
	decoder->left += size;
	decoder->decoding->source_bytes += size;
	return size;
}

static uint64_t position(const struct decoder *decoder)
{
	return decoder->decoding->source_bytes - decoder->left;
}

static G_GNUC_PRINTF(2, 3) ssize_t refuse(struct decoder *decoder, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!*decoder->decoding->fault)
		g_vsnprintf(decoder->decoding->fault, sizeof(decoder->decoding->fault), format, arguments);
	va_end(arguments);
	errno = EILSEQ;
	return -1;
}

static ssize_t end_of_source(struct decoder *decoder, bool is_whole)
{
	decoder->decoding->is_cut_off = !is_whole;
	return ferror(decoder->source) ? -1 : 0;
}

/* A file may be several gzip members, end to end, as `cat a.gz b.gz` and bgzip make. */
static ssize_t read_gzip(void *cookie, char *bytes, size_t size)
{
	struct decoder *decoder = cookie;
	z_stream *gzip = &decoder->gzip;

	size = MIN(size, BLOCK_BYTES);
	gzip->next_out = (uint8_t *)bytes;
	gzip->avail_out = size;
	while (gzip->avail_out == size) {
		bool has_input = decoder->left || refill(decoder);

		gzip->next_in = (uint8_t *)decoder->next;
		gzip->avail_in = decoder->left;

		int status = inflate(gzip, Z_NO_FLUSH);

		decoder->next = (char *)gzip->next_in;
		decoder->left = gzip->avail_in;
		if (status == Z_BUF_ERROR && !has_input)
			return end_of_source(decoder, decoder->is_between_members);
		if (status != Z_OK && status != Z_STREAM_END)
			return refuse(decoder, "has bad gzip data before byte %" PRIu64 ": %s. Copy it again",
				      position(decoder), gzip->msg ?: zError(status));
		decoder->is_between_members = status == Z_STREAM_END;
		if (decoder->is_between_members)
			inflateReset(gzip);
	}
	decoder->decoded_bytes += size - gzip->avail_out;
	if (decoder->decoded_bytes > FREE_BYTES + MOST_EXPANSION * position(decoder))
		return refuse(decoder,
			      "unpacks to over the limit of 16 MiB plus %d times its size. If you trust it, "
			      "unpack it with gunzip",
			      MOST_EXPANSION);
	return size - gzip->avail_out;
}

static ssize_t read_utf16(void *cookie, char *bytes, size_t size)
{
	struct decoder *decoder = cookie;
	size_t room = size;

	for (;;) {
		size_t status = g_iconv(decoder->utf16, &decoder->next, &decoder->left, &bytes, &room);

		if (room < size)
			return size - room;
		if (status == (size_t)-1 && errno != EINVAL)
			return refuse(decoder, "has bad UTF-16 at byte %" PRIu64 ". Save it as UTF-8",
				      position(decoder));
		if (!refill(decoder))
			return end_of_source(decoder, !decoder->left);
	}
}

static int close_decoder(void *cookie)
{
	struct decoder *decoder = cookie;

	if (decoder->utf16)
		g_iconv_close(decoder->utf16);
	else
		inflateEnd(&decoder->gzip);
	g_free(decoder);
	return 0;
}

static struct decoder *decoder_create(FILE *source, struct decoding *decoding)
{
	struct decoder *decoder = g_new0(struct decoder, 1);

	decoder->source = source;
	decoder->decoding = decoding;
	decoder->next = decoder->block;
	return decoder;
}

static FILE *open_stream(struct decoder *decoder, cookie_read_function_t *read)
{
	FILE *stream =
		fopencookie(decoder, "r", (cookie_io_functions_t){ .read = read, .close = close_decoder });

	if (!stream)
		g_error("out of memory");
	return stream;
}

FILE *decoder_open_gzip(FILE *source, struct decoding *decoding)
{
	struct decoder *decoder = decoder_create(source, decoding);

	if (inflateInit2(&decoder->gzip, GZIP_WINDOW_BITS) != Z_OK)
		g_error("out of memory");
	return open_stream(decoder, read_gzip);
}

FILE *decoder_open_utf16(FILE *source, const char *encoding, struct decoding *decoding)
{
	GIConv utf16 = g_iconv_open("UTF-8", encoding);

	/* glibc loads its converters from files, which a small container may lack. */
	if ((intptr_t)utf16 == -1) {
		g_strlcpy(decoding->fault, "is UTF-16, which this system cannot convert. Save it as UTF-8",
			  sizeof(decoding->fault));
		return NULL;
	}

	struct decoder *decoder = decoder_create(source, decoding);

	decoder->utf16 = utf16;
	return open_stream(decoder, read_utf16);
}
