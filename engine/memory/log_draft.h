/* Points on their way into the log. It sorts them by device, so that each document holds a narrow
 * range of ids, and a reader of one device fetches few. */
#pragma once

#include "engine/journal/lineage.h"
#include "engine/memory/blocks/pending.h"
#include "engine/store/log/document.h"

/* Set the first two, and zero the rest. */
struct log_draft {
    const struct lineage *lineage;
    const char *broker;

    struct buffer groups;    /* of each device: a header, its texts and its pending points */
    struct buffer offsets;   /* of those */
    struct buffer documents; /* pointers, to be inserted in this order */
    uint64_t end;            /* the offset behind them */
    uint64_t mark;           /* the greatest that it was ever given */
    int64_t points;          /* in the documents */
};

/* False when out of memory, and then nothing is added. */
MUST_USE bool log_draft_add(struct log_draft *draft, const struct device_identity *device,
                            const struct buffer *points);

/* Turns all that was added into documents. False when out of memory, and then nothing changes. */
MUST_USE bool log_draft_seal(struct log_draft *draft);

/* Keeps the documents that MongoDB has not confirmed. */
MUST_USE bool log_draft_insert(struct log_draft *draft, struct mongo_link *link,
                               struct error *error);

/* Drops all that it holds. */
void log_draft_clear(struct log_draft *draft);
