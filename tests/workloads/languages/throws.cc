// throws MILLISECONDS: an exception passes from throws(), through a cleanup in cleans_up(), to catches().
#include <cstdlib>
#include <ctime>

static volatile int cleanups;

struct Guard {
	~Guard()
	{
		cleanups = cleanups + 1;
	}
};

__attribute__((noipa)) void throws()
{
	throw 1;
}

__attribute__((noipa)) void cleans_up()
{
	Guard guard;

	throws();
}

__attribute__((noipa)) void catches()
{
	try {
		cleans_up();
	} catch (int) {
	}
}

int main(int, char **argv)
{
	while (clock() < atol(argv[1]) * (CLOCKS_PER_SEC / 1000))
		for (int i = 0; i < 100; i++)
			catches();
}
