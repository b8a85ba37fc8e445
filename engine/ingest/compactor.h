/* Decides which messages a crowded journal must keep, so that one device that is slow, frozen or
 * out of reach does not fill it for all. See engine/journal/compaction.h.
 *
 * Threads: the engine thread's alone. */
#pragma once

#include "engine/ingest/intake.h"

/* Set the first three, and zero the rest. */
struct compactor {
    struct intake *intake;
    const _Atomic uint64_t
        *renewed_at; /* the journal's tail before the last renewal of the lease */
    struct event *renewal_wanted;

    uint64_t asked_for; /* the position for which a renewal was last wanted */
    int64_t due_at;
    int64_t revisit_at;
    uint64_t revisit_from; /* segment number */
    struct log_limit log_limit;
};

/* What may still need the journal, beside blocks and uploads. All are positions. */
struct journal_needs {
    uint64_t crowded_before; /* 0 if it is not crowded */
    uint64_t done_before;    /* messages are read, and their rejects and births are safe */
    uint64_t statuses_from;  /* what messages say of a device's status is not yet stored */
};

/* Does a moment's work, if there is any. */
void compactor_step(struct compactor *compactor, struct journal_needs needs);
