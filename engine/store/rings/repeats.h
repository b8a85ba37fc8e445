/* Recognises a reading that was sent again: same device time, same content, among the recent
 * points of its device. It works from what MongoDB holds, so it is right across restarts and
 * between brokers. A point later than all before it cannot be a repeat, and costs nothing.
 *
 * Two things only look like repeats: equal readings in one message, and a value that has changed
 * and changed back while the device's clock stood still. */
#pragma once

#include "base/int_map.h"

enum { REPEAT_WINDOW = 2000 };
/* Line protocol is sent again in whole requests, often of 5,000 or 10,000 lines. */
enum { SERIES_REPEAT_WINDOW = 50000 };

/* The rows that a point might repeat. Set the first two, and zero the rest. */
struct repeats {
    int64_t latest_ms; /* as in struct newest_page */
    int64_t newest_ms;

    struct int_map counts;
    struct int_map last_seqs;   /* by time and field, for those two times */
    struct int_map last_values; /* the same */
};

/* Rows may come in any order. False when out of memory. */
MUST_USE bool repeats_add(struct repeats *repeats, int64_t seq, const uint8_t *row);

/* For a row that may have been added already, under a lower seq. */
MUST_USE bool repeats_add_again(struct repeats *repeats, int64_t seq, const uint8_t *row,
                                unsigned occurrence);
/* For a row that the ring takes as its newest. */
MUST_USE bool repeats_add_newest(struct repeats *repeats, int64_t seq, const uint8_t *row);

/* `occurrence` is that of struct point. */
bool repeats_have(const struct repeats *repeats, const uint8_t *row, unsigned occurrence);

void repeats_free(struct repeats *repeats);

struct suspects {
    bool any;        /* some point may repeat a stored or a pending one */
    bool any_stored; /* some point may repeat a stored one, whose time is then in this range */
    int64_t time_min;
    int64_t time_max;
};
