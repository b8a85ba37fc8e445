/* Count, minimum, maximum and sum of each field of many rows. All zeros is an empty set. */
#pragma once

#include "base/hash.h"
#include "base/macros.h"
#include "schema/pages/aggregate.h"

#include <bson/bson.h>
#include <math.h>
#include <stdbool.h>

/* What a field's values other than numbers are like. Any greater number is the hash of the one text
 * or boolean that they all are. Pages store these. */
enum { SAMENESS_NONE, SAMENESS_VARIED, SAMENESS_ARRAYS };

int64_t sameness_of(const bson_iter_t *value);

struct tally {
    struct aggregate numbers;
    int64_t others;    /* a sameness */
    UT_hash_handle hh; /* hh.next gives the order of first appearance */
    char name[];
};

struct tallies {
    struct tally *by_name;
    struct tally *expected; /* rows mostly repeat the order of their fields */
    size_t memory;
};

MUST_USE bool tallies_add_row(struct tallies *tallies, const uint8_t *row);
void tallies_free(struct tallies *tallies);
