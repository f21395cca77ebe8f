# THE FOLDER

_START\_LENGTH\_HOST.sysprof_
	A closed window. Windows follow each other with no gap, and each is a whole recording.

_.open-\*_
	The window that is being written. One that was cut off is closed at the next start.

_delivered/BACKEND/WINDOW_
	Marks a window that the backend has taken.

_refused/BACKEND/WINDOW_
	Holds the reason why the backend refused a window for good. Delete it and restart the agent to try again.

_partial/BACKEND/WINDOW_
	Records the parts of a window that the backend already has. It goes when the window is delivered, refused or deleted.

_.ages_
	Records how old the windows really are, so that a wrong clock deletes none.

A window that is neither delivered nor refused is offered to the backend until retention deletes it. On a full disk,
delivered windows make room for new ones. A folder that is removed is made again.

# THE SERVICE

The package's _sysprof-agent.service_ runs the agent as the user sysprof, with the settings of
_/etc/sysprof/agent.conf_. It starts only when you ask:

```
systemctl enable --now sysprof-agent
```

Members of the group sysprof can read the windows in _/var/lib/sysprof_.

# SIGNALS

SIGTERM, SIGINT and SIGHUP close the last window, give its delivery up to 3 seconds, and end the agent.
A request to Pyroscope that is then under way gets up to 5 seconds more.

# SEE ALSO

*sysprof-agent.conf*(5), *sysprof-report*(1), *sysprof-fleet*(1), *sysprof*(1)
