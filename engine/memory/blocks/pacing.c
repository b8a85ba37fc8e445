#include "engine/memory/blocks/pacing.h"

#include "base/clock.h"

/* A beat may come this late, and still has its whole allowance. */
enum { LATENESS_MS = 200, BEATS_AN_INTERVAL = 4 };

/* A site is busy after three seconds with more points than this, until two have had fewer. */
enum { SMALL_SITE_RATE = 25, BUSY_FROM = 3, BUSY_MAX = 4 };

bool pacing_is_thrifty(const struct pacing *pacing, const struct blocks_config *config) {
    return config->flush_budget == 0 && config->logs && !pacing->lacks_log &&
           pacing->busy_seconds >= BUSY_FROM;
}

static int64_t budget_of(const struct pacing *pacing, const struct blocks_config *config) {
    if (config->flush_budget > 0)
        return config->flush_budget;
    return pacing_is_thrifty(pacing, config) ? THRIFTY_BUDGET : USUAL_BUDGET;
}

/* For a fleet that has more due than the budget allows, and so is behind in any case. */
static int64_t slow_beat_ms(const struct pacing *pacing, const struct blocks_config *config) {
    return pacing_is_thrifty(pacing, config) ? THRIFTY_BEAT_MS
                                             : MIN_OF(config->flush_interval_ms, SECOND_MS);
}

static void count_points(struct pacing *pacing, int64_t now) {
    int64_t span_ms = now - pacing->counted_at;
    if (span_ms < SECOND_MS)
        return;
    bool was_busy = pacing->points * SECOND_MS > SMALL_SITE_RATE * span_ms;
    pacing->busy_seconds =
        was_busy ? MIN_OF(pacing->busy_seconds + 1, BUSY_MAX) : MAX_OF(pacing->busy_seconds - 1, 0);
    pacing->points = 0;
    pacing->counted_at = now;
}

void pacing_pass_time(struct pacing *pacing, const struct blocks_config *config, int64_t now) {
    count_points(pacing, now);
    double per_ms = (double)budget_of(pacing, config) / SECOND_MS;
    double grown = pacing->allowance + per_ms * (double)MAX_OF(0, now - pacing->now);
    double most = per_ms * (double)(slow_beat_ms(pacing, config) + LATENESS_MS);
    pacing->allowance = MIN_OF(grown, MAX_OF(1.0, most));
    pacing->now = MAX_OF(now, pacing->now);
    if (!pacing_is_thrifty(pacing, config))
        pacing->beat_at[POOL_READINGS] =
            MIN_OF(pacing->beat_at[POOL_READINGS], pacing->now + SECOND_MS);
}

bool pacing_keeps_up(const struct pacing *pacing, const struct blocks_config *config,
                     size_t waiting) {
    return config->flush_interval_ms <= SECOND_MS && !pacing_is_thrifty(pacing, config) &&
           (double)waiting <= pacing->allowance;
}

bool pacing_allows(const struct pacing *pacing, const struct blocks_config *config,
                   enum writer_pool pool, int64_t arrival_ms) {
    if (pacing->now < pacing->beat_at[pool])
        return false;
    int64_t age = clock_wall_ms() - arrival_ms;
    /* The log takes no files, so only pages make those safe. */
    bool is_exempt = age >= FLUSH_AGE_MAX_MS || (pool == POOL_FILES && config->flush_budget == 0);
    if (pacing->allowance < 1 && !is_exempt)
        return false;
    /* A negative age means that the clock was set back. */
    return age >= config->flush_interval_ms || age < 0;
}

void pacing_spend(struct pacing *pacing) {
    pacing->allowance = MAX_OF(pacing->allowance - 1, 0.0);
}

void pacing_end_beat(struct pacing *pacing, const struct blocks_config *config,
                     enum writer_pool pool) {
    int64_t beat_ms = MIN_OF(config->flush_interval_ms / BEATS_AN_INTERVAL, SECOND_MS);
    bool is_slow =
        pool == POOL_READINGS && (pacing->allowance < 1 || pacing_is_thrifty(pacing, config));
    pacing->beat_at[pool] = pacing->now + (is_slow ? slow_beat_ms(pacing, config) : beat_ms);
}
