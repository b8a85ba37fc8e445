/* Passwords and tokens. Only their hashes are ever stored.
 *
 * Threads: safe from any. */
#pragma once

#include "base/error.h"

#include <stddef.h>

enum {
    PASSWORD_SHORTEST = 8,
    PASSWORD_LONGEST = 1024,
    PASSWORD_HASH_SIZE = 128,
    SECRET_SIZE = 33,
    SECRET_HASH_SIZE = 65,
};

MUST_USE bool secrets_init(struct error *error);

/* Argon2id. Each call takes 19 MiB for some hundredths of a second. */
MUST_USE bool password_hash(const char *password, char hash[PASSWORD_HASH_SIZE],
                            struct error *error);

/* With NULL for the hash it takes as long, and says no. */
bool password_matches(const char *hash, const char *password);

/* 192 random bits, as text that is safe in a URL, a cookie or a shell. */
void secret_draw(char secret[SECRET_SIZE]);

/* A fast hash is enough for what cannot be guessed. */
void secret_hash(const char *secret, char hash[SECRET_HASH_SIZE]);

/* In a time that does not tell where they differ. */
bool secrets_equal(const char *a, const char *b);
