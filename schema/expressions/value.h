/* The values that InfluxQL computes on. */
#pragma once

#include "base/buffer.h"

#include <string.h>

enum value_kind { VALUE_NONE, VALUE_TEXT, VALUE_BOOLEAN, VALUE_NUMBER };

struct value {
    enum value_kind kind;
    uint32_t row; /* counts the points that a series has read, from 1; 0 if it is of none */
    union {
        double number; /* also a boolean */
        const char *text;
    };
};

/* A point is an array of values: one that is not used, the tags that its statement names, and then
 * the fields. */
enum { FIRST_TAG = 1 };

/* Every device but a series of line protocol has these as tags too. */
#define DEVICE_KEY "device"
#define GATEWAY_KEY "gateway"

static inline bool tag_is_implied(const char *key) {
    return strcmp(key, DEVICE_KEY) == 0 || strcmp(key, GATEWAY_KEY) == 0;
}

static inline struct value number_value(double number) {
    return (struct value){VALUE_NUMBER, .number = number};
}

static inline struct value text_value(const char *text) {
    return (struct value){VALUE_TEXT, .text = text};
}

/* By kind first. */
static inline int value_order(struct value a, struct value b) {
    if (a.kind != b.kind)
        return a.kind < b.kind ? -1 : 1;
    return a.kind == VALUE_TEXT ? strcmp(a.text, b.text)
                                : (a.number > b.number) - (a.number < b.number);
}

/* A buffer of these is a trace. */
struct timed {
    int64_t time;
    struct value value;
};

static inline struct timed *trace_items(const struct buffer *trace) {
    return (struct timed *)(void *)trace->data;
}

static inline size_t trace_count(const struct buffer *trace) {
    return trace->size / sizeof(struct timed);
}
