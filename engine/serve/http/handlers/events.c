/* Live points as server-sent events: of one device, or of all that the user may see. */
#include "base/clock.h"
#include "engine/memory/live.h"
#include "engine/serve/http/routes.h"
#include "schema/values/json_text.h"
#include "schema/values/row.h"

/* Each review also sends a comment, because only a write shows that a client has gone. */
enum { POLL_MS = 250, REVIEW_MS = 2000 };

struct events {
    struct stream stream;
    struct watcher watcher;
    struct principal principal;
    bool has_joined;
    int64_t review_at;
    char device[DEVICE_ID_MAX + 1];
};

/* False if a viewer's devices cannot be looked up; the choice then stays as it was. */
static bool choose_devices(struct events *events, struct mongo_link *link) {
    const char *device = events->device[0] ? events->device : NULL;
    json_t *devices = NULL;
    if (!events->principal.is_admin)
        devices =
            link ? principal_devices(&events->principal, link, device, &(struct error){""}) : NULL;
    else if (device)
        devices = json_pack("{sb}", device, true);
    bool chosen = devices || (events->principal.is_admin && !device);
    if (chosen)
        feed_choose(events->stream.http->context.feed, &events->watcher, devices,
                    events->principal.is_admin ? 0 : id_hash(events->principal.user));
    return chosen;
}

static bool review(struct events *events) {
    struct http *http = events->stream.http;
    struct mongo_link *link =
        atomic_load(&http->context.health->is_unreadable) ? NULL : link_pool_take(&http->link_pool);
    bool goes_on = sessions_recognise(&http->sessions, link, &events->principal) == RECOGNISED &&
                   (choose_devices(events, link) || events->watcher.devices);
    link_pool_give_back(&http->link_pool, link);
    events->review_at = clock_steady_ms() + REVIEW_MS;
    return goes_on && (!events->device[0] || json_object_size(events->watcher.devices) > 0) &&
           json_text_raw(&events->stream.bytes, ":\n\n");
}

static enum flow refill(struct stream *stream) {
    struct events *events = (struct events *)stream;
    if (!event_wait(&stream->http->stopping, POLL_MS) ||
        (clock_steady_ms() >= events->review_at && !review(events)))
        return FLOW_ENDS;
    struct buffer points;
    int64_t missed = feed_take(stream->http->context.feed, &events->watcher, &points);
    bool ok = true;
    for (size_t at = 0; ok && at < points.size; at += row_size(points.data + at)) {
        const char *device = (const char *)points.data + at;
        at += strlen(device) + 1;
        ok = json_text_raw(&stream->bytes, "data: ") &&
             live_describe(&stream->bytes, device, points.data + at) &&
             json_text_raw(&stream->bytes, "\n\n");
    }
    buffer_free(&points);
    return ok && (missed == 0 || json_text_raw(&stream->bytes, "event: gap\ndata: {}\n\n"))
               ? FLOW_GOES_ON
               : FLOW_BREAKS;
}

static void close_events(struct stream *stream) {
    struct events *events = (struct events *)stream;
    if (events->has_joined)
        feed_leave(stream->http->context.feed, &events->watcher);
    principal_free(&events->principal);
    json_decref(events->watcher.devices);
}

enum MHD_Result serve_events(struct exchange *exchange) {
    struct events *events = calloc(1, sizeof *events);
    if (!events)
        return MHD_NO;
    memcpy(events->device, exchange->ids[0], sizeof events->device);
    events->stream = (struct stream){exchange->http, .refill = refill, .close = close_events};
    events->principal = exchange->principal;
    json_incref(events->principal.gateways);
    bool chosen = choose_devices(events, exchange->link);
    events->has_joined = chosen && feed_join(exchange->http->context.feed, &events->watcher);
    if (!events->has_joined) {
        stream_close(events);
        return chosen
                   ? reply_error(exchange, 503, "too many live streams are open; try again later")
                   : reply_unavailable(exchange, NULL);
    }
    events->review_at = clock_steady_ms() + REVIEW_MS;
    if (!json_text_raw(&events->stream.bytes, "retry: 2000\n\n"))
        events->stream.flow = FLOW_BREAKS;
    return reply_stream(exchange, 200, &events->stream, MHD_SIZE_UNKNOWN,
                        HEADERS("Content-Type", "text/event-stream", "X-Accel-Buffering", "no"));
}
