#include "engine/query/fleet/ranking.h"

struct ranker {
    struct device_iterator *iterator;
    struct request request; /* for the one number of each device */
    struct buffer *best;
    bool has_value;
    double value;
};

static bool begin(void *ranker, const struct answer *answer) {
    (void)answer;
    ((struct ranker *)ranker)->has_value = false;
    return true;
}

bool ranking_value(const struct request *request, const struct bucket *bucket, double *value) {
    const struct ranking *ranking = &request->choice.ranking;
    const struct bucket_aggregate *field =
        bucket_find_field(bucket, ranking->field, strlen(ranking->field));
    if (ranking->measure.has_distance)
        return !isnan(*value = bucket_distance(bucket));
    return field && bucket_aggregate_number(field, ranking->measure.list, value) &&
           isfinite(*value);
}

static bool take_bucket(void *context, int64_t time, const struct bucket *bucket,
                        const struct measures *measures) {
    (void)time, (void)measures;
    struct ranker *ranker = context;
    ranker->has_value = ranking_value(&ranker->request, bucket, &ranker->value);
    return true;
}

/* Devices come by id, so that decides between equal values. */
static enum step rank_device(void *context, const struct query_sources *sources,
                             const struct device_record *member) {
    struct ranker *ranker = context;
    const struct ranking *ranking = &ranker->request.choice.ranking;
    struct buffer *best = ranker->best;
    struct answer answer;
    if (!device_iterator_ask(ranker->iterator, sources, member->id, &ranker->request,
                             &(struct answer_sink){ranker, begin, .bucket = take_bucket}, &answer))
        return STEP_FAILED;
    if (!ranker->has_value)
        return STEP_ON;
    struct device_record *list = members_of(best);
    size_t place = members_count(best);
    while (place > 0 && (ranking->is_lowest_first ? ranker->value < list[place - 1].value
                                                  : ranker->value > list[place - 1].value))
        place--;
    memmove(list + place + 1, list + place, best->size - place * sizeof *list);
    list[place] = *member;
    list[place].value = ranker->value;
    best->size = MIN_OF(members_count(best) + 1, (size_t)ranking->count) * sizeof *list;
    return STEP_ON;
}

struct request ranking_request(const struct request *request) {
    struct request one = *request;
    struct range *range = &one.range;
    bool has_times = range->kind > BY_SEQ_RISING;
    *range = (struct range){BY_BUCKET, has_times ? range->low : -UNBOUNDED,
                            has_times ? range->high : UNBOUNDED, .every = PERIOD_ALL};
    /* A cursor of combined buckets has moved the start. */
    range->first_low = range->low = has_times ? request->range.first_low : range->low;
    one.measures = request->choice.ranking.measure;
    one.hold_ms = has_times ? request->hold_ms : UNBOUNDED;
    one.fields = json_pack("[s]", request->choice.ranking.field);
    return one;
}

bool ranking_find(struct device_iterator *iterator, const struct request *request,
                  struct buffer *best) {
    const struct ranking *ranking = &request->choice.ranking;
    struct ranker ranker = {iterator, ranking_request(request), best};
    bool ok =
        ((ranker.request.fields &&
          buffer_reserve(best, (size_t)(ranking->count + 1) * sizeof(struct device_record))) ||
         FAIL_MEMORY(iterator->error)) &&
        device_iterator_chosen(iterator, &request->choice, "", rank_device, &ranker) == STEP_ON;
    json_decref(ranker.request.fields);
    if (ok && best->size == 0 && iterator->visited > 0 && ranking->measure.has_distance)
        warnings_add(&iterator->answer->warnings, "no device has a position in this range");
    else if (ok && best->size == 0 && iterator->visited > 0)
        warnings_add(&iterator->answer->warnings,
                     "no device has a number for %s of \"%.100s\" in this range; see their fields "
                     "with \"latest\"",
                     ranking->measure.list[0].name, ranking->field);
    iterator->answer->coverage = (struct coverage){0};
    return ok;
}
