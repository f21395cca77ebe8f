#!/bin/sh
# packages.sh check|install|list GROUP...
# Names, or installs, the Debian and Ubuntu packages that a group of make targets needs and this machine lacks.
# `list` names them whether it lacks them or not.
set -eu

# Prints the first package if this release has it, or else the second.
either() {
	if LC_ALL=C apt-cache policy "$1" 2>/dev/null | grep -q 'Candidate: [0-9]'; then echo "$1"; else echo "$2"; fi
}

# Node.js often comes from elsewhere, with its own npm.
node_packages() {
	command -v node >/dev/null || echo nodejs
	command -v npm >/dev/null || echo npm
}

packages_of() {
	case $1 in
	build)
		echo gcc libc6-dev clang llvm pkg-config libbpf-dev libelf-dev libdw-dev libzstd-dev zlib1g-dev liblzma-dev \
			libglib2.0-dev libjansson-dev libzydis-dev libcapstone-dev libiberty-dev libncurses-dev
		echo libdeflate-dev
		# Only its header: the library is loaded when a server is named.
		echo libcurl4-openssl-dev
		echo libprotobuf-c-dev protobuf-c-compiler scdoc
		# It bundles the HTML page's script. It is a native program, and needs no Node.js.
		echo esbuild
		if grep -qs '^ID.*ubuntu' /etc/os-release; then echo linux-tools-generic; else echo bpftool; fi
		;;
	deb) echo dpkg-dev ;;
	package) echo git systemd ;;
	system) echo debootstrap e2fsprogs ;;
	lint)
		# Other versions lay code out differently and have other checks.
		either clang-format-14 clang-format
		either clang-tidy-14 clang-tidy
		echo shellcheck
		node_packages
		;;
	test)
		either binutils-gold binutils
		echo g++ lld mold libc6-dbg libcmocka-dev libssl-dev openssl curl tmux zsh python3-dev python3-venv perl
		echo python3-gevent
		either linux-perf linux-tools-generic
		echo golang-go rustc dwz debuginfod xz-utils binutils-aarch64-linux-gnu binutils-x86-64-linux-gnu
		echo php-cli php-dev ruby ruby-dev
		either openjdk-17-jdk-headless default-jdk-headless
		node_packages
		command -v chromium >/dev/null || command -v google-chrome >/dev/null || either chromium chromium-browser
		;;
	guest)
		if [ "$(uname -m)" = aarch64 ]; then echo qemu-system-arm; else echo qemu-system-x86; fi
		echo cpio
		;;
	fuzz)
		# The runtimes of libFuzzer and the sanitizers, for whichever clang is the default.
		echo libclang-rt-dev
		;;
	vm)
		if [ "$(uname -m)" = aarch64 ]; then other=x86-64; else other=aarch64; fi
		echo "g++-$other-linux-gnu" qemu-system-arm qemu-system-x86 qemu-user
		echo e2fsprogs btrfs-progs
		;;
	bench)
		# redis-tools holds the server's program. The redis-server package would also start it as a service.
		either linux-perf linux-tools-generic
		echo bpftrace time redis-tools python3 perl xz-utils openssl
		;;
	*)
		echo "packages.sh: no group is called $1" >&2
		exit 2
		;;
	esac
}

find_missing() {
	missing=
	for group in "$@"; do
		wanted=$(packages_of "$group")
		# shellcheck disable=SC2086,SC2016
		present=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' $wanted 2>/dev/null || true)
		for package in $wanted; do
			echo "$present" | grep -qxF "installed $package" || missing="$missing $package"
		done
	done
}

action=$1
shift

# Elsewhere packages have other names, and the compiler will say what it misses.
command -v dpkg-query >/dev/null || exit 0

if [ "$action" = list ]; then
	for group in "$@"; do packages_of "$group"; done
	exit
fi

find_missing "$@"
[ -n "$missing" ] || exit 0

if [ "$action" = check ]; then
	echo "Packages are missing. Install them with: sudo apt-get install$missing" >&2
	exit 1
fi

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
# Only now does a fresh machine know which packages its release has.
find_missing "$@"
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
