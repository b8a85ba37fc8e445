#include "engine/serve/http/exchange.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/values/json_text.h"

enum { STREAM_BLOCK = 64 * 1024 };

/* Unless an answer gives its own. Nothing but the console may run as a page. */
static const char *const USUAL_HEADERS[] = {"Content-Security-Policy",
                                            "default-src 'none'; sandbox; frame-ancestors 'none'",
                                            "X-Content-Type-Options",
                                            "nosniff",
                                            "Cross-Origin-Resource-Policy",
                                            "same-origin",
                                            "Referrer-Policy",
                                            "strict-origin",
                                            "Cache-Control",
                                            "no-store",
                                            NULL};

const char *exchange_header(const struct exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_parameter(const struct exchange *exchange, const char *name) {
    return json_string_value(json_object_get(exchange->parameters, name));
}

static bool add_headers(struct MHD_Response *response, const char *const *headers) {
    for (; headers && headers[0] && headers[1]; headers += 2)
        if (!MHD_get_response_header(response, headers[0]) &&
            MHD_add_response_header(response, headers[0], headers[1]) != MHD_YES)
            return false;
    return true;
}

enum MHD_Result reply_send(struct exchange *exchange, unsigned status,
                           struct MHD_Response *response, const char *const *headers) {
    exchange->is_answered = true;
    if (!response)
        return MHD_NO;
    enum MHD_Result result = add_headers(response, headers) && add_headers(response, USUAL_HEADERS)
                                 ? MHD_queue_response(exchange->connection, status, response)
                                 : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

enum MHD_Result reply_bytes(struct exchange *exchange, unsigned status, struct buffer *bytes,
                            const char *const *headers) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(bytes->size, bytes->data, MHD_RESPMEM_MUST_FREE);
    if (!response)
        buffer_free(bytes);
    *bytes = (struct buffer){0};
    if (response && !add_headers(response, headers)) {
        MHD_destroy_response(response);
        return MHD_NO;
    }
    return reply_send(exchange, status, response, HEADERS("Content-Type", "application/json"));
}

enum MHD_Result reply_json(struct exchange *exchange, unsigned status, json_t *json,
                           const char *const *headers) {
    struct buffer text = {0};
    bool ok = json_text_append(&text, json) && json_text_raw(&text, "\n");
    json_decref(json);
    if (ok)
        return reply_bytes(exchange, status, &text, headers);
    buffer_free(&text);
    return MHD_NO;
}

enum MHD_Result reply_done(struct exchange *exchange, const char *const *headers) {
    return reply_send(exchange, MHD_HTTP_NO_CONTENT,
                      MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT), headers);
}

bool exchange_says(const struct exchange *exchange, const char *name) {
    const char *value = exchange_parameter(exchange, name);
    return value && strcmp(value, "true") == 0;
}

bool exchange_is_dry_run(const struct exchange *exchange) {
    const char *value = exchange_parameter(exchange, "dry_run");
    return value && text_find_word((const char *const[]){"false", "0", NULL}, value) < 0;
}

unsigned status_of(const struct error *error) {
    if (error_is_outage(error) || error->code == ERROR_BUSY || error->code == ERROR_TIMEOUT)
        return 503;
    if (error->code == ERROR_UNKNOWN_DEVICE || error->code == ERROR_UNKNOWN_FILE)
        return 404;
    if (error->code == ERROR_STALE)
        return 410;
    return error->code == ERROR_BAD_REQUEST ? 400 : 500;
}

json_t *error_describe(unsigned status, const char *message) {
    static const struct {
        unsigned status;
        const char *code;
    } CODES[] = {{400, "bad_request"}, {401, "unauthorized"},      {403, "forbidden"},
                 {404, "not_found"},   {405, "bad_method"},        {409, "conflict"},
                 {410, "stale"},       {413, "too_large"},         {415, "bad_request"},
                 {416, "bad_range"},   {429, "too_many_attempts"}, {501, "needs_replica_set"},
                 {503, "unavailable"}};
    const char *code = "internal";
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        code = CODES[i].status == status ? CODES[i].code : code;
    json_t *text = json_string(message);
    return json_pack("{s{ssso}}", "error", "code", code, "message",
                     text ? text : json_string(code));
}

enum MHD_Result reply_error(struct exchange *exchange, unsigned status, const char *message) {
    const char *const *headers = status == MHD_HTTP_UNAUTHORIZED
                                     ? HEADERS("WWW-Authenticate", "Bearer")
                                     : HEADERS("Retry-After", "5");
    return reply_json(
        exchange, status,
        exchange->speaks_influx ? json_pack("{ss}", "error", message)
                                : error_describe(status, message),
        status == MHD_HTTP_UNAUTHORIZED || status == MHD_HTTP_SERVICE_UNAVAILABLE ? headers : NULL);
}

enum MHD_Result reply_unavailable(struct exchange *exchange, const struct error *cause) {
    struct error error = {"MongoDB does not answer; try again later"};
    if (cause && exchange->principal.is_admin)
        error_set(&error, "MongoDB: %s", cause->message);
    return reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, error.message);
}

enum MHD_Result reply_refusal(struct exchange *exchange, enum registry_outcome outcome,
                              const struct error *error) {
    static const unsigned STATUSES[] = {[REGISTRY_INVALID] = 400,
                                        [REGISTRY_MISSING] = 404,
                                        [REGISTRY_CONFLICT] = 409,
                                        [REGISTRY_NO_TRANSACTIONS] = 501};
    if (outcome == REGISTRY_INVALID && error->code == ERROR_UNCONFIRMED) {
        struct error advice;
        error_set(&advice, "%s; add confirm=true", error->message);
        return reply_error(exchange, MHD_HTTP_BAD_REQUEST, advice.message);
    }
    return outcome == REGISTRY_UNREACHABLE
               ? reply_unavailable(exchange, error)
               : reply_error(exchange, STATUSES[outcome], error->message);
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t size) {
    (void)position;
    struct stream *stream = context;
    while (stream->sent == stream->bytes.size) {
        if (stream->flow != FLOW_GOES_ON)
            return stream->flow == FLOW_ENDS ? MHD_CONTENT_READER_END_OF_STREAM
                                             : MHD_CONTENT_READER_END_WITH_ERROR;
        stream->sent = stream->bytes.size = 0;
        stream->flow =
            event_wait(&stream->http->stopping, 0) ? stream->refill(stream) : FLOW_BREAKS;
    }
    size = MIN_OF(size, stream->bytes.size - stream->sent);
    memcpy(out, stream->bytes.data + stream->sent, size);
    stream->sent += size;
    return (ssize_t)size;
}

void stream_close(void *context) {
    struct stream *stream = context;
    if (stream->close)
        stream->close(stream);
    buffer_free(&stream->bytes);
    free(stream);
}

enum MHD_Result reply_stream(struct exchange *exchange, unsigned status, struct stream *stream,
                             uint64_t size, const char *const *headers) {
    struct MHD_Response *response =
        MHD_create_response_from_callback(size, STREAM_BLOCK, read_stream, stream, stream_close);
    if (!response)
        stream_close(stream);
    return reply_send(exchange, status, response, headers);
}

void http_gather(struct http *http, struct mongo_link *link, const struct principal *principal,
                 const char *device, struct query_sources *sources) {
    sources_gather(http->context.sources, link, device, journal_tail(http->context.journal),
                   clock_steady_ms(), sources);
    sources->viewer = principal_search(principal, RECORD_DEVICE, NULL).owner;
    sources->gateways = principal->gateways;
}

void exchange_gather(struct exchange *exchange, const char *device, struct query_sources *sources) {
    http_gather(exchange->http, exchange->link, &exchange->principal, device, sources);
    sources->deadline.has_hung_up = exchange->has_hung_up;
}
