#include "cli/options/perf_habits.h"

#define SAMPLERS "record top agent"
#define READERS "report annotate inspect export diff merge info"
#define TABLES "report top"

#define ONE_KEY "a table has one key; choose it with --by, such as --by process, and narrow it with a filter"
#define NO_BRANCHES "branch records are not sampled; stacks are whole without them"
#define BOTH_MODES "both modes are recorded; read one with `sysprof report --user` or --kernel"
#define ONE_MODE "the key l lists the libraries, the kernel among them, and Enter shows the symbols of one"
#define ROTATION "for a recording that never ends, run `sysprof agent`"
#define DEBUG_FILES "name the folder that holds debug files with --debug-dir"
#define HEADER "`sysprof info` shows what a recording holds"
#define WHOLE_STACKS "`sysprof export --format folded` lists the stacks"
#define WAITS                                                                                                \
	"`sysprof record --wall` shows what threads wait for, and `report --by waker` who ends the waits"

/* The first row that fits is taken. */
static const struct perf_habit habits[] = {
	{ NULL, NULL, 'h', .means = "--help" },
	{ TABLES " record annotate diff", "verbose", 'v', .means = "" },

	/* Stacks are always recorded, and by a method that needs no choice. */
	{ SAMPLERS, "call-graph", 0, TAKES_VALUE, "fp", .means = "" },
	{ SAMPLERS, "call-graph", 0, TAKES_VALUE, "dwarf", .means = "" },
	{ SAMPLERS, "call-graph", 0, TAKES_VALUE, "lbr", .means = "" },
	{ SAMPLERS, "call-graph", 0, TAKES_VALUE,
	  .advice =
		  "it takes fp, dwarf or lbr, and can be left out, since whole stacks are always recorded" },
	{ "record top", "all-cpus", .means = "--all" },
	{ "record top", NULL, 'i', .means = "--no-inherit" },
	{ SAMPLERS, "off-cpu", .means = "--wall" },
	{ SAMPLERS, "mmap-pages", 'm', TAKES_VALUE, .means = "" },
	{ "record", "stat", 's', .means = "" },
	{ "record", "timestamp", 'T', .means = "" },
	{ "record", "period", 'P', .means = "" },
	{ "record", "clockid", 'k', TAKES_VALUE, .means = "" },
	{ "record", "compression-level", 'z', .means = "" },
	{ "record", "no-buildid", 'B', .means = "" },
	{ "record", "no-buildid-cache", 'N', .means = "" },
	{ "record", "buildid-all", .means = "" },
	{ "record", "buildid-mmap", .means = "" },
	{ "record", "sample-cpu", .means = "" },
	{ "record", "per-thread", .means = "" },
	{ "record", "strict-freq", .means = "" },
	{ "record top", "all-cgroups", .means = "" },
	{ "record top", "namespaces", .means = "" },
	{ "record top", "branch-any", 'b', .advice = NO_BRANCHES },
	{ "record top", "branch-filter", 'j', .advice = NO_BRANCHES },
	{ "record", "all-user", .advice = BOTH_MODES },
	{ "record", "all-kernel", .advice = BOTH_MODES },
	{ "record", "delay", 'D',
	  .advice = "record it all, and skip the start with `sysprof report --since +2s`" },
	{ "record", "switch-output", .advice = ROTATION },
	{ "record", "overwrite", .advice = ROTATION },
	{ "top", "delay", 0, TAKES_VALUE, .means = "--interval=" },
	{ "top", "entries", 'E', TAKES_VALUE, .means = "--top=" },
	{ "top", "comms", 0, TAKES_LIST, .means = "--comm=" },
	{ "top", "hide_kernel_symbols", 'K', .advice = ONE_MODE },
	{ "top", "hide_user_symbols", 'U', .advice = ONE_MODE },

	{ READERS, "stdio", .means = "" },
	{ READERS, "stdio2", .means = "" },
	{ "report annotate diff", "force", 'f', .means = "" },
	{ "report annotate", "show-nr-samples", 'n', .means = "" },
	{ READERS, "demangle", .means = "" },
	{ READERS, "inline", .means = "" },
	{ READERS, "dsos", 'd', TAKES_LIST, .means = "--library=" },
	{ READERS, "comms", 0, TAKES_LIST, .means = "--comm=" },
	{ READERS, NULL, 'p', TAKES_VALUE, .means = "--pid=" },
	{ READERS, NULL, 'e', TAKES_VALUE, .means = "--event=" },
	{ READERS, "time", .advice = "use --since and --until, as in --since +2s --until +5s" },
	{ READERS, "cpu", 'C', .advice = "choose CPUs when recording, with -C, or see each with --by cpu" },
	{ READERS, "tui", .advice = "to browse a recording, run `sysprof export -o profile.html`" },
	{ READERS, "header", .advice = HEADER },
	{ READERS, "header-only", .advice = HEADER },
	{ TABLES " record annotate", "vmlinux", 'k', .advice = DEBUG_FILES },
	{ TABLES " record annotate", "symfs", .advice = DEBUG_FILES },
	{ TABLES, "max-stack",
	  .advice = "stacks are whole; `sysprof report --tree --cutoff PCT` prunes a tree" },

	{ "report", "children", .means = "--sort=total" },
	{ "top", "children",
	  .advice = "each row has its total beside its self ticks; the key d shows its callees" },
	{ "report", "no-children", .means = "--sort=self" },
	{ "top", "no-children", .means = "" },
	{ TABLES, "sort", 's', TAKES_VALUE, "comm", .means = "--by=process" },
	{ TABLES, "sort", 's', TAKES_VALUE, "pid", .means = "--by=thread" },
	{ TABLES, "sort", 's', TAKES_VALUE, "tid", .means = "--by=thread" },
	{ TABLES, "sort", 's', TAKES_VALUE, "dso", .means = "--by=library" },
	{ TABLES, "sort", 's', TAKES_VALUE, "sym", .means = "--by=symbol" },
	{ TABLES, "sort", 's', TAKES_VALUE, "symbol", .means = "--by=symbol" },
	{ TABLES, "sort", 's', TAKES_VALUE, "dso,sym", .means = "--by=symbol" },
	{ TABLES, "sort", 's', TAKES_VALUE, "dso,symbol", .means = "--by=symbol" },
	{ TABLES, "sort", 's', TAKES_VALUE, "sym,dso", .means = "--by=symbol" },
	{ TABLES, "sort", 's', TAKES_VALUE, "symbol,dso", .means = "--by=symbol" },
	{ TABLES, "sort", 's', TAKES_VALUE, "overhead", .means = "" },
	{ "report", "sort", 's', TAKES_VALUE, "cpu", .means = "--by=cpu" },
	{ "report", "sort", 's', TAKES_VALUE, "cgroup", .means = "--by=cgroup" },
	{ "report", "sort", 's', TAKES_VALUE, "srcline", .means = "--by=line" },
	{ "report", "sort", 's', TAKES_VALUE, "time", .means = "--by=time" },
	{ TABLES, "sort", 's', TAKES_VALUE, .advice = ONE_KEY },
	{ "report", "call-graph", 'g', TAKES_STYLE, "none", .means = "" },
	{ "report", "call-graph", 'g', TAKES_STYLE, "folded", .advice = WHOLE_STACKS },
	{ "report", "call-graph", 'g', TAKES_STYLE, "flat", .advice = WHOLE_STACKS },
	{ "report", "call-graph", 'g', TAKES_STYLE, "callee",
	  .advice = "--callers SYMBOL prints the tree from a function up to its callers" },
	{ "report", "call-graph", 'g', TAKES_STYLE, "fractal",
	  .advice = "--tree prints the call tree, whose percentages are of all ticks, and not of each "
		    "caller's" },
	{ "report", "call-graph", 'g', TAKES_STYLE, .means = "--tree" },
	{ "report", "inverted", 'G', .means = "--tree" },
	{ "report", NULL, 'c', TAKES_LIST, .means = "--comm=" },
	{ "report", "percent-limit", 0, TAKES_VALUE, .means = "--cutoff=" },
	{ "report", "threads", 'T', .means = "--by=thread" },
	{ "report", "hierarchy", .advice = ONE_KEY },
	{ "report", "stats", .advice = HEADER },
	{ "report", "symbols", 'S', .advice = "use --callers SYMBOL, --callees SYMBOL or --focus REGEX" },
	{ "report", "field-separator", 't', .advice = "use --format csv" },
	{ "report", "fields", 'F', .advice = "--format csv and --format json have every field" },
	{ "annotate", NULL, 's', TAKES_VALUE, .means = "--symbol=" },
	{ "annotate", "print-line", 'l', .means = "" },
};

static bool has_word(const char *words, const char *word)
{
	g_auto(GStrv) each = g_strsplit(words, " ", -1);

	return g_strv_contains((const char **)each, word);
}

/* A --sort's keys make one value together. Other values are lists of settings, in any order. */
static bool is_for_value(const struct perf_habit *habit, const char *value)
{
	g_auto(GStrv) items = g_strsplit(value, ",", habit->letter == 's' ? 1 : -1);

	return !habit->value || g_strv_contains((const char **)items, habit->value);
}

const struct perf_habit *perf_habit_find(const char *command, const char *name, char letter,
					 const char *value)
{
	for (const struct perf_habit *habit = habits; habit < habits + G_N_ELEMENTS(habits); habit++)
		if ((!habit->commands || has_word(habit->commands, command)) &&
		    (name ? !g_strcmp0(habit->name, name) : habit->letter == letter) &&
		    (!value || is_for_value(habit, value)))
			return habit;
	return NULL;
}

bool perf_is_call_graph_style(const char *word)
{
	return g_regex_match_simple("^(graph|flat|fractal|folded|none|caller|callee|[0-9.]+)(,|$)", word,
				    G_REGEX_RAW, 0);
}

static const struct {
	const char *commands;
	const char *advice;
} missing_commands[] = {
	{ "stat",
	  "sysprof samples, and perf stat counts. `sysprof record -e EVENT,EVENT -- COMMAND` estimates "
	  "each event's total, and says where it falls" },
	{ "script", "`sysprof export --format folded` prints the stacks, and `sysprof export -o flame.svg` "
		    "draws them" },
	{ "flamegraph flame", "`sysprof export -o flame.svg` draws one, and -o flame.html makes a page" },
	{ "list", "`sysprof record --help` lists the events" },
	{ "sched lock offcpu", WAITS },
	{ "trace ftrace probe",
	  "sysprof does not trace. `sysprof record --wall` shows where time goes in calls "
	  "that wait" },
	{ "mem c2c kmem",
	  "sysprof samples code, and no data addresses. Try `sysprof record -e cache-misses` or "
	  "-e page-faults" },
	{ "timechart",
	  "`sysprof report --by time` and `sysprof export -o profile.html` show when things ran" },
	{ "evlist buildid-list", HEADER },
	{ "archive buildid-cache inject",
	  "a recording holds its names, so it opens anywhere. `sysprof symbolize` "
	  "adds those that are missing" },
	{ "data convert", "`sysprof export` writes other formats" },
	{ "daemon", ROTATION },
};

const char *perf_command_advice(const char *command)
{
	for (size_t i = 0; i < G_N_ELEMENTS(missing_commands); i++)
		if (has_word(missing_commands[i].commands, command))
			return missing_commands[i].advice;
	return NULL;
}
