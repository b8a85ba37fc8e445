/* Follows the positions among points that are in order of time. */
#pragma once

#include "engine/query/requests/request.h"
#include "engine/store/rings/picks.h"

/* The points past a reply's last that may be needed to judge it. */
enum { TRACK_LOOKAHEAD = 16 };

struct track {
    const struct request *request;
    struct range *range; /* has the last position that was taken */
    const struct picks *picks;
    struct buffer fixes; /* that it has taken */
    bool lacks_memory;
};

/* False for a fix that "max_speed" leaves out. Call it for each index in turn. */
bool track_takes(struct track *track, size_t index);
