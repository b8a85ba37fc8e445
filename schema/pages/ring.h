/* Where a device's points live. Point `seq` is in page (seq / m) % n at index seq % m. */
#pragma once

#include "schema/types/shape.h"

#include <stddef.h>
#include <stdint.h>

int64_t ring_page_of(struct ring_shape shape, int64_t seq);
int64_t ring_index_of(struct ring_shape shape, int64_t seq);

/* How often the ring has wrapped before `seq`. */
int64_t ring_lap_of(struct ring_shape shape, int64_t seq);

/* The oldest point still held when the next one will be `end`. */
int64_t ring_oldest(struct ring_shape shape, int64_t end);

/* The largest point, in BSON bytes, of which m fit in one MongoDB document. */
size_t ring_point_size_max(struct ring_shape shape);
