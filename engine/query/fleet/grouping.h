/* Sorts the devices that a request chooses into groups, by the tags of its "group_by". */
#pragma once

#include "base/hash.h"
#include "engine/query/fleet/device_iterator.h"

struct device_group {
    struct buffer ids; /* each with its NUL */
    double value;      /* that it is ranked by */
    UT_hash_handle hh;
    char values[]; /* of the tags, each with a line break after it */
};

/* Fills the empty table, in the order of the values. Call groups_free in any case. */
MUST_USE bool groups_find(struct device_iterator *iterator, const struct device_choice *choice,
                          struct device_group **groups);
void groups_free(struct device_group **groups);

/* A new object; NULL when out of memory. */
json_t *group_describe(const struct device_group *group, json_t *keys);

/* Takes the step for each of its devices. */
enum step group_iterate(struct device_iterator *iterator, const struct device_group *group,
                        device_iterator_step *step, void *context);
