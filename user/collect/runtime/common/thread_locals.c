#include "collect/runtime/common/thread_locals.h"

#include "binary/dynamic.h"

#define MAX_BLOCK_BYTES (1 << 24)
/* On arm64 the thread pointer leads to two words, and the blocks follow them. */
#define ARM64_CONTROL_BYTES 16

/* glibc's file is libc.so.6. musl's is libc.so, or on Alpine libc.musl-ARCH.so.1. */
static void describe_vector(const struct binary *binary, struct thread_local *variable)
{
	g_auto(GStrv) needed = dynamic_strings(binary, DT_NEEDED);
	bool is_musl = false;

	for (char **name = needed; *name; name++)
		is_musl |= g_str_equal(*name, "libc.so") || g_str_has_prefix(*name, "libc.musl");
	variable->vector_offset = (int8_t)(binary->machine == EM_X86_64 ? 8 : is_musl ? -8 : 0);
	variable->vector_entry_bytes = is_musl ? 8 : 16;
}

/* A program's block lies next to the thread's control block, and keeps its own alignment. */
static int32_t distance_in_program(const struct binary *binary)
{
	uint64_t mask = MAX(binary->tls_alignment, 1) - 1;

	if (binary->machine == EM_X86_64)
		return -(int32_t)(binary->tls_size + (-(binary->tls_address + binary->tls_size) & mask));
	return (int32_t)(ARM64_CONTROL_BYTES + ((binary->tls_address - ARM64_CONTROL_BYTES) & mask));
}

/* Any slot that is for one of the file's own variables leads to its block. */
static bool find_slot(const struct binary *binary, struct thread_local *start)
{
	static const struct {
		enum thread_local_method method;
		uint32_t x86_64, arm64;
	} kinds[] = {
		{ TLS_DISTANCE, R_X86_64_TPOFF64, R_AARCH64_TLS_TPREL },
		{ TLS_MODULE, R_X86_64_DTPMOD64, R_AARCH64_TLS_DTPMOD },
		{ TLS_DESCRIPTOR, R_X86_64_TLSDESC, R_AARCH64_TLSDESC },
	};
	struct own_relocation found;

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (!dynamic_relocation_find(binary,
					     binary->machine == EM_X86_64 ? kinds[i].x86_64 : kinds[i].arm64,
					     &found) ||
		    found.value > binary->tls_size)
			continue;
		*start = (struct thread_local){ .slot = found.address,
						.offset = kinds[i].method == TLS_MODULE
								  ? 0
								  : -(int32_t)found.value,
						.method = kinds[i].method };
		describe_vector(binary, start);
		return true;
	}
	return false;
}

bool thread_local_find_block(const struct binary *binary, struct thread_local *start, uint64_t *size)
{
	if ((binary->machine != EM_X86_64 && binary->machine != EM_AARCH64) || !binary->tls_size ||
	    binary->tls_size > MAX_BLOCK_BYTES || binary->tls_alignment > MAX_BLOCK_BYTES)
		return false;
	*size = binary->tls_size;
	if (!binary->is_program)
		return find_slot(binary, start);
	*start = (struct thread_local){ .offset = distance_in_program(binary), .method = TLS_FIXED };
	return true;
}

bool thread_local_find(const struct binary *binary, const char *name, struct thread_local *variable)
{
	struct exported_symbol symbol;
	struct thread_local start;
	uint64_t size;

	if (!dynamic_symbol_find(binary, name, &symbol) || !thread_local_find_block(binary, &start, &size) ||
	    symbol.address >= size)
		return false;
	*variable = start;
	variable->offset += (int32_t)symbol.address;
	return true;
}
