/* gcc folds the two parts, and then inlines the one that it kept into the callers of both. */
volatile long sink;

#define TIMES_4(x) x x x x

static void first_part(void)
{
	for (int i = 0; i < 1000; i++) {
		TIMES_4(TIMES_4(sink += i;))
	}
}

static void second_part(void)
{
	for (int i = 0; i < 1000; i++) {
		TIMES_4(TIMES_4(sink += i;))
	}
}

static inline void unrelated(long value)
{
	sink = value;
}

void first(void)
{
	first_part();
	first_part();
}

void second(void)
{
	second_part();
	unrelated(1);
	second_part();
}
