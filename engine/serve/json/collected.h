/* An answer with its items gathered as values, for those who print a page of them together. */
#pragma once

#include "engine/query/query.h"

struct collected {
    struct answer answer;
    json_t *items; /* a list of points or buckets, or the latest values by name */
};

/* After success, the caller owns `items`. */
MUST_USE bool collect_answer(const struct query_sources *sources, const char *device,
                             json_t *request, struct collected *collected, struct error *error);
