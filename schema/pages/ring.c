#include "schema/pages/ring.h"

#include "base/macros.h"
#include "schema/values/limits.h"

int64_t ring_page_of(struct ring_shape shape, int64_t seq) {
    return shape.n > 0 ? seq / shape.m % shape.n : seq / shape.m;
}

int64_t ring_index_of(struct ring_shape shape, int64_t seq) {
    return seq % shape.m;
}

int64_t ring_lap_of(struct ring_shape shape, int64_t seq) {
    return shape.n > 0 ? seq / shape.m / shape.n : 0;
}

int64_t ring_oldest(struct ring_shape shape, int64_t end) {
    return ring_lap_of(shape, end) > 0 ? end - shape.m * shape.n : 0;
}

size_t ring_point_size_max(struct ring_shape shape) {
    /* Of a document's 16 MiB, one is left for the summary and the rest of the page. */
    const int64_t rows_size = 15 * MIB;
    const int64_t key_size = sizeof "\003data.99999";
    return (size_t)MIN_OF(POINT_SIZE_MAX, rows_size / shape.m - key_size);
}
