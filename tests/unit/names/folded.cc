// Pairs of functions that compile to the same instructions, and whose names differ little.
#define INLINED inline __attribute__((always_inline))
#define NOT_INLINED __attribute__((noinline))

volatile long sink;

struct Long {
	static INLINED void step()
	{
		sink = sink + 1;
	}
};

struct Up {
	static INLINED void step()
	{
		sink = sink + 1;
	}
};

template <class Policy> NOT_INLINED void instance()
{
	Policy::step();
	sink = 1;
}

NOT_INLINED void overload(unsigned)
{
	Long::step();
	sink = 2;
}

NOT_INLINED void overload(int)
{
	Up::step();
	sink = 2;
}

// gcc gives these no linkage name in DWARF.
namespace {
struct First {
	static NOT_INLINED void hidden()
	{
		Long::step();
		sink = 3;
	}
};

struct Last {
	static NOT_INLINED void hidden()
	{
		Up::step();
		sink = 3;
	}
};
}

int main()
{
	instance<Long>();
	instance<Up>();
	overload(1u);
	overload(1);
	First::hidden();
	Last::hidden();
}
