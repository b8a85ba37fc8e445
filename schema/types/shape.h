/* The size of a device's ring, and how its full pages are stored. */
#pragma once

#include <stdint.h>

enum page_encoding { ENCODING_ROWS, ENCODING_PACKED };
extern const char *const ENCODING_NAMES[];

struct ring_shape {
    int64_t m; /* points in a page */
    int64_t n; /* pages in the ring; 0 never wraps */
};
