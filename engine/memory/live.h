/* Decoded points on their way to ringstore/v1/live/<device>. */
#pragma once

#include "engine/memory/outbox.h"
#include "schema/decode/decode.h"

MUST_USE bool live_describe(struct buffer *out, const char *device, const uint8_t *row);

/* False if the point had to be left out. */
MUST_USE bool live_post(struct outbox *outbox, const struct point *point);
