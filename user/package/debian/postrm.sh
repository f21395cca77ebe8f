#!/bin/sh
# The user stays, as is usual, since files elsewhere may be its own.
set -eu

if [ "$1" = purge ]; then
	rm -rf /var/lib/sysprof
	rm -f /etc/systemd/system/multi-user.target.wants/sysprof-agent.service
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
