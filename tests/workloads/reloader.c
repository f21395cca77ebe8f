/*
 * reloader LIBPYTHON CODE...: stops itself. It then runs each piece of code in a fresh load of the library,
 * at another address each time, as Apache does with its modules when it restarts.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>

static bool run(const char *path, const char *code)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	void (*initialize)(void) = library ? dlsym(library, "Py_Initialize") : NULL;
	Dl_info place;

	if (!initialize || !dladdr(initialize, &place))
		return false;
	initialize();
	if (((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(code))
		return false;
	((void (*)(void))dlsym(library, "Py_Finalize"))();
	dlclose(library);
	return mmap(place.dli_fbase, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
		    0) != MAP_FAILED;
}

int main(int argc, char **argv)
{
	raise(SIGSTOP);
	for (int i = 2; i < argc; i++)
		if (!run(argv[1], argv[i]))
			return 1;
	return 0;
}
