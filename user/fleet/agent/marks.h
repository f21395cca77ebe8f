/* The small files that say how far each window has come towards each backend: KIND/BACKEND/WINDOW. */
#pragma once

#include "fleet/agent/folder.h"
#include "fleet/backends/backend.h"

enum mark_kind {
	/* It is empty. */
	MARK_DELIVERED,
	/* It holds the reason. */
	MARK_REFUSED,
	/* `sysprof fleet push` writes it, to record which parts of the window the backend already has. */
	MARK_PARTIAL,
	MARK_KINDS
};

/* The names of the windows that have such a mark. It makes the marks' folder if there is room. */
GPtrArray *marks_list(const struct folder *folder, enum mark_kind kind, enum backend_kind backend,
		      GError **error);

/* Returns false, and leaves no mark, if it could not be written whole. */
bool mark_write(const struct folder *folder, enum mark_kind kind, enum backend_kind backend,
		const char *window, const char *text);
void mark_remove(const struct folder *folder, enum mark_kind kind, enum backend_kind backend,
		 const char *window);

/* Removes the marks of every kind, also for backends that are not in use now. */
void marks_remove_all(const struct folder *folder, const char *window);

/* Whether a backend may have some parts of @window, in the folder at @folder_fd, and not yet all. */
bool marks_show_partial_delivery(int folder_fd, const char *window);

/*
 * Whether a refusal's mark only says that the window could not be read, or gives no reason. Earlier versions
 * wrote such marks for errors that pass.
 */
bool mark_blames_reading(const struct folder *folder, enum backend_kind backend, const char *window);
