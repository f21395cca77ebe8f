#!/bin/sh
# deb.sh WORK FOLDER
# Makes the package in FOLDER. `make install` must have put its files under WORK/debian/tmp/usr.
set -eu
umask 022

here=$(realpath "$(dirname "$0")")
top=$here/../..
folder=$(realpath "$2")
cd "$1"
root=debian/tmp
docs=$root/usr/share/doc/sysprof-bpf
version=$("$root/usr/bin/sysprof" --version | cut -d ' ' -f 2)

strip --strip-debug "$root/usr/bin/sysprof"
gzip -9n "$root"/usr/share/man/man*/*
install -D -m 644 -t "$root/etc/sysprof" "$here/agent.conf"
install -D -m 644 -t "$root/lib/systemd/system" "$here/sysprof-agent.service"
install -D -m 644 -t "$docs/docs" "$top"/docs/*.md "$top"/docs/*.svg
install -m 644 "$top/README.md" "$docs"
install -m 644 "$top/LICENSE" "$docs/copyright"

cp "$here/debian/control" debian
printf 'sysprof-bpf (%s) unstable; urgency=medium\n\n  * Built from source by make deb.\n\n -- %s  %s\n' "$version" \
	"$(sed -n 's/^Maintainer: //p' debian/control)" "$(date -R ${SOURCE_DATE_EPOCH:+-d "@$SOURCE_DATE_EPOCH"})" \
	>debian/changelog
gzip -9n <debian/changelog >"$docs/changelog.gz"

for script in postinst prerm postrm; do
	install -D -m 755 "$here/debian/$script.sh" "$root/DEBIAN/$script"
done
echo /etc/sysprof/agent.conf >"$root/DEBIAN/conffiles"
(cd "$root" && find lib usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
dpkg-shlibdeps "$root/usr/bin/sysprof"
dpkg-gencontrol
rm -f "$folder"/sysprof-bpf_*.deb
dpkg-deb --root-owner-group --build "$root" "$folder"
