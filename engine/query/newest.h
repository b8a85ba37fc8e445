/* Finds each field's newest value, and since when it has had that. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/statistics/bucket_aggregate.h"
#include "schema/values/selection.h"

enum since_state {
    SINCE_OPEN,    /* no other value has been met yet */
    SINCE_SKIPPED, /* the same, and pages with only this value have been passed over */
    SINCE_FOUND,
    SINCE_VAGUE, /* another value was met, after such pages */
    SINCE_UNKNOWN,
    SINCE_BEFORE_RING, /* it may be older than the points that were searched */
};

struct newest {
    struct point_order order;
    struct datum value; /* none if it did not fit */
    enum since_state state;
    int64_t since;
    struct point_order other; /* of the newest other value */
    bool had_number;          /* at any time that was searched */
    UT_hash_handle hh;
    char name[];
};

/* Set those before `fields`, and zero the rest. */
struct newest_search {
    struct view *view;
    json_t *names;
    int64_t from;
    int64_t to;
    bool wants_since;
    int64_t first_seq; /* earlier points do not count */
    bool wants_kinds;  /* so `had_number` must be exact */
    bool keeps_arrays; /* whole, even if only an element is named */

    struct newest *fields;
    struct newest *expected;
    struct selection selection;
    size_t memory;
    struct point_order order; /* of the row or page in hand */
    int64_t time_max;
    int64_t points_for_since; /* read for that alone */
    size_t vague_count;
    struct cached_bytes *known_names; /* of the ring's fields, or NULL */
    int64_t new_points;   /* that came after those names were noted, and have not been looked at */
    int64_t skipped_from; /* the start of the last page that was passed over */
    size_t open_count;    /* of fields that keep the search going */
    size_t checked_count; /* one more than the fields that there were when some name was last
                             missing */
};

/* The view's state tells of a failure. */
void newest_find(struct newest_search *search);
void newest_free(struct newest_search *search);

/* Gives the selection each field's last value before this time, and sets `order` for each. False
 * when out of memory. */
MUST_USE bool newest_carry(struct view *view, int64_t before, struct selection *selection,
                           struct point_order *order);
