#include "engine/memory/blocks/pending.h"
#include "engine/store/registry/owners.h"
#include "schema/values/marker.h"

bool pending_append_logged(struct buffer *points, const struct log_point *point) {
    struct pending header = {.position = point->mark - 1,
                             .arrival_ms = (uint64_t)point->arrival_ms & ID_HASH_MASK,
                             .gateway = point->via & ID_HASH_MASK,
                             .occurrence = point->occurrence,
                             .is_of_first_source = !point->has_other_source,
                             .may_repeat = point->may_repeat};
    return buffer_reserve(points, sizeof header + row_size(point->row)) &&
           buffer_append(points, &header, sizeof header) &&
           buffer_append(points, point->row, row_size(point->row));
}

bool pending_has_marker(const struct buffer *points, size_t offset) {
    for (size_t at = offset; at < points->size; at += pending_size(pending_at(points, at)))
        if (row_is_marker(pending_at(points, at)->row))
            return true;
    return false;
}

bool pending_has_delayed(const struct buffer *points) {
    enum { DELAY_MS_MAX = 2000 };
    for (size_t at = 0; at < points->size; at += pending_size(pending_at(points, at))) {
        const struct pending *point = pending_at(points, at);
        if (point->may_repeat &&
            llabs((int64_t)point->arrival_ms - row_time(point->row)) > DELAY_MS_MAX)
            return true;
    }
    return false;
}

struct suspects pending_find_suspects(const struct buffer *points, size_t offset,
                                      int64_t latest_ms) {
    struct suspects suspects = {.time_min = INT64_MAX, .time_max = INT64_MIN};
    int64_t running_latest = latest_ms;
    for (size_t at = offset; at < points->size; at += pending_size(pending_at(points, at))) {
        const struct pending *point = pending_at(points, at);
        int64_t time = row_time(point->row);
        if (!point->may_repeat || (time >= running_latest && row_is_marker(point->row)))
            continue;
        suspects.any = suspects.any || time <= running_latest;
        running_latest = MAX_OF(running_latest, time);
        if (time <= latest_ms) {
            suspects.any_stored = true;
            suspects.time_min = MIN_OF(suspects.time_min, time);
            suspects.time_max = MAX_OF(suspects.time_max, time);
        }
    }
    return suspects;
}
