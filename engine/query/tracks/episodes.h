/* Answers that are trips or visits. Each is given whole, also if it reaches past the request's
 * time. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/requests/answer.h"

/* False when out of memory. */
MUST_USE bool episodes_give(struct view *view, const struct request *request,
                            const struct answer_sink *sink, struct answer *answer);
