/* Decides which staged points to store: not those that their ring holds already, which is what
 * makes a command safe to run again, nor those that later ones would overwrite at once. */
#pragma once

#include "base/progress.h"
#include "engine/admin/staging/staging.h"

struct duplicates {
    uint8_t *left_out; /* a bit for each point, to be freed */
    int64_t known;
    int64_t surplus;
};

/* Fills zeroed duplicates, and sets each device's `fresh`. */
MUST_USE bool duplicates_find(struct duplicates *duplicates, struct staging *staging,
                              struct mongo_link *link, struct progress_sink progress,
                              struct error *error);

static inline bool duplicates_include(const struct duplicates *duplicates, int64_t number) {
    return duplicates->left_out[number / 8] >> (number % 8) & 1;
}
