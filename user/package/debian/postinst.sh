#!/bin/sh
# The service is neither enabled nor started: that is for the operator, once it is configured.
set -eu
[ "$1" = configure ] || exit 0

getent passwd sysprof >/dev/null ||
	useradd --system --user-group --no-create-home --home-dir /var/lib/sysprof --shell /usr/sbin/nologin sysprof

# Earlier versions made this link. Its target is no longer in the package, since the unit does its work.
drop_ins=/etc/systemd/system/sysprof-agent.service.d
if [ "$(readlink "$drop_ins/paranoid.conf")" = /usr/share/sysprof/paranoid.conf ]; then
	rm "$drop_ins/paranoid.conf"
	rmdir --ignore-fail-on-non-empty "$drop_ins"
fi

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	deb-systemd-invoke try-restart sysprof-agent.service || true
fi
