#include "engine/store/registry/secrets.h"

#include "base/thread.h"

#include <sodium.h>
#include <string.h>

/* What OWASP's guide to password storage recommends. A hash records its own parameters. */
enum { PASSES = 2, MEMORY = 19 * 1024 * 1024 };

/* One password at a time, for the memory that it takes. */
static pthread_mutex_t hashing = PTHREAD_MUTEX_INITIALIZER;

bool secrets_init(struct error *error) {
    return sodium_init() >= 0 || FAIL(error, "cannot start libsodium");
}

bool password_hash(const char *password, char hash[PASSWORD_HASH_SIZE], struct error *error) {
    size_t length = strlen(password);
    if (length < PASSWORD_SHORTEST || length > PASSWORD_LONGEST)
        return FAIL(error, "a password has from %d to %d characters", PASSWORD_SHORTEST,
                    PASSWORD_LONGEST);
    if (!secrets_init(error))
        return false;
    mutex_lock(&hashing);
    int result =
        crypto_pwhash_str_alg(hash, password, length, PASSES, MEMORY, crypto_pwhash_ALG_ARGON2ID13);
    mutex_unlock(&hashing);
    return result == 0 || FAIL_MEMORY(error);
}

bool password_matches(const char *hash, const char *password) {
    char unused[PASSWORD_HASH_SIZE];
    if (!hash) {
        bool hashed = password_hash("nobody's password", unused, &(struct error){""});
        (void)hashed;
        return false;
    }
    mutex_lock(&hashing);
    int result = crypto_pwhash_str_verify(hash, password, strlen(password));
    mutex_unlock(&hashing);
    return result == 0;
}

void secret_draw(char secret[SECRET_SIZE]) {
    uint8_t random[SECRET_SIZE / 4 * 3];
    /* A leading '-' would pass for a flag. */
    do {
        randombytes_buf(random, sizeof random);
        sodium_bin2base64(secret, SECRET_SIZE, random, sizeof random,
                          sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    } while (secret[0] == '-');
}

void secret_hash(const char *secret, char hash[SECRET_HASH_SIZE]) {
    uint8_t digest[crypto_hash_sha256_BYTES];
    (void)crypto_hash_sha256(digest, (const uint8_t *)secret, strlen(secret));
    sodium_bin2hex(hash, SECRET_HASH_SIZE, digest, sizeof digest);
}

bool secrets_equal(const char *a, const char *b) {
    return strlen(a) == strlen(b) && sodium_memcmp(a, b, strlen(a)) == 0;
}
