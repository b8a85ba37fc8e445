/* Each field's newest value by time. A page is read only if its summary names a field for which
 * it might hold a newer value than the one in hand. */
#pragma once

#include "engine/query/request.h"
#include "engine/query/view.h"

/* Appends "latest". */
MUST_USE bool latest_write(struct view *view, const struct request *request, struct buffer *out);
