/* Writes a rewritten ring to `resizing`, numbered from 0, and later moves it into place. */
#pragma once

#include "engine/admin/rewrite/work.h"

/* Sets the task's counts from the open view. It writes nothing, and needs no freeze. */
MUST_USE bool new_ring_count(struct work *work);

/* It also passes the points that it keeps through the new rollup head. */
MUST_USE bool new_ring_stage(struct work *work);

/* It can be repeated. */
MUST_USE bool new_ring_install(struct freeze *freeze);

/* With as many more pages as these points need. */
static inline struct ring_shape ring_shape_grown(struct ring_shape shape, int64_t points) {
    if (shape.n > 0)
        shape.n = MIN_OF(MAX_OF(shape.n, (points + shape.m - 1) / shape.m), RING_PAGES_MAX);
    return shape;
}
