#include "read/query/read_ahead.h"

#include <pthread.h>
#include <sys/stat.h>

/* Past this, the thread that takes the files cannot keep up. */
#define MOST_THREADS 7
#define FILES_AHEAD_A_THREAD 2
/* The default of 8 MiB would count against a limit on data, and GLib's threads cannot have less. */
#define STACK_BYTES (512 << 10)
/* A larger file is loaded only when its turn has come, so that two are never in memory at once. */
#define MOST_FILE_BYTES (2 << 20)

struct job {
	bool is_done;
	bool is_deferred;
	GError *failure;
};

struct read_ahead {
	const GPtrArray *files;
	file_loader *load;
	pthread_t threads[MOST_THREADS];
	unsigned int thread_count;
	unsigned int most_ahead;
	GMutex lock;
	GCond changed;
	/* The lock guards the rest. */
	struct job *jobs;
	unsigned int started;
	unsigned int taken;
	unsigned int end;
};

static bool is_small_recording(const struct input_file *file)
{
	struct stat status;

	return g_str_has_suffix(file->path, ".sysprof") && !stat(file->path, &status) &&
	       S_ISREG(status.st_mode) && status.st_size <= MOST_FILE_BYTES;
}

/* With the lock held: loads one more file if that is not too far ahead, and otherwise waits for a change. */
static void work_or_wait(struct read_ahead *ahead)
{
	if (ahead->started >= MIN(ahead->end, ahead->taken + ahead->most_ahead)) {
		g_cond_wait(&ahead->changed, &ahead->lock);
		return;
	}

	unsigned int index = ahead->started++;
	struct input_file *file = ahead->files->pdata[index];
	struct job job = { .is_done = true };

	g_mutex_unlock(&ahead->lock);
	job.is_deferred = !is_small_recording(file);
	if (!job.is_deferred)
		ahead->load(file, &job.failure);
	g_mutex_lock(&ahead->lock);
	ahead->jobs[index] = job;
	g_cond_broadcast(&ahead->changed);
}

static void *work(void *context)
{
	struct read_ahead *ahead = context;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ahead->lock);

	while (ahead->started < ahead->end)
		work_or_wait(ahead);
	return NULL;
}

struct read_ahead *read_ahead_create(const GPtrArray *files, file_loader *load)
{
	struct read_ahead *ahead = g_new(struct read_ahead, 1);
	unsigned int loaders = MIN(MIN(g_get_num_processors(), MOST_THREADS + 1), MAX(files->len, 1));
	pthread_attr_t attributes;

	*ahead = (struct read_ahead){ files, load, .most_ahead = FILES_AHEAD_A_THREAD * loaders,
				      .jobs = g_new0(struct job, files->len), .end = files->len };
	g_mutex_init(&ahead->lock);
	g_cond_init(&ahead->changed);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	/* The caller's thread is a loader too, so the work is done even if no other can be started. */
	while (ahead->thread_count < loaders - 1 &&
	       !pthread_create(&ahead->threads[ahead->thread_count], &attributes, work, ahead))
		ahead->thread_count++;
	pthread_attr_destroy(&attributes);
	return ahead;
}

void read_ahead_destroy(struct read_ahead *ahead)
{
	g_mutex_lock(&ahead->lock);
	ahead->end = 0;
	g_cond_broadcast(&ahead->changed);
	g_mutex_unlock(&ahead->lock);
	for (unsigned int i = 0; i < ahead->thread_count; i++)
		pthread_join(ahead->threads[i], NULL);
	for (unsigned int i = ahead->taken; i < ahead->started; i++)
		g_clear_error(&ahead->jobs[i].failure);
	g_mutex_clear(&ahead->lock);
	g_cond_clear(&ahead->changed);
	g_free(ahead->jobs);
	g_free(ahead);
}

bool read_ahead_take(struct read_ahead *ahead, GError **error)
{
	g_mutex_lock(&ahead->lock);
	while (!ahead->jobs[ahead->taken].is_done)
		work_or_wait(ahead);

	unsigned int index = ahead->taken++;
	struct job job = ahead->jobs[index];

	g_cond_broadcast(&ahead->changed);
	g_mutex_unlock(&ahead->lock);
	if (job.is_deferred)
		return ahead->load(ahead->files->pdata[index], error);
	if (job.failure)
		g_propagate_error(error, job.failure);
	return !job.failure;
}
