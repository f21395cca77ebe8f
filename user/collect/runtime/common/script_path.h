/* What a recording may hold of the name that a runtime knows a script by, which can be a URL. */
#pragma once

#define DATA_SCHEME "data:"

/*
 * Returns a copy of @path, to be freed. A server's URL loses its user, password, query and fragment, which
 * may be secrets. A data URL is the script's whole source, and becomes "[data]".
 */
char *script_path_without_secrets(const char *path);
