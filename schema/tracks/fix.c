#include "schema/tracks/fix.h"

#include "schema/values/datum.h"
#include "schema/values/marker.h"
#include "schema/values/row.h"

#include <math.h>
#include <stdlib.h>

double row_accuracy(const uint8_t *row) {
    static const char *const KEYS[] = {ACCURACY_FIELDS, NULL};
    bson_iter_t value;
    double metres;
    if (!memmem(row, row_size(row), "acc", strlen("acc")))
        return 0;
    for (const char *const *key = KEYS; *key; key++)
        if (bson_iter_init_from_data(&value, row, row_size(row)) && bson_iter_find(&value, *key) &&
            value_as_number(&value, &metres) && metres > 0)
            return fmin(metres, EARTH_RADIUS);
    return 0;
}

bool fix_of_row(const uint8_t *row, int64_t seq, struct fix *fix) {
    struct place place;
    if (!row_place(row, &place) || !place_is_fix(place))
        return false;
    *fix = (struct fix){row_time(row), seq, place, (float)row_accuracy(row), row_is_merged(row)};
    return true;
}

bool fixes_add_row(struct buffer *fixes, const uint8_t *row, int64_t seq) {
    struct fix fix;
    return !fix_of_row(row, seq, &fix) || buffer_append(fixes, &fix, sizeof fix);
}

static int by_time(const void *left, const void *right) {
    const struct fix *a = left;
    const struct fix *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->seq > b->seq) - (a->seq < b->seq);
}

void fixes_sort(struct buffer *fixes) {
    if (fixes->size > 0)
        qsort(fixes->data, fixes_count(fixes), sizeof(struct fix), by_time);
}

void fixes_keep_last(struct buffer *fixes) {
    fixes_sort(fixes);
    if (fixes_count(fixes) > CONTEXT_FIXES)
        buffer_drop_front(fixes, fixes->size - CONTEXT_FIXES * sizeof(struct fix));
}
