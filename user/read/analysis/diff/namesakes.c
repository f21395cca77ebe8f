#include "read/analysis/diff/namesakes.h"

#include <stdlib.h>

#include "base/search.h"

/* Each file of one side is tried against each of the other's. Beyond this many, all count as left over. */
#define MAX_FILES_OF_ONE_NAME 512

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* A part of the array. */
struct group {
	struct namesake *start, *end;
};

/* A function that has no namesake shows how far the lines around it have moved. */
struct landmark {
	uint64_t line;
	int64_t shift;
};

static uint32_t line_of(const struct namesake *function)
{
	return function->start;
}

static int compare_families(const void *left, const void *right)
{
	return COMPARE((uintptr_t)((const struct namesake *)left)->family,
		       (uintptr_t)((const struct namesake *)right)->family);
}

static int compare_paths(const void *left, const void *right)
{
	const struct namesake *a = left, *b = right;

	return compare_families(a, b) ?: COMPARE(a->side, b->side) ?: strcmp(a->path, b->path);
}

static int compare_files(const void *left, const void *right)
{
	return COMPARE(((const struct namesake *)left)->file, ((const struct namesake *)right)->file);
}

static int compare_names(const void *left, const void *right)
{
	const struct namesake *a = left, *b = right;

	return compare_files(a, b) ?: strcmp(a->name, b->name);
}

static int compare_starts(const void *left, const void *right)
{
	const struct namesake *a = left, *b = right;

	return COMPARE(line_of(a), line_of(b)) ?: COMPARE(a->start, b->start);
}

static int compare_functions(const void *left, const void *right)
{
	const struct namesake *a = left, *b = right;

	return compare_names(a, b) ?: COMPARE(a->side, b->side) ?: compare_starts(a, b);
}

/* Moves @group on to the next stretch of equals in @whole. It starts as zeros. */
static bool next_group(struct group *group, struct group whole, GCompareFunc compare)
{
	group->start = group->end = group->end ?: whole.start;
	while (group->end < whole.end && !compare(group->start, group->end))
		group->end++;
	return group->start < whole.end;
}

/* How many of their last parts two paths share. Equal paths are closer than any others. */
static size_t closeness(const char *a, const char *b)
{
	size_t i = strlen(a), j = strlen(b), parts = 0;

	for (; i && j && a[i - 1] == b[j - 1]; i--, j--)
		parts += a[i - 1] == '/';
	return i || j ? parts + ((!i && b[j - 1] == '/') || (!j && a[i - 1] == '/')) : SIZE_MAX;
}

/* The one of @files that is closest to @file, or NULL if several are. */
static struct group *closest(const struct group *file, const GArray *files)
{
	struct group *best = NULL;
	size_t most = 0;

	for (size_t i = 0; i < files->len; i++) {
		struct group *other = &g_array_index(files, struct group, i);
		size_t score = closeness(file->start->path, other->start->path);

		if (!i || score >= most)
			best = i && score == most ? NULL : other;
		most = MAX(most, score);
	}
	return best;
}

static void set_file(const struct group *file, uint32_t number)
{
	for (struct namesake *each = file->start; each < file->end; each++)
		each->file = number;
}

static void pair_files(struct group family, uint32_t *numbers)
{
	g_autoptr(GArray) old = g_array_new(FALSE, FALSE, sizeof(struct group));
	g_autoptr(GArray) new = g_array_new(FALSE, FALSE, sizeof(struct group));
	size_t pairs = 0;

	for (struct group file = { 0 }; next_group(&file, family, compare_paths);)
		g_array_append_val(file.start->side == DIFF_OLD ? old : new, file);
	for (size_t i = 0; i < old->len && MAX(old->len, new->len) <= MAX_FILES_OF_ONE_NAME; i++) {
		struct group *file = &g_array_index(old, struct group, i), *other = closest(file, new);

		if (other && closest(other, old) == file) {
			set_file(file, ++*numbers);
			set_file(other, *numbers);
			pairs++;
		}
	}

	uint32_t rest = pairs < old->len && pairs < new->len ? ++*numbers : 0;

	for (struct group file = { 0 }; next_group(&file, family, compare_paths);)
		if (!file.start->file)
			set_file(&file, rest ?: ++*numbers);
}

static void split_sides(struct group name, struct group sides[DIFF_SIDES])
{
	struct namesake *middle = name.start;

	while (middle < name.end && middle->side == DIFF_OLD)
		middle++;
	sides[DIFF_OLD] = (struct group){ name.start, middle };
	sides[DIFF_NEW] = (struct group){ middle, name.end };
}

static size_t size_of(struct group group)
{
	return group.end - group.start;
}

static int64_t shift_between(const struct namesake *old, const struct namesake *new)
{
	return (int64_t)line_of(new) - line_of(old);
}

static int compare_landmarks(const void *left, const void *right)
{
	return COMPARE(((const struct landmark *)left)->line, ((const struct landmark *)right)->line);
}

static GArray *find_landmarks(struct group file)
{
	GArray *landmarks = g_array_new(FALSE, FALSE, sizeof(struct landmark));

	for (struct group name = { 0 }; next_group(&name, file, compare_names);) {
		const struct namesake *old = name.start, *new = name.end - 1;

		/* A file's top level starts at its first line, whatever was added. */
		if (size_of(name) == 2 && old->side != new->side && line_of(old) > 1 && line_of(new) > 1)
			g_array_append_vals(landmarks,
					    &(struct landmark){ line_of(old), shift_between(old, new) }, 1);
	}
	g_array_sort(landmarks, compare_landmarks);
	return landmarks;
}

/* Whether the sides have the same functions, all moved alike. */
static bool have_one_shift(const struct group sides[DIFF_SIDES])
{
	const struct namesake *old = sides[DIFF_OLD].start, *new = sides[DIFF_NEW].start;
	size_t count = size_of(sides[DIFF_OLD]);
	bool is_same = count == size_of(sides[DIFF_NEW]);

	for (size_t i = 1; is_same && i < count; i++)
		is_same = shift_between(&old[i], &new[i]) == shift_between(old, new);
	return is_same;
}

static struct namesake *find_shifted(const struct namesake *old, int64_t shift, struct group new)
{
	struct namesake key = { .start = script_start(line_of(old) + shift, old->start >> 32) };
	struct namesake *found = bsearch(&key, new.start, size_of(new), sizeof(key), compare_starts);

	return found && !found->function ? found : NULL;
}

/* It has moved as the landmark before it has, or the one after it. Above the first, it may have stayed. */
static struct namesake *find_moved(const struct namesake *old, struct group new, const GArray *landmarks)
{
	const struct landmark *all = (const struct landmark *)landmarks->data;
	size_t before = COUNT_UP_TO(all, landmarks->len, line, line_of(old));
	struct namesake *one = find_shifted(old, before ? all[before - 1].shift : 0, new);
	struct namesake *other = before < landmarks->len ? find_shifted(old, all[before].shift, new) : NULL;

	return one && other && one != other ? NULL : one ?: other;
}

/* Files that were left over count as one, but their lines cannot be compared. */
static bool is_of_one_path(struct group side)
{
	for (const struct namesake *each = side.start; each < side.end; each++)
		if (!g_str_equal(each->path, side.start->path))
			return false;
	return true;
}

static void pair_functions(struct group name, const GArray *landmarks, uint32_t *numbers)
{
	struct group sides[DIFF_SIDES];
	size_t pairs = 0;

	split_sides(name, sides);

	bool can_pair = is_of_one_path(sides[DIFF_OLD]) && is_of_one_path(sides[DIFF_NEW]);
	bool is_in_order = have_one_shift(sides);

	for (struct namesake *old = name.start; can_pair && old < sides[DIFF_OLD].end; old++) {
		struct namesake *new = is_in_order ? sides[DIFF_NEW].start + (old - name.start)
						   : find_moved(old, sides[DIFF_NEW], landmarks);

		if (new) {
			old->function = new->function = ++*numbers;
			pairs++;
		}
	}

	uint32_t rest = pairs < size_of(sides[DIFF_OLD]) && pairs < size_of(sides[DIFF_NEW]) ? ++*numbers : 0;

	for (struct namesake *each = name.start; each < name.end; each++)
		each->function = each->function ?: rest ?: ++*numbers;
}

void namesakes_pair(GArray *all)
{
	if (!all->len)
		return;

	struct group whole = { (struct namesake *)all->data, (struct namesake *)all->data + all->len };
	uint32_t numbers = 0;

	g_array_sort(all, compare_paths);
	for (struct group family = { 0 }; next_group(&family, whole, compare_families);)
		pair_files(family, &numbers);
	g_array_sort(all, compare_functions);
	for (struct group file = { 0 }; next_group(&file, whole, compare_files);) {
		g_autoptr(GArray) landmarks = find_landmarks(file);

		for (struct group name = { 0 }; next_group(&name, file, compare_names);)
			pair_functions(name, landmarks, &numbers);
	}
}
