#include "engine/admin/rewrite/new_tiers.h"

#include "base/clock.h"
#include "engine/store/rollups/adoption.h"
#include "engine/store/rollups/fold.h"
#include "engine/store/rollups/tier_copy.h"
#include "schema/tracks/odometer.h"

#define FOLDING "writing rollups"
enum { STEP_SIZE = 8 * 1024 * 1024 };

static bool may_write(void *context, struct error *error) {
    (void)error;
    struct work *work = context;
    return work_show_life(work, FOLDING, work->visited);
}

static struct rollup_store store_of(const struct held *held) {
    return (struct rollup_store){held->freeze.link, held->freeze.device, may_write, held->work};
}

static bool fold_all(struct held *held, const struct tiers *wanted) {
    struct fold fold = {store_of(held), wanted, STEP_SIZE, .holds_freeze = true, EMPTY_ROLLUP_HEAD};
    bool ok = true;
    while (ok && !fold.is_complete)
        ok = fold_step(&fold, held->freeze.error);
    ok = ok && fold_find_horizon(&fold, &held->horizon, held->freeze.error);
    held->head = fold.head;
    if (!ok && held->freeze.error->code == ERROR_DAMAGED)
        error_prefix(held->freeze.error,
                     "`ringstore device resize %s --rollups none` drops its damaged rollups",
                     held->freeze.device);
    return ok;
}

static const struct kept_tier *tier_of(const struct rollup_head *head, int64_t every) {
    for (const struct kept_tier *tier = head->tiers; tier < head->tiers + head->tier_count; tier++)
        if (tier->every == every)
            return tier;
    return NULL;
}

static bool have_same_spans(const struct rollup_head *a, const struct rollup_head *b) {
    bool are_same = a->tier_count == b->tier_count;
    for (size_t i = 0; i < a->tier_count; i++)
        are_same = are_same && tier_of(b, a->tiers[i].every);
    return are_same;
}

static void keep_only(struct rollup_head *head, const struct tiers *tiers) {
    struct rollup_head old = *head;
    head->tier_count = 0;
    for (const struct tier *tier = tiers->list; tier < tiers->list + tiers_count(tiers); tier++) {
        const struct kept_tier *kept = tier_of(&old, tier->every_s * SECOND_MS);
        if (kept) {
            head->tiers[head->tier_count] = *kept;
            head->tiers[head->tier_count++].keep = tier->keep_s * SECOND_MS;
        }
    }
}

/* A finer tier has only the time that both have, and the coarsest all that is left of either. */
static void join_tiers(struct rollup_head *head, const struct rollup_head *own,
                       const struct rollup_head *source) {
    for (size_t i = 0; i < head->tier_count; i++) {
        int64_t ours = tier_reach(own, &own->tiers[i]);
        int64_t theirs = tier_reach(source, &source->tiers[i]);
        head->tiers[i].from =
            i + 1 < head->tier_count ? MAX_OF(ours, theirs) : MIN_OF(ours, theirs);
    }
}

bool new_tiers_prepare(struct work *work) {
    const struct rewrite *task = work->task;
    struct held *source = task->source ? &work->source : NULL;
    struct tiers wanted = task->tiers ? *task->tiers : registry_tiers_of(work->own.freeze.record);
    struct tiers theirs = source ? registry_tiers_of(source->freeze.record) : task->more_tiers;
    (void)tiers_widen(&wanted, &theirs);
    if (tiers_count(&wanted) == 0)
        return true;
    if (!fold_all(&work->own, &wanted) || (source && !fold_all(source, &wanted)))
        return false;
    const struct rollup_head *old = &work->own.head;
    struct rollup_head *head = &work->head;
    if (source && !have_same_spans(old, &source->head))
        return FAIL(work->error, "the two have rollups that cannot go together; give both the same "
                                 "with `ringstore device resize --rollups`");
    head->lost_until = MAX_OF(work->own.horizon, work->source.horizon);
    head->distance_from = MAX_OF(old->distance_from, work->source.head.distance_from);
    head->tier_count = old->tier_count;
    head->import_count = old->import_count;
    memcpy(head->tiers, old->tiers, sizeof head->tiers);
    memcpy(head->imports, old->imports, sizeof head->imports);
    if (task->tiers)
        keep_only(head, task->tiers);
    for (size_t i = work->source.head.import_count; i-- > 0;)
        rollup_head_add_import(head, work->source.head.imports[i]);
    if (source)
        join_tiers(head, old, &source->head);
    return true;
}

/* One tier while it is written. */
struct remake {
    struct work *work;
    struct rollup_store store;
    const struct kept_tier *tier;
    struct rollup_head fields; /* only they are used */
    struct folding folding;
};

static struct folding *begin_folding(struct remake *remake, enum meeting meeting) {
    const struct rollup_head *head = &remake->work->head;

    folding_free(&remake->folding);
    remake->folding = (struct folding){rollups_page_io(&remake->store),
                                       &remake->fields,
                                       remake->tier,
                                       1,
                                       head->through + head->offset,
                                       meeting,
                                       remake->work->view.location.counters};
    return &remake->folding;
}

struct copying {
    const struct work *work;
    const struct held *held;
};

/* In a merge, each field's first number of either device follows on from nothing. */
static bool keep_aggregate(void *context, const char *name, struct tier_aggregate *aggregate) {
    const struct copying *copying = context;
    const struct rewrite *task = copying->work->task;
    const struct erasure *erasure = task->erasure;
    const struct known_field *field;
    HASH_FIND_STR(copying->held->head.fields, name, field);
    aggregate->lead.has_merge |=
        task->source && !task->renames && field && field->first_ms == aggregate->first_ms;
    return !erasure || aggregate->last_ms < erasure->from || aggregate->first_ms >= erasure->to ||
           !(is_distance_field(name)
                 ? names_select(erasure->fields, "lat") || names_select(erasure->fields, "lon")
                 : names_select(erasure->fields, name));
}

static bool copy_aggregates(struct remake *remake, const struct held *held, int64_t to) {
    const struct kept_tier *old = tier_of(&held->head, remake->tier->every);
    struct rollup_store store = store_of(held);
    enum meeting meeting = held == &remake->work->source ? MEETING_MERGES : MEETING_ADDS;
    return !old || tier_copy_run(&(struct tier_copy){&store,
                                                     {old, tier_begin(old), to},
                                                     begin_folding(remake, meeting),
                                                     0,
                                                     keep_aggregate,
                                                     &(struct copying){remake->work, held}},
                                 remake->work->error);
}

static bool fold_row(void *context, const uint8_t *row, bool is_added) {
    (void)is_added;
    struct remake *remake = context;
    return work_tick(remake->work, FOLDING) &&
           folding_add_row(&remake->folding, INT64_MAX, row, remake->work->error);
}

struct way {
    struct remake *remake;
    int64_t from;
    int64_t to;
    struct odometer odometer;
};

static bool fold_metres(const struct way *way, int64_t time, double metres) {
    return time < way->from || time >= way->to ||
           folding_add_distance(&way->remake->folding, INT64_MAX, time, metres,
                                way->remake->work->error);
}

static bool fold_waypoint(void *way, const struct waypoint *waypoint) {
    return (waypoint->metres == 0 ||
            fold_metres(way, waypoint_step_time(waypoint), waypoint->metres)) &&
           fold_metres(way, waypoint->time, 0);
}

static bool fold_fix(void *context, const uint8_t *row, bool is_added) {
    (void)is_added;
    struct way *way = context;
    struct fix fix;
    return work_tick(way->remake->work, FOLDING) &&
           (!fix_of_row(row, 0, &fix) || odometer_add(&way->odometer, &fix));
}

/* It is a pass of its own, as a step is known only some fixes later. Fixes outside the time count
 * too, for the steps across its edges. */
static bool fold_way(struct remake *remake, struct edition edition, enum meeting meeting) {
    const struct known_field *latitude;
    HASH_FIND_STR(remake->fields.fields, "lat", latitude);
    struct way way = {remake, edition.from, edition.to};
    struct folding *folding = begin_folding(remake, meeting);
    odometer_init(&way.odometer, 0, fold_waypoint, &way);
    edition.from = -UNBOUNDED;
    edition.to = UNBOUNDED;
    edition.visit = fold_fix;
    edition.context = &way;
    return !latitude || (edition_run(&edition) && odometer_finish(&way.odometer) &&
                         folding_finish(folding, edition.error));
}

/* Without `with_ring`, only the additions. */
static bool fold_rows(struct remake *remake, bool with_ring, int64_t from, int64_t to,
                      enum meeting meeting) {
    struct work *work = remake->work;
    const struct edition edition = {with_ring ? &work->view : NULL,
                                    work->task->erasure,
                                    work->additions,
                                    true,
                                    from,
                                    to,
                                    fold_row,
                                    remake,
                                    work->error,
                                    &work->switches};
    struct edition rows = edition;
    struct folding *folding = begin_folding(remake, meeting);
    return from >= to || (edition_run(&rows) && folding_finish(folding, work->error) &&
                          fold_way(remake, edition, meeting));
}

/* Before `seam`, where aggregates are all that is left of some points. */
static bool amend(struct remake *remake, int64_t seam, int64_t horizon) {
    const struct rewrite *task = remake->work->task;
    int64_t compared_from = MIN_OF(horizon + 1, seam);
    if (task->erasure)
        return fold_rows(remake, true, -UNBOUNDED, seam, MEETING_YIELDS);
    if (!task->additions)
        return true;
    if (task->additions->replace)
        return fold_rows(remake, false, -UNBOUNDED, seam, MEETING_REPLACES);
    int64_t new_from = MIN_OF(task->additions->repeated_until + 1, compared_from);
    return fold_rows(remake, false, -UNBOUNDED, new_from, MEETING_SKIPS_BETWEEN) &&
           fold_rows(remake, false, new_from, compared_from, MEETING_SKIPS_REPEATS) &&
           fold_rows(remake, false, compared_from, seam, MEETING_ADDS);
}

static bool take_fields(struct rollup_head *head, const struct rollup_head *more) {
    for (const struct known_field *field = more->fields; field; field = field->hh.next) {
        struct known_field *known = rollup_head_field(head, field->name, field->hh.keylen);
        if (!known)
            return false;
        known->meter = field->last_ms > known->last_ms ? field->meter : known->meter;
        known->first_ms = MIN_OF(known->first_ms, field->first_ms);
        known->last_ms = MAX_OF(known->last_ms, field->last_ms);
        known->marked_ms = MAX_OF(known->marked_ms, field->marked_ms);
    }
    rollup_head_limit_fields(head);
    return true;
}

static bool remake_tier(struct work *work, const struct kept_tier *tier) {
    struct remake remake = {work, store_of(&work->own), tier, EMPTY_ROLLUP_HEAD};
    int64_t horizon = MAX_OF(work->own.horizon, work->source.horizon);
    const struct kept_tier *finer = adoption_best_source(&work->head, tier, horizon);
    int64_t seam = adoption_seam(&work->head, tier, horizon);
    bool ok = copy_aggregates(&remake, &work->own, seam) &&
              copy_aggregates(&remake, &work->source, seam) && amend(&remake, seam, horizon) &&
              (finer ? tier_copy_run(&(struct tier_copy){&remake.store,
                                                         {finer, seam, UNBOUNDED},
                                                         begin_folding(&remake, MEETING_ADDS)},
                                     work->error)
                     : fold_rows(&remake, true, seam, UNBOUNDED, MEETING_ADDS)) &&
              (take_fields(&work->head, &remake.fields) || FAIL_MEMORY(work->error));
    for (const struct known_field *field = remake.fields.fields; field && work->task->additions;
         field = field->hh.next)
        if (!is_distance_field(field->name))
            work->task->counts.yielded = MAX_OF(work->task->counts.yielded, field->yielded);
    folding_free(&remake.folding);
    rollup_head_free(&remake.fields);
    return ok;
}

static bool remake_all(struct work *work) {
    struct rollup_head *head = &work->head;
    struct rollup_store store = store_of(&work->own);
    const struct additions *additions = work->task->additions;
    if (additions)
        rollup_head_add_import(head, additions->import);
    int64_t ring_earliest = head->earliest_ms;
    /* Saving the head claims its revision as the series of the new pages. */
    bool ok = rollups_save_head(&store, &work->own.head, work->error);
    head->earliest_ms = MIN_OF(MIN_OF(work->own.head.earliest_ms, work->source.head.earliest_ms),
                               work->earliest_added);
    for (size_t i = 0; ok && i < head->tier_count; i++) {
        head->tiers[i].series = work->own.head.revision;
        ok = remake_tier(work, &head->tiers[i]);
    }
    rollup_head_note_remade(head, MAX_OF(work->own.horizon, work->source.horizon));
    head->earliest_ms = ring_earliest;
    for (const struct known_field *field = head->fields; field; field = field->hh.next) {
        if (is_distance_field(field->name))
            continue;
        head->earliest_ms = MIN_OF(head->earliest_ms, field->first_ms);
        head->latest_ms = MAX_OF(head->latest_ms, field->last_ms);
    }
    head->lost_until = head->lost_until < head->earliest_ms
                           ? -UNBOUNDED
                           : MIN_OF(head->lost_until, head->latest_ms);
    return ok;
}

bool new_tiers_stage(struct work *work) {
    struct rollup_head *head = &work->head;
    const struct rollup_head *old = &work->own.head;
    struct rollup_store store = store_of(&work->own);
    if (old->tier_count == 0)
        return true;
    head->ring = work->version;
    head->through = work->end;
    head->offset = MAX_OF(0, old->through + old->offset - head->through);
    if (work->task->erasure || work->additions) {
        if (!remake_all(work))
            return false;
    } else {
        head->earliest_ms = old->earliest_ms;
        head->latest_ms = old->latest_ms;
        if (!take_fields(head, old))
            return FAIL_MEMORY(work->error);
    }
    for (size_t i = 0; i < head->tier_count; i++)
        head->tiers[i].added_at = 0;
    head->revision = old->revision;
    rollup_head_trim(head, 0, work->newest_past_ms);
    return rollups_stage_head(&store, head, work->error);
}
