#include "read/export/gzip.h"

#include <stdint.h>

#define ZLIB_CONST
#include <zlib.h>

/* zlib's widest window, plus the 16 that ask for a gzip header. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
#define BLOCK_BYTES 65536

void gzip_append(GString *out, const void *bytes, size_t size)
{
	z_stream stream = { .next_in = bytes };
	uint8_t block[BLOCK_BYTES];

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	for (int status = Z_OK; status != Z_STREAM_END;) {
		/* zlib counts its input in 32 bits. */
		if (!stream.avail_in) {
			stream.avail_in = MIN(size, BLOCK_BYTES);
			size -= stream.avail_in;
		}
		stream.next_out = block;
		stream.avail_out = sizeof(block);
		status = deflate(&stream, size ? Z_NO_FLUSH : Z_FINISH);
		g_string_append_len(out, (const char *)block, sizeof(block) - stream.avail_out);
	}
	deflateEnd(&stream);
}
