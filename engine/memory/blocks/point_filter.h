/* Which rows a device's pending points become. Writers and queries both use it, so that they give
 * each point the same seq.
 *
 * It leaves out repeats, and markers that end no value. It adds a marker where the device has
 * missed its intervals. */
#pragma once

#include "engine/memory/blocks/pending.h"
#include "schema/pages/page.h"

/* Start with point_filter_of, and free `repeats` afterwards. */
struct point_filter {
    struct ring_shape shape;
    int64_t interval_ms;
    bool checks_repeats;
    struct repeats repeats;
};

static inline struct point_filter point_filter_of(struct ring_shape shape, int64_t interval_ms,
                                                  const struct newest_page *newest_page) {
    return (struct point_filter){
        .shape = shape,
        .interval_ms = interval_ms,
        .repeats = {.latest_ms = newest_page->latest_ms, .newest_ms = newest_page->newest_ms}};
}

enum filtered {
    FILTERED_READING,
    FILTERED_MARKER,
    FILTERED_REPEAT,
    FILTERED_NOTHING,
    FILTERED_SILENCE, /* a marker has been added before the point, which must be offered again */
    FILTERED_OUT_OF_MEMORY,
};

/* Adds at most one row to the ring. `ring->rows` must end with those of its unfilled page, as far
 * as they are known. */
enum filtered point_filter_offer(struct point_filter *filter, struct newest_page *ring,
                                 const struct pending *point);

/* When the ring's values end unless a point comes; UNBOUNDED for never. */
int64_t point_filter_silent_from(const struct point_filter *filter, const struct newest_page *ring);
