#include "engine/query/tiers/query_plan.h"
#include "base/clock.h"

/* With fewer points in a bucket, an aggregate is no cheaper than they are. */
enum { POINTS_A_TIER_AGGREGATE_MIN = 4, OFFSET_LOOKS_MAX = 4096 };

static void add_time_range(struct time_ranges *time_ranges, const struct kept_tier *tier,
                           int64_t from, int64_t to) {
    if (from >= to)
        return;
    if (time_ranges->count > 0 && time_ranges->list[time_ranges->count - 1].tier == tier)
        time_ranges->list[time_ranges->count - 1].to = to;
    else
        time_ranges->list[time_ranges->count++] = (struct time_range){tier, from, to};
}

/* The finest tier after `source` that reaches back before this time. */
static const struct kept_tier *find_longer(const struct rollup_head *head,
                                           const struct kept_tier *source, int64_t time) {
    for (const struct kept_tier *tier = source ? source + 1 : head->tiers;
         tier < head->tiers + head->tier_count; tier++)
        if (tier->from < time)
            return tier;
    return NULL;
}

void query_plan_make(struct query_plan *query_plan, const struct rollup_reader *rollup_reader,
                     int64_t from, int64_t to) {
    const struct rollup_head *head = &rollup_reader->head;
    struct time_range newest_first[TIERS_MAX + 1] = {{NULL, from, to}};
    struct time_range *oldest = newest_first;
    *query_plan = (struct query_plan){0};
    for (int64_t complete_from = rollup_reader->horizon + 1;
         from < complete_from && complete_from > head->earliest_ms;) {
        const struct kept_tier *tier = find_longer(head, oldest->tier, complete_from);
        if (!tier)
            break;
        int64_t seam = ceil_to(complete_from, tier->every);
        /* The tier's only bucket begins too early to count, so what is left of it is better. */
        if (from > MAX_OF(seam - tier->every, head->earliest_ms)) {
            query_plan->resolution = tier->every;
            break;
        }
        for (struct time_range *time_range = newest_first; time_range <= oldest; time_range++)
            time_range->from = MAX_OF(time_range->from, seam);
        *++oldest = (struct time_range){tier, from, MIN_OF(seam, to)};
        complete_from = tier->from;
    }
    /* Points that came too late for any tier are in the ring for a while. */
    if (oldest->tier && from < tier_begin(oldest->tier)) {
        oldest->from = tier_begin(oldest->tier);
        add_time_range(&query_plan->time_ranges, NULL, from, MIN_OF(oldest->from, to));
    }
    for (size_t i = (size_t)(oldest - newest_first) + 1; i-- > 0;) {
        const struct time_range *time_range = &newest_first[i];
        query_plan->is_forced =
            query_plan->is_forced || (time_range->tier && time_range->from < time_range->to);
        add_time_range(&query_plan->time_ranges, time_range->tier, time_range->from,
                       time_range->to);
    }
    if (query_plan->time_ranges.count == 0)
        query_plan->time_ranges.list[query_plan->time_ranges.count++] =
            (struct time_range){NULL, from, to};
}

/* If it misses a short change of the clock, the answer says what its resolution is. */
static bool fits(const struct kept_tier *tier, struct shortcut shortcut, int64_t from, int64_t to) {
    if (shortcut.period == PERIOD_ALL && !shortcut.hours)
        return true;
    if ((shortcut.period > 0 && shortcut.period != PERIOD_ALL &&
         shortcut.period % tier->every != 0) ||
        (shortcut.hours && shortcut.hours->grain_ms % tier->every != 0))
        return false;
    for (int64_t at = from; shortcut.zone && at < to;
         at += MAX_OF(7 * DAY_MS, (to - from) / OFFSET_LOOKS_MAX))
        if (zone_offset_ms(shortcut.zone, at) % tier->every != 0)
            return false;
    return zone_offset_ms(shortcut.zone, to) % tier->every == 0;
}

/* Only the ring has the elements of a long array. */
static bool names_element(const struct rollup_head *head, json_t *fields) {
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const char *name = json_string_value(json_array_get(fields, i));
        for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
            const struct known_field *array;
            HASH_FIND(hh, head->fields, name, (size_t)(dot - name), array);
            if (array)
                return true;
        }
    }
    return false;
}

/* The ring's points are taken to be spread evenly. The unfolded ones are read in any case. */
static bool pays(const struct rollup_reader *rollup_reader, const struct kept_tier *tier,
                 int64_t span) {
    const struct view *view = rollup_reader->view;
    const struct rollup_head *head = &rollup_reader->head;
    double ring_span =
        (double)MAX_OF(head->latest_ms - MAX_OF(rollup_reader->horizon, head->earliest_ms), 1);
    double points_a_ms = (double)(head->through - MAX_OF(view->oldest, head->began)) / ring_span;
    return points_a_ms * (double)tier->every >= POINTS_A_TIER_AGGREGATE_MIN &&
           points_a_ms * (double)span >
               (double)(2 * (view->end - head->through + view->location.shape.m));
}

static bool take_over(struct time_ranges *time_ranges, const struct rollup_reader *rollup_reader,
                      const struct kept_tier *tier, struct shortcut shortcut) {
    const struct rollup_head *head = &rollup_reader->head;
    const struct time_range *past = time_ranges->list + time_ranges->count;
    int64_t from = MAX_OF(time_ranges->list[0].from, tier->from);
    bool spares_finer = false;
    for (const struct time_range *time_range = time_ranges->list; time_range < past; time_range++) {
        from = time_range_grain(time_range) >= tier->every ? MAX_OF(from, time_range->to) : from;
        spares_finer = spares_finer || (time_range->tier && time_range->tier->every < tier->every);
    }
    from = from > -UNBOUNDED ? ceil_to(from, tier->every) : from;
    int64_t to =
        floor_to(MIN_OF(MIN_OF(past[-1].to, shortcut.until), head->latest_ms), tier->every);
    int64_t first = MAX_OF(from, head->earliest_ms);
    if (first >= to || !(spares_finer || pays(rollup_reader, tier, to - first)) ||
        !fits(tier, shortcut, first, to))
        return false;
    struct time_ranges shorter = {0};
    for (const struct time_range *time_range = time_ranges->list; time_range < past; time_range++)
        add_time_range(&shorter, time_range->tier, time_range->from, MIN_OF(time_range->to, from));
    add_time_range(&shorter, tier, from, to);
    for (const struct time_range *time_range = time_ranges->list; time_range < past; time_range++)
        add_time_range(&shorter, time_range->tier, MAX_OF(time_range->from, to), time_range->to);
    *time_ranges = shorter;
    return true;
}

bool query_plan_shorten(struct query_plan *query_plan, const struct rollup_reader *rollup_reader,
                        struct shortcut shortcut) {
    const struct rollup_head *head = &rollup_reader->head;
    if (names_element(head, shortcut.fields))
        return false;
    for (size_t i = head->tier_count; i-- > 0;)
        if (take_over(&query_plan->time_ranges, rollup_reader, &head->tiers[i], shortcut))
            return true;
    return false;
}

void query_plan_skip(struct query_plan *query_plan, int64_t from) {
    struct time_ranges *time_ranges = &query_plan->time_ranges;
    while (time_ranges->count > 1 && time_ranges->list[0].to <= from)
        memmove(time_ranges->list, time_ranges->list + 1,
                --time_ranges->count * sizeof *time_ranges->list);
    time_ranges->list[0].from = MAX_OF(time_ranges->list[0].from, from);
}

static void add_finest(struct time_ranges *time_ranges, const struct rollup_reader *rollup_reader,
                       int64_t from, int64_t to) {
    struct query_plan part;
    query_plan_make(&part, rollup_reader, from, to);
    /* They stay apart from their neighbours, so that they can be left unread. */
    for (size_t i = 0; from < to && i < part.time_ranges.count; i++)
        time_ranges->list[time_ranges->count++] = part.time_ranges.list[i];
}

void query_plan_widen(struct query_plan *query_plan, const struct rollup_reader *rollup_reader) {
    const struct rollup_head *head = &rollup_reader->head;
    const struct time_ranges *own = &query_plan->time_ranges;
    const struct time_range *last = &own->list[own->count - 1];
    int64_t start = MAX_OF(floor_to(own->list->from, time_range_grain(own->list)), -UNBOUNDED);
    int64_t end = MIN_OF(ceil_to(last->to, time_range_grain(last)), UNBOUNDED);
    int64_t folded_until = MIN_OF(start, head->latest_ms);
    struct time_ranges wide = {0};
    add_finest(&wide, rollup_reader,
               head->tier_count > 0 && folded_until > -UNBOUNDED
                   ? floor_to(folded_until, head->tiers->every)
                   : -UNBOUNDED,
               start);
    for (const struct time_range *time_range = own->list; time_range <= last; time_range++)
        add_time_range(&wide, time_range->tier, time_range->from, time_range->to);
    /* Mostly a value just at the end is all that counts. */
    if (end > rollup_reader->horizon && end < UNBOUNDED) {
        add_time_range(&wide, NULL, end, end + 1);
        end++;
    }
    add_finest(&wide, rollup_reader, end, UNBOUNDED);
    if (wide.count > 0)
        query_plan->time_ranges = wide;
}
