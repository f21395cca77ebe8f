/*
 * Live code, and dead code whose DWARF lands on it once the linker has moved that to address 0. Macros choose
 * the parts to compile. It is valid as C and as C++.
 */
#define INLINED static inline __attribute__((always_inline))
#define TIMES_4(x) x x x x
#define TIMES_128(x) TIMES_4(TIMES_4(TIMES_4(x x)))

extern volatile unsigned long sink;

#ifdef LIVE
volatile unsigned long sink;

INLINED void live_part(void)
{
	TIMES_4(TIMES_4(sink += 3;))
}

__attribute__((noinline)) void live(void)
{
	sink = 1;
	live_part();
	sink = 2;
}

int main(void)
{
	live();
	return 0;
}
#endif

INLINED void dead_part(void)
{
	sink++;
	__asm__ volatile(".skip 48");
}

#if defined DEAD_FUNCTION
/* Its rows cover the first 8 KB from each address at which a linker starts a program. */
DEAD_FUNCTION void dead(void)
{
	TIMES_128(dead_part();)
	__asm__ volatile(".org 0x200000");
	TIMES_128(dead_part();)
	__asm__ volatile(".org 0x400000");
	TIMES_128(dead_part();)
}
#elif defined DEAD_SECTION
#define PASTE(a, b) a##b
#define NAME(number) PASTE(dead, number)
#define DEFINE(unused)                                                                                       \
	static __attribute__((used)) void NAME(__COUNTER__)(void)                                            \
	{                                                                                                    \
		dead_part();                                                                                 \
	}
#define DEFINE_4(x) DEFINE(x) DEFINE(x) DEFINE(x) DEFINE(x)
#define DEFINE_16(x) DEFINE_4(x) DEFINE_4(x) DEFINE_4(x) DEFINE_4(x)

/* They share one section, so gold leaves all but the first at an address other than 0. */
DEFINE_16(a) DEFINE_16(b) DEFINE_16(c) DEFINE_16(d)
#endif
