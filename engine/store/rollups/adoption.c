#include "engine/store/rollups/adoption.h"

#include "base/clock.h"
#include "engine/store/rollups/horizon.h"
#include "engine/store/rollups/tier_copy.h"

const struct kept_tier *adoption_best_source(const struct rollup_head *head,
                                             const struct kept_tier *tier, int64_t horizon) {
    const struct kept_tier *best = NULL;
    for (const struct kept_tier *finer = head->tiers; finer < head->tiers + head->tier_count;
         finer++)
        if (finer->every < tier->every &&
            tier_reach(head, finer) <= (best ? tier_reach(head, best) : horizon + 1))
            best = finer;
    return best;
}

int64_t adoption_seam(const struct rollup_head *head, const struct kept_tier *tier,
                      int64_t horizon) {
    const struct kept_tier *finer = adoption_best_source(head, tier, horizon);
    int64_t complete_from = finer ? tier_reach(head, finer) : horizon + 1;
    return complete_from > 1 - UNBOUNDED ? ceil_to(complete_from, tier->every) : -UNBOUNDED;
}

/* The other tiers leave out the points before the new one's `added_at`. */
static void start_over(struct rollup_head *head, int64_t horizon) {
    head->latest_ms = head->lost_until = horizon;
    head->began = head->through = 0;
    head->run_count = 0;
    head->last_fixes.size = 0;
    for (struct known_field *field = head->fields; field; field = field->hh.next) {
        field->last_ms = -UNBOUNDED;
        field->meter = (struct meter){0};
    }
}

static bool copy_finer(const struct adoption *adoption, const struct kept_tier *finer,
                       const struct kept_tier *tier, struct error *error) {
    int64_t position = adoption->head->through + adoption->head->offset;
    struct folding folding = {rollups_page_io(adoption->store),
                              adoption->head,
                              tier,
                              1,
                              position,
                              .counters = adoption->reader->location->counters};
    bool ok = tier_copy_run(
        &(struct tier_copy){
            adoption->store, {finer, tier_begin(finer), UNBOUNDED}, &folding, position},
        error);
    folding_free(&folding);
    return ok;
}

static bool fill(const struct adoption *adoption, struct kept_tier *tier, struct error *error) {
    struct rollup_head *head = adoption->head;
    int64_t horizon;
    /* Saving the head claims its revision as the series of the new pages. */
    if (!horizon_find(adoption->reader, head, &horizon, error) ||
        !rollups_save_head(adoption->store, head, error))
        return false;
    const struct kept_tier *finer = adoption_best_source(head, tier, horizon);
    tier->series = head->revision;
    tier->from = finer ? tier_reach(head, finer) : horizon + 1;
    /* Otherwise the next fold finds the time from which `keep` counts. */
    if (head->latest_ms <= clock_wall_ms())
        tier->from = MAX_OF(tier->from, floor_to(head->latest_ms - tier->keep, tier->every));
    if (finer)
        return copy_finer(adoption, finer, tier, error);
    for (size_t i = 0; i < head->tier_count; i++)
        head->tiers[i].added_at = 0;
    tier->added_at = head->through;
    start_over(head, horizon);
    *adoption->is_complete = false;
    return true;
}

/* Sets `is_changed` if the head is to be saved. */
static bool adopt(const struct adoption *adoption, struct kept_tier tier, bool *is_changed,
                  struct error *error) {
    struct rollup_head *head = adoption->head;
    size_t place = 0;
    for (struct kept_tier *kept = head->tiers; kept < head->tiers + head->tier_count; kept++) {
        if (kept->every == tier.every && kept->keep < tier.keep) {
            kept->keep = tier.keep;
            kept->from = tier_reach(head, kept);
            *is_changed = true;
        }
        if (kept->every == tier.every ||
            (kept->every % tier.every != 0 && tier.every % kept->every != 0))
            return true;
        place += kept->every < tier.every;
    }
    if (head->tier_count == TIERS_MAX ||
        (head->earliest_ms != UNBOUNDED && !*adoption->is_complete))
        return true;
    if (head->earliest_ms != UNBOUNDED && !fill(adoption, &tier, error))
        return false;
    memmove(head->tiers + place + 1, head->tiers + place,
            (head->tier_count++ - place) * sizeof tier);
    head->tiers[place] = tier;
    return *is_changed = true;
}

bool adoption_run(const struct adoption *adoption, const struct tiers *tiers, struct error *error) {
    struct rollup_head *head = adoption->head;
    bool is_changed = false;
    bool was_used = head->revision > 0;
    for (const struct tier *tier = tiers->list; tier < tiers->list + tiers_count(tiers); tier++)
        if (!adopt(adoption,
                   (struct kept_tier){tier->every_s * SECOND_MS, tier->keep_s * SECOND_MS,
                                      head->revision + 1, -UNBOUNDED},
                   &is_changed, error))
            return false;
    return !is_changed || (rollups_save_head(adoption->store, head, error) &&
                           (!was_used || rollups_delete_unused(adoption->store, head, error)));
}
