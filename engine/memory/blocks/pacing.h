/* When partial pages may be written: within the budget, and at a beat. A command and its wait for
 * a majority cost far more than one more page in it, so all that are due go together.
 *
 * `now` is steady time. */
#pragma once

#include "engine/memory/blocks/blocks_config.h"
#include "engine/memory/blocks/job.h"

/* All zeros is a start. */
struct pacing {
    double allowance; /* partial writes that the budget permits */
    int64_t now;
    int64_t beat_at[POOL_COUNT];
};

/* The calls below answer for this time. */
void pacing_pass_time(struct pacing *pacing, const struct blocks_config *config, int64_t now);

/* Whether a block may be written whose oldest point arrived at this wall time. */
bool pacing_allows(const struct pacing *pacing, const struct blocks_config *config,
                   enum writer_pool pool, int64_t arrival_ms);
void pacing_spend(struct pacing *pacing);

/* All that it allowed has been taken. */
void pacing_end_beat(struct pacing *pacing, const struct blocks_config *config,
                     enum writer_pool pool);
