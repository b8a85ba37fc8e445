/* Follows the structure of a JPEG or PNG as its bytes go by, to tell whether it is whole. Looking
 * at the last bytes would not do: a thumbnail has an end marker too, and cameras pad their
 * pictures. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is the start of a file. */
struct picture_walk {
    uint64_t skip;  /* bytes that need no look */
    uint64_t taken; /* the header in hand, */
    int count;      /* and how many of its bytes have come */
    bool ended;
};

void picture_walk_jpeg(struct picture_walk *walk, const uint8_t *bytes, size_t size);
void picture_walk_png(struct picture_walk *walk, const uint8_t *bytes, size_t size);
