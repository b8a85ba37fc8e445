/* How far a device has travelled.
 *
 * Errors: as for the view. */
#pragma once

#include "engine/query/requests/answer.h"
#include "engine/query/tiers/rollup_reader.h"

/* Fills the request's buckets, from the ring and the rollups. */
void distance_gather(struct rollup_reader *rollup_reader, const struct request *request,
                     struct bucket_set *set, struct answer *answer);

/* What the fixes of a reply add to those of the replies before it. It uses them up, and leaves
 * `metres` alone if there are none. False when out of memory. */
MUST_USE bool distance_along(struct view *view, const struct request *request, struct buffer *fixes,
                             double *metres);
