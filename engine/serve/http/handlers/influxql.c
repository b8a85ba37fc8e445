/* The two routes that a client of InfluxDB 1 needs to read. */
#include "engine/serve/influxql/influxql.h"
#include "base/clock.h"
#include "base/text.h"
#include "engine/serve/http/routes.h"

#include <stdlib.h>

static const char *const PARAMETERS[] = {"q", "db", "rp", "epoch", "params", NULL};

/* Larger replies count against a limit for as long as their clients have not read them. */
enum { SMALL_REPLY = 256 * 1024 };

struct unread {
    struct stream stream;
    size_t size;
};

enum MHD_Result serve_ping(struct exchange *exchange) {
    return reply_done(exchange, HEADERS(VERSION_HEADER));
}

static bool take_pair(json_t *parameters, char *pair) {
    for (char *at = pair; (at = strchr(at, '+'));)
        *at = ' ';
    char *name = strsep(&pair, "=");
    return !pair || (url_decode(name) && url_decode(pair) &&
                     (text_find_word(PARAMETERS, name) < 0 ||
                      json_object_set_new(parameters, name, json_string(pair)) == 0));
}

/* Its parameters replace those of the URL. */
static bool read_form(struct exchange *exchange, struct error *error) {
    const char *type = exchange_header(exchange, "Content-Type");
    if (exchange->body.size == 0)
        return true;
    if (!type || !strcasestr(type, MHD_HTTP_POST_ENCODING_FORM_URLENCODED))
        return FAIL(error, "a body is only supported as " MHD_HTTP_POST_ENCODING_FORM_URLENCODED);
    bool ok = !memchr(exchange->body.data, '\0', exchange->body.size) &&
              buffer_append(&exchange->body, "", 1);
    for (char *rest = (char *)exchange->body.data; ok && rest;)
        ok = take_pair(exchange->parameters, strsep(&rest, "&"));
    return ok || FAIL(error, "a parameter is not UTF-8");
}

static void forget_unread(struct stream *stream) {
    atomic_fetch_sub(&stream->http->unread_size, ((struct unread *)stream)->size);
}

/* Takes the reply over. */
static enum MHD_Result send_reply(struct exchange *exchange, struct buffer *reply, size_t most) {
    struct http *http = exchange->http;
    size_t size = reply->size;
    if (size <= SMALL_REPLY)
        return reply_bytes(exchange, MHD_HTTP_OK, reply, HEADERS(VERSION_HEADER));
    struct unread *unread = malloc(sizeof *unread);
    if (!unread) {
        buffer_free(reply);
        return MHD_NO;
    }
    *unread = (struct unread){{http, *reply, .flow = FLOW_ENDS, .close = forget_unread}, size};
    if (atomic_fetch_add(&http->unread_size, size) + size <= most)
        return reply_stream(exchange, MHD_HTTP_OK, &unread->stream, size,
                            HEADERS("Content-Type", "application/json", VERSION_HEADER));
    stream_close(unread);
    return reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                       "too many large replies wait to be read; try again later");
}

enum MHD_Result serve_influxql(struct exchange *exchange) {
    const struct http_context *context = &exchange->http->context;
    const char *accepted = exchange_header(exchange, "Accept");
    struct query_sources sources;
    struct buffer reply = {0};
    struct error error;
    if (accepted && strcasestr(accepted, "/csv") && !strcasestr(accepted, "json"))
        return reply_error(exchange, MHD_HTTP_BAD_REQUEST, "replies as CSV are not supported");
    if (!read_form(exchange, &error))
        return reply_error(exchange, MHD_HTTP_BAD_REQUEST, error.message);
    exchange_gather(exchange, NULL, &sources);
    size_t share = context->sources->memory->statements;
    /* Clients that do not read their replies must leave room for small statements. */
    size_t unread = MIN_OF(atomic_load(&exchange->http->unread_size), share - share / 4);
    struct influxql_request request = {exchange->parameters, mongo_database_name(context->mongo),
                                       clock_wall_ms(), share - unread};
    if (influxql_answer(&sources, &request, &reply, &error))
        return send_reply(exchange, &reply, share);
    buffer_free(&reply);
    return reply_error(exchange, status_of(&error), error.message);
}
