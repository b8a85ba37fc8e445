/* The topic of one part of a file: that of the whole file, and /part/<name>/<number>/<count>. */
#pragma once

#include "schema/types/types.h"

#define PART_FILTER "/part/+/+/+"

enum { PARTS_MAX = 1000000, PART_NAME_MAX = 64, PART_TOPIC_MAX = 1024 };

struct part {
    const struct device_type *type;
    int64_t number; /* from 1; out of range if the topic's is no number */
    int64_t count;
    char name[PART_NAME_MAX + 1];
    char topic[PART_TOPIC_MAX]; /* of the whole file */
};

/* False unless the topic is that of a part, for a type whose payloads are files. */
MUST_USE bool part_parse(const struct types *types, const char *topic, struct part *part);

/* False if it does not fit. */
MUST_USE bool part_format_topic(const char *whole, const char *name, int64_t number, int64_t count,
                                char topic[PART_TOPIC_MAX]);

/* The type that takes this topic, if its payloads are files. */
const struct device_type *types_route_file(const struct types *types, const char *topic);
