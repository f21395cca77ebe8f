#include "collect/capture/side_band.h"

#include <sys/sysmacros.h>
#include <time.h>

#include "base/cursor.h"

struct perf_event_attr side_band_attributes(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.ksymbol = true,
		.cgroup = true,
	};
}

static struct cursor body_of(const struct perf_event_header *record)
{
	return cursor_over(record + 1, record->size - sizeof(*record));
}

static void read_mapping(struct cursor *body, struct task_event *event)
{
	event->start = cursor_uint(body, 8);
	event->end = event->start + cursor_uint(body, 8);
	event->offset = cursor_uint(body, 8);

	uint32_t major = cursor_uint(body, 4);

	event->file.device = makedev(major, cursor_uint(body, 4));
	event->file.inode = cursor_uint(body, 8);
	event->file.generation = cursor_uint(body, 8);
	cursor_bytes(body, 8); /* protection and flags */
	event->path = cursor_string(body);
}

bool side_band_task_event(const struct perf_event_header *record, struct task_event *event)
{
	struct cursor body = body_of(record);

	*event = (struct task_event){ .pid = cursor_uint(&body, 4) };
	memcpy(&event->time, body.end - sizeof(event->time), sizeof(event->time));

	switch (record->type) {
	case PERF_RECORD_MMAP2:
		event->kind = TASK_MAP;
		event->tid = cursor_uint(&body, 4);
		read_mapping(&body, event);
		return !body.failed;
	case PERF_RECORD_COMM:
		event->kind = TASK_EXEC;
		event->tid = cursor_uint(&body, 4);
		event->path = cursor_string(&body);
		return !body.failed && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->kind = record->type == PERF_RECORD_FORK ? TASK_FORK : TASK_EXIT;
		event->parent = cursor_uint(&body, 4);
		event->tid = cursor_uint(&body, 4);
		/* A new thread changes nothing. */
		return event->kind == TASK_EXIT || event->tid == event->pid;
	case PERF_RECORD_LOST:
		event->kind = TASK_EVENTS_LOST;
		event->pid = 0;
		event->until = event->time;
		cursor_bytes(&body, 4); /* the rest of the perf event's id */
		event->lost = cursor_uint(&body, 8);
		return true;
	default:
		return false;
	}
}

bool side_band_kernel_symbol(const struct perf_event_header *record, struct kernel_symbol_event *event)
{
	struct cursor body = body_of(record);

	if (record->type != PERF_RECORD_KSYMBOL)
		return false;
	event->address = cursor_uint(&body, 8);
	event->size = cursor_uint(&body, 4);
	cursor_bytes(&body, 2); /* its type */
	event->removed = cursor_uint(&body, 2) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	event->name = cursor_string(&body);
	return !body.failed;
}

bool side_band_new_cgroup(const struct perf_event_header *record, uint64_t *id, const char **path)
{
	struct cursor body = body_of(record);

	if (record->type != PERF_RECORD_CGROUP)
		return false;
	*id = cursor_uint(&body, 8);
	*path = cursor_string(&body);
	return !body.failed;
}
