#!/bin/sh
# fetch.sh KERNEL ARCH FOLDER
# Downloads a kernel and a static busybox, and unpacks them as FOLDER/vmlinuz, FOLDER/modules and FOLDER/busybox.
set -eu
# shellcheck source=tests/guest/apt.sh
. "$(dirname "$0")/apt.sh"

# take_module NAME
# Unpacks a module and those that it needs. One that is built into the kernel has no file.
take_module() {
	file=$(find unpacked -name "$(echo "$1" | sed 's/[-_]/[-_]/g').ko*")
	[ -n "$file" ] || return 0
	xz -dcf "$file" >"../modules/$1.ko"
	for needed in $(tr '\0' '\n' <"../modules/$1.ko" | LC_ALL=C sed -n 's/^depends=//p' | tr , ' '); do
		take_module "$needed"
	done
}

image=
case $1 in
5.10) suite=bullseye meta=linux-image-cloud ;;
6.1) suite=bookworm meta=linux-image-cloud ;;
6.12) suite=bookworm-security meta=linux-image-6.12-cloud ;;
# Here MMAP2 records and /proc/PID/maps give different numbers for a file on overlayfs.
6.12.43) suite=bookworm-backports image=linux-image-6.12.43+deb12-cloud ;;
ubuntu) suite='' meta=linux-image-virtual ;;
*)
	echo "fetch.sh: no kernel is called $1" >&2
	exit 2
	;;
esac

mkdir -p "$3"
cd "$3"
enter_apt "$suite" "$2"
if [ -n "$image" ]; then
	image=$image-$architecture
else
	[ -z "$suite" ] || meta=$meta-$architecture
	image=$(LC_ALL=C apt-cache -c config depends "$meta" | awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2; exit }')
fi
apt-get -c config -qq download "${image:?$meta names no kernel}" busybox-static
dpkg-deb -x linux-image-*.deb unpacked
rm -rf ../modules
mkdir ../modules
# A test loads raid6_pq because it times its own functions. The rest are for file systems. Ubuntu packages modules apart.
for module in raid6_pq overlay loop ext4 btrfs virtio_pci virtio_blk; do
	take_module "$module"
done
dpkg-deb -x busybox-static_*.deb unpacked
find unpacked -type f -path '*/bin/busybox' -exec cp {} ../busybox ';'
cp unpacked/boot/vmlinuz-* ../vmlinuz
leave_apt
