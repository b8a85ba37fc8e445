/* An answer with its items gathered as values, for those who print a page of them together. */
#pragma once

#include "engine/query/query.h"

struct collected {
    struct answer answer;
    /* A list of points or buckets, or the latest values by name. For many devices that are not
     * combined, a list of {"device", "items", "distance", "value"}. A group has "tags" in place of
     * "device". */
    json_t *items;
    bool is_by_device;
};

/* With no `device`, it is for many. After success, the caller owns `items`. */
MUST_USE bool collect_answer(const struct query_sources *sources, const char *device,
                             json_t *request, struct collected *collected, struct error *error);
