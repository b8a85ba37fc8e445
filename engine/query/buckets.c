#include "engine/query/buckets.h"

#include "engine/query/gathering.h"
#include "engine/query/tracks/distance.h"
#include "math.h"
#include "schema/time/timestamp.h"

#define TOO_MUCH                                                                                   \
    "some fields are left out, or their percentiles or durations, as they are too many or too "    \
    "large for one bucket; name those that you need in \"fields\", or choose a shorter \"every\""

/* Aggregates take more room than the text that they become. */
enum { MEMORY_TO_TEXT = 2 };

struct bucket_set buckets_for(const struct request *request, size_t memory) {
    return (struct bucket_set){.measures = &request->measures,
                               .zone = request->zone,
                               .hours = request->hours,
                               .period = request->range.every,
                               .limit = request->limit,
                               .memory_max = MEMORY_TO_TEXT * memory,
                               .bucket_memory_max = fields_memory_of(memory),
                               .cutoff = INT64_MAX};
}

static struct request narrowed(const struct request *request, unsigned statistics) {
    struct request part = *request;
    part.measures.set &= statistics;
    return part;
}

static void merge_part(struct rollup_reader *rollup_reader, const struct request *part,
                       bool counts_numbers, struct bucket_set *set, struct answer *answer) {
    struct view *view = rollup_reader->view;
    struct bucket_set found = buckets_for(part, view->sources->memory);
    gathering_run(rollup_reader, part, &found, answer);
    set->cutoff = MIN_OF(set->cutoff, found.cutoff);
    set->until = INT64_MIN;
    for (size_t i = 0; i < bucket_set_count(&found); i++) {
        struct bucket *bucket = bucket_set_at(&found, i);
        for (struct bucket_aggregate *field = bucket->fields; field && !counts_numbers;
             field = field->next)
            field->numbers = EMPTY_AGGREGATE;
        if (!bucket_set_merge(set, bucket))
            view->state = VIEW_OUT_OF_MEMORY;
        else if (set->current)
            set->current->memory.was_short |= bucket->memory.was_short;
    }
    bucket_set_free(&found);
}

/* What only the ring can tell is gathered apart from the rest. */
static void gather_apart(struct rollup_reader *rollup_reader, const struct request *request,
                         struct bucket_set *set, struct answer *answer) {
    unsigned ring_only = request_ring_only(request);
    struct request rest = narrowed(request, ~ring_only);
    struct request own = narrowed(request, ring_only);
    struct rollup_reader none = {rollup_reader->view, EMPTY_ROLLUP_HEAD, -UNBOUNDED};
    char time[TIMESTAMP_TEXT_SIZE];
    if (rest.measures.set)
        merge_part(rollup_reader, &rest, true, set, answer);
    merge_part(&none, &own, !rest.measures.set, set, answer);
    for (size_t i = 0;
         i < bucket_set_count(set) && bucket_set_at(set, i)->start <= rollup_reader->horizon; i++)
        for (struct bucket_aggregate *field = bucket_set_at(set, i)->fields; field;
             field = field->next)
            if (field->details->number_held_ms == 0)
                field->details->given_up |= ring_only & 1U << STAT_INTEGRAL;
    timestamp_format(rollup_reader->horizon + 1, time);
    struct error advice;
    error_set(&advice,
              "percentiles and \"hold\" cover the ring only, which has every point from %s on",
              time);
    answer_advise(answer, advice.message);
}

static bool needs_tiers(const struct rollup_reader *rollup_reader, const struct request *request) {
    struct query_plan query_plan;
    (void)gathering_plan(&query_plan, rollup_reader, request, false);
    return query_plan.is_forced;
}

void buckets_gather(struct view *view, const struct request *request, bool may_retry,
                    struct bucket_set *set, struct answer *answer) {
    struct rollup_reader rollup_reader;
    rollup_reader_open(&rollup_reader, view, !may_retry && !request_ring_only(request));
    if (view->state == VIEW_OPEN) {
        int64_t lost_until = rollup_reader_lost_until(&rollup_reader);
        answer->lacks_history = lost_until > -UNBOUNDED && request->range.low <= lost_until;
        answer->kept_from = lost_until + 1;
    }
    /* First, as gathering moves the head on by the points that are not folded. */
    struct bucket_set ways = buckets_for(request, view->sources->memory);
    if (view->state == VIEW_OPEN && request->measures.has_distance)
        distance_gather(&rollup_reader, request, &ways, answer);
    if (view->state == VIEW_OPEN && request->measures.set)
        (request_ring_only(request) && needs_tiers(&rollup_reader, request)
             ? gather_apart
             : gathering_run)(&rollup_reader, request, set, answer);
    set->cutoff = MIN_OF(set->cutoff, ways.cutoff);
    set->until = INT64_MIN;
    for (size_t i = 0; i < bucket_set_count(&ways); i++)
        if (!bucket_set_merge(set, bucket_set_at(&ways, i)))
            view->state = VIEW_OUT_OF_MEMORY;
    bucket_set_free(&ways);
    if (request->hours && answer->resolution > 0)
        answer_advise(answer,
                      "for some of this time only rollups are left whose buckets do not fit into "
                      "the hours of \"during\"; give a later \"from\", or whole hours");
    rollup_reader_close(&rollup_reader);
}

static void cover(const struct bucket *bucket, const struct request *request,
                  struct coverage *coverage) {
    if (request->measures.count == 0 && !isnan(bucket->distance))
        coverage->answered = coverage->numeric = coverage_of_all(request->fields);
    for (const struct bucket_aggregate *field = bucket->fields;
         field && coverage->numeric != coverage_of_all(request->fields); field = field->next) {
        if (bucket_aggregate_is_numeric(field))
            coverage_add(&coverage->numeric, request->fields, field->name);
        if (bucket_aggregate_is_numeric(field) || request->measures.set & STATS_OF_ANY_VALUE)
            coverage_add(&coverage->answered, request->fields, field->name);
    }
}

bool buckets_give(struct bucket_set *set, const struct request *request, int64_t version,
                  const struct answer_sink *sink, struct answer *answer) {
    struct range rest = request->range;
    bool ok = true;
    bucket_set_finish(set);
    for (size_t i = 0; ok && sink->bucket && i < bucket_set_count(set); i++) {
        const struct bucket *bucket = bucket_set_at(set, i);
        if (bucket->memory.was_short)
            answer_advise(answer, TOO_MUCH);
        cover(bucket, request, &answer->coverage);
        answer->count++;
        answer->size += bucket->memory.used / MEMORY_TO_TEXT;
        int64_t time = rest.low > -UNBOUNDED ? rest.low : bucket->earliest;
        ok = sink->bucket(sink->context, rest.every == PERIOD_ALL ? time : bucket->start, bucket,
                          &request->measures);
    }
    rest.low = answer->cutoff = set->cutoff;
    if (set->cutoff != INT64_MAX)
        cursor_format(&rest, version, answer->next);
    return ok;
}
