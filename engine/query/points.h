/* Answers that are a list of points: by position, by seq and by time. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/requests/answer.h"

/* False when out of memory, or if the view has left its open state. */
MUST_USE bool points_give(struct view *view, const struct request *request,
                          const struct answer_sink *sink, struct answer *answer);

/* The same for a request that `is_streamed`. */
MUST_USE bool points_stream(struct view *view, const struct request *request,
                            const struct answer_sink *sink, struct answer *answer);

/* Notes in the answer if the range has points that the ring no longer has. */
void points_check_reach(struct view *view, const struct request *request, struct answer *answer);
