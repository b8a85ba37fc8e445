#include "engine/serve/http/server.h"

#include "engine/serve/http/body.h"
#include "engine/serve/http/dispatch.h"

enum { SILENCE_S = 30, ROUND_MS = 500 };

/* Grafana sends a statement in the URL unless it is told otherwise. */
enum { HEADER_MEMORY = 288 * 1024 };

/* As in InfluxDB. A payload is appended in one piece, so it is kept smaller. */
enum { LINES_MAX = 25000000, PAYLOAD_MAX = 1024 * 1024 };

struct launch {
    struct http *http;
    int fd;
};

static struct connection *connection_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void note_connection(void *context, struct MHD_Connection *connection, void **own,
                            enum MHD_ConnectionNotificationCode code) {
    struct http *http = context;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED)
        connections_close(&http->connections, *own);
    else
        *own = connections_open(
            &http->connections,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **own) {
    (void)version;
    struct http *http = context;
    struct exchange *exchange = *own;
    if (!exchange) {
        if (!(*own = exchange = calloc(1, sizeof *exchange)))
            return MHD_NO;
        struct connection *watched = connection_of(connection);
        *exchange = (struct exchange){http, connection, .path = path,
                                      .has_hung_up = watched ? &watched->has_hung_up : NULL};
        return dispatch_admit(exchange, method);
    }
    if (exchange->is_answered)
        return MHD_NO;
    if (*size > 0) {
        body_take(exchange, bytes, *size);
        *size = 0;
        return MHD_YES;
    }
    connections_note(&http->connections, connection_of(connection), false);
    return dispatch_run(exchange);
}

static void end_exchange(void *context, struct MHD_Connection *connection, void **own,
                         enum MHD_RequestTerminationCode code) {
    (void)code;
    struct exchange *exchange = *own;
    connections_note(&((struct http *)context)->connections, connection_of(connection), true);
    if (!exchange)
        return;
    principal_free(&exchange->principal);
    body_free(exchange);
    json_decref(exchange->parameters);
    free(exchange);
    *own = NULL;
}

/* An id may hold a slash, so the path is split first and decoded afterwards. */
static size_t keep_escapes(void *context, struct MHD_Connection *connection, char *text) {
    (void)context, (void)connection;
    return strlen(text);
}

static struct MHD_Daemon *start_daemon(struct http *http, int fd) {
    bool has_tls = http->listener.cert.size > 0;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, http->listener.cert.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, http->listener.key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END}};
    /* Not select, which cannot take the high descriptors of a busy broker. */
    return MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
            (has_tls ? MHD_USE_TLS : 0U),
        0, NULL, NULL, handle, http, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)SILENCE_S,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_MEMORY, MHD_OPTION_NOTIFY_CONNECTION,
        note_connection, http, MHD_OPTION_NOTIFY_COMPLETED, end_exchange, http,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)THREAD_STACK_SIZE, MHD_OPTION_UNESCAPE_CALLBACK,
        keep_escapes, NULL, MHD_OPTION_ARRAY, has_tls ? tls : tls + COUNT_OF(tls) - 1,
        MHD_OPTION_END);
}

/* The library's threads start from this one, and so get its blocked signals and its priority. */
static void *keep(void *argument) {
    struct launch *launch = argument;
    struct http *http = launch->http;
    thread_give_way();
    struct MHD_Daemon *daemon = http->daemon = start_daemon(http, launch->fd);
    event_close(&http->started);
    while (daemon && event_wait(&http->stopping, ROUND_MS))
        connections_inspect(&http->connections);
    if (daemon)
        MHD_stop_daemon(daemon);
    return NULL;
}

static bool launch(struct http *http, struct error *error) {
    const struct listener *listener = &http->listener;
    struct launch launch = {http, listener_bind(listener, error)};
    if (launch.fd < 0 || !thread_start(&http->keeper, "rs-http", keep, &launch, error))
        return false;
    while (event_wait(&http->started, ROUND_MS))
        continue;
    if (!http->daemon)
        return FAIL(error,
                    listener->cert.size > 0
                        ? "http_cert: cannot serve HTTPS; is http_key its key, and unencrypted?"
                        : "http_listen: the HTTP server does not start");
    log_write(http->context.log, LOG_LEVEL_INFO, "serving HTTP at %s", listener->url);
    if (!listener->is_loopback && listener->cert.size == 0)
        log_write(
            http->context.log, LOG_LEVEL_WARNING,
            "HTTP listens beyond loopback without TLS, so passwords and data cross the network "
            "in the clear; set http_cert and http_key");
    return true;
}

bool http_start(const struct http_context *context, const struct options *options,
                struct http **started, struct error *error) {
    struct http *http = calloc(1, sizeof *http);
    if (!http)
        return FAIL_MEMORY(error);
    http->context = *context;
    http->lines_max = (size_t)MIN_OF(LINES_MAX, options->journal_max / 4);
    http->payload_max =
        (size_t)MIN_OF(MIN_OF(PAYLOAD_MAX, options->max_payload), options->journal_max / 4);
    http->auto_register = options->auto_register;
    http->started = http->stopping = EVENT_INIT;
    http->connections.lock = http->sessions.lock = http->census.lock = http->changing_users =
        MUTEX_INIT;
    link_pool_init(&http->link_pool, context->mongo);
    broker_watch_init(&http->broker_watch, context->mongo, journal_id(context->journal),
                      &http->stopping);
    http->sessions.head = context->sources->head;
    bool ok = listener_prepare(&http->listener, options, error);
    if (ok && http->listener.is_wanted && (ok = secrets_init(error))) {
        attempts_init(&http->attempts);
        ok = launch(http, error);
    }
    if (ok && http->daemon)
        *started = http;
    else
        http_stop(http);
    return ok;
}

void http_wind_down(struct http *http) {
    if (!http)
        return;
    event_close(&http->stopping);
    event_close(&http->link_pool.freed);
}

void http_stop(struct http *http) {
    if (!http)
        return;
    http_wind_down(http);
    thread_join(&http->keeper);
    link_pool_close(&http->link_pool);
    broker_watch_close(&http->broker_watch);
    sessions_free(&http->sessions);
    listener_free(&http->listener);
    free(http);
}
