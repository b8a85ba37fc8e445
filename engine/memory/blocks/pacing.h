/* When partial pages may be written: within the budget, and at a beat. A command and its wait for
 * a majority cost far more than one more page in it, so all that are due go together.
 *
 * The log keeps points safe, so by default a busy site writes few partial pages.
 *
 * `now` is steady time. */
#pragma once

#include "base/clock.h"
#include "engine/memory/blocks/blocks_config.h"
#include "engine/memory/blocks/job.h"

/* So that slow devices hold neither the journal nor the log for long. */
#define FLUSH_AGE_MAX_MS (10 * MINUTE_MS)

/* All zeros is a start. */
struct pacing {
    double allowance; /* partial writes that the budget permits */
    int64_t now;
    int64_t beat_at[POOL_COUNT];
    int64_t points; /* that have come since `counted_at`; the caller adds to it */
    int64_t counted_at;
    int busy_seconds;
    bool lacks_log; /* the caller sets it */
};

/* The calls below answer for this time. */
void pacing_pass_time(struct pacing *pacing, const struct blocks_config *config, int64_t now);

/* Whether the budget is that of a busy site. */
bool pacing_is_thrifty(const struct pacing *pacing, const struct blocks_config *config);

/* Whether so many waiting blocks are all written within 2 s of their points. */
bool pacing_keeps_up(const struct pacing *pacing, const struct blocks_config *config,
                     size_t waiting);

/* Whether a block may be written whose oldest point arrived at this wall time. */
bool pacing_allows(const struct pacing *pacing, const struct blocks_config *config,
                   enum writer_pool pool, int64_t arrival_ms);

void pacing_spend(struct pacing *pacing);

/* All that it allowed has been taken. */
void pacing_end_beat(struct pacing *pacing, const struct blocks_config *config,
                     enum writer_pool pool);
