/* Count, minimum, maximum and sum of each field of many rows. All zeros is an empty set. */
#pragma once

#include "base/hash.h"
#include "base/macros.h"

#include <stdbool.h>

struct statistics {
    int64_t count;
    double min;
    double max;
    double sum;
};

struct tally {
    struct statistics numbers;
    bool has_others;   /* values that are not numbers */
    UT_hash_handle hh; /* hh.next gives the order of first appearance */
    char name[];
};

struct tallies {
    struct tally *by_name;
    struct tally *expected; /* rows mostly repeat the order of their fields */
    size_t memory;
    /* Asked about each new field; false leaves it out. May be NULL. */
    bool (*admits)(void *context, const struct tallies *tallies, const char *name);
    void *context;
};

MUST_USE bool tallies_add_row(struct tallies *tallies, const uint8_t *row);
MUST_USE bool tallies_merge(struct tallies *tallies, const char *name, struct statistics numbers);
void tallies_free(struct tallies *tallies);
