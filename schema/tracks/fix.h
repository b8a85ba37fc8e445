/* A position with its time. */
#pragma once

#include "base/buffer.h"
#include "math.h"
#include "schema/values/geo.h"

/* Where a row has its accuracy in metres, in order of preference. */
#define ACCURACY_FIELDS "acc", "accuracy", "gps_accuracy"

/* So many fixes before a time are enough to judge those after it. */
enum { CONTEXT_FIXES = 24 };

struct fix {
    int64_t time;
    int64_t seq;
    struct place place;
    float accuracy;    /* 0 if it is not known */
    bool begins_track; /* there is no way from the fix before it, as in a merged device */
    bool is_counted;   /* see distance.h */
    /* Counted fixes that are not at hand lie before it. A new fix among those adds no distance. */
    bool is_apart;
    int32_t frozen_ms; /* for which the fixes before it repeated an old position, on the move */
};

/* A receiver without a fix says 0, 0. */
static inline bool place_is_fix(struct place place) {
    return fabs(place.lat) <= 90 && fabs(place.lon) <= 180 && (place.lat != 0 || place.lon != 0);
}

/* False for a row without a position. */
bool fix_of_row(const uint8_t *row, int64_t seq, struct fix *fix);

/* 0 if it has none. */
double row_accuracy(const uint8_t *row);

static inline struct fix *fixes_list(const struct buffer *fixes) {
    return (struct fix *)(void *)fixes->data;
}

static inline size_t fixes_count(const struct buffer *fixes) {
    return fixes->size / sizeof(struct fix);
}

/* Adds the row's fix, if it has one. False when out of memory. */
MUST_USE bool fixes_add_row(struct buffer *fixes, const uint8_t *row, int64_t seq);

/* By time, and then by seq. */
void fixes_sort(struct buffer *fixes);

/* Sorts, and keeps the last CONTEXT_FIXES. */
void fixes_keep_last(struct buffer *fixes);
