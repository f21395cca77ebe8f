#!/bin/sh
# sysroot.sh ARCH FOLDER PACKAGE...
# Unpacks an architecture's packages, and all that they need, as FOLDER/root. They are of SUITE, or of this release.
set -eu
# shellcheck source=tests/guest/apt.sh
. "$(dirname "$0")/apt.sh"

mkdir -p "$2"
cd "$2"
root=$PWD/root
rm -rf "$root"
enter_apt "${SUITE:-$(own_suite)}" "$1"
shift 2
apt-get -c config -qq install --download-only --no-install-recommends "$@"
mkdir -p "$root/usr/lib"
ln -s usr/lib "$root/lib"
for package in cache/archives/*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -x -C "$root" --keep-directory-symlink \
		--exclude ./usr/share/doc --exclude ./usr/share/man --exclude ./usr/share/locale
done
leave_apt

# An absolute link would lead to this machine's own file.
find "$root" -type l -lname '/*' | while read -r link; do
	ln -sfnr "$root$(readlink "$link")" "$link"
done
