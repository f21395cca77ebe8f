/* A process that exists only as an input: an image, a mapping of generated code, and a heap. One at a time.
 */
#pragma once

#include "collect/process/process_table.h"
#include "fuzz/support/image.h"

#define MADE_GENERATED 0x500000
#define MADE_HEAP 0x600000
/* Of each. What the input does not fill is zeros. */
#define MADE_BYTES 0x10000

typedef struct made_process {
	struct process process;
	struct open_file file;
	struct cursor generated;
	struct cursor heap;
	bool has_exited;
} MadeProcess;

/* It takes @image. Until it is destroyed, it is what process_vm_readv() reads, whatever the PID. */
struct made_process *made_process_create(struct binary *image, struct cursor generated, struct cursor heap);
void made_process_destroy(struct made_process *made);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MadeProcess, made_process_destroy)
