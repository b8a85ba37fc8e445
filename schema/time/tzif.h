/* Reads a time zone's file, as RFC 8536 describes it. */
#pragma once

#include "base/buffer.h"

struct zone_span {
    int64_t from_ms;
    int64_t offset_ms;
};

/* Appends the spans from 1900 to 2100, in order. Any bytes are safe to read. False if they are no
 * such file, or memory has run out. */
MUST_USE bool tzif_read(const uint8_t *bytes, size_t size, struct buffer *spans);
