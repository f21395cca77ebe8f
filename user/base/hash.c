#include "base/hash.h"

#include <sys/random.h>

uint64_t hash_seed;

/* Early in a boot the seed may stay 0. The hashes still work, but can then be predicted. */
__attribute__((constructor)) static void choose_seed(void)
{
	G_GNUC_UNUSED ssize_t got = getrandom(&hash_seed, sizeof(hash_seed), GRND_NONBLOCK);
}

guint hash_text(const void *text)
{
	const char *at = text;
	size_t left = strlen(at);
	uint64_t hash = hash_seed, word;

	for (; left >= sizeof(word); at += sizeof(word), left -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = hash_add(hash, word);
	}
	word = 0;
	memcpy(&word, at, left);
	return hash_add(hash, word);
}

guint hash_number(const void *number)
{
	return hash_add(hash_seed, GPOINTER_TO_SIZE(number));
}

GHashTable *text_set_create(void)
{
	return g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
}

const char *text_set_keep(GHashTable *set, const char *text)
{
	char *kept = g_hash_table_lookup(set, text);

	if (!kept)
		g_hash_table_add(set, kept = g_strdup(text));
	return kept;
}
