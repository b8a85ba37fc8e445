/* What a full page says about its points without being unpacked:
 *
 *   summary: {field: {count, min, max, sum}}    null if the page has too many fields, or a marker
 *   others:  [field, ...]                       if any has values that are not numbers
 *   sameness: [start, sameness, ..., true]            for each of the others; see field_aggregate.h
 *   box:     [west, south, east, north]         if there are positions
 *
 * A page may lack `sameness`, or have that of an earlier lap, which its `start` shows. The `true`
 * says that the summary counts texts that are numbers, which earlier releases left out. */
#pragma once

#include "base/buffer.h"
#include "schema/pages/field_aggregate.h"
#include "schema/values/geo.h"

#include <bson/bson.h>

/* Gathered from a page's rows, in as many pieces as need be. All zeros has seen none. */
struct summary {
    int64_t count;
    int64_t time_min;
    int64_t time_max;
    struct field_aggregates aggregates;
    bool is_given_up; /* there are times, but no aggregates */
};

void summary_add(struct summary *summary, const uint8_t *rows, size_t size);
MUST_USE bool summary_append(bson_t *page, int64_t start, const struct summary *summary);
void summary_free(struct summary *summary);

/* Calls `visit` for the numbers of every field of the page, and again for its other values. Those
 * count as arrays if the page does not say. False if it has no usable summary, or `visit` returns
 * false. */
typedef bool summary_visitor(void *context, const char *name, struct aggregate numbers,
                             int64_t others);
MUST_USE bool summary_visit(const bson_t *page, summary_visitor *visit, void *context);

bool summary_has_sameness(const bson_t *page);
bool summary_counts_texts(const bson_t *page);

/* False only if the summary shows that no point lies in the box. */
bool summary_may_meet(const bson_t *page, struct geo_box box);
/* False for a page that had too many fields for one. */
bool summary_is_known(const bson_t *page);
