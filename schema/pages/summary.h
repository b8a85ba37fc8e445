/* What a full page says about its points without being unpacked:
 *
 *   summary: {field: {count, min, max, sum}}    null if the page has too many fields
 *   others:  [field, ...]                       if any has values that are not numbers
 *   box:     [west, south, east, north]         if there are positions */
#pragma once

#include "base/buffer.h"
#include "schema/pages/tally.h"
#include "schema/values/geo.h"

#include <bson/bson.h>

/* Gathered from a page's rows, in as many pieces as need be. All zeros has seen none. */
struct summary {
    int64_t count;
    int64_t time_min;
    int64_t time_max;
    struct tallies tallies;
    bool is_given_up; /* there are times, but no tallies */
};

void summary_add(struct summary *summary, const uint8_t *rows, size_t size);
MUST_USE bool summary_append(bson_t *page, const struct summary *summary);
void summary_free(struct summary *summary);

/* Calls `visit` for every field of the page; `numbers.count` is 0 for one of the others.
 * False if the page has no usable summary, or `visit` returns false. */
typedef bool summary_visitor(void *context, const char *name, struct statistics numbers);
MUST_USE bool summary_visit(const bson_t *page, summary_visitor *visit, void *context);

/* False only if the summary shows that no point lies in the box. */
bool summary_may_meet(const bson_t *page, struct geo_box box);
/* False for a page that had too many fields for one. */
bool summary_is_known(const bson_t *page);
