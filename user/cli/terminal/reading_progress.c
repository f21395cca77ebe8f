#include "cli/terminal/reading_progress.h"

#include "base/clock.h"
#include "cli/terminal/progress.h"

#define MANY_FILES 100
#define DELAY_NS (500 * NS_PER_MS)

struct reading_progress {
	struct progress line;
	uint64_t shown_from;
	unsigned int files;
	unsigned int index;
	const char *doing;
};

struct reading_progress *reading_progress_create(bool wanted, unsigned int files)
{
	struct reading_progress *progress = g_new0(struct reading_progress, 1);

	progress->line.wanted = wanted;
	progress->shown_from = files >= MANY_FILES ? 0 : monotonic_ns() + DELAY_NS;
	progress->files = files;
	return progress;
}

void reading_progress_at_file(struct reading_progress *progress, const char *doing, unsigned int index)
{
	progress->doing = doing;
	progress->index = index;
	reading_progress_in_file(progress, 0, 1);
}

void reading_progress_in_file(struct reading_progress *progress, uint64_t done, uint64_t all)
{
	double files_done = progress->index + (double)done / (double)MAX(all, 1);

	if (monotonic_ns() >= progress->shown_from)
		progress_show(&progress->line, "%s file %u of %u (%u%%)", progress->doing,
			      progress->index + 1, progress->files,
			      (unsigned int)(100 * files_done / progress->files));
}

void reading_progress_clear(struct reading_progress *progress)
{
	if (progress)
		progress_clear(&progress->line);
}
