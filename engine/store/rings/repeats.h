/* Recognises a reading that was sent again: same device time, same content, among the recent
 * points of its device. It works from what MongoDB holds, so it is right across restarts and
 * between brokers. A point later than all before it cannot be a repeat, and costs nothing. */
#pragma once

#include "base/macros.h"
#include "schema/values/row.h"

enum { REPEAT_WINDOW = 2000 };

/* A set of rows, by hash. All zeros is empty. */
struct row_set {
    uint64_t *slots;
    size_t capacity;
    size_t count;
};

MUST_USE bool row_set_add(struct row_set *set, const uint8_t *row);
bool row_set_has(const struct row_set *set, const uint8_t *row);
void row_set_free(struct row_set *set);

struct suspects {
    bool any;        /* some point may repeat a stored or a pending one */
    bool any_stored; /* some point may repeat a stored one, whose time is then in this range */
    int64_t time_min;
    int64_t time_max;
};
