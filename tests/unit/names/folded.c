/*
 * Two functions that compile to the same instructions. The first is the one that is kept, and the second has
 * the name that the rule for aliases prefers. PART chooses one of them. It is valid as C and as C++.
 */
#define INLINED static inline __attribute__((always_inline))

#ifndef LINKAGE
#define LINKAGE
#endif

#if PART != 2
INLINED void first_part(volatile long *sum)
{
	for (int i = 0; i < 1000; i++)
		*sum += i;
}

LINKAGE __attribute__((noinline)) void first_twin(void)
{
	volatile long sum = 0;

	first_part(&sum);
}
#else
void first_twin(void);
#endif

#if PART != 1
INLINED void second_part(volatile long *sum)
{
	for (int i = 0; i < 1000; i++)
		*sum += i;
}

LINKAGE __attribute__((noinline)) void twin(void)
{
	volatile long sum = 0;

	second_part(&sum);
}

int main(void)
{
	first_twin();
	twin();
	return 0;
}
#endif

#ifdef ALIAS
void alias(void) __attribute__((alias("first_twin")));
#endif
