#!/bin/sh
# install.sh BUILD
# As root: installs the package with apt, and then a fresh clone with make, and records with each outside the checkout.
set -eu

build=$(realpath "$1")
checkout=$(realpath "$(dirname "$0")/../..")

fail() {
	echo "FAILED: $*" >&2
	exit 1
}

[ "$(id -u)" = 0 ] || fail "this needs root; run \`sudo -v\` first"
for package in sysprof-bpf sysprof; do
	case $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) in
	'' | not-installed) ;;
	*) fail "the package $package is on this machine, and the test would remove it" ;;
	esac
done
[ ! -e /var/lib/sysprof ] || fail "/var/lib/sysprof is on this machine, and the test would remove it"

had_user=$(getent passwd sysprof || true)
work=$(mktemp -d)
chmod 755 "$work"
cd "$work"

clean_up() {
	dpkg --purge sysprof-bpf >/dev/null 2>&1 || true
	[ -n "$had_user" ] || userdel sysprof 2>/dev/null || true
	rm -rf "$work"
}
trap clean_up EXIT

check_installed() {
	env -i "$1/bin/sysprof" record -q -- ./spin-bfd 300
	env -i "$1/bin/sysprof" export --format folded --no-inline | grep -q ';main;a;hot [0-9]*$' || fail "$1 named no stack"
	for file in bash-completion/completions/sysprof "zsh/$2/_sysprof"; do
		[ -s "$1/share/$file" ] || fail "$1 lacks $file"
	done
}

cp "$build/tests/workloads/spin-bfd" "$build"/sysprof-bpf_*.deb .
# Slim images are set to leave out manual pages.
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=600 \
	-o 'DPkg::Options::=--path-include=/usr/share/*' ./sysprof-bpf_*.deb >/dev/null
check_installed /usr vendor-completions
[ -z "$(dpkg --verify sysprof-bpf)" ] || fail "the installed files are not the package's"
zgrep -q -- --max-size /usr/share/man/man1/sysprof-agent.1.gz || fail "the agent has no manual page"
runuser -u sysprof -- /usr/bin/sysprof agent --config /etc/sysprof/agent.conf --check
[ ! -e /etc/systemd/system/multi-user.target.wants/sysprof-agent.service ] || fail "the service was enabled"
[ ! -e /var/lib/sysprof ] || fail "the service was started"
complaints=$(systemd-analyze verify --man=no sysprof-agent.service 2>&1) || fail "$complaints"
case $complaints in *sysprof*) fail "$complaints" ;; esac
apt-get purge -y -qq -o DPkg::Lock::Timeout=600 sysprof-bpf >/dev/null
for left in /usr/bin/sysprof /etc/sysprof/agent.conf /lib/systemd/system/sysprof-agent.service; do
	if [ -e "$left" ] || [ -L "$left" ]; then fail "a purge left $left"; fi
done
echo "The package installs, records and is purged."

# Root's git would refuse another user's repository.
printf '[safe]\ndirectory = *\n' >gitconfig
GIT_CONFIG_GLOBAL=$work/gitconfig git clone -q "file://$checkout" clone
env -u MAKEFLAGS -u MAKELEVEL make -s -C clone -j"$(nproc)" install PREFIX="$work/prefix"
mv clone moved
check_installed "$work/prefix" site-functions
grep -q -- --max-size prefix/share/man/man1/sysprof-agent.1 || fail "the agent has no manual page"
env -u MAKEFLAGS -u MAKELEVEL make -s -C moved uninstall PREFIX="$work/prefix"
[ -z "$(find prefix -type f)" ] || fail "make uninstall left $(find prefix -type f)"
echo "A fresh clone installs, records and is uninstalled."
