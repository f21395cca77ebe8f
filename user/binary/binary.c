#include "binary/binary.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/fd.h"
#include "io/file.h"

#define MAX_SEGMENTS 256
#define MAX_SECTIONS 65536
#define MAX_SECTION_NAMES (1 << 20)
#define MAX_SECTION_NAME 64
#define MAX_NOTE_BYTES 4096
#define COMPRESS_ZSTD 2

size_t binary_read_at(const struct binary *binary, uint64_t offset, void *buffer, size_t size)
{
	ssize_t got = binary_is_stalled(binary) ? 0 : file_read(binary->io, binary->fd, buffer, size, offset);

	if (got < 0 && errno == ETIMEDOUT)
		((struct binary *)binary)->has_stalled = true;
	return MAX(got, 0);
}

bool binary_is_stalled(const struct binary *binary)
{
	return binary->has_stalled;
}

char *build_id_text(const uint8_t *bytes, size_t size)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", bytes[i]);
	return g_string_free(text, FALSE);
}

/* Returns the build id's bytes among the notes, or NULL. */
static const uint8_t *find_build_id(const uint8_t *bytes, size_t size, uint64_t alignment, size_t *length)
{
	struct cursor notes = cursor_over(bytes, size);
	size_t padding = alignment == 8 ? 7 : 3;

	while (cursor_left(&notes)) {
		uint64_t owner_size = cursor_uint(&notes, 4);
		uint64_t id_size = cursor_uint(&notes, 4);
		uint64_t type = cursor_uint(&notes, 4);
		const uint8_t *owner = cursor_bytes(&notes, owner_size);

		cursor_bytes(&notes, (bytes - notes.at) & padding);
		const uint8_t *id = cursor_bytes(&notes, id_size);

		if (owner && id && type == NT_GNU_BUILD_ID && owner_size == 4 &&
		    memcmp(owner, "GNU", 4) == 0 && id_size && id_size <= MAX_BUILD_ID) {
			*length = id_size;
			return id;
		}
		cursor_bytes(&notes, (bytes - notes.at) & padding);
	}
	return NULL;
}

char *build_id_in_notes(const uint8_t *bytes, size_t size, uint64_t alignment)
{
	const uint8_t *id = find_build_id(bytes, size, alignment, &size);

	return id ? build_id_text(id, size) : NULL;
}

static void read_build_id(struct binary *binary, uint64_t offset, uint64_t size, uint64_t alignment)
{
	uint8_t bytes[MAX_NOTE_BYTES];
	size_t length = binary_read_at(binary, offset, bytes, MIN(size, sizeof(bytes)));
	const uint8_t *id = find_build_id(bytes, length, alignment, &length);

	if (id && !binary->build_id) {
		binary->build_id = build_id_text(id, length);
		binary->build_id_offset = offset + (id - bytes);
	}
}

static void read_segments(struct binary *binary, Elf *elf)
{
	size_t count = 0;

	if (elf_getphdrnum(elf, &count) || count > MAX_SEGMENTS)
		return;
	binary->segments = g_new(struct binary_segment, count);
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(elf, (int)i, &header))
			return;
		if (header.p_type == PT_LOAD) {
			binary->segments[binary->segment_count++] = (struct binary_segment){
				.address = header.p_vaddr,
				.offset = header.p_offset,
				.size = header.p_filesz,
				.executable = header.p_flags & PF_X,
			};
		} else if (header.p_type == PT_GNU_EH_FRAME) {
			binary->eh_frame_hdr_address = header.p_vaddr;
			binary->eh_frame_hdr_size = header.p_filesz;
		} else if (header.p_type == PT_TLS) {
			binary->tls_address = header.p_vaddr;
			binary->tls_size = header.p_memsz;
			binary->tls_alignment = header.p_align;
		} else if (header.p_type == PT_DYNAMIC) {
			binary->dynamic_address = header.p_vaddr;
		} else if (header.p_type == PT_INTERP) {
			binary->is_program = true;
		} else if (header.p_type == PT_NOTE) {
			read_build_id(binary, header.p_offset, header.p_filesz, header.p_align);
		}
	}
}

static void read_sections(struct binary *binary, Elf *elf)
{
	size_t count = 0;
	size_t names = 0;
	GElf_Shdr header;

	if (elf_getshdrnum(elf, &count) || elf_getshdrstrndx(elf, &names) ||
	    !gelf_getshdr(elf_getscn(elf, names), &header) || header.sh_size > MAX_SECTION_NAMES ||
	    (header.sh_flags & SHF_COMPRESSED))
		return;
	binary->sections = g_new(struct binary_section, count);
	for (size_t i = 1; i < count && gelf_getshdr(elf_getscn(elf, i), &header); i++) {
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";

		binary->sections[binary->section_count++] = (struct binary_section){
			.name = g_strndup(name, MAX_SECTION_NAME),
			.address = header.sh_addr,
			.offset = header.sh_offset,
			.size = header.sh_size,
			.flags = header.sh_flags,
			.type = header.sh_type,
			.index = i,
		};
		if (header.sh_type == SHT_NOTE && !binary->build_id)
			read_build_id(binary, header.sh_offset, header.sh_size, header.sh_addralign);
	}
}

/* libelf allocates for every section at once, and a count that overflows the ELF header may be billions. */
static bool has_too_many_sections(const struct binary *binary)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header = { 0 };
	uint64_t count = 0;

	binary_read_at(binary, 0, &header, sizeof(header));
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS64) {
		if (!header.wide.e_shnum && header.wide.e_shoff)
			binary_read_at(binary, header.wide.e_shoff + offsetof(Elf64_Shdr, sh_size), &count,
				       8);
	} else if (!header.narrow.e_shnum && header.narrow.e_shoff) {
		binary_read_at(binary, header.narrow.e_shoff + offsetof(Elf32_Shdr, sh_size), &count, 4);
	}
	return count > MAX_SECTIONS || header.wide.e_ident[EI_DATA] != ELFDATA2LSB;
}

static Elf *begin_elf(const struct binary *binary, int fd)
{
	if (fd < 0 || has_too_many_sections(binary))
		return NULL;
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ, NULL);
}

Elf *binary_open_elf(const struct binary *binary)
{
	return begin_elf(binary, binary->fd);
}

static bool copy_part(const struct binary *binary, int copy, uint64_t offset, size_t size)
{
	g_autofree void *bytes = g_malloc(size);

	size = binary_read_at(binary, offset, bytes, size);
	return pwrite(copy, bytes, size, (off_t)offset) > 0;
}

/* libelf cannot read a remote file, so it gets a sparse copy with what it will look at. */
static int copy_headers(const struct binary *binary)
{
	auto_fd copy = memfd_create("headers", MFD_CLOEXEC);
	GElf_Ehdr header;
	GElf_Shdr names;
	size_t index;

	if (ftruncate(copy, (off_t)binary->file_size) || !copy_part(binary, copy, 0, sizeof(header)))
		return -1;

	g_autoptr(Elf) start = begin_elf(binary, copy);

	if (!gelf_getehdr(start, &header))
		return -1;
	copy_part(binary, copy, header.e_phoff, MIN(header.e_phnum, MAX_SEGMENTS) * sizeof(GElf_Phdr));
	if (header.e_shoff)
		copy_part(binary, copy, header.e_shoff, (header.e_shnum ?: MAX_SECTIONS) * sizeof(GElf_Shdr));

	g_autoptr(Elf) tables = begin_elf(binary, copy);

	if (!elf_getshdrstrndx(tables, &index) && gelf_getshdr(elf_getscn(tables, index), &names))
		copy_part(binary, copy, names.sh_offset, MIN(names.sh_size, MAX_SECTION_NAMES));
	return g_steal_fd(&copy);
}

static bool read_status(struct binary *binary)
{
	struct stat status;

	if (file_status(binary->fd, &status))
		return false;
	binary->owner = status.st_uid ?: (uint64_t)status.st_dev << 32;
	binary->device = status.st_dev;
	binary->inode = status.st_ino;
	binary->file_size = status.st_size;
	binary->modified_ns = timespec_ns(status.st_mtim);
	binary->changed_ns = timespec_ns(status.st_ctim);
	return true;
}

static bool read_headers(struct binary *binary)
{
	bool is_remote = is_remote_handle(binary->fd);
	auto_fd copy = is_remote ? copy_headers(binary) : -1;
	g_autoptr(Elf) elf = begin_elf(binary, is_remote ? copy : binary->fd);
	GElf_Ehdr header;

	if (!elf || binary_is_stalled(binary) || !gelf_getehdr(elf, &header))
		return false;
	binary->machine = header.e_machine;
	binary->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
	binary->is_program = header.e_type == ET_EXEC;
	binary->entry = header.e_entry;
	read_segments(binary, elf);
	read_sections(binary, elf);
	return true;
}

struct binary *binary_create_unreadable(const char *path, const char *problem)
{
	struct binary *binary = g_atomic_rc_box_new0(struct binary);

	binary->path = g_strdup(path);
	binary->problem = g_strdup(problem);
	binary->fd = -1;
	binary->root_fd = -1;
	return binary;
}

struct binary *binary_create(struct io_context *io, int fd, int root_fd, const char *path)
{
	struct binary *binary = binary_create_unreadable(path, NULL);

	binary->io = io;
	binary->fd = fd;
	binary->root_fd = root_fd;

	bool is_elf = read_status(binary) && read_headers(binary);

	if (binary_is_stalled(binary)) {
		binary->problem = g_strdup(BINARY_STALLED);
	} else if (!is_elf) {
		binary->problem = g_strdup("it is not a valid ELF file");
		binary->is_not_elf = true;
		close_fd(&binary->fd);
		close_fd(&binary->root_fd);
	}
	return binary;
}

struct binary *binary_reopen(struct io_context *io, const struct binary *binary)
{
	g_autoptr(Binary) again = binary_create(io, fcntl(binary->fd, F_DUPFD_CLOEXEC, 0),
						fcntl(binary->root_fd, F_DUPFD_CLOEXEC, 0), binary->path);

	if (again->file_size != binary->file_size || again->modified_ns != binary->modified_ns ||
	    (binary->build_id && !again->problem && g_strcmp0(again->build_id, binary->build_id)))
		return binary_create_unreadable(binary->path, "it was overwritten while it was in use");
	return g_steal_pointer(&again);
}

struct binary *binary_share(struct io_context *io, struct binary *binary)
{
	if (binary->io == io || !is_remote_handle(binary->fd))
		return binary_ref(binary);

	struct binary *handle = g_atomic_rc_box_new0(struct binary);

	memcpy(handle, binary, offsetof(struct binary, io));
	handle->io = io;
	handle->original = binary_ref(binary);
	return handle;
}

struct binary *binary_ref(struct binary *binary)
{
	return g_atomic_rc_box_acquire(binary);
}

static void binary_clear(void *data)
{
	struct binary *binary = data;

	if (binary->original) {
		binary_unref(binary->original);
		return;
	}
	close_fd(&binary->fd);
	close_fd(&binary->root_fd);
	for (size_t i = 0; i < binary->section_count; i++)
		g_free(binary->sections[i].name);
	g_free(binary->sections);
	g_free(binary->segments);
	g_free(binary->build_id);
	g_free(binary->problem);
	g_free(binary->path);
}

void binary_unref(struct binary *binary)
{
	g_atomic_rc_box_release_full(binary, binary_clear);
}

/* The ctime tells apart two files that had one inode number. */
char *binary_identity(const struct binary *binary)
{
	return g_strdup_printf("%jx %jx %jx %jx %s", (uintmax_t)binary->device, (uintmax_t)binary->inode,
			       (uintmax_t)binary->file_size, (uintmax_t)binary->changed_ns,
			       binary->build_id ?: "-");
}

static bool has_same_build_id(const struct binary *binary)
{
	uint8_t id[MAX_BUILD_ID];
	g_autofree char *now = build_id_text(
		id, binary_read_at(binary, binary->build_id_offset, id, strlen(binary->build_id) / 2));

	return g_str_equal(now, binary->build_id);
}

/* A new ctime may come from a mere rename or touch, so the build id or else the mtime decides. */
bool binary_is_intact(const struct binary *binary)
{
	struct stat status;

	if (binary_is_stalled(binary) || file_status(binary->fd, &status) ||
	    (uint64_t)status.st_size != binary->file_size)
		return false;
	if (timespec_ns(status.st_ctim) == binary->changed_ns)
		return true;
	return binary->build_id ? has_same_build_id(binary)
				: timespec_ns(status.st_mtim) == binary->modified_ns;
}

bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct binary_segment *segment = &binary->segments[i];

		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

const struct binary_segment *binary_segment_at(const struct binary *binary, uint64_t address)
{
	for (size_t i = 0; i < binary->segment_count; i++)
		if (address - binary->segments[i].address < binary->segments[i].size)
			return &binary->segments[i];
	return NULL;
}

const struct binary_section *binary_section(const struct binary *binary, const char *name)
{
	for (size_t i = 0; i < binary->section_count; i++)
		if (binary->sections[i].type != SHT_NOBITS && g_str_equal(binary->sections[i].name, name))
			return &binary->sections[i];
	return NULL;
}

size_t binary_extent(const struct binary *binary, uint64_t address, size_t size, uint64_t *offset)
{
	const struct binary_segment *segment = binary_segment_at(binary, address);

	*offset = 0;
	if (!segment)
		return 0;
	uint64_t skipped = address - segment->address;

	*offset = segment->offset + skipped;
	return MIN(size, segment->size - skipped);
}

size_t binary_read(const struct binary *binary, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset;

	size = binary_extent(binary, address, size, &offset);
	return size ? binary_read_at(binary, offset, buffer, size) : 0;
}

/* libdeflate takes two thirds of zlib's time, and libc's debug file is much of a short recording's cost. */
static bool inflate_whole(void *bytes, size_t size, struct cursor packed)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole = inflater && !libdeflate_zlib_decompress(inflater, packed.at, cursor_left(&packed),
								bytes, size, NULL);

	libdeflate_free_decompressor(inflater);
	return is_whole;
}

static GBytes *decompress(const struct binary *binary, struct cursor packed, size_t limit)
{
	size_t word = binary_word_size(binary);
	uint32_t type = cursor_uint(&packed, word);
	uint64_t size = cursor_uint(&packed, word);

	cursor_bytes(&packed, word);
	if (packed.failed || size > limit)
		return NULL;
	g_autofree uint8_t *bytes = g_malloc(size + 1);
	bool is_whole = type == COMPRESS_ZSTD
				? ZSTD_decompress(bytes, size, packed.at, cursor_left(&packed)) == size
				: type == ELFCOMPRESS_ZLIB && inflate_whole(bytes, size, packed);

	return is_whole ? g_bytes_new_take(g_steal_pointer(&bytes), size) : NULL;
}

GBytes *binary_load_section(const struct binary *binary, const struct binary_section *section, size_t limit)
{
	if (section->type == SHT_NOBITS || section->size > MIN(limit, binary->file_size))
		return NULL;
	g_autofree uint8_t *bytes = g_malloc(section->size + 1);

	if (binary_read_at(binary, section->offset, bytes, section->size) != section->size)
		return NULL;
	if (section->flags & SHF_COMPRESSED)
		return decompress(binary, cursor_over(bytes, section->size), limit);
	return g_bytes_new_take(g_steal_pointer(&bytes), section->size);
}
