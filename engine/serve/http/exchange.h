/* One request, and the ways of answering it. Each answer gives what the library wants returned. */
#pragma once

#include "engine/serve/http/state.h"

#include <microhttpd.h>

#define SESSION_COOKIE "ringstore_session"

struct exchange {
    struct http *http;
    struct MHD_Connection *connection;
    const struct route_entry *route;
    const char *path;
    bool speaks_influx;             /* in its credentials, parameters and errors */
    char ids[2][DEVICE_ID_MAX + 1]; /* what the route's stars stand for */
    enum record_kind kind;
    struct principal principal;
    struct buffer body;
    size_t body_charge; /* what it counts for among all bodies */
    enum body_fault { BODY_WHOLE, BODY_TOO_LARGE, BODY_WITHOUT_ROOM, BODY_DAMAGED } body_fault;
    bool is_answered;
    json_t *parameters; /* name: text */
    json_t *json;       /* the body, for a route that takes one */
    struct mongo_link *link;
    const _Atomic bool *has_hung_up; /* its client; may be NULL */
};

/* These give NULL for what the request does not have. */
const char *exchange_header(const struct exchange *exchange, const char *name);
const char *exchange_parameter(const struct exchange *exchange, const char *name);
/* Whether the parameter is "true". */
bool exchange_says(const struct exchange *exchange, const char *name);

/* Any value of dry_run but "false" and "0" counts, so that in doubt nothing is changed. */
bool exchange_is_dry_run(const struct exchange *exchange);

/* What a query needs that arrives now, under the principal's rights. See sources_gather. */
void http_gather(struct http *http, struct mongo_link *link, const struct principal *principal,
                 const char *device, struct query_sources *sources);

/* The same for this request, which then also ends when its client goes. */
void exchange_gather(struct exchange *exchange, const char *device, struct query_sources *sources);

/* A header's name and value; lists of them end with NULL. */
#define HEADERS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Takes `response` over, and adds `headers` and what every answer has. Both may be NULL. */
enum MHD_Result reply_send(struct exchange *exchange, unsigned status,
                           struct MHD_Response *response, const char *const *headers);

/* These take their content over. */
enum MHD_Result reply_bytes(struct exchange *exchange, unsigned status, struct buffer *bytes,
                            const char *const *headers);
enum MHD_Result reply_json(struct exchange *exchange, unsigned status, json_t *json,
                           const char *const *headers);

enum MHD_Result reply_done(struct exchange *exchange, const char *const *headers);

/* {"error": {"code", "message"}}, with the usual code for the status. */
enum MHD_Result reply_error(struct exchange *exchange, unsigned status, const char *message);
unsigned status_of(const struct error *error);
json_t *error_describe(unsigned status, const char *message);

/* The driver's words name the database's hosts, so only an admin gets them. */
enum MHD_Result reply_unavailable(struct exchange *exchange, const struct error *cause);
enum MHD_Result reply_refusal(struct exchange *exchange, enum registry_outcome outcome,
                              const struct error *error);

enum flow { FLOW_GOES_ON, FLOW_ENDS, FLOW_BREAKS };

/* The first member of a stream's state, which is freed with `close`. */
struct stream {
    struct http *http;
    struct buffer bytes;
    size_t sent;
    enum flow flow;
    /* Appends to the empty `bytes`, and may wait for something to say. */
    enum flow (*refill)(struct stream *stream);
    void (*close)(struct stream *stream);
};

/* It starts with the bytes that the stream has. `size` may be MHD_SIZE_UNKNOWN. */
enum MHD_Result reply_stream(struct exchange *exchange, unsigned status, struct stream *stream,
                             uint64_t size, const char *const *headers);
void stream_close(void *stream);
