#!/bin/sh
# image.sh BUILD
# As root: makes BUILD/guest/system/disk, an image of this Debian release with systemd. The package is installed and
# enabled in a chroot, as image builders do it, so its scripts see this machine's kernel and not the guest's.
set -eu
here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/guest/apt.sh
. "$here/../guest/apt.sh"

build=$(realpath "$1")
package=$(echo "$build"/sysprof-bpf_*.deb)
mkdir -p "$build/guest/system"
cd "$build/guest/system"
trap 'rm -rf root; chown -R --reference="$build" .' EXIT

# The first alternative of each dependency, and what the test needs.
wanted=$(dpkg-deb -f "$package" Depends | sed 's/ *[(|][^,]*//g; s/ //g'),systemd,dbus,python3,libcmocka0,binutils
rm -rf root
if [ "$(cat packages.txt 2>/dev/null)" = "$wanted" ]; then
	mkdir root
	tar -xf base.tar -C root --numeric-owner
else
	unshare --mount debootstrap --variant=minbase --include="$wanted" "$(own_suite)" root \
		"${DEBIAN_MIRROR:-$(mirror '')}" >debootstrap.log
	rm root/var/cache/apt/archives/*.deb
	tar -cf base.tar -C root --numeric-owner .
	echo "$wanted" >packages.txt
fi

cp "$package" root/sysprof.deb
cp "$here/guest-test.service" root/etc/systemd/system/
unshare --mount chroot root sh -ec '
	mount -t proc proc /proc
	dpkg -i /sysprof.deb >/dev/null
	systemctl -q enable sysprof-agent.service guest-test.service
	systemctl -q mask getty.target'
rm -f disk
mke2fs -q -t ext4 -d root disk 1500M >/dev/null
