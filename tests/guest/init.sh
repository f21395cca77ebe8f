#!/bin/busybox sh
# shellcheck shell=sh
# The guest's first process. Each line of /cases is a topic and the patterns of its tests to run; or `tmp` and then
# `ext4`, `btrfs` or `tmpfs`, which puts the folders of the tests that follow on that file system.
# If the guest has a disk, this hands over to the systemd on it, which must later start `/init run`.
set -f
export PATH=/usr/bin:/bin SYSPROF_BUILD=/build SYSPROF_TEST_EMULATED=1 CI=true

# The kernel then loads a module when it first needs it.
install_modules() {
	mkdir -p /lib/modules /sbin
	cp -R /modules "/lib/modules/$(uname -r)"
	ln -s /bin/modprobe /sbin/
	depmod
}

boot_disk() {
	for module in virtio_pci virtio_blk overlay; do modprobe -q $module; done
	mount -t devtmpfs devtmpfs /dev
	mkdir /disk
	mount -t ext4 /dev/vda /disk
	# The tests must find the packaged sysprof.
	rm /build/sysprof
	cp -R /build /cases /init /disk/
	cp /bin/busybox /disk/bin/
	exec switch_root /disk /lib/systemd/systemd
}

# A container needs pivot_root, which refuses to move the kernel's first root. So that gets another on top.
cover_root() {
	mkdir /newroot && mount --bind / /newroot && cd /newroot && mount --move . / && exec chroot . /init mount
}

mount_system() {
	mount -t proc proc /proc
	mount -t sysfs sysfs /sys
	mount -t devtmpfs devtmpfs /dev
	# TOMOYO, which Debian turns on, looks a program up there when it is run from a descriptor.
	ln -s /proc/self/fd /dev/fd
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	mount -t tmpfs tmpfs /tmp
}

mount_tmp() {
	[ "$1" != tmpfs ] || { mount -t tmpfs tmpfs /tmp; return; }
	modprobe loop && truncate -s 256M "/$1.image" || return
	case $1 in
	ext4) /usr/sbin/mke2fs -q -t ext4 "/$1.image" ;;
	btrfs) /usr/sbin/mkfs.btrfs "/$1.image" >/dev/null ;;
	esac && mount -t "$1" -o loop "/$1.image" /tmp && chmod 1777 /tmp
}

case ${1:-} in
run) ;;
mount) mount_system ;;
*)
	/bin/busybox --install -s /bin
	install_modules
	if [ -n "${HAS_DISK:-}" ]; then boot_disk; else cover_root; fi
	;;
esac

# An emulated PMU's interrupts are slow, and the kernel would answer by lowering the highest rate.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent

echo "guest: Linux $(uname -rvm)"
verdict="all tests passed"
while read -r topic patterns; do
	# shellcheck disable=SC2086
	case $topic in
	tmp) mount_tmp $patterns ;;
	*) "/build/tests/live/test_$topic" $patterns ;;
	esac </dev/null || verdict=FAILED
done </cases

[ -z "$(ls /mail/out 2>/dev/null)" ] || tar -cz -C /mail/out . | base64 | sed 's/^/mail: /'
echo "guest: $verdict, after $(cut -d . -f 1 /proc/uptime) s"
busybox reboot -f
