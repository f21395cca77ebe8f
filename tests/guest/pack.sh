#!/bin/sh
# pack.sh BUILD FOLDER
# Makes FOLDER/initramfs from what make built, the files already in FOLDER/root, and the programs that tests run.
# Those, and all libraries, come from under SYSROOT. PROGRAM names another build of sysprof itself.
set -eu

build=$1
folder=$2
root=$folder/root
multiarch=$(echo "$ARCH" | sed s/arm64/aarch64/)-linux-gnu

# Copies a file of the system to the same path in the guest.
take() {
	mkdir -p "$root${1%/*}"
	cp -L "$SYSROOT$1" "$root$1"
}

# ldd would have to run them, which it cannot if they are another architecture's.
take_libraries_of() {
	LC_ALL=C readelf -dlW "$@" 2>/dev/null |
		sed -n 's/.*(NEEDED).*\[\(.*\)\]$/\1/p; s/.*program interpreter: \(.*\)\]$/\1/p' | sort -u |
		while read -r name; do
			for path in "$name" "/lib/$multiarch/$name" "/usr/lib/$multiarch/$name"; do
				case $path in /*) [ -f "$SYSROOT$path" ] || continue ;; *) continue ;; esac
				[ -f "$root$path" ] || { take "$path" && take_libraries_of "$root$path"; }
				break
			done
		done
}

take_program() {
	take "$1"
	take_libraries_of "$root$1"
}

# Copies the folders of the system that match a pattern, with the libraries that their modules need.
take_folders() {
	# shellcheck disable=SC2086
	for tree in "$SYSROOT"$1; do
		[ -d "$tree" ] || continue
		copy=$root${tree#"$SYSROOT"}
		mkdir -p "$copy"
		cp -RL "$tree/." "$copy"
		# shellcheck disable=SC2046
		take_libraries_of $(find "$copy" -name '*.so')
	done
}

# Copies the files that standard input names from the build.
take_built() {
	sort -u | tar -c -C "$build" -T - | tar -x -C "$root/build"
}

has_case() {
	grep -qE "^$1( |\$)" "$root/cases"
}

take_sysprof_and_workloads() {
	{
		printf '%s\n' sysprof tests/agent/sysprof-agent.service
		(cd "$build" && find tests/agent -name '*.py')
		(cd "$build" && find tests/workloads -type f '(' -perm -u+x -o -name 'scenes*.*' ')')
		! has_case languages || printf 'tests/languages/%s\n' go go-stripped cgo cgo-stripped c++ throws
	} | take_built
	[ -z "${PROGRAM:-}" ] || cp "$PROGRAM" "$root/build/sysprof"
	# The loader's functions have names only in its debug file.
	take_libraries_of "$root/build/sysprof"
	id=$(LC_ALL=C readelf -n "$root"/lib*/ld-linux-* | sed -n 's|.*Build ID: \(..\)|\1/|p')
	[ ! -f "$SYSROOT/usr/lib/debug/.build-id/$id.debug" ] || take "/usr/lib/debug/.build-id/$id.debug"
	# sysprof loads this one only to show arm64 code.
	capstone=$(cd "$SYSROOT/" && echo "usr/lib/$multiarch"/libcapstone.so.?)
	take_program "/$capstone"
}

take_python() {
	take_program /usr/bin/python3
	# Python starts with no more of its library than this.
	library=/usr/lib/$(basename "$(readlink -f "$SYSROOT/usr/bin/python3")")
	for module in os encodings/__init__ encodings/aliases encodings/utf_8; do
		take "$library/$module.py"
	done
}

take_node() {
	take_program /usr/bin/node
	for module in 'acorn*' cjs-module-lexer undici; do take_folders "/usr/share/nodejs/$module"; done
}

# Unpacked packages have no /usr/bin/php, which is made when they are installed.
take_php() {
	php=$(cd "$SYSROOT/" && echo usr/bin/php[0-9]*)
	take_program "/$php"
	ln -s "/$php" "$root/usr/bin/php"
	take_folders '/usr/lib/php/[0-9]*'
}

take_ruby() {
	take_program /usr/bin/ruby
	take_folders "/usr/lib/$multiarch/ruby/[0-9]*"
}

take_perl() {
	take_program /usr/bin/perl
	take_folders "/usr/lib/$multiarch/perl-base"
	take_folders "/usr/lib/$multiarch/perl/*/Time"
	take_folders "/usr/lib/$multiarch/perl/*/auto/Time"
}

mkdir -p "$root/bin" "$root/dev" "$root/proc" "$root/sys" "$root/tmp" "$root/build"
cp "$folder/busybox" "$root/bin/"
cp -R "$folder/modules" "$root/"
[ ! -f "$folder/modules/raid6_pq.ko" ] || ln -s modules/raid6_pq.ko "$root/"
cp "$(dirname "$0")/init.sh" "$root/init"

awk '$1 != "tmp" { print "tests/live/test_" $1 }' "$root/cases" | take_built
if grep -qv '^walkers' "$root/cases"; then
	take_sysprof_and_workloads
	take_python
fi
# A case names its interpreter in its topic or in its variant.
for runtime in node php ruby perl; do
	! grep -qw "$runtime" "$root/cases" || "take_$runtime"
done
# shellcheck disable=SC2046
take_libraries_of $(find "$root/build" -type f)

# Busybox lacks these, or some of their options.
if has_case containers && [ -z "$SYSROOT" ]; then
	for program in unshare objcopy readelf; do take_program "/usr/bin/$program"; done
fi
! has_case 'tmp ext4' || take_program /usr/sbin/mke2fs
! has_case 'tmp btrfs' || { take_program /usr/sbin/mkfs.btrfs && take_program /usr/bin/btrfs; }

(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$folder/initramfs"
rm -rf "$root"
