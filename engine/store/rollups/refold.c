#include "engine/store/rollups/refold.h"

#include "engine/store/rings/stretch.h"
#include "engine/store/rollups/horizon.h"
#include "engine/store/rollups/stretch_fold.h"
#include "engine/store/rollups/tier_copy.h"

struct refolding {
    struct rollup_store *store;
    const struct rollup_head *head;
    const struct page_reader *reader;
    size_t size_max;
    struct rollup_head fields; /* only they are used */
    struct error *error;
};

/* The rows before `seam` only show where each counter stands. */
static int64_t position_by(const void *seam, int64_t seq, int64_t time) {
    (void)seq;
    return time < *(const int64_t *)seam ? -1 : INT64_MAX;
}

static bool fold_ring(struct refolding *refolding, struct folding *folding, int64_t seam) {
    const struct rollup_head *head = refolding->head;
    bool ok = true;
    for (int64_t from = 0, end = head->through; ok && from < end;) {
        struct stretch stretch = {.from = from, .size_max = refolding->size_max};
        ok = stretch_read(&stretch, refolding->reader, refolding->error) &&
             stretch_fold_run(&(struct stretch_fold){folding, refolding->reader, head,
                                                     head->through, position_by, &seam},
                              &stretch, refolding->error);
        end = MIN_OF(end, stretch.end);
        from = MAX_OF(stretch.reached, from + 1);
        picks_free(&stretch.picks);
    }
    return ok && folding_finish(folding, refolding->error);
}

static bool refold_tier(struct refolding *refolding, const struct kept_tier *old, int64_t horizon) {
    const struct rollup_head *head = refolding->head;
    struct kept_tier tier = *old;
    tier.series = head->revision;
    int64_t seam = horizon > -UNBOUNDED ? ceil_to(horizon + 1, tier.every) : -UNBOUNDED;
    struct rollup_head copied = EMPTY_ROLLUP_HEAD;
    struct folding folding = {.pages = rollups_page_io(refolding->store),
                              .head = &copied,
                              .tiers = &tier,
                              .tier_count = 1,
                              .through = head->through + head->offset,
                              .counters = refolding->reader->location->counters};
    bool ok = tier_copy_run(
        &(struct tier_copy){.store = refolding->store,
                            .range = {.tier = old, .from = tier_begin(old), .to = seam},
                            .folding = &folding,
                            .through = folding.through},
        refolding->error);
    folding_free(&folding);
    rollup_head_free(&copied);
    rollup_head_free(&refolding->fields);
    folding.head = &refolding->fields;
    ok = ok && fold_ring(refolding, &folding, seam);
    folding_free(&folding);
    return ok;
}

/* The time up to which points may go from the ring while it is read. */
static bool find_safe_horizon(const struct refolding *refolding, int64_t *horizon) {
    const struct rollup_head *head = refolding->head;
    struct ring_shape shape = refolding->reader->location->shape;
    int64_t oldest = ring_oldest(shape, head->through + shape.m);
    struct stretch first = {.from = oldest, .size_max = 1};
    bool ok = horizon_find(refolding->reader, head, horizon, refolding->error) &&
              stretch_read(&first, refolding->reader, refolding->error);
    if (ok && *horizon > -UNBOUNDED && picks_count(&first.picks) > 0)
        *horizon = MAX_OF(*horizon, picks_list(&first.picks)->order);
    picks_free(&first.picks);
    return ok;
}

bool refold_run(struct rollup_store *store, struct rollup_head *head,
                const struct page_reader *reader, size_t size_max, struct error *error) {
    struct refolding refolding = {.store = store,
                                  .head = head,
                                  .reader = reader,
                                  .size_max = size_max,
                                  .fields = EMPTY_ROLLUP_HEAD,
                                  .error = error};
    int64_t horizon;
    int64_t horizon_after;
    if (head->earliest_ms == UNBOUNDED)
        return true;
    /* Saving the head claims its revision as the series of the new pages. */
    bool ok = find_safe_horizon(&refolding, &horizon) && rollups_save_head(store, head, error);
    for (size_t i = 0; ok && i < head->tier_count; i++)
        ok = refold_tier(&refolding, &head->tiers[i], horizon);
    ok = ok && horizon_find(reader, head, &horizon_after, error) &&
         (horizon_after <= horizon || FAIL_AS(error, ERROR_BUSY, "its ring has turned meanwhile"));
    for (size_t i = 0; ok && i < head->tier_count; i++)
        head->tiers[i].series = head->revision;
    for (struct known_field *field = head->fields; ok && field; field = field->hh.next) {
        const struct known_field *found;
        HASH_FIND_STR(refolding.fields.fields, field->name, found);
        field->meter = found ? found->meter : field->meter;
    }
    if (ok) {
        struct buffer earlier = head->last_fixes;
        head->last_fixes = refolding.fields.last_fixes;
        refolding.fields.last_fixes = earlier;
        rollup_head_note_remade(head, horizon);
    }
    rollup_head_free(&refolding.fields);
    return ok && rollups_save_head(store, head, error) && rollups_delete_unused(store, head, error);
}
