#include "engine/store/rollups/fold.h"

#include "base/clock.h"
#include "engine/store/rings/page_removal.h"
#include "engine/store/rings/skipped.h"
#include "engine/store/rings/stretch.h"
#include "engine/store/rollups/adoption.h"
#include "engine/store/rollups/horizon.h"
#include "engine/store/rollups/refold.h"
#include "engine/store/rollups/stretch_fold.h"
#include "schema/values/document.h"

enum { TRIES_MAX = 8 };

static struct page_reader reader_of(const struct fold *fold) {
    return (struct page_reader){fold->store.link, fold->store.device, &fold->location,
                                fold->reply_max};
}

/* `changes` is taken over. */
static bool change_record(struct fold *fold, bson_t *filter, bson_t *changes, struct error *error) {
    struct mongo_statement statement = {
        BCON_NEW("q", BCON_DOCUMENT(filter), "u", BCON_DOCUMENT(changes))};
    bson_destroy(changes);
    if (!mongo_try_one(fold->store.link, MONGO_UPDATE, COLLECTION_DEVICES, &statement, error))
        return false;
    fold->store.met_rival = statement.outcome != MONGO_APPLIED;
    return !fold->store.met_rival || FAIL_AS(error, ERROR_BUSY, "its record has changed meanwhile");
}

static bool widen_record(struct fold *fold, const bson_t *record, const struct tiers *tiers,
                         struct error *error) {
    char text[TIERS_TEXT_SIZE];
    const char *before = document_text(record, DEVICE_ROLLUPS);
    bson_t *filter = registry_ring_filter(fold->store.device, &fold->location);
    if (before)
        BCON_APPEND(filter, DEVICE_ROLLUPS, BCON_UTF8(before));
    else
        BCON_APPEND(filter, DEVICE_ROLLUPS, "{", "$not", "{", "$type", "string", "}", "}");
    tiers_format(tiers, text);
    bool ok = change_record(fold, filter,
                            BCON_NEW("$set", "{", DEVICE_ROLLUPS, BCON_UTF8(text), "}"), error);
    bson_destroy(filter);
    fold->has_new_tiers = fold->location.has_rollups = true;
    return ok;
}

static bool read_record(struct fold *fold, struct tiers *tiers, struct error *error) {
    bson_t *record;
    bson_t *projection = ring_location_projection();
    bool ok = mongo_find_one(fold->store.link, COLLECTION_DEVICES,
                             BCON_NEW("_id", BCON_UTF8(fold->store.device)),
                             BCON_NEW("projection", BCON_DOCUMENT(projection)), &record, error);
    if (ok && !(record && ring_location_read(&fold->location, record) &&
                (fold->holds_freeze || !bson_has_field(record, DEVICE_FROZEN))))
        ok = FAIL_AS(error, ERROR_BUSY, "its ring is being changed");
    if (ok) {
        *tiers = registry_tiers_of(record);
        ok = !tiers_widen(tiers, fold->wanted) || widen_record(fold, record, tiers, error);
    }
    bson_destroy(projection);
    bson_destroy(record);
    return ok;
}

bool fold_find_horizon(const struct fold *fold, int64_t *horizon, struct error *error) {
    struct page_reader reader = reader_of(fold);
    return horizon_find(&reader, &fold->head, horizon, error);
}

/* The time from which `keep` counts back. Several points that are all a little ahead come from a
 * clock that always is, and its tiers must not grow for ever. */
static int64_t find_newest_past(const struct pick *picks, size_t count) {
    int64_t now = clock_wall_ms();
    int64_t newest = -UNBOUNDED;
    size_t just_ahead = 0;
    for (const struct pick *pick = picks; pick < picks + count; pick++) {
        if (pick->order <= now)
            newest = MAX_OF(newest, pick->order);
        just_ahead += pick->order > now && pick->order <= now + DAY_MS;
    }
    return count > 1 && just_ahead == count ? now : newest;
}

/* A writer need not wait for a tier that it does not know of yet, so the ring can lose points
 * before or while they are read for that tier. Returns whether this has moved the tier's `from`. */
static bool note_gaps(struct rollup_head *head, const struct stretch *stretch) {
    const struct pick *pick = picks_list(&stretch->picks);
    bool has_moved = false;
    for (size_t i = 0; i < picks_count(&stretch->picks); i++) {
        int64_t expected = i > 0 ? pick[i - 1].tie + 1 : head->through;
        for (struct kept_tier *tier = head->tiers;
             pick[i].tie > expected && tier < head->tiers + head->tier_count; tier++) {
            if (expected < tier->added_at && tier->from < pick[i].order) {
                tier->from = pick[i].order;
                has_moved = true;
            }
        }
    }
    return has_moved;
}

static void pass_points(struct rollup_head *head, const struct stretch *stretch) {
    const struct pick *pick = picks_list(&stretch->picks);
    size_t count = picks_count(&stretch->picks);
    if (count > 0 && head->latest_ms == -UNBOUNDED)
        head->began = pick->tie;
    for (size_t i = 0; i < count; i++)
        rollup_head_pass(head, pick[i].tie, pick[i].order);
    head->through = stretch->reached;
    rollup_head_trim(head, stretch->oldest, count > 0 ? find_newest_past(pick, count) : -UNBOUNDED);
}

static int64_t position_in(const void *head, int64_t seq, int64_t time) {
    (void)time;
    return seq + ((const struct rollup_head *)head)->offset;
}

static bool fold_points(struct fold *fold, struct stretch *stretch, struct error *error) {
    struct rollup_head *head = &fold->head;
    struct rollup_head before = *head;
    /* Before any page moves past the gap, because another fold may have read the lost points. It
     * could no longer add them, and its head would say that the tier has them. */
    if (note_gaps(head, stretch) && !rollups_save_head(&fold->store, head, error))
        return false;
    pass_points(head, stretch);
    struct folding folding = {rollups_page_io(&fold->store),
                              head,
                              head->tiers,
                              head->tier_count,
                              head->through + head->offset,
                              .counters = fold->location.counters};
    struct page_reader reader = reader_of(fold);
    bool ok = stretch_fold_run(
                  &(struct stretch_fold){&folding, &reader, &before, INT64_MAX, position_in, head},
                  stretch, error) &&
              folding_finish(&folding, error) && rollups_save_head(&fold->store, head, error);
    folding_free(&folding);
    for (size_t i = 0; ok && i < head->tier_count; i++) {
        const struct kept_tier *tier = &head->tiers[i];
        int64_t start = tier_page_start(tier, tier->from);
        if (start > before.tiers[i].from && start > head->earliest_ms)
            ok = rollups_delete_old(&fold->store, tier, error);
    }
    return ok;
}

/* Points that a flood has skipped come before all that the ring has, so they are a step of their
 * own. */
static bool read_next(struct stretch *stretch, const struct page_reader *reader, bool *are_skipped,
                      struct error *error) {
    struct picks skipped = {0};
    bool ok =
        stretch_read(stretch, reader, error) &&
        (stretch->from >= stretch->oldest || skipped_read(reader, stretch->from, &skipped, error));
    size_t count = picks_count(&skipped);
    if ((*are_skipped = ok && count > 0)) {
        struct picks later = stretch->picks;
        stretch->reached = picks_list(&skipped)[count - 1].tie + 1;
        stretch->picks = skipped;
        skipped = later;
    }
    picks_free(&skipped);
    return ok;
}

static bool try_step(struct fold *fold, struct error *error) {
    struct rollup_head *head = &fold->head;
    struct tiers tiers;
    if (!read_record(fold, &tiers, error) || !rollups_read_head(&fold->store, head, error))
        return false;
    if (head->revision > 0 && head->ring != fold->location.version)
        return FAIL_AS(error, ERROR_DAMAGED, "its rollups are those of another ring");
    head->ring = fold->location.version;
    fold->is_complete = false;
    struct page_reader reader = reader_of(fold);
    struct adoption adoption = {&fold->store, head, &reader, &fold->is_complete};
    if (!adoption_run(&adoption, &tiers, error))
        return false;
    struct stretch stretch = {head->through, fold->size_max};
    bool are_skipped;
    bool ok = head->tier_count == 0 ||
              (read_next(&stretch, &reader, &are_skipped, error) &&
               (stretch.reached == head->through || fold_points(fold, &stretch, error)) &&
               (!are_skipped || skipped_delete(&reader, head->through, error)));
    fold->is_complete = ok && stretch.reached >= stretch.end;
    picks_free(&stretch.picks);
    return ok && adoption_run(&adoption, &tiers, error);
}

bool fold_step(struct fold *fold, struct error *error) {
    for (int tries = 1;; tries++) {
        fold->store.met_rival = false;
        if (try_step(fold, error))
            return true;
        if (!fold->store.met_rival || tries == TRIES_MAX)
            return false;
    }
}

bool fold_again(struct fold *fold, struct error *error) {
    struct page_reader reader = reader_of(fold);
    if (!refold_run(&fold->store, &fold->head, &reader, fold->size_max, error))
        return false;
    const char *rules = counter_rules_text(fold->location.counters);
    bson_t *filter = registry_ring_filter(fold->store.device, &fold->location);
    if (*rules)
        BCON_APPEND(filter, DEVICE_COUNTERS, BCON_UTF8(rules));
    else
        BCON_APPEND(filter, DEVICE_COUNTERS, "{", "$in", "[", "", BCON_NULL, "]", "}");
    bool ok = change_record(fold, filter,
                            BCON_NEW("$unset", "{", DEVICE_REFOLD, BCON_INT32(1), "}"), error);
    bson_destroy(filter);
    return ok;
}

bool fold_expire(struct fold *fold, int64_t before, struct error *error) {
    struct page_reader reader = reader_of(fold);
    struct rollup_head *head = &fold->head;
    /* A query that has read the head before this one may still be reading the ring. */
    int64_t given_up = head->lost_until;
    head->lost_until = MAX_OF(head->lost_until, MIN_OF(before - 1, head->latest_ms));
    /* The ring must go on from its end, even if no page is left to say where that is. */
    bson_t *filter = registry_ring_filter(fold->store.device, &fold->location);
    bool ok = change_record(fold, filter,
                            BCON_NEW("$max", "{", "datafifo.end", BCON_INT64(head->through), "}"),
                            error) &&
              rollups_save_head(&fold->store, head, error) &&
              pages_delete_aged(&reader, MIN_OF(before, given_up + 1), head->through, error);
    bson_destroy(filter);
    return ok;
}
