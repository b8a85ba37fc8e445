/* What a device takes in the database, and how fast its ring fills. */
#pragma once

#include "engine/mongo/mongo.h"
#include "engine/query/reading/view.h"
#include "schema/types/shape.h"

#include <jansson.h>

/* Reads about up to PREFETCH_DEVICES_MAX devices together. Set `link`, and zero the rest. */
struct usage_lot {
    struct mongo_link *link;
    struct query_sources sources;
    struct device_record record;
    json_t *bytes; /* by device */
};

/* `records` are documents of `devices`, back to back. Without `in_full`, it only prepares views of
 * them. Call usage_lot_close in any case. */
MUST_USE bool usage_lot_open(struct usage_lot *lot, const struct buffer *records, bool in_full,
                             struct error *error);
void usage_lot_close(struct usage_lot *lot);

/* Of one of them at a time. It fails as an unknown device if that has no ring. Close the view in
 * any case. */
MUST_USE bool usage_lot_view(struct usage_lot *lot, const bson_t *record, struct view *view,
                             struct error *error);

/* Adds "bytes", "oldest", "lasts_days", "rollups" and "rollups_from" to the object, with `absent`
 * for what the device does not have. */
MUST_USE bool usage_describe(struct usage_lot *lot, const bson_t *record, json_t *absent,
                             json_t *object, struct error *error);

/* Sets `n` so that the ring holds this long at its present rate, with its own `m` if that is
 * negative. It fails as a bad request if the device has too few points to tell. */
MUST_USE bool usage_size_ring(struct mongo_link *link, const char *device, int64_t keep_ms,
                              struct ring_shape *shape, struct error *error);
