/* One value, as a rollup keeps it. */
#pragma once

#include "base/macros.h"
#include "schema/values/number_text.h"

#include <bson/bson.h>
#include <string.h>

enum { SAMPLE_TEXT_MAX = 256 };

/* Rollup pages store these. */
enum sample_kind {
    SAMPLE_NUMBER,
    SAMPLE_INTEGER, /* too large for a double */
    SAMPLE_BOOLEAN,
    SAMPLE_TEXT,
    SAMPLE_HASH, /* of a long text or array, which is enough to see it change */
};

struct sample {
    enum sample_kind kind;
    union {
        double number;
        int64_t integer;
        const char *text; /* borrowed */
    };
};

struct sample sample_of(const bson_iter_t *value);
/* Points `value` into `room`, an empty document. */
MUST_USE bool sample_to_value(struct sample sample, bson_t *room, bson_iter_t *value);

/* As value_as_number. */
MUST_USE static inline bool sample_as_number(struct sample sample, double *number) {
    if (sample.kind == SAMPLE_TEXT)
        return number_from_text(sample.text, number);
    *number = sample.kind == SAMPLE_NUMBER ? sample.number : (double)sample.integer;
    return sample.kind <= SAMPLE_INTEGER;
}

static inline bool samples_are_equal(struct sample a, struct sample b) {
    if (a.kind != b.kind)
        return false;
    if (a.kind == SAMPLE_TEXT)
        return strcmp(a.text, b.text) == 0;
    return a.kind == SAMPLE_NUMBER ? a.number == b.number : a.integer == b.integer;
}
