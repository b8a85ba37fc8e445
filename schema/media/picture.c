#include "schema/media/picture.h"

#include "base/macros.h"

#include <string.h>

enum { JPEG_PREFIX = 0xFF, JPEG_FIRST_BARE = 0xD0, JPEG_END = 0xD9 };
enum { PNG_HEADER = 8, PNG_CHECKSUM = 4, PNG_END = 0x49454E44 };
#define PNG_SIGNATURE UINT64_C(0x89504E470D0A1A0A)

static const uint8_t *pass_skipped(struct picture_walk *walk, const uint8_t *at,
                                   const uint8_t *end) {
    size_t step = (size_t)MIN_OF(walk->skip, (uint64_t)(end - at));
    walk->skip -= step;
    return at + step;
}

/* A marker is 0xFF and a code; most go on with a length of two bytes, which counts itself. */
void picture_walk_jpeg(struct picture_walk *walk, const uint8_t *bytes, size_t size) {
    const uint8_t *end = bytes + size;
    for (const uint8_t *at = bytes; !walk->ended && (at = pass_skipped(walk, at, end)) < end;
         at++) {
        if (walk->count == 0 && !(at = memchr(at, JPEG_PREFIX, (size_t)(end - at))))
            return;
        walk->taken = walk->taken << 8 | *at;
        walk->count++;
        if (walk->count == 2 && *at == JPEG_PREFIX) {
            walk->count = 1;
        } else if (walk->count == 2 && (*at <= 1 || (*at >= JPEG_FIRST_BARE && *at <= JPEG_END))) {
            walk->ended = *at == JPEG_END;
            walk->count = 0;
        } else if (walk->count == 4) {
            walk->skip = MAX_OF(walk->taken & 0xFFFF, 2) - 2;
            walk->count = 0;
        }
    }
}

/* A chunk is a length, a name, its data and a checksum. */
void picture_walk_png(struct picture_walk *walk, const uint8_t *bytes, size_t size) {
    const uint8_t *end = bytes + size;
    for (const uint8_t *at = bytes; !walk->ended && (at = pass_skipped(walk, at, end)) < end;
         at++) {
        walk->taken = walk->taken << 8 | *at;
        if (++walk->count < PNG_HEADER)
            continue;
        walk->count = 0;
        walk->ended = (uint32_t)walk->taken == PNG_END;
        walk->skip = walk->taken == PNG_SIGNATURE ? 0 : (walk->taken >> 32) + PNG_CHECKSUM;
    }
}
