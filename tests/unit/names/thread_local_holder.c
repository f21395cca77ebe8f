/* Has thread-local variables, of which the exported one is neither the first nor loosely aligned. */
#ifndef ALIGNMENT
#define ALIGNMENT 32
#endif

static __thread char own[24] = "own";
__thread long before = 1;
__thread long wanted __attribute__((aligned(ALIGNMENT)));
__thread char after[3];

void *address_of_wanted(void);

void *address_of_wanted(void)
{
	own[before] = after[0]++;
	return &wanted;
}
