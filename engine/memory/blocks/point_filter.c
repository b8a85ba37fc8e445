#include "engine/memory/blocks/point_filter.h"

#include "base/clock.h"
#include "schema/time/period.h"
#include "schema/values/marker.h"
#include "schema/values/selection.h"

/* A marker with more names is stored without a closer look. */
enum { NAMES_LOOKED_UP_MAX = 64 };

int64_t point_filter_silent_from(const struct point_filter *filter,
                                 const struct newest_page *ring) {
    int64_t heard_ms = MAX_OF(ring->latest_ms, ring->newest_ms);
    return filter->interval_ms > 0 && heard_ms >= CLOCK_SET_MS && heard_ms < UNBOUNDED
               ? heard_ms + MISSED_INTERVALS * filter->interval_ms
               : UNBOUNDED;
}

static bool is_other_field(void *name, const char *field, size_t length, const bson_iter_t *value) {
    (void)length, (void)value;
    return !name_selects(name, field);
}

/* `rows` points to those of the unfilled page. */
static bool may_hold(const uint8_t *const *rows, size_t count, bool are_all, const char *name) {
    for (size_t i = rows ? count : 0; i-- > 0;)
        if (row_is_marker(rows[i]) ? marker_ends(rows[i], name)
                                   : !row_visit(rows[i], is_other_field, (void *)name))
            return !row_is_marker(rows[i]);
    return !are_all;
}

/* When in doubt it is, as an end too many does no harm. */
static bool is_needed(const struct point_filter *filter, const struct newest_page *ring,
                      const uint8_t *marker) {
    bson_iter_t name;
    if (ring->end == 0 || ring->has_ended || !marker_open_names(marker, &name))
        return ring->end > 0 && !ring->has_ended;
    struct buffer list = {0};
    bool holds = false;
    for (size_t at = 0; !holds && at < ring->rows.size; at += row_size(ring->rows.data + at))
        holds = !buffer_append(&list, &(const uint8_t *){ring->rows.data + at}, sizeof(uint8_t *));
    size_t known = list.size / sizeof(uint8_t *);
    size_t count = MIN_OF(known, (size_t)ring_index_of(filter->shape, ring->end));
    const uint8_t *const *rows =
        count > 0 ? (const uint8_t *const *)(void *)list.data + known - count : NULL;
    for (size_t names = 0; !holds && bson_iter_next(&name); names++)
        holds = names == NAMES_LOOKED_UP_MAX ||
                may_hold(rows, count, (int64_t)count == ring->end, bson_iter_utf8(&name, NULL));
    buffer_free(&list);
    return holds;
}

static enum filtered add(struct point_filter *filter, struct newest_page *ring, const uint8_t *row,
                         enum filtered outcome) {
    ring->newest_ms = row_time(row);
    ring->has_ended = row_ends_all(row);
    filter->repeats.latest_ms = ring->latest_ms;
    bool ok = buffer_append(&ring->rows, row, row_size(row)) &&
              (!filter->checks_repeats || repeats_add_newest(&filter->repeats, ring->end, row));
    ring->end++;
    return ok ? outcome : FILTERED_OUT_OF_MEMORY;
}

enum filtered point_filter_offer(struct point_filter *filter, struct newest_page *ring,
                                 const struct pending *point) {
    int64_t time = row_time(point->row);
    bool is_marker = row_is_marker(point->row);
    if (filter->checks_repeats && point->may_repeat && (!is_marker || time < ring->latest_ms) &&
        repeats_have(&filter->repeats, point->row, point->occurrence))
        return is_marker ? FILTERED_NOTHING : FILTERED_REPEAT;
    int64_t silent_from = point_filter_silent_from(filter, ring);
    if (time > silent_from && !ring->has_ended)
        return add(filter, ring, marker_for_all(silent_from).row, FILTERED_SILENCE);
    if (!is_marker) {
        ring->latest_ms = point->may_repeat ? MAX_OF(ring->latest_ms, time) : ring->latest_ms;
        return add(filter, ring, point->row, FILTERED_READING);
    }
    if (!is_needed(filter, ring, point->row))
        return FILTERED_NOTHING;
    /* It has the broker's time, and the device's clock may be ahead. */
    if (row_ends_all(point->row))
        return add(filter, ring, marker_for_all(MAX_OF(time, ring->newest_ms)).row,
                   FILTERED_MARKER);
    return add(filter, ring, point->row, FILTERED_MARKER);
}
