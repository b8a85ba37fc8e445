/* A rewrite as an admin asks for it, on the command line or over HTTP. */
#pragma once

#include "engine/admin/rewrite/task.h"
#include "engine/query/requests/request.h"

/* It borrows from the JSON that it was read from, and must not be moved. */
struct order {
    struct rewrite task;
    int64_t keep_ms; /* that the ring is to hold; 0 if that is not asked for */
    struct tiers tiers;
    struct erasure erasure;
    struct request request;
};

/* From {"m", "n", "keep", "page_encoding", "rollups", "retention"}. */
MUST_USE bool order_read_resize(struct order *order, json_t *json, struct error *error);

/* From {"from", "to", "zone", "fields"}. Call order_free in any case. */
MUST_USE bool order_read_deletion(struct order *order, json_t *json, struct error *error);
/* From {"field", "expr", "from", "to", "zone"}. The same goes for it. */
MUST_USE bool order_read_recalculation(struct order *order, json_t *json, struct error *error);

void order_free(struct order *order);
