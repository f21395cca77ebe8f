/* pprof profiles, through every reader. The first byte picks the command. */
#include "fuzz/support/views.h"
#include "read/export/gzip.h"
#include "unit/support/made_pprof.h"

/* The last is gzipped. */
static const char *const texts[] = {
	"samples/count cpu/nanoseconds\n"
	"main;parse+peek 3 30000000 process=app pid=7 thread=app tid=7 host=alpha a=b\n"
	"main;gc;gc 1 15000000 cgroup=/a unit=a.service a=c\n",
	"alloc_objects/count alloc_space/bytes delay/microseconds\nmain;parse 3 4096 7 bytes=64\nmain;gc 0 1 "
	"-1\n",
	"samples/count wall/nanoseconds\n"
	"main;read 5 50000000 state=sleeping wait=file process=app pid=7\nmain;gc 1 10000000 state=running\n",
	"samples/count\nmain;_ZN2gc3runEv 9\n",
	"cpu/nanoseconds\nmain;parse 20000000\n",
};

bool fuzz_one(struct cursor input)
{
	return view_run_on_import(input);
}

/* It has sysprof's own fields too, which only an export would otherwise reach. */
static GString *make_file(const char *text)
{
	g_autoptr(MadePprof) made = made_pprof_create(text);
	Pprof__Sample *sample = made->message.samples[0];
	Pprof__Library library = PPROF__LIBRARY__INIT;
	Pprof__Compiled compiled = PPROF__COMPILED__INIT;
	Pprof__Waker waker = PPROF__WAKER__INIT;

	made->message.start_ns = INT64_C(1740798300000000000);
	made->message.duration_ns = 1000000000;
	if (strstr(text, "state=")) {
		library.name = made->message.mappings[0]->path;
		library.has_path = library.kind = compiled.has_name = compiled.size = waker.kind = 1;
		waker.n_locations = waker.n_labels = 1;
		waker.locations = sample->locations;
		waker.labels = &sample->labels[2];
		made->message.mappings[0]->library = &library;
		made->message.locations[0]->compiled = &compiled;
		sample->waker = &waker;
	}
	return made_pprof_bytes(made);
}

void fuzz_seeds(GPtrArray *seeds)
{
	GString *bytes[G_N_ELEMENTS(texts)];
	struct cursor files[G_N_ELEMENTS(texts)];

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		g_autoptr(GString) plain = make_file(texts[i]);

		bytes[i] = g_string_new(NULL);
		if (i + 1 < G_N_ELEMENTS(texts))
			g_string_append_len(bytes[i], plain->str, plain->len);
		else
			gzip_append(bytes[i], plain->str, plain->len);
		files[i] = cursor_over(bytes[i]->str, bytes[i]->len);
	}
	view_seed_imports(seeds, files, G_N_ELEMENTS(files));
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_string_free(bytes[i], TRUE);
}
