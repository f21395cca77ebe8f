/* What a worker gives up before it starts its work. If either call fails, it must not go on. */
#pragma once

#include <stdbool.h>

/* For parsing what others wrote: no privileges, limited memory, and no system call that opens anything. */
bool sandbox_enter(void);

/* For downloading: the rights and home of the user who ran sudo, or else our own without capabilities. */
bool sandbox_become_user(void);
