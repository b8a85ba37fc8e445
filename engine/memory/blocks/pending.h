/* Points that are not yet in MongoDB, back to back in a buffer: a header, then the row. */
#pragma once

#include "base/buffer.h"

#include "engine/store/log/document.h"
#include "engine/store/rings/repeats.h"
#include "schema/pages/marks.h"
#include "schema/values/row.h"

struct __attribute__((packed)) pending {
    uint64_t position; /* of its message in the journal */
    uint64_t arrival_ms : 48;
    uint64_t gateway : 48; /* the id hash of the one that it came through */
    uint16_t occurrence;
    uint32_t index : 30;
    uint32_t is_of_first_source : 1; /* it has the source that its block was made for */
    uint32_t may_repeat : 1;         /* it has a device time, and its type drops repeats */
    uint8_t row[];
};

static inline const struct pending *pending_at(const struct buffer *points, size_t offset) {
    return (const struct pending *)(points->data + offset);
}

static inline size_t pending_size(const struct pending *point) {
    return sizeof *point + row_size(point->row);
}

static inline uint64_t pending_mark(const struct pending *point) {
    return mark_of(point->position, point->index);
}

/* A point of the log, whose position only stands for its mark. False when out of memory. */
MUST_USE bool pending_append_logged(struct buffer *points, const struct log_point *point);

bool pending_has_marker(const struct buffer *points, size_t offset);

/* Whether a point has a time of its own that is not that of its arrival, as a re-sent one has. */
bool pending_has_delayed(const struct buffer *points);

/* Looks at the pending points from `offset` on. `latest_ms` is that of the newest page. */
struct suspects pending_find_suspects(const struct buffer *points, size_t offset,
                                      int64_t latest_ms);
