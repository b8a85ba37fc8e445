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

struct field_aggregate {
    struct aggregate numbers;
    int64_t others;    /* a sameness */
    UT_hash_handle hh; /* hh.next gives the order of first appearance */
    char name[];
};

struct field_aggregates {
    struct field_aggregate *by_name;
    struct field_aggregate *expected; /* rows mostly repeat the order of their fields */
    size_t memory;
    bool skips_texts; /* that are numbers, as the summaries of earlier releases do */
};

MUST_USE bool field_aggregates_add_row(struct field_aggregates *aggregates, const uint8_t *row);
void field_aggregates_free(struct field_aggregates *aggregates);
