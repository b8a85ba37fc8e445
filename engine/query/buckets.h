/* Statistics for each span of time. A page that lies within one bucket is not read: its summary
 * is enough. */
#pragma once

#include "engine/query/request.h"
#include "engine/query/view.h"

/* Appends "buckets". If there are more, it sets `has_more` and `rest`. */
MUST_USE bool buckets_write(struct view *view, const struct request *request, struct buffer *out,
                            bool *has_more, struct range *rest);
