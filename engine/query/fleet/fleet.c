#include "engine/query/fleet/fleet.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/query/buckets.h"
#include "engine/query/explain.h"
#include "engine/query/fleet/ranking.h"
#include "engine/query/reading/sources.h"

/* After this long, a reply ends with a cursor, so that other requests get their turn. */
enum { TURN_MS = 2000, DEVICE_TEXT_SIZE = 64 };

#define BAD_CURSOR "\"cursor\" must be the \"next\" of an earlier reply to this request"

struct run {
    struct device_iterator iterator;
    const struct request *request;
    const struct fleet_sink *sink;
    int64_t turn_end;
    struct bucket_set combined;
    char stopped_at[DEVICE_ID_MAX + 1];
};

static enum step stop_at(struct run *run, const char *device, const char *range) {
    fleet_cursor_format(run->request->now_ms, range, device, run->iterator.answer->next);
    text_format(run->stopped_at, sizeof run->stopped_at, "%s", device);
    return STEP_STOP;
}

static enum step answer_device(void *context, const struct query_sources *sources,
                               const struct device_record *member) {
    struct run *run = context;
    struct answer *whole = run->iterator.answer;
    struct request request = *run->request;
    const struct fleet_cursor *cursor = &request.fleet_cursor;
    if (whole->count > 0 && (whole->count >= request.limit || whole->size >= sources->memory ||
                             clock_coarse_ms() > run->turn_end))
        return stop_at(run, member->id, "");
    request.limit -= whole->count;
    if (cursor->range[0] && strcmp(cursor->device, member->id) == 0 &&
        !request_resume(&request, cursor->range)) {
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
    if (!device_iterator_ask(&run->iterator, sources, member->id, run->request,
                             &(struct answer_sink){.context = run, .bucket = merge_bucket},
                             &answer))
        return STEP_FAILED;
    if (answer.next[0])
        run->combined.cutoff = MIN_OF(run->combined.cutoff, answer.cutoff);
    return STEP_ON;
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
    else if (run->iterator.visited > 0 && !run->stopped_at[0] && whole->warnings.count == 0 &&
             explanation_is_due(request, whole))
        explain_by_first(run);
}

static bool admit(const struct query_sources *sources, const struct request *request,
                  struct error *error) {
    if (request->range.kind == BY_FILE || request->asks_for_alerts)
        return FAIL_AS(error, ERROR_BAD_REQUEST, "ask for \"%s\" of one device",
                       request->asks_for_alerts ? "alerts" : "media");
    if (request->has_cursor && (request->fleet_cursor.device != NULL) == request->choice.combines)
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
                      .combined = buckets_for(request, sources->memory)};
    device_iterator_step *step = choice->combines ? combine_device : answer_device;
    answer_reset(answer, query_kind_of(request), 0);
    answer->partial = !sources->link || sources->behind;
    enum step outcome =
        choice->ranking.count > 0
            ? device_iterator_ranked(&run, step)
            : device_iterator_chosen(
                  &run.iterator, choice,
                  request->fleet_cursor.device ? request->fleet_cursor.device : "", step, &run);
    bool ok = outcome != STEP_FAILED &&
              (!choice->combines ||
               (sink->items.begin(sink->items.context, answer) &&
                buckets_give(&run.combined, request, -1, &sink->items, answer)) ||
               FAIL_MEMORY(error));
    if (ok)
        add_warnings(&run);
    bucket_set_free(&run.combined);
    json_decref(run.iterator.unseen);
    return ok;
}
