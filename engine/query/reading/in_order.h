/* Visits a view's rows strictly by time, and then by seq, in bounded memory.
 *
 * Rows wait until no page to come can hold an earlier one. Where so many wait that they do not fit,
 * the later ones are dropped, and read again later. */
#pragma once

#include "engine/query/reading/scan.h"

/* `has_enough` is asked after each row and slice, slices come only with the oldest first, `reach`
 * is not used, and `choose` may be NULL. It is asked about a page some time before that page's
 * turn. */
void scan_in_order(struct view *view, const struct time_scan *scan);
