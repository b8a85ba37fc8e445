#include "engine/admin/rewrite/losses.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/admin/rewrite/edition.h"
#include "engine/admin/rewrite/log_erasure.h"
#include "engine/query/tiers/rollup_reader.h"
#include "engine/store/rejects/following.h"
#include "engine/store/rollups/adoption.h"
#include "engine/store/rollups/bucket_count.h"
#include "schema/time/timestamp.h"

struct counting {
    struct work *work;
    struct warnings *notes;
};

static bool count_in(const struct rollup_reader *rollup_reader, struct bucket_count *count,
                     struct error *error) {
    const struct view *view = rollup_reader->view;
    return bucket_count_run(count, &(struct rollup_store){view->sources->link, view->device},
                            error);
}

/* From here on, the ring has all points of the tier's buckets. */
static int64_t ring_seam(const struct rollup_reader *rollup_reader, const struct kept_tier *tier) {
    return rollup_reader->horizon > -UNBOUNDED ? ceil_to(rollup_reader->horizon + 1, tier->every)
                                               : -UNBOUNDED;
}

/* The tier loses the time before `until`. */
static bool cut_tier(const struct counting *counting, const struct rollup_reader *rollup_reader,
                     const struct kept_tier *tier, const char *verb, int64_t until) {
    struct bucket_count count = {
        .range = {tier, -UNBOUNDED, MIN_OF(until, ring_seam(rollup_reader, tier))}};
    int64_t from = MAX_OF(tier->from, rollup_reader->head.earliest_ms);
    char span[TIERS_TEXT_SIZE];
    char first[TIMESTAMP_TEXT_SIZE];
    char past[TIMESTAMP_TEXT_SIZE];
    if (from >= until)
        return true;
    keep_format(tier->every, span, sizeof span);
    timestamp_format(from, first);
    timestamp_format(MIN_OF(until, rollup_reader->head.latest_ms + 1), past);
    warnings_add(counting->notes, "the rollups of %s %s from %s to %s", span, verb, first, past);
    /* Dropping damaged rollups is the way to be rid of them. */
    bool ok = count_in(rollup_reader, &count, counting->work->error) ||
              counting->work->error->code == ERROR_DAMAGED;
    counting->work->task->counts.loss.buckets += count.inside;
    return ok;
}

static int64_t keep_in(const struct tiers *tiers, int64_t every) {
    for (size_t i = 0; i < tiers_count(tiers); i++)
        if (tiers->list[i].every_s * SECOND_MS == every)
            return tiers->list[i].keep_s * SECOND_MS;
    return 0;
}

/* By the record, as a ring that has not been folded yet has no stored tiers. */
static bool shortens_tiers(const struct work *work) {
    struct tiers has = registry_tiers_of(work->own.freeze.record);
    for (size_t i = 0; i < tiers_count(&has); i++)
        if (keep_in(work->task->tiers, has.list[i].every_s * SECOND_MS) <
            has.list[i].keep_s * SECOND_MS)
            return true;
    return false;
}

static bool count_shorter_tiers(const struct counting *counting,
                                const struct rollup_reader *rollup_reader) {
    struct work *work = counting->work;
    const struct rollup_head *head = &rollup_reader->head;
    int64_t kept_from = rollup_reader->horizon + 1;
    for (const struct kept_tier *tier = head->tiers; tier < head->tiers + head->tier_count;
         tier++) {
        int64_t keep = keep_in(work->task->tiers, tier->every);
        if (!(keep == 0 ? cut_tier(counting, rollup_reader, tier, "go, with all", UNBOUNDED)
                        : cut_tier(counting, rollup_reader, tier, "lose the time",
                                   floor_to(work->newest_past_ms - keep, tier->every))))
            return false;
    }
    for (size_t i = 0; i < tiers_count(work->task->tiers); i++) {
        struct tier tier = work->task->tiers->list[i];
        kept_from = MIN_OF(kept_from, floor_to(work->newest_past_ms - tier.keep_s * SECOND_MS,
                                               tier.every_s * SECOND_MS));
    }
    if (kept_from > head->earliest_ms)
        work->lost_until = MAX_OF(work->lost_until, kept_from - 1);
    return true;
}

static void name_edges(const char *key, int64_t edge, int64_t every, struct error *error) {
    char span[TIERS_TEXT_SIZE];
    char before[TIMESTAMP_TEXT_SIZE];
    char after[TIMESTAMP_TEXT_SIZE];
    struct error earlier = *error;
    keep_format(every, span, sizeof span);
    timestamp_format(floor_to(edge, every), before);
    timestamp_format(ceil_to(edge, every), after);
    error_set_as(error, ERROR_BAD_REQUEST,
                 "%s%s\"%s\" lies inside a bucket of %s of which only rollups are left, and the "
                 "nearest edges are %s and %s",
                 earlier.message, earlier.message[0] ? "; " : "", key, span, before, after);
}

/* A later bucket is made anew from finer ones or from the ring, so an edge may lie inside it. */
static bool count_erased_buckets(struct work *work, const struct rollup_reader *rollup_reader) {
    const struct rollup_head *head = &rollup_reader->head;
    const struct erasure *erasure = work->task->erasure;
    int64_t from_cuts = 0;
    int64_t to_cuts = 0;
    for (const struct kept_tier *tier = head->tiers; tier < head->tiers + head->tier_count;
         tier++) {
        int64_t seam = adoption_seam(head, tier, rollup_reader->horizon);
        struct bucket_count count = {
            .range = {tier, erasure->from, MIN_OF(erasure->to, ring_seam(rollup_reader, tier))},
            .fields = erasure->fields};
        if (!count_in(rollup_reader, &count, work->error))
            return false;
        work->task->counts.loss.buckets += count.inside;
        from_cuts = count.is_from_cut && erasure->from < seam ? tier->every : from_cuts;
        to_cuts = count.is_to_cut && erasure->to < seam ? tier->every : to_cuts;
    }
    *work->error = (struct error){""};
    if (from_cuts > 0)
        name_edges("from", erasure->from, from_cuts, work->error);
    if (to_cuts > 0)
        name_edges("to", erasure->to, to_cuts, work->error);
    return from_cuts == 0 && to_cuts == 0;
}

/* Rollups cannot be recalculated, and must not be left to disagree with the points after them. */
static bool check_recalculation(struct work *work, const struct rollup_reader *rollup_reader) {
    const struct rollup_head *head = &rollup_reader->head;
    const struct erasure *erasure = work->task->erasure;
    int64_t possible_from = -UNBOUNDED;
    char time[TIMESTAMP_TEXT_SIZE];
    for (const struct kept_tier *tier = head->tiers; tier < head->tiers + head->tier_count;
         tier++) {
        int64_t seam = adoption_seam(head, tier, rollup_reader->horizon);
        struct bucket_count count = {.range = {tier, erasure->from, MIN_OF(erasure->to, seam)},
                                     .fields = erasure->fields};
        if (!count_in(rollup_reader, &count, work->error))
            return false;
        if (count.inside > 0 || count.is_from_cut || count.is_to_cut)
            possible_from = ring_seam(rollup_reader, head->tiers);
    }
    timestamp_format(MAX_OF(possible_from, 0), time);
    return possible_from == -UNBOUNDED ||
           FAIL_AS(work->error, ERROR_BAD_REQUEST,
                   "before %s only rollups of this field are left, which cannot be recalculated; "
                   "give that time or a later one as \"from\"",
                   time);
}

/* A device without the tier gets it from a finer one or its ring. */
static int64_t reach_in(const struct rollup_reader *rollup_reader, const struct kept_tier *tier) {
    const struct rollup_head *head = &rollup_reader->head;
    for (const struct kept_tier *own = head->tiers; own < head->tiers + head->tier_count; own++)
        if (own->every == tier->every)
            return tier_reach(head, own);
    const struct kept_tier *finer = adoption_best_source(head, tier, rollup_reader->horizon);
    return finer ? tier_reach(head, finer) : rollup_reader->horizon + 1;
}

static int64_t coarsest_of(const struct rollup_head *head) {
    return head->tier_count > 0 ? head->tiers[head->tier_count - 1].every : 0;
}

/* Every tier counts back from the newer device, and a finer one keeps only what both have. */
static bool count_joined(const struct counting *counting, const struct rollup_reader *rollup_reader,
                         const struct rollup_reader *other) {
    const struct rollup_head *head = &rollup_reader->head;
    int64_t coarsest = MAX_OF(coarsest_of(head), coarsest_of(&other->head));
    for (const struct kept_tier *tier = head->tiers; tier < head->tiers + head->tier_count;
         tier++) {
        int64_t aged = floor_to(counting->work->newest_past_ms - tier->keep, tier->every);
        int64_t shared = tier->every < coarsest ? reach_in(other, tier) : -UNBOUNDED;
        if (!cut_tier(counting, rollup_reader, tier,
                      shared > aged ? "keep only what both devices have, so they lose the time"
                                    : "lose the time",
                      MAX_OF(aged, shared)))
            return false;
    }
    return true;
}

static void note_history(struct work *work, const struct rollup_reader *rollup_reader) {
    work->lost_until = MAX_OF(work->lost_until, rollup_reader_lost_until(rollup_reader));
    if (rollup_reader->head.latest_ms <= clock_wall_ms())
        work->newest_past_ms = MAX_OF(work->newest_past_ms, rollup_reader->head.latest_ms);
}

static bool count_source(const struct counting *counting, const struct rollup_reader *own) {
    struct work *work = counting->work;
    struct rollup_reader source;
    rollup_reader_open(&source, &work->source_view, false);
    note_history(work, &source);
    bool ok = work->task->renames ||
              (count_joined(counting, own, &source) && count_joined(counting, &source, own));
    rollup_reader_close(&source);
    return ok;
}

static bool count_rollups(const struct counting *counting) {
    struct work *work = counting->work;
    const struct rewrite *task = work->task;
    struct rollup_reader rollup_reader;
    rollup_reader_open(&rollup_reader, &work->view, false);
    note_history(work, &rollup_reader);
    bool ok = (!task->tiers || count_shorter_tiers(counting, &rollup_reader)) &&
              (!task->erasure ||
               (rewrite_recalculates(task) ? check_recalculation
                                           : count_erased_buckets)(work, &rollup_reader)) &&
              (!task->source || count_source(counting, &rollup_reader));
    rollup_reader_close(&rollup_reader);
    return ok;
}

/* Damaged rollups are reported when they are folded, and must not keep anyone from dropping them.
 */
static bool check_view(struct view *view, struct error *error) {
    if (view->advice)
        view->partial = false;
    view->advice = NULL;
    return edition_check(view, error);
}

bool losses_count(struct work *work, struct warnings *notes) {
    const struct rewrite *task = work->task;
    struct rewrite_counts *counts = &work->task->counts;
    const struct erasure *erasure = task->erasure;
    if (!count_rollups(&(struct counting){work, notes}) || !check_view(&work->view, work->error) ||
        (task->source && !check_view(&work->source_view, work->error)))
        return false;
    /* Whoever imports what was missing knows best that it is complete. */
    if (task->additions && counts->unrolled == 0)
        work->lost_until =
            work->earliest_added <= work->lost_until ? work->earliest_added - 1 : work->lost_until;
    counts->loss.points = counts->dropped + counts->erased + counts->replaced;
    if (rewrite_recalculates(task)) {
        counts->needs_confirmation = counts->calculated > 0;
        counts->matches_nothing = counts->calculated == 0;
        return true;
    }
    if (erasure && loss_is_empty(counts->loss) && !log_erasure_count(work, &counts->loss.points))
        return false;
    counts->matches_nothing = erasure && loss_is_empty(counts->loss);
    counts->needs_confirmation = !loss_is_empty(counts->loss) || (task->source && !task->renames) ||
                                 (task->tiers && shortens_tiers(work));
    return !erasure || counts->matches_nothing ||
           rejects_count(work->own.freeze.link, task->device, erasure->from, erasure->to,
                         &counts->loss.rejects, work->error);
}
