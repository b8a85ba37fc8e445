/* The part of a request that chooses among many devices. */
#pragma once

#include "engine/query/statistics/measures.h"
#include <stdint.h>

enum { RANKED_MAX = 1000 };

/* "top" or "bottom". */
struct ranking {
    int64_t count; /* 0 for none */
    bool is_lowest_first;
    const char *field;
    bool may_mean_distance;  /* it names only a field "distance" */
    struct measures measure; /* one */
};

/* Texts are borrowed from the request. */
struct device_choice {
    const char *key; /* any of these that the request has; NULL for none */
    json_t *ids;     /* as keys */
    const char *gateway;
    const char *type;
    const char *search;
    json_t *tags;     /* a tag filter, or NULL */
    json_t *group_by; /* a list of tags, or NULL */
    bool combines;    /* also set by that */
    struct ranking ranking;
};

/* Otherwise the answer has a list for each device or group. */
static inline bool device_choice_is_one_list(const struct device_choice *choice) {
    return choice->combines && !choice->group_by;
}

#define CHOICE_KEYS                                                                                \
    "devices", "gateway", "type", "search", "tags", "group_by", "combine", "top", "bottom"

/* Fills a zeroed choice. Call device_choice_free in any case. */
MUST_USE bool device_choice_read(struct device_choice *choice, json_t *root, struct error *error);
void device_choice_free(struct device_choice *choice);
