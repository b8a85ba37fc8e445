/* Answers that are a list of points: by position, by seq and by time. */
#pragma once

#include "engine/query/request.h"
#include "engine/query/view.h"

struct pick {
    int64_t order; /* the time, the seq or its negative; ties go by seq */
    int64_t seq;
    size_t offset; /* of the row */
};

/* The first points in the request's order, as many as its limit and the memory allow. */
struct picks {
    struct buffer list; /* of struct pick */
    struct buffer rows;
    bool has_more;
    struct pick next;  /* the first one left out */
    struct range rest; /* what the cursor must say */
    double distance;   /* metres; negative when no point has a position */
};

/* How many of the newest points the request will read, for view_open. */
int64_t points_wanted(const struct request *request);

void points_find(struct view *view, const struct request *request, struct picks *picks);

/* Appends "points", and "distance" for a track. */
MUST_USE bool points_write(const struct picks *picks, const struct request *request,
                           struct buffer *out);
void picks_free(struct picks *picks);
