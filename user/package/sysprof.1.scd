# DESCRIPTION

sysprof samples every CPU with an eBPF program, and unwinds stacks whether or not programs keep frame pointers. A
recording is one small file that opens on any machine, with the programs gone. A stack that does not reach its root is
marked [truncated], and a tick that is lost is counted.

Sampling needs root, and Linux 5.10 or later with BTF. Reading needs no privileges. GNOME's Sysprof is another program.

The commands that read a recording also take a pprof profile, the text of *perf script*, or folded stacks, gzipped or
not. Given a perf.data, they print the command that converts it.

# EXIT STATUS

0 on success, 1 on failure and 2 on bad usage. *record* and *top* pass on the status of a command that they ran, or die
of the signal that killed it. A command that is not found gives 127, and one that cannot be run 126.

*diff --fail-above* exits with 1 if something grew by more than the limit, and with 3 if the data cannot tell.

# FILES

_profile.sysprof_
	The recording that *record* writes, and the others read, unless told otherwise.

_/usr/share/doc/sysprof-bpf_
	The full manual, where sysprof was installed as a package.
