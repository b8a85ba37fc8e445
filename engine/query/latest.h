/* Answers with each field's newest value. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/requests/answer.h"

/* False when out of memory. */
MUST_USE bool latest_give(struct view *view, const struct request *request,
                          const struct answer_sink *sink, struct answer *answer);
