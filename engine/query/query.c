#include "engine/query/query.h"

#include "base/clock.h"
#include "engine/memory/topics.h"
#include "engine/query/buckets.h"
#include "engine/query/changed.h"
#include "engine/query/explain.h"
#include "engine/query/file.h"
#include "engine/query/latest.h"
#include "engine/query/points.h"
#include "engine/query/reading/sources.h"
#include "engine/query/tracks/episodes.h"
#include "schema/decode/decode.h"
#include "schema/time/timestamp.h"
#include <inttypes.h>

enum { TRIES_MAX = 4 };

#define OVERTAKEN                                                                                  \
    "the ring turns so fast that some of its oldest points may be missing; give a later "          \
    "\"from\", or make the ring larger"

static const struct {
    enum error_code code;
    const char *message;
} FAILURES[] = {
    [VIEW_UNKNOWN_DEVICE] = {ERROR_UNKNOWN_DEVICE, "no device has this id"},
    [VIEW_FROZEN] = {ERROR_BUSY, "the device's ring is being resized; ask again shortly"},
    [VIEW_TIMED_OUT] = {ERROR_TIMEOUT, "the query took too long; ask for less"},
    [VIEW_OUT_OF_MEMORY] = {ERROR_MEMORY, "out of memory, or a stored point cannot be read"},
    [VIEW_MISSED] = {ERROR_BUSY, "its pages have yet to be read"},
};

enum answer_kind query_kind_of(const struct request *request) {
    if (request->range.kind == BY_LATEST)
        return ANSWER_LATEST;
    if (request->range.kind == BY_TRIP || request->range.kind == BY_VISIT)
        return request->range.kind == BY_TRIP ? ANSWER_TRIPS : ANSWER_VISITS;
    return request->range.kind == BY_BUCKET ? ANSWER_BUCKETS : ANSWER_POINTS;
}

static bool is_after(const struct request *request) {
    return request->range.kind == BY_SEQ_RISING && request->range.low > 0 && !request->has_cursor;
}

static bool give(struct view *view, const struct request *request, bool may_retry,
                 const struct answer_sink *sink, struct answer *answer) {
    answer_reset(answer, query_kind_of(request), view->end);
    answer->device = view->device;
    answer->ring = view->location.renumbered > 0 ? view->location.version : 0;
    if (is_after(request) && request->range.low < view->oldest)
        warnings_add(&answer->warnings, "the ring has overwritten the points before seq %" PRId64,
                     view->oldest);
    if (!(request->measures.set & STATS_ORDERED))
        view->asked_from = MIN_OF(request->range.low, request->range.first_low);
    if (sink->begin && !sink->begin(sink->context, answer))
        return false;
    if (answer->kind == ANSWER_LATEST)
        return latest_give(view, request, sink, answer);
    if (answer->kind > ANSWER_LATEST) {
        if (request->range.low > -UNBOUNDED && !request->has_cursor)
            points_check_reach(view, request, answer);
        return episodes_give(view, request, sink, answer);
    }
    if (request->is_streamed)
        return points_stream(view, request, sink, answer);
    if (request->range.kind == BY_TIME && request->range.low > 0 && !request->has_cursor)
        points_check_reach(view, request, answer);
    if (answer->kind == ANSWER_POINTS)
        return (request->only_changes && request->range.kind == BY_TIME
                    ? changed_give
                    : points_give)(view, request, sink, answer);
    struct bucket_set set = buckets_for(request, view->sources->memory);
    buckets_gather(view, request, may_retry, &set, answer);
    bool ok = view->state != VIEW_OPEN || (may_retry && view_was_overtaken(view)) ||
              buckets_give(&set, request, view->location.version, sink, answer);
    bucket_set_free(&set);
    return ok;
}

static bool is_outdated(const struct request *request, const struct view *view) {
    if (view->state == VIEW_OPEN && is_after(request))
        return request->ring > 0 ? request->ring != view->location.version
                                 : request->range.low <= view->location.renumbered;
    return view->state == VIEW_OPEN && request->range.version > 0 && view->location.version > 0 &&
           request->range.version != view->location.version;
}

bool query_is_in_time(const struct query_sources *sources, struct error *error) {
    return !deadline_has_passed(sources->deadline) ||
           FAIL_AS(error, ERROR_BUSY, "the request waited too long for its turn; ask again later");
}

static bool admit(const struct query_sources *sources, const char *device, struct error *error) {
    if (!device_id_check(device, error)) {
        error->code = ERROR_UNKNOWN_DEVICE;
        return false;
    }
    return query_is_in_time(sources, error);
}

static void advise_of_history(struct answer *answer) {
    char time[TIMESTAMP_TEXT_SIZE];
    struct error advice;
    timestamp_format(answer->kept_from, time);
    error_set(&advice,
              "the range begins before what the device has kept, so totals are too low; it has "
              "everything from %s on",
              time);
    answer_advise(answer, advice.message);
}

static bool run(const struct query_sources *sources, const char *device,
                const struct request *request, bool explains, const struct answer_sink *sink,
                struct answer *answer, struct error *error) {
    struct query_sources distrusted;
    struct view view;
    bool outdated;
    bool overtaken;
    int tries = 0;

    answer_reset(answer, query_kind_of(request), 0);
    do {
        if (tries++ > 0) {
            view_close(&view);
            distrusted = *sources;
            sources_distrust_cache(&distrusted);
        }
        view_open(&view, tries == 1 ? sources : &distrusted, device);
        outdated = is_outdated(request, &view);
        if (view.state == VIEW_OPEN && !outdated &&
            !give(&view, request, tries < TRIES_MAX, sink, answer) && view.state == VIEW_OPEN)
            view.state = VIEW_OUT_OF_MEMORY;
        overtaken = view_was_overtaken(&view);
    } while (overtaken && tries < TRIES_MAX && !sources->misses);
    if (overtaken)
        view_advise(&view, OVERTAKEN);
    if (view.partial) {
        answer->partial = true;
        answer->is_advised = view.advice != NULL;
        answer->cause = view.cause;
    }
    if (view.advice)
        warnings_add(&answer->warnings, "%s", view.advice);
    if (explains && view.state == VIEW_OPEN && !outdated && explanation_is_due(request, answer))
        explain(&view, request, answer->coverage, &answer->warnings);
    if (answer->lacks_history)
        advise_of_history(answer);
    view_close(&view);
    if (outdated && is_after(request))
        return FAIL_AS(error, ERROR_STALE,
                       "its points have been numbered anew, and \"after\" may be of the old "
                       "numbers; start again, and give the reply's \"ring\" with it from then on");
    if (outdated)
        return FAIL_AS(error, ERROR_BAD_REQUEST,
                       "\"cursor\" is of another device, or from before a resize; start again");
    return view.state == VIEW_OPEN ||
           FAIL_AS(error, FAILURES[view.state].code, "%s", FAILURES[view.state].message);
}

bool query_run(const struct query_sources *sources, const char *device,
               const struct request *request, const struct answer_sink *sink, struct answer *answer,
               struct error *error) {
    if (request->choice.key || request->fleet_cursor.device)
        return FAIL_AS(error, ERROR_BAD_REQUEST,
                       "\"%s\" is for many devices; ask on " TOPIC_FLEET_GET
                       "<name>, or at /api/v1/points",
                       request->choice.key ? request->choice.key : "cursor");
    if (!admit(sources, device, error) || !run(sources, device, request, true, sink, answer, error))
        return false;
    answer_warn_of_resolution(answer);
    if (request->warning)
        warnings_add(&answer->warnings, "%s", request->warning);
    return true;
}

bool query_member(const struct query_sources *sources, const char *device,
                  const struct request *request, const struct answer_sink *sink,
                  struct answer *answer, struct error *error) {

    return run(sources, device, request, false, sink, answer, error);
}

bool query_file(const struct query_sources *sources, const char *device,
                const struct request *request, struct file_piece *piece, struct error *error) {
    *piece =
        (struct file_piece){device, request->file, request->range.low, (size_t)request->range.high};
    return admit(sources, device, error) && file_find(sources, piece, error);
}
