/* Decoded points on their way to ringstore/v1/live/<device>. */
#pragma once

#include "base/counters.h"
#include "engine/memory/observers.h"
#include "engine/memory/outbox.h"
#include "schema/decode/decode.h"

MUST_USE bool live_describe(struct buffer *out, const char *device, const uint8_t *row);

struct live {
    struct outbox *outbox;
    struct counters *counters;
};

struct observer live_observer(struct live *live);
