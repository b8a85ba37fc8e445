#include "engine/query/fleet/fleet.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/query/buckets.h"
#include "engine/query/explain.h"
#include "engine/query/fleet/grouping.h"
#include "engine/query/fleet/ranking.h"
#include "engine/query/fleet/tag_names.h"
#include "engine/query/reading/sources.h"
#include <inttypes.h>
#include <math.h>

/* After this long, a reply ends with a cursor, so that other requests get their turn. */
enum { TURN_MS = 2000, DEVICE_TEXT_SIZE = 64 };

#define BAD_CURSOR "\"cursor\" must be the \"next\" of an earlier reply to this request"

struct run {
    struct device_iterator iterator;
    const struct request *request;
    const struct fleet_sink *sink;
    int64_t turn_end;
    const struct request *combining; /* that each device is asked, for the next */
    struct bucket_set combined;
    char stopped_at[DEVICE_ID_MAX + 1];
};

static enum step stop_at(struct run *run, const char *device, const char *range) {
    fleet_cursor_format(run->request->now_ms, range, device, run->iterator.answer->next);
    text_format(run->stopped_at, sizeof run->stopped_at, "%s", device);
    return STEP_STOP;
}

static bool reply_is_full(const struct run *run) {
    const struct answer *whole = run->iterator.answer;
    return whole->count > 0 &&
           (whole->count >= run->request->limit || whole->size >= run->iterator.sources.memory ||
            clock_coarse_ms() > run->turn_end);
}

static enum step answer_device(void *context, const struct query_sources *sources,
                               const struct device_record *member) {
    struct run *run = context;
    struct answer *whole = run->iterator.answer;
    struct request request = *run->request;
    const struct fleet_cursor *cursor = &request.fleet_cursor;
    if (reply_is_full(run))
        return stop_at(run, member->id, "");
    request.limit -= whole->count;
    /* For all other devices this is the first reply, which has the checks of their range. */
    request.has_cursor = cursor->range[0] && strcmp(cursor->device, member->id) == 0;
    if (request.has_cursor && !request_resume(&request, cursor->range)) {
        error_set_as(run->iterator.error, ERROR_BAD_REQUEST, BAD_CURSOR);
        return STEP_FAILED;
    }
    struct answer answer;
    if (!device_iterator_ask(&run->iterator, sources, member->id, &request, &run->sink->items,
                             &answer))
        return STEP_FAILED;
    if (!run->sink->end(run->sink->items.context, &answer,
                        request.choice.ranking.count > 0 ? &member->value : NULL)) {
        error_set_memory(run->iterator.error);
        return STEP_FAILED;
    }
    whole->count += MAX_OF(answer.count, 1);
    whole->size += answer.size + DEVICE_TEXT_SIZE;
    return answer.next[0] ? stop_at(run, member->id, answer.next) : STEP_ON;
}

static bool merge_bucket(void *run, int64_t time, const struct bucket *bucket,
                         const struct measures *measures) {
    (void)time, (void)measures;
    return bucket_set_merge(&((struct run *)run)->combined, bucket);
}

static enum step combine_device(void *context, const struct query_sources *sources,
                                const struct device_record *member) {
    struct run *run = context;
    struct answer answer;
    if (!device_iterator_ask(&run->iterator, sources, member->id, run->combining,
                             &(struct answer_sink){.context = run, .bucket = merge_bucket},
                             &answer))
        return STEP_FAILED;
    if (answer.next[0])
        run->combined.cutoff = MIN_OF(run->combined.cutoff, answer.cutoff);
    return STEP_ON;
}

static bool combine_group(struct run *run, const struct device_group *group,
                          const struct request *request) {
    bucket_set_free(&run->combined);
    run->combined = buckets_for(request, run->iterator.sources.memory);
    run->combining = request;
    return group_iterate(&run->iterator, group, combine_device, run) == STEP_ON;
}

/* Those without a number come last. */
static int by_value_falling(const struct device_group *a, const struct device_group *b) {
    return isnan(a->value) || isnan(b->value) ? !!isnan(a->value) - !!isnan(b->value)
                                              : (a->value < b->value) - (a->value > b->value);
}

/* For "bottom", each value is negated. */
static bool rank_groups(struct run *run, struct device_group **groups) {
    struct request request = ranking_request(run->request);
    bool ok = request.fields || FAIL_MEMORY(run->iterator.error);
    for (struct device_group *group = *groups; ok && group; group = group->hh.next) {
        ok = combine_group(run, group, &request);
        bucket_set_finish(&run->combined);
        if (bucket_set_count(&run->combined) == 0 ||
            !ranking_value(&request, bucket_set_at(&run->combined, 0), &group->value))
            group->value = NAN;
        group->value *= request.choice.ranking.is_lowest_first ? -1 : 1;
    }
    bucket_set_free(&run->combined);
    json_decref(request.fields);
    HASH_SORT(*groups, by_value_falling);
    return ok;
}

/* `name` stands for the group in a cursor. */
static enum step answer_group(struct run *run, const struct device_group *group, const char *name) {
    struct answer *whole = run->iterator.answer;
    struct request request = *run->request;
    const struct fleet_cursor *cursor = &request.fleet_cursor;
    const struct ranking *ranking = &request.choice.ranking;
    if (reply_is_full(run))
        return stop_at(run, name, "");
    request.limit -= whole->count;
    if (cursor->range[0] && strcmp(cursor->device, name) == 0 &&
        !(request_resume(&request, cursor->range) && request.range.kind == BY_BUCKET)) {
        error_set_as(run->iterator.error, ERROR_BAD_REQUEST, BAD_CURSOR);
        return STEP_FAILED;
    }
    struct answer answer;
    answer_reset(&answer, ANSWER_BUCKETS, 0);
    double value = ranking->is_lowest_first ? -group->value : group->value;
    const struct answer_sink *items = &run->sink->items;
    bool ok = combine_group(run, group, &request) &&
              (((answer.group = group_describe(group, request.choice.group_by)) &&
                items->begin(items->context, &answer) &&
                buckets_give(&run->combined, &request, -1, items, &answer) &&
                run->sink->end(items->context, &answer, ranking->count > 0 ? &value : NULL)) ||
               FAIL_MEMORY(run->iterator.error));
    bucket_set_free(&run->combined);
    json_decref(answer.group);
    if (answer.partial)
        answer_advise(whole, answer.cause.message);
    whole->count += MAX_OF(answer.count, 1);
    whole->size += answer.size + strlen(group->values) + DEVICE_TEXT_SIZE;
    whole->coverage.answered |= answer.coverage.answered;
    whole->coverage.numeric |= answer.coverage.numeric;
    return !ok ? STEP_FAILED : (answer.next[0] ? stop_at(run, name, answer.next) : STEP_ON);
}

static enum step answer_groups(struct run *run) {
    const struct device_choice *choice = &run->request->choice;
    const char *from = run->request->fleet_cursor.device;
    int64_t left = choice->ranking.count > 0 ? choice->ranking.count : INT64_MAX;
    struct device_group *groups = NULL;
    enum step outcome = groups_find(&run->iterator, choice, &groups) &&
                                (choice->ranking.count == 0 || rank_groups(run, &groups))
                            ? STEP_ON
                            : STEP_FAILED;
    for (const struct device_group *group = groups;
         outcome == STEP_ON && group && left-- > 0 && !isnan(group->value);
         group = group->hh.next) {
        char name[24];
        text_format(name, sizeof name, "%016" PRIx64, XXH3_64bits(group->values, group->hh.keylen));
        from = from && strcmp(from, name) != 0 ? from : NULL;
        outcome = from ? STEP_ON : answer_group(run, group, name);
    }
    groups_free(&groups);
    if (outcome != STEP_ON || !from)
        return outcome;
    error_set_as(run->iterator.error, ERROR_BAD_REQUEST,
                 "the groups have changed since this \"cursor\"; start again");
    return STEP_FAILED;
}

/* No device has passed the tags, which may be because one of them is a field. */
static bool check_tags(struct run *run) {
    const char *key;
    json_t *unused;
    json_object_foreach (run->request->choice.tags, key, unused)
        if (!tag_check_is_no_field(&run->iterator, &run->request->choice, key, "\"tags\""))
            return false;
    return true;
}

/* The ranking is made anew for each reply. */
static enum step device_iterator_ranked(struct run *run, device_iterator_step *step) {
    const char *from = run->request->fleet_cursor.device;
    struct buffer best = {0};
    enum step outcome = STEP_FAILED;
    if (ranking_find(&run->iterator, run->request, &best)) {
        struct buffer rest = best;
        for (; from && rest.size > 0 && strcmp(members_of(&rest)->id, from) != 0;
             rest.size -= sizeof(struct device_record))
            rest.data += sizeof(struct device_record);
        if (from && rest.size == 0)
            error_set_as(run->iterator.error, ERROR_BAD_REQUEST,
                         "the ranking has changed since this \"cursor\"; start again, with a "
                         "\"to\" in the past");
        else
            outcome = device_iterator_members(&run->iterator, &rest, step, run);
    }
    buffer_free(&best);
    return outcome;
}

/* One that does not exist and one that is another's look the same. */
static void warn_of_unseen(const struct run *run) {
    if (run->request->choice.group_by && (run->request->has_cursor || run->stopped_at[0]))
        return;
    const char *from =
        run->request->choice.ranking.count > 0 ? NULL : run->request->fleet_cursor.device;
    bool saw_all = run->request->choice.ranking.count > 0 || !run->stopped_at[0];
    const char *id;
    json_t *unused;
    json_object_foreach (run->iterator.unseen, id, unused)
        if ((!from || strcmp(id, from) >= 0) && (saw_all || strcmp(id, run->stopped_at) < 0))
            warnings_add(
                &run->iterator.answer->warnings,
                "%.256s: no device that you may see has this id, or it is not among those chosen",
                id);
}

/* A field that none of them has is explained by the first. */
static void explain_by_first(struct run *run) {
    struct answer *whole = run->iterator.answer;
    struct query_sources sources = run->iterator.sources;
    struct warnings warnings = {0};
    struct view view;
    sources_copy_block(&sources, run->iterator.first);
    view_open(&view, &sources, run->iterator.first);
    explain(&view, run->request, whole->coverage, &warnings);
    view_close(&view);
    block_snapshot_free(&sources.block);
    for (size_t i = 0; i < warnings.count; i++)
        warnings_add(&whole->warnings, "%.100s%s: %s", run->iterator.first,
                     run->iterator.visited > 1 ? ", for one" : "", warnings.lines[i]);
}

static void add_warnings(struct run *run) {
    const struct request *request = run->request;
    struct answer *whole = run->iterator.answer;
    if (request->warning)
        warnings_add(&whole->warnings, "%s", request->warning);
    answer_warn_of_resolution(whole);
    warn_of_unseen(run);
    if (run->iterator.visited == 0 && !request->has_cursor && !request->choice.ids)
        warnings_add(&whole->warnings, "no device that you may see is among those chosen");
    else if (run->iterator.visited > 0 && whole->warnings.count == 0 &&
             explanation_is_due(request, whole))
        explain_by_first(run);
}

static bool admit(const struct query_sources *sources, const struct request *request,
                  struct error *error) {
    if (request->range.kind == BY_FILE || request->asks_for_alerts)
        return FAIL_AS(error, ERROR_BAD_REQUEST, "ask for \"%s\" of one device",
                       request->asks_for_alerts ? "alerts" : "media");
    if (request->has_cursor &&
        (request->fleet_cursor.device != NULL) == device_choice_is_one_list(&request->choice))
        return FAIL_AS(error, ERROR_BAD_REQUEST, BAD_CURSOR);
    if (request->choice.combines && request->range.kind != BY_BUCKET)
        return FAIL_AS(error, ERROR_BAD_REQUEST, BAD_CURSOR);
    return query_is_in_time(sources, error);
}

bool fleet_run(const struct query_sources *sources, const struct request *request,
               const struct fleet_sink *sink, struct answer *answer, struct error *error) {
    const struct device_choice *choice = &request->choice;
    if (!admit(sources, request, error))
        return false;
    struct run run = {.iterator = {.sources = *sources,
                                   .answer = answer,
                                   .error = error,
                                   .unseen = json_copy(choice->ids)},
                      .request = request,
                      .sink = sink,
                      .turn_end = clock_coarse_ms() + TURN_MS,
                      .combining = request,
                      .combined = buckets_for(request, sources->memory)};
    device_iterator_step *step = choice->combines ? combine_device : answer_device;
    answer_reset(answer, query_kind_of(request), 0);
    answer->partial = !sources->link || sources->behind;
    enum step outcome;
    if (choice->group_by)
        outcome = answer_groups(&run);
    else if (choice->ranking.count > 0)
        outcome = device_iterator_ranked(&run, step);
    else
        outcome = device_iterator_chosen(
            &run.iterator, choice, request->fleet_cursor.device ? request->fleet_cursor.device : "",
            step, &run);
    bool ok = outcome != STEP_FAILED && (run.iterator.visited > 0 || check_tags(&run)) &&
              (!device_choice_is_one_list(choice) ||
               (sink->items.begin(sink->items.context, answer) &&
                buckets_give(&run.combined, request, -1, &sink->items, answer)) ||
               FAIL_MEMORY(error));
    if (ok)
        add_warnings(&run);
    bucket_set_free(&run.combined);
    json_decref(run.iterator.unseen);
    return ok;
}
