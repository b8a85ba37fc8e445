/* Statistics for each span of time. A page that lies within one bucket is not read: its summary
 * is enough. */
#pragma once

#include "engine/query/answer.h"
#include "engine/query/view.h"

/* False when out of memory. */
MUST_USE bool buckets_give(struct view *view, const struct request *request,
                           const struct answer_sink *sink, struct answer *answer);
