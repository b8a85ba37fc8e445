/* Live points as server-sent events: of one device, or of all that the user may see. */
#include "base/clock.h"
#include "bridge/api/live.h"
#include "bridge/http/routes.h"
#include "schema/json_text.h"
#include "schema/row.h"

/* Each review also sends a comment, because only a write shows that a client has gone. */
enum { POLL_MS = 100, REVIEW_MS = 2000 };

struct events {
    struct stream stream;
    struct watcher watcher;
    struct principal principal;
    json_t *visible; /* device: whether a viewer may see it, until the next review */
    int64_t review_at;
    char device[DEVICE_ID_MAX + 1];
};

static struct mongo_link *take_link(struct http *http) {
    return atomic_load(&http->services->database_unreadable) ? NULL : workers_take(&http->workers);
}

static bool may_see(struct events *events, const char *device) {
    json_t *known = json_object_get(events->visible, device);
    if (events->principal.is_admin || known)
        return !json_is_false(known);
    struct mongo_link *link = take_link(events->stream.http);
    bool may = false;
    may = link && principal_may_see(&events->principal, link, device, &may, &(struct error){""}) &&
          may;
    workers_give_back(&events->stream.http->workers, link);
    (void)json_object_set_new(events->visible, device, json_boolean(may));
    return may;
}

static bool review(struct events *events) {
    struct http *http = events->stream.http;
    struct mongo_link *link = take_link(http);
    enum recognition outcome = sessions_recognise(&http->sessions, link, &events->principal);
    workers_give_back(&http->workers, link);
    events->review_at = clock_steady_ms() + REVIEW_MS;
    return outcome == RECOGNISED && json_object_clear(events->visible) == 0 &&
           (!events->watcher.device || may_see(events, events->device)) &&
           json_text_raw(&events->stream.bytes, ":\n\n");
}

static enum flow refill(struct stream *stream) {
    struct events *events = (struct events *)stream;
    if (!event_wait(&stream->http->stopping, POLL_MS) ||
        (clock_steady_ms() >= events->review_at && !review(events)))
        return FLOW_ENDS;
    struct buffer points;
    int64_t missed = feed_take(&stream->http->services->feed, &events->watcher, &points);
    bool ok = true;
    for (size_t at = 0; ok && at < points.size; at += row_size(points.data + at)) {
        const char *device = (const char *)points.data + at;
        at += strlen(device) + 1;
        ok = !may_see(events, device) || (json_text_raw(&stream->bytes, "data: ") &&
                                          live_describe(&stream->bytes, device, points.data + at) &&
                                          json_text_raw(&stream->bytes, "\n\n"));
    }
    buffer_free(&points);
    return ok && (missed == 0 || json_text_raw(&stream->bytes, "event: gap\ndata: {}\n\n"))
               ? FLOW_GOES_ON
               : FLOW_BREAKS;
}

static void close_events(struct stream *stream) {
    struct events *events = (struct events *)stream;
    feed_leave(&stream->http->services->feed, &events->watcher);
    principal_free(&events->principal);
    json_decref(events->visible);
}

enum MHD_Result serve_events(struct exchange *exchange) {
    struct events *events = calloc(1, sizeof *events);
    if (!events)
        return MHD_NO;
    memcpy(events->device, exchange->ids[0], sizeof events->device);
    events->watcher.device = events->device[0] ? events->device : NULL;
    if (!feed_join(&exchange->http->services->feed, &events->watcher)) {
        free(events);
        return reply_error(exchange, 503, "too many live streams are open; try again later");
    }
    events->stream = (struct stream){exchange->http, .refill = refill, .close = close_events};
    events->principal = exchange->principal;
    json_incref(events->principal.gateways);
    events->visible = json_object();
    events->review_at = clock_steady_ms() + REVIEW_MS;
    if (!json_text_raw(&events->stream.bytes, "retry: 2000\n\n"))
        events->stream.flow = FLOW_BREAKS;
    return reply_stream(exchange, 200, &events->stream, MHD_SIZE_UNKNOWN,
                        HEADERS("Content-Type", "text/event-stream", "X-Accel-Buffering", "no"));
}
