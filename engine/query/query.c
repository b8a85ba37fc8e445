#include "engine/query/query.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/query/buckets.h"
#include "engine/query/file.h"
#include "engine/query/latest.h"
#include "engine/query/points.h"
#include "schema/decode/decode.h"
#include "schema/values/json_text.h"

/* A ring that outruns this many is about to lose its oldest page in any case. */
enum { TRIES_MAX = 4 };

static const struct {
    const char *code;
    const char *message;
} FAILURES[] = {
    [VIEW_UNKNOWN_DEVICE] = {"unknown_device", "no device has this id"},
    [VIEW_FROZEN] = {"busy", "the device's ring is being resized; ask again shortly"},
    [VIEW_TIMED_OUT] = {"timeout", "the query took too long; ask for less"},
    [VIEW_OUT_OF_MEMORY] = {"internal", "out of memory, or a stored point cannot be read"},
};

static bool write_error(json_t *id, const char *code, const char *message, struct buffer *reply) {
    json_t *json = json_pack("{sOs{ssss}}", "id", id ? id : json_null(), "error", "code", code,
                             "message", message);
    reply->size = 0;
    bool ok = json_text_append(reply, json);
    json_decref(json);
    return ok;
}

static bool write_opening(const struct request *request, const struct view *view,
                          struct buffer *reply) {
    json_t *json = json_pack("{sOsssI}", "id", request->id ? request->id : json_null(), "device",
                             view->device, "end", (json_int_t)view->end);
    bool ok = json_text_append(reply, json);
    json_decref(json);
    /* Leave the object open. */
    reply->size -= ok;
    return ok;
}

static bool write_answer(const struct request *request, struct view *view, struct buffer *reply) {
    bool has_more = false;
    struct range rest;
    bool ok = write_opening(request, view, reply);
    if (request->range.kind == BY_LATEST) {
        ok = ok && latest_write(view, request, reply);
    } else if (request->range.kind == BY_BUCKET) {
        ok = ok && buckets_write(view, request, reply, &has_more, &rest);
    } else {
        struct picks picks;
        points_find(view, request, &picks);
        ok = ok && view->state == VIEW_OPEN && points_write(&picks, request, reply);
        has_more = picks.has_more;
        rest = picks.rest;
        picks_free(&picks);
    }
    if (ok && view->warning) {
        json_t *warnings = json_pack("[s]", view->warning);
        ok = json_text_member(reply, "warnings", warnings);
        json_decref(warnings);
    }
    char cursor[CURSOR_SIZE] = "null";
    rest.version = view->placement.version;
    if (has_more)
        cursor_format(&rest, cursor);
    char ending[CURSOR_SIZE + 64];
    const char *quote = has_more ? "\"" : "";
    text_format(ending, sizeof ending, "%s,\"next\":%s%s%s}",
                view->partial ? ",\"partial\":true" : "", quote, cursor, quote);
    return ok && json_text_raw(reply, ending);
}

static bool is_outdated(const struct request *request, const struct view *view) {
    return view->state == VIEW_OPEN && request->range.version > 0 && view->placement.version > 0 &&
           request->range.version != view->placement.version;
}

static bool answer_request(const struct query_sources *sources, const char *device,
                           const struct request *request, struct buffer *reply,
                           struct error *cause) {
    struct view view = {0};
    bool outdated;
    int tries = 0;
    do {
        view_close(&view);
        view_open(&view, sources, device, points_wanted(request));
        outdated = is_outdated(request, &view);
        reply->size = 0;
        if (view.state == VIEW_OPEN && !outdated && !write_answer(request, &view, reply) &&
            view.state == VIEW_OPEN)
            view.state = VIEW_OUT_OF_MEMORY;
    } while (++tries < TRIES_MAX && view_was_overtaken(&view));
    *cause = view.cause;
    view_close(&view);
    if (outdated)
        return write_error(request->id, "bad_request",
                           "\"cursor\" is of another device, or from before a resize; start again",
                           reply);
    return view.state == VIEW_OPEN ||
           write_error(request->id, FAILURES[view.state].code, FAILURES[view.state].message, reply);
}

static bool answer_with_file(const struct query_sources *sources, const char *device,
                             const struct request *request, struct buffer *reply,
                             struct error *cause) {
    struct file_piece piece = {device, request->file, request->range.low,
                               (size_t)request->range.high};
    bool found = file_find(sources, &piece, cause);
    const char *code = cause->code == ERROR_UNKNOWN_FILE ? "unknown_file" : "internal";
    /* The driver's words name the database's hosts. */
    const char *message = error_is_outage(cause) && sources->waiting_files
                              ? "MongoDB does not answer; ask again later"
                              : cause->message;
    bool ok = found ? file_write(&piece, request, reply)
                    : write_error(request->id, error_is_outage(cause) ? "unavailable" : code,
                                  message, reply);
    buffer_free(&piece.bytes);
    return ok;
}

bool query_answer(const struct query_sources *sources, const char *device, const char *text,
                  size_t size, struct buffer *reply, struct error *cause) {
    struct request request;
    struct error error;
    bool ok;
    reply->size = 0;
    *cause = (struct error){""};
    if (!request_parse(&request, text, size, clock_wall_ms(), &error))
        ok = write_error(request.id, "bad_request", error.message, reply);
    else if (!device_id_check(device, &error))
        ok = write_error(request.id, "unknown_device", error.message, reply);
    else if (clock_steady_ms() > sources->deadline)
        ok = write_error(request.id, "busy",
                         "the request waited too long for its turn; ask again later", reply);
    else if (request.range.kind == BY_FILE)
        ok = answer_with_file(sources, device, &request, reply, cause);
    else
        ok = answer_request(sources, device, &request, reply, cause);
    request_free(&request);
    return ok;
}

bool query_refuse(const char *text, size_t size, struct buffer *reply) {
    json_t *root = size > 0 && size <= REQUEST_SIZE_MAX
                       ? json_loadb(text, size, JSON_DISABLE_EOF_CHECK, NULL)
                       : NULL;
    json_t *id = json_object_get(root, "id");
    bool ok = write_error(json_is_string(id) || json_is_number(id) ? id : NULL, "busy",
                          "too many requests are waiting; ask again later", reply);
    json_decref(root);
    return ok;
}
