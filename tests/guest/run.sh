#!/bin/sh
# run.sh BUILD FOLDER <CASES
# Boots the kernel that fetch.sh left in FOLDER, and runs live tests in it. CASES has the form of cases.txt.
# ARCH and SYSROOT describe the build. CPUS is the guest's number of them.
# The files of the folder MAIL are the guest's /mail, and those that it leaves in /mail/out join them.
# DISK is an image to boot with that kernel. What the guest writes to it is thrown away.
set -eu

build=$1
folder=$2
cpus=${CPUS:-2}

rm -rf "$folder/root"
mkdir -p "$folder/root/mail/out"
grep '^[a-z]' >"$folder/root/cases"
[ -z "${MAIL:-}" ] || { mkdir -p "$MAIL" && cp -R "$MAIL/." "$folder/root/mail"; }
"$(dirname "$0")/pack.sh" "$build" "$folder"

case $ARCH in
# This CPU signs return addresses, in a way that is quick to emulate.
arm64) console=ttyAMA0 && set -- qemu-system-aarch64 -M virt,gic-version=3 -cpu max,pauth-impdef=on,sve=off ;;
*) console=ttyS0 && set -- qemu-system-x86_64 -M q35 ;;
esac
case $cpus in
# The clock counts instructions, at 4 ns each: a busy host costs no ticks, and a tick can land on any instruction.
# With more CPUs than one, QEMU 7 then never finishes booting.
1) set -- "$@" -accel tcg -icount shift=2,sleep=off ;;
2) set -- "$@" -accel tcg,thread=multi ;;
# Many threads on few cores spend their time waiting for each other's locks.
*) set -- "$@" -accel tcg,thread=single ;;
esac
[ -z "${DISK:-}" ] || set -- "$@" -drive "file=$DISK,format=raw,if=virtio,snapshot=on"

# On a busy host, the timer check at boot can fail.
# The kernel passes settings that it does not know to the first process, as its environment.
timeout --foreground 3600 "$@" -smp "$cpus" -m 1024 -nic none -display none -monitor none \
	-serial stdio -no-reboot -kernel "$folder/vmlinuz" -initrd "$folder/initramfs" \
	-append "console=$console quiet no_timer_check panic=-1 HAS_DISK=${DISK:+1} G_MESSAGES_DEBUG=${G_MESSAGES_DEBUG:-}" \
	</dev/null | tee "$folder/console.txt" | grep --line-buffered -v '^mail: '

if [ -n "${MAIL:-}" ] && grep -q '^mail: ' "$folder/console.txt"; then
	sed -n 's/^mail: //p' "$folder/console.txt" | base64 -di | tar -xzm -C "$MAIL"
fi
# QEMU's own status says nothing of what happened inside it.
grep -q '^guest: all tests passed' "$folder/console.txt"
