#include "engine/memory/blocks/pacing.h"

#include "base/clock.h"

/* A beat may come this late, and still has its whole allowance. */
enum { LATENESS_MS = 200, BEATS_AN_INTERVAL = 4 };

/* For a fleet that has more due than the budget allows, and so is behind in any case. */
static int64_t slow_beat_ms(const struct blocks_config *config) {
    return MIN_OF(config->flush_interval_ms, SECOND_MS);
}

void pacing_pass_time(struct pacing *pacing, const struct blocks_config *config, int64_t now) {
    double per_ms = (double)config->flush_budget / SECOND_MS;
    double grown = pacing->allowance + per_ms * (double)MAX_OF(0, now - pacing->now);
    double most = per_ms * (double)(slow_beat_ms(config) + LATENESS_MS);
    pacing->allowance = MIN_OF(grown, MAX_OF(1.0, most));
    pacing->now = MAX_OF(now, pacing->now);
}

bool pacing_allows(const struct pacing *pacing, const struct blocks_config *config,
                   enum writer_pool pool, int64_t arrival_ms) {
    if (pacing->allowance < 1 || pacing->now < pacing->beat_at[pool])
        return false;
    int64_t age = clock_wall_ms() - arrival_ms;
    /* A negative age means that the clock was set back. */
    return age >= config->flush_interval_ms || age < 0;
}

void pacing_spend(struct pacing *pacing) {
    pacing->allowance--;
}

void pacing_end_beat(struct pacing *pacing, const struct blocks_config *config,
                     enum writer_pool pool) {
    int64_t beat_ms = MIN_OF(config->flush_interval_ms / BEATS_AN_INTERVAL, SECOND_MS);
    pacing->beat_at[pool] = pacing->now + (pacing->allowance < 1 ? slow_beat_ms(config) : beat_ms);
}
