/* The aggregates of 128 buckets of one tier, field by field. */
#pragma once

#include "schema/rollups/column.h"

enum { ROLLUP_FIELDS_MAX = 1000 };

struct page_field {
    struct tier_aggregate_column column;
    UT_hash_handle hh;
    char name[];
};

/* Set `grid`, and zero the rest. */
struct rollup_page {
    struct page_grid grid;
    int64_t revision; /* 0 if it is not stored */
    int64_t through;  /* it has all its points before this position; see rollup_head.h */
    bool is_cut;      /* it lacks fields, as there were too many */
    struct page_field *fields;
    size_t size;
};

/* The page must be empty. */
MUST_USE bool rollup_page_read(struct rollup_page *page, const bson_t *document,
                               struct error *error);
/* Appends all but its device and series. */
MUST_USE bool rollup_page_append(const struct rollup_page *page, bson_t *document);
void rollup_page_free(struct rollup_page *page);

/* Replaces the field's aggregates. */
MUST_USE bool rollup_page_set(struct rollup_page *page, const char *name,
                              const struct tier_aggregates *aggregates, struct error *error);
/* A field that it lacks has no aggregates. They are valid until the field is set. */
MUST_USE bool rollup_page_get(const struct rollup_page *page, const char *name, bool in_full,
                              struct tier_aggregates *aggregates, struct error *error);
