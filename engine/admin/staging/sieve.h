/* Decides which staged points to store: not those that their ring holds already, which is what
 * makes a command safe to run again, nor those that later ones would overwrite at once. */
#pragma once

#include "engine/admin/staging/staging.h"

struct sieve {
    uint8_t *left_out; /* a bit for each point, to be freed */
    int64_t known;
    int64_t surplus;
};

/* Fills a zeroed sieve, and sets each device's `fresh`. */
MUST_USE enum exit_code sieve_run(struct sieve *sieve, struct staging *staging,
                                  struct mongo_link *link, struct error *error);

static inline bool sieve_leaves_out(const struct sieve *sieve, int64_t number) {
    return sieve->left_out[number / 8] >> (number % 8) & 1;
}
