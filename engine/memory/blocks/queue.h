/* A block's pending points, oldest first, in a chain of small chunks. Nothing is ever moved or
 * resized: with growing buffers, malloc's holes took as much memory as the points did.
 * All zeros is an empty queue. */
#pragma once

#include "engine/memory/blocks/pending.h"

struct point_queue {
    struct chunk *oldest;
    struct chunk *newest;
    struct chunk *settled; /* the last one that queue_squeeze has dealt with */
    struct chunk *recent;  /* where queue_copy_after last ended; or NULL */
    int64_t count;
    int64_t loose; /* the points after `settled` */
    size_t size;   /* of a copy of all points */
    size_t memory;
};

MUST_USE bool queue_push(struct point_queue *queue, const struct pending *header,
                         const uint8_t *row);

/* Packs the newest points into less memory, if enough have gathered to be worth the time. */
void queue_squeeze(struct point_queue *queue);

/* The header alone: its row may be packed. The queue must not be empty. */
const struct pending *queue_oldest(const struct point_queue *queue);

/* Appends up to `most` of the oldest points to `points`, and stops once that has `size_max`. */
MUST_USE bool queue_copy(const struct point_queue *queue, int64_t most, size_t size_max,
                         struct buffer *points);

/* Appends the newest points, about `size_max` bytes of them, and counts them. */
MUST_USE bool queue_copy_newest(const struct point_queue *queue, size_t size_max,
                                struct buffer *points, int64_t *count);

/* Appends the points above `mark`, and stops once `points` has `size_max`. Clear `recent` before
 * giving a lower mark than the last that it has appended. */
MUST_USE bool queue_copy_after(struct point_queue *queue, uint64_t mark, size_t size_max,
                               struct buffer *points);

/* Drops the points at or below `mark`. */
void queue_drop_through(struct point_queue *queue, uint64_t mark);
