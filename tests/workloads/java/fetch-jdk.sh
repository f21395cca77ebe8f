#!/bin/sh
# fetch-jdk.sh FOLDER
# Unpacks the distribution's OpenJDK 21 runtime into FOLDER, with its home at FOLDER/home. Nothing is installed.
# Debian 12 has only JDK 17, so there it comes from Debian 13, with the libraries that it needs.
set -eu
# shellcheck source=tests/guest/apt.sh
. "$(dirname "$0")/../../guest/apt.sh"

suite=
[ "$(own_suite)" != bookworm ] || suite=trixie

rm -rf "$1"
mkdir -p "$1"
cd "$1"
enter_apt "$suite" "$(uname -m)"
apt-get -c config -qq download openjdk-21-jre-headless ${suite:+libc6 libstdc++6 patchelf}
for package in *.deb; do
	dpkg-deb -x "$package" ..
done
leave_apt

# Its settings are links into /etc.
find . -type l -lname '/etc/*' | while read -r link; do
	ln -sfn "$PWD$(readlink "$link")" "$link"
done

home=$(echo usr/lib/jvm/java-21-openjdk-*)
if [ -n "$suite" ]; then
	loader=$(find "$PWD/usr/lib" -type f -name 'ld-linux*')
	libraries=$(dirname "$loader")
	patchelf() { "$loader" --library-path "$libraries" usr/bin/patchelf "$@"; }
	# The JVM's own libraries would find this machine's libm, unless the right one is loaded before them.
	patchelf --add-needed libm.so.6 "$home/bin/java"
	patchelf --set-interpreter "$loader" --force-rpath --set-rpath "$libraries:\$ORIGIN/../lib" "$home/bin/java"
fi
"$home/bin/java" --version >/dev/null
ln -s "$home" home
