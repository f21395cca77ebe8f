/* The one line that lets sysprof into a server: USER:PASSWORD, or Bearer TOKEN. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* All are NULL if there are none. */
struct credentials {
	char *header;  /* "Authorization: ..." */
	char *secret;  /* the password or the token */
	char *encoded; /* as the header has it */
};

/* From @file, or if that is NULL from the environment's @variable, which may be NULL or unset too. */
bool credentials_load(struct credentials *credentials, const char *file, const char *variable,
		      GError **error);
struct credentials credentials_copy(const struct credentials *credentials);
void credentials_clear(struct credentials *credentials);

/* Blanks the credentials in a server's answer, since some servers repeat what they were sent. */
void credentials_hide(const struct credentials *credentials, GString *text);
