/* Answers that are statistics for each span of time. */
#pragma once

#include "engine/query/reading/scan.h"
#include "engine/query/requests/answer.h"

/* An empty set for the request. */
struct bucket_set buckets_for(const struct request *request, size_t memory);

/* The view's state tells of a failure. */
void buckets_gather(struct view *view, const struct request *request, bool may_retry,
                    struct bucket_set *set, struct answer *answer);

/* False when out of memory. `version` is that of the ring, for the cursor. */
MUST_USE bool buckets_give(struct bucket_set *set, const struct request *request, int64_t version,
                           const struct answer_sink *sink, struct answer *answer);
