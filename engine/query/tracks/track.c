#include "engine/query/tracks/track.h"

#include "base/clock.h"
#include "schema/tracks/fix.h"
#include "schema/values/row.h"

#include <math.h>

static bool read_fix(const struct picks *picks, size_t index, struct fix *fix) {
    const struct pick *pick = &picks_list(picks)[index];
    return fix_of_row(picks->rows.data + pick->offset, pick->tie, fix);
}

/* Devices often give whole seconds. */
static bool can_reach(const struct track *track, struct fix from, struct fix to) {
    return geo_distance(from.place, to.place) * SECOND_MS <=
           track->request->max_speed * (double)MAX_OF(to.time - from.time, SECOND_MS);
}

/* At the start or after a long pause, a jump looks possible. The next two fixes then give it away.
 */
static bool is_jump(const struct track *track, size_t index, struct fix fix) {
    const struct range *range = track->range;
    struct fix last = {.time = range->last_time, .place = range->last_place};
    if (range->last_seq >= 0 && !can_reach(track, last, fix))
        return true;
    struct fix next[2];
    size_t found = 0;
    for (size_t at = index + 1;
         found < 2 && at < MIN_OF(picks_count(track->picks), index + 1 + TRACK_LOOKAHEAD); at++)
        found += read_fix(track->picks, at, &next[found]);
    return found == 2 && !can_reach(track, fix, next[0]) && !can_reach(track, fix, next[1]) &&
           can_reach(track, next[0], next[1]) &&
           (range->last_seq < 0 ||
            geo_distance(last.place, next[0].place) < geo_distance(last.place, fix.place));
}

bool track_takes(struct track *track, size_t index) {
    struct range *range = track->range;
    int64_t seq = picks_list(track->picks)[index].tie;
    struct fix fix;
    if (!read_fix(track->picks, index, &fix))
        return true;
    /* A jump in seq means that the device was outside the area in between. */
    bool follows =
        range->last_seq >= 0 && (!track->request->has_area || llabs(seq - range->last_seq) == 1);
    if (track->request->max_speed > 0 && is_jump(track, index, fix)) {
        range->last_seq = follows ? seq : range->last_seq;
        return false;
    }
    fix.begins_track = fix.begins_track || !follows;
    track->lacks_memory = !buffer_append(&track->fixes, &fix, sizeof fix) || track->lacks_memory;
    range->last_seq = seq;
    range->last_place = fix.place;
    range->last_time = fix.time;
    return true;
}
