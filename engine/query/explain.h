/* Says why an answer lacks what was asked for, and what to do about it. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/requests/answer.h"

/* Whether the answer is whole, and lacks something. */
bool explanation_is_due(const struct request *request, const struct answer *answer);

/* Adds to the warnings. It reads the view again, and leaves its state as it was. */
void explain(struct view *view, const struct request *request, struct coverage coverage,
             struct warnings *warnings);
