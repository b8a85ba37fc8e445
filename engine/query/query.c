#include "engine/query/query.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/query/buckets.h"
#include "engine/query/file.h"
#include "engine/query/latest.h"
#include "engine/query/points.h"
#include "schema/decode/decode.h"

/* A ring that outruns this many is about to lose its oldest page in any case. */
enum { TRIES_MAX = 4 };

static const struct {
    enum error_code code;
    const char *message;
} FAILURES[] = {
    [VIEW_UNKNOWN_DEVICE] = {ERROR_UNKNOWN_DEVICE, "no device has this id"},
    [VIEW_FROZEN] = {ERROR_BUSY, "the device's ring is being resized; ask again shortly"},
    [VIEW_TIMED_OUT] = {ERROR_TIMEOUT, "the query took too long; ask for less"},
    [VIEW_OUT_OF_MEMORY] = {ERROR_MEMORY, "out of memory, or a stored point cannot be read"},
};

static enum answer_kind kind_of(const struct request *request) {
    if (request->range.kind == BY_LATEST)
        return ANSWER_LATEST;
    return request->range.kind == BY_BUCKET ? ANSWER_BUCKETS : ANSWER_POINTS;
}

static bool give(struct view *view, const struct request *request, const struct answer_sink *sink,
                 struct answer *answer) {
    *answer = (struct answer){kind_of(request), view->end, -1};
    if (!sink->begin(sink->context, answer))
        return false;
    if (answer->kind == ANSWER_LATEST)
        return latest_give(view, request, sink);
    return (answer->kind == ANSWER_BUCKETS ? buckets_give : points_give)(view, request, sink,
                                                                         answer);
}

static bool is_outdated(const struct request *request, const struct view *view) {
    return view->state == VIEW_OPEN && request->range.version > 0 && view->placement.version > 0 &&
           request->range.version != view->placement.version;
}

static bool admit(const struct query_sources *sources, const char *device, struct error *error) {
    if (!device_id_check(device, error)) {
        error->code = ERROR_UNKNOWN_DEVICE;
        return false;
    }
    return clock_steady_ms() <= sources->deadline ||
           FAIL_AS(error, ERROR_BUSY, "the request waited too long for its turn; ask again later");
}

bool query_run(const struct query_sources *sources, const char *device,
               const struct request *request, const struct answer_sink *sink, struct answer *answer,
               struct error *error) {
    if (!admit(sources, device, error))
        return false;
    struct view view = {0};
    bool outdated;
    int tries = 0;
    do {
        view_close(&view);
        view_open(&view, sources, device, points_wanted(request));
        outdated = is_outdated(request, &view);
        if (view.state == VIEW_OPEN && !outdated && !give(&view, request, sink, answer) &&
            view.state == VIEW_OPEN)
            view.state = VIEW_OUT_OF_MEMORY;
    } while (++tries < TRIES_MAX && view_was_overtaken(&view));
    answer->partial = view.partial;
    answer->cause = view.cause;
    text_format(answer->warning, sizeof answer->warning, "%s", view.warning ? view.warning : "");
    view_close(&view);
    if (outdated)
        return FAIL_AS(error, ERROR_BAD_REQUEST,
                       "\"cursor\" is of another device, or from before a resize; start again");
    return view.state == VIEW_OPEN ||
           FAIL_AS(error, FAILURES[view.state].code, "%s", FAILURES[view.state].message);
}

bool query_file(const struct query_sources *sources, const char *device,
                const struct request *request, struct file_piece *piece, struct error *error) {
    *piece =
        (struct file_piece){device, request->file, request->range.low, (size_t)request->range.high};
    return admit(sources, device, error) && file_find(sources, piece, error);
}
