#include "engine/query/fleet/ranking.h"

struct contest {
    struct tour *tour;
    struct request request; /* for the one number of each device */
    struct buffer *best;
    bool has_value;
    double value;
};

static bool begin(void *contest, const struct answer *answer) {
    (void)answer;
    ((struct contest *)contest)->has_value = false;
    return true;
}

static bool take_bucket(void *context, int64_t time, const struct bucket *bucket,
                        const struct measures *measures) {
    (void)time;
    struct contest *contest = context;
    const char *field = contest->request.choice.ranking.field;
    const struct cell *cell = bucket_find_cell(bucket, field, strlen(field));
    contest->has_value =
        cell && cell_number(cell, measures->list, &contest->value) && isfinite(contest->value);
    return true;
}

/* Devices come by id, so that decides between equal values. */
static enum step compete(void *context, const struct query_sources *sources,
                         const struct device_record *member) {
    struct contest *contest = context;
    const struct ranking *ranking = &contest->request.choice.ranking;
    struct buffer *best = contest->best;
    struct answer answer;
    if (!tour_ask(contest->tour, sources, member->id, &contest->request,
                  &(struct answer_sink){contest, begin, .bucket = take_bucket}, &answer))
        return STEP_FAILED;
    if (!contest->has_value)
        return STEP_ON;
    struct device_record *list = members_of(best);
    size_t place = members_count(best);
    while (place > 0 && (ranking->is_lowest_first ? contest->value < list[place - 1].value
                                                  : contest->value > list[place - 1].value))
        place--;
    memmove(list + place + 1, list + place, best->size - place * sizeof *list);
    list[place] = *member;
    list[place].value = contest->value;
    best->size = MIN_OF(members_count(best) + 1, (size_t)ranking->count) * sizeof *list;
    return STEP_ON;
}

bool ranking_find(struct tour *tour, const struct request *request, struct buffer *best) {
    const struct ranking *ranking = &request->choice.ranking;
    struct contest contest = {tour, *request, best};
    struct range *range = &contest.request.range;
    bool has_times = range->kind > BY_SEQ_RISING;
    *range = (struct range){BY_BUCKET, has_times ? range->low : -UNBOUNDED,
                            has_times ? range->high : UNBOUNDED, .every = PERIOD_ALL};
    /* A cursor of combined buckets has moved the start. */
    range->last_time = range->low = has_times ? request->range.last_time : range->low;

    contest.request.measures = ranking->measure;
    contest.request.hold_ms = has_times ? request->hold_ms : UNBOUNDED;
    contest.request.fields = json_pack("[s]", ranking->field);
    bool ok = ((contest.request.fields && buffer_reserve(best, (size_t)(ranking->count + 1) *
                                                                   sizeof(struct device_record))) ||
               FAIL_MEMORY(tour->error)) &&
              tour_chosen(tour, &request->choice, "", compete, &contest) == STEP_ON;
    json_decref(contest.request.fields);
    if (ok && best->size == 0 && tour->visited > 0)
        warnings_add(&tour->answer->warnings,
                     "no device has a number for %s of \"%.100s\" in this range; see their fields "
                     "with \"latest\"",
                     ranking->measure.list[0].name, ranking->field);
    tour->answer->coverage = (struct coverage){0};
    return ok;
}
