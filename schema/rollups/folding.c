#include "schema/rollups/folding.h"
#include "math.h"
#include "schema/values/marker.h"

#include <stdlib.h>

/* With more waiting, they go into the page when the next bucket begins. */
enum { WAITING_AGGREGATES_MAX = 1024, TEXTS_MAX = 4096 };
/* Among the inexact flags of a waiting aggregate. */
enum { IS_REPEAT = INEXACT_ALL + 1 };

struct span {
    int64_t first_ms;
    int64_t last_ms;
};

struct folded_field {
    struct known_field *known;
    struct counter_rule rule;
    struct buffer waiting[TIERS_MAX]; /* of struct tier_aggregate */
    struct span *spans;               /* of the stored aggregates, by bucket; or NULL */
    UT_hash_handle hh;
};

struct open_page {
    struct rollup_page page;
    bool is_loaded;
    bool is_changed;
    bool takes_row; /* in hand */
    int64_t bucket; /* the start of the one in hand */
    size_t waiting_count;
};

struct folding_state {
    struct open_page open[TIERS_MAX];
    struct folded_field *fields;
    struct folded_field *expected;
    int64_t time;  /* of the row in hand */
    json_t *texts; /* that waiting aggregates borrow */
    struct error *error;
    struct tier_aggregates aggregates;
};

static void meet(const struct folding *folding, const struct folded_field *folded,
                 struct tier_aggregate *stored, const struct tier_aggregate *added) {
    struct known_field *field = folded->known;
    if (stored->values == 0 || added->values == 0) {
        /* With MEETING_YIELDS, a bucket that has values knows its markers too. */
        if (stored->values == 0 || folding->meeting != MEETING_YIELDS)
            tier_aggregate_merge(stored, added, folded->rule);
        return;
    }
    bool overlaps = tier_aggregates_overlap(stored, added);
    bool covers = added->first_ms <= stored->first_ms && added->last_ms >= stored->last_ms &&
                  added->values >= stored->values;
    if (folding->meeting == MEETING_REPLACES && covers) {
        *stored = *added;
    } else if (folding->meeting == MEETING_REPLACES && overlaps) {
        stored->inexact |= INEXACT_REPLACED;
        field->yielded += added->values;
    } else if (folding->meeting == MEETING_YIELDS || added->inexact & IS_REPEAT) {
        field->yielded += added->values;
    } else if (folding->meeting == MEETING_MERGES && overlaps && is_distance_field(field->name)) {
        *stored = added->numbers.sum > stored->numbers.sum ? *added : *stored;
    } else {
        tier_aggregate_merge(stored, added, folded->rule);
    }
}

static void put_aggregate(struct folding *folding, const struct folded_field *field, int64_t every,
                          const struct tier_aggregate *added) {
    struct tier_aggregates *aggregates = &folding->state->aggregates;
    int64_t bucket = floor_to(added->first_ms, every);
    size_t place = aggregates->count;
    while (place > 0 && aggregates->list[place - 1].first_ms >= bucket + every)
        place--;
    if (place > 0 && aggregates->list[place - 1].first_ms >= bucket) {
        meet(folding, field, &aggregates->list[place - 1], added);
        return;
    }
    memmove(aggregates->list + place + 1, aggregates->list + place,
            (aggregates->count++ - place) * sizeof *added);
    aggregates->list[place] = *added;
}

static bool flush_tier(struct folding *folding, size_t tier, struct error *error) {
    struct folding_state *state = folding->state;
    struct open_page *open = &state->open[tier];
    for (struct folded_field *field = state->fields; open->waiting_count > 0 && field;
         field = field->hh.next) {
        struct buffer *waiting = &field->waiting[tier];
        if (waiting->size == 0)
            continue;
        if (!rollup_page_get(&open->page, field->known->name, true, &state->aggregates, error))
            return false;
        for (size_t at = 0; at < waiting->size;
             at += sizeof(struct tier_aggregate), open->waiting_count--)
            put_aggregate(folding, field, open->page.grid.every,
                          (const struct tier_aggregate *)(void *)(waiting->data + at));
        buffer_free(waiting);
        if (!rollup_page_set(&open->page, field->known->name, &state->aggregates, error))
            return false;
    }
    return true;
}

static void free_field(struct folded_field *field) {
    for (size_t tier = 0; tier < TIERS_MAX; tier++)
        buffer_free(&field->waiting[tier]);
    free(field->spans);
    free(field);
}

static void forget_fields(struct folding_state *state) {
    HASH_DESTROY(state->fields, free_field);
    state->expected = NULL;
    json_decref(state->texts);
    state->texts = NULL;
}

static bool flush(struct folding *folding, struct error *error) {
    for (size_t tier = 0; tier < folding->tier_count; tier++)
        if (!flush_tier(folding, tier, error))
            return false;
    forget_fields(folding->state);
    rollup_head_limit_fields(folding->head);
    return true;
}

static bool close_page(struct folding *folding, size_t tier, struct error *error) {
    struct open_page *open = &folding->state->open[tier];
    open->page.through = MAX_OF(open->page.through, folding->through);
    bool ok = flush(folding, error) &&
              (!open->is_changed || folding->pages.save(folding->pages.context,
                                                        &folding->tiers[tier], &open->page, error));
    rollup_page_free(&open->page);
    *open = (struct open_page){0};
    return ok;
}

static bool open_bucket(struct folding *folding, size_t index, int64_t time, struct error *error) {
    const struct kept_tier *tier = &folding->tiers[index];
    struct open_page *open = &folding->state->open[index];
    if (open->is_loaded && time >= open->bucket && time < open->bucket + tier->every)
        return true;
    int64_t start = tier_page_start(tier, time);
    if (!open->is_loaded || open->page.grid.start != start) {
        if (!close_page(folding, index, error))
            return false;
        open->page.grid = (struct page_grid){start, tier->every};
        if (!(open->is_loaded =
                  folding->pages.load(folding->pages.context, tier, &open->page, error)))
            return false;
    }
    open->bucket = floor_to(time, tier->every);
    return open->waiting_count <= WAITING_AGGREGATES_MAX || flush_tier(folding, index, error);
}

/* While the ring is folded again for a new tier, the others have its points already. */
static bool has_already(const struct rollup_head *head, const struct kept_tier *tier,
                        int64_t position) {
    for (size_t i = 0; i < head->tier_count; i++)
        if (tier->added_at == 0 && position < head->tiers[i].added_at + head->offset)
            return true;
    return false;
}

static bool open_buckets(struct folding *folding, int64_t position, int64_t time,
                         struct error *error) {
    if (!folding->state && !(folding->state = calloc(1, sizeof *folding->state)))
        return FAIL_MEMORY(error);
    folding->state->error = error;
    if (json_object_size(folding->state->texts) > TEXTS_MAX && !flush(folding, error))
        return false;
    for (size_t tier = 0; tier < folding->tier_count; tier++) {
        struct open_page *open = &folding->state->open[tier];
        /* All of a page, as a reader with an older head relies on more of it. */
        bool is_kept = time >= folding->tiers[tier].from ||
                       time >= tier_page_start(&folding->tiers[tier], folding->tiers[tier].from);
        is_kept = is_kept && !has_already(folding->head, &folding->tiers[tier], position);
        if (is_kept && !open_bucket(folding, tier, time, error))
            return false;
        open->takes_row = is_kept && position >= open->page.through;
        open->is_changed = open->is_changed || open->takes_row;
    }
    return true;
}

static void mark_cut(struct folding *folding) {
    for (struct open_page *open = folding->state->open;
         open < folding->state->open + folding->tier_count; open++)
        open->page.is_cut = open->page.is_cut || open->takes_row;
}

/* `field` is NULL for one that is left out. Rows mostly repeat the order of their fields. */
static bool find_field(struct folding *folding, const char *name, size_t length,
                       struct folded_field **field) {
    struct folding_state *state = folding->state;
    *field = state->expected ? state->expected : state->fields;
    if (!*field || strcmp((*field)->known->name, name) != 0)
        HASH_FIND(hh, state->fields, name, length, *field);
    if (!*field && HASH_COUNT(state->fields) >= 2 * ROLLUP_FIELDS_MAX) {
        mark_cut(folding);
        return true;
    }
    if (!*field) {
        struct folded_field *added = calloc(1, sizeof *added);
        if (added && (added->known = rollup_head_field(folding->head, name, length)))
            HASH_ADD_KEYPTR(hh, state->fields, added->known->name, length, added);
        if (!added || !HASH_WAS_ADDED(added)) {
            free(added);
            return FAIL_MEMORY(state->error);
        }
        added->rule = counter_rules_find(folding->counters, added->known->name);
        *field = added;
    }
    state->expected = (*field)->hh.next;
    return true;
}

/* The field's aggregate that is waiting for the bucket in hand, if this time can go on its end. */
static struct tier_aggregate *open_aggregate(const struct buffer *waiting,
                                             const struct open_page *open, int64_t time) {
    struct tier_aggregate *last =
        waiting->size > 0 ? (struct tier_aggregate *)(void *)(waiting->data + waiting->size) - 1
                          : NULL;
    return last && last->first_ms >= open->bucket && last->last_ms <= time ? last : NULL;
}

static struct tier_aggregate *new_aggregate(struct buffer *waiting, struct open_page *open) {
    if (!buffer_reserve(waiting, sizeof(struct tier_aggregate)))
        return NULL;
    waiting->size += sizeof(struct tier_aggregate);
    open->waiting_count++;
    return (struct tier_aggregate *)(void *)(waiting->data + waiting->size) - 1;
}

static bool keep_text(struct folding_state *state, struct sample *sample) {
    if (sample->kind != SAMPLE_TEXT)
        return true;
    if (!state->texts)
        state->texts = json_object();
    void *kept = json_object_iter_at(state->texts, sample->text);
    if (!kept && json_object_set_new_nocheck(state->texts, sample->text, json_true()) == 0)
        kept = json_object_iter_at(state->texts, sample->text);
    sample->text = json_object_iter_key(kept);
    return kept || FAIL_MEMORY(state->error);
}

static bool load_spans(struct folding_state *state, struct folded_field *field) {
    const struct rollup_page *page = &state->open->page;
    if (!(field->spans = malloc(PAGE_BUCKETS * sizeof *field->spans)))
        return FAIL_MEMORY(state->error);
    for (size_t i = 0; i < PAGE_BUCKETS; i++)
        field->spans[i] = (struct span){UNBOUNDED, UNBOUNDED};
    if (!rollup_page_get(page, field->known->name, true, &state->aggregates, state->error))
        return false;
    for (const struct tier_aggregate *aggregate = state->aggregates.list;
         aggregate < state->aggregates.list + state->aggregates.count; aggregate++)
        if (aggregate->values > 0)
            field->spans[(aggregate->first_ms - page->grid.start) / page->grid.every] =
                (struct span){aggregate->first_ms, aggregate->last_ms};
    return true;
}

static int side_of(struct span span, int64_t time) {
    return (time > span.last_ms) - (time < span.first_ms);
}

/* The values before, between and after those that are stored each get an aggregate of their own. */
static bool add_sample(struct folding *folding, struct folded_field *field, size_t tier,
                       struct sample sample, const struct meter *meter) {
    struct folding_state *state = folding->state;
    struct open_page *open = &state->open[tier];
    struct tier_aggregate *aggregate = open_aggregate(&field->waiting[tier], open, state->time);
    bool is_repeat = false;
    if (folding->meeting == MEETING_SKIPS_BETWEEN || folding->meeting == MEETING_SKIPS_REPEATS) {
        if (!field->spans && !load_spans(state, field))
            return false;
        struct span span =
            field->spans[(open->bucket - open->page.grid.start) / open->page.grid.every];
        aggregate = aggregate && side_of(span, aggregate->last_ms) == side_of(span, state->time)
                        ? aggregate
                        : NULL;
        is_repeat = folding->meeting == MEETING_SKIPS_BETWEEN
                        ? side_of(span, state->time) == 0
                        : state->time == span.first_ms || state->time == span.last_ms;
    }
    if (aggregate && aggregate->values > 0)
        tier_aggregate_add(aggregate, state->time, sample, meter, field->rule);
    else if ((aggregate = new_aggregate(&field->waiting[tier], open)))
        tier_aggregate_begin(aggregate, state->time, sample, meter);
    else
        return FAIL_MEMORY(state->error);
    aggregate->inexact |= is_repeat ? IS_REPEAT : 0;
    return true;
}

static bool add_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct folding *folding = context;
    struct folded_field *field;
    struct sample sample = sample_of(value);
    if (is_distance_field(name))
        return true;
    if (!find_field(folding, name, length, &field) ||
        (field && !keep_text(folding->state, &sample)))
        return false;
    if (!field)
        return true;
    int64_t time = folding->state->time;
    struct known_field *known = field->known;
    struct meter unknown = {0};
    struct meter *meter = time >= known->last_ms ? &known->meter : &unknown;
    double number;
    if (sample_as_number(sample, &number))
        (void)meter_feed(meter, field->rule, number);
    known->first_ms = MIN_OF(known->first_ms, time);
    known->last_ms = MAX_OF(known->last_ms, time);
    for (size_t tier = 0; tier < folding->tier_count; tier++)
        if (folding->state->open[tier].takes_row &&
            !add_sample(folding, field, tier, sample, meter))
            return false;
    return true;
}

/* Adds it to the bucket in hand of each tier that takes it. */
static bool add_aggregate(struct folding *folding, struct folded_field *field,
                          const struct tier_aggregate *aggregate) {
    for (size_t tier = 0; tier < folding->tier_count; tier++) {
        struct open_page *open = &folding->state->open[tier];
        struct tier_aggregate *last =
            open_aggregate(&field->waiting[tier], open, aggregate->first_ms);
        if (!open->takes_row)
            continue;
        /* Markers wait by themselves until there are values, as the stored ones may be before them.
         */
        if (last && last->values > 0)
            tier_aggregate_merge(last, aggregate, field->rule);
        else if ((last = new_aggregate(&field->waiting[tier], open)))
            *last = *aggregate;
        else
            return FAIL_MEMORY(folding->state->error);
    }
    return true;
}

static bool add_marker(struct folding *folding, const uint8_t *row) {
    struct tier_aggregate marker;
    int64_t time = row_time(row);
    bool is_merge = row_is_merged(row);
    tier_aggregate_begin_marker(&marker, time, is_merge);
    for (struct known_field *known = folding->head->fields; known; known = known->hh.next) {
        struct folded_field *field;
        if (known->first_ms > time || is_distance_field(known->name) ||
            !(is_merge || marker_ends(row, known->name)))
            continue;
        if (is_merge && time >= known->last_ms)
            known->meter = (struct meter){0};
        if (!find_field(folding, known->name, known->hh.keylen, &field) ||
            (field && !add_aggregate(folding, field, &marker)))
            return false;
        known->marked_ms = MAX_OF(known->marked_ms, time);
    }
    return true;
}

bool folding_add_row(struct folding *folding, int64_t position, const uint8_t *row,
                     struct error *error) {
    if (!open_buckets(folding, position, row_time(row), error))
        return false;
    folding->state->time = row_time(row);
    if (row_has_mark(row) && !add_marker(folding, row))
        return false;
    folding->selection.splits_arrays = true;
    folding->selection.visit = add_value;
    folding->selection.context = folding;
    /* A row that cannot be read must not hold up those after it. */
    error->code = ERROR_OTHER;
    return selection_visit_row(&folding->selection, row) || error->code == ERROR_OTHER;
}

bool folding_add_distance(struct folding *folding, int64_t position, int64_t time, double metres,
                          struct error *error) {
    struct folded_field *field;
    struct sample sample = {SAMPLE_NUMBER, .number = round(metres * 10) / 10 + 0.0};
    if (!open_buckets(folding, position, time, error) ||
        !find_field(folding, DISTANCE_FIELD, strlen(DISTANCE_FIELD), &field))
        return false;
    if (!field)
        return true;
    folding->state->time = time;
    field->known->first_ms = MIN_OF(field->known->first_ms, time);
    field->known->last_ms = MAX_OF(field->known->last_ms, time);
    for (size_t tier = 0; tier < folding->tier_count; tier++)
        if (folding->state->open[tier].takes_row &&
            !add_sample(folding, field, tier, sample, &(struct meter){0}))
            return false;
    return true;
}

static void follow_aggregate(struct known_field *known, const struct tier_aggregate *aggregate) {
    if (aggregate->values == 0) {
        known->marked_ms = MAX_OF(known->marked_ms, aggregate->first_ms);
        return;
    }
    if (aggregate->last_ms > known->last_ms && aggregate->numbers.count > 0)
        known->meter = aggregate->exit;
    known->first_ms = MIN_OF(known->first_ms, aggregate->first_ms);
    known->last_ms = MAX_OF(known->last_ms, aggregate->last_ms);
}

bool folding_add_aggregate(struct folding *folding, const char *name,
                           const struct tier_aggregate *aggregate, struct error *error) {
    struct folded_field *field;
    if (!open_buckets(folding, INT64_MAX, aggregate->first_ms, error))
        return false;
    if (!find_field(folding, name, strlen(name), &field))
        return false;
    struct tier_aggregate kept = *aggregate;
    bool ok = keep_text(folding->state, &kept.first) && keep_text(folding->state, &kept.last);
    for (size_t i = 0; i < kept.state_count; i++)
        ok = ok && keep_text(folding->state, &kept.states[i].value);
    if (!ok)
        return false;
    if (field)
        follow_aggregate(field->known, aggregate);
    return !field || add_aggregate(folding, field, &kept);
}

bool folding_mark_cut(struct folding *folding, int64_t time, struct error *error) {
    if (!open_buckets(folding, INT64_MAX, time, error))
        return false;
    mark_cut(folding);
    return true;
}

bool folding_finish(struct folding *folding, struct error *error) {
    for (size_t tier = 0; folding->state && tier < folding->tier_count; tier++)
        if (!close_page(folding, tier, error))
            return false;
    return true;
}

void folding_free(struct folding *folding) {
    if (!folding->state)
        return;
    for (size_t tier = 0; tier < TIERS_MAX; tier++)
        rollup_page_free(&folding->state->open[tier].page);
    forget_fields(folding->state);
    free(folding->state);
    folding->state = NULL;
}
