/* What the requests of one server share.
 *
 * Threads: the server owns it, and each connection's thread may call any of its parts. */
#pragma once

#include "engine/serve/http/attempts.h"
#include "engine/serve/http/broker_watch.h"
#include "engine/serve/http/connections.h"
#include "engine/serve/http/context.h"
#include "engine/serve/http/link_pool.h"
#include "engine/serve/http/listener.h"
#include "engine/serve/http/sessions.h"

/* Counting a large fleet takes a moment, so an admin's count is kept for a while. */
struct census {
    pthread_mutex_t lock;
    int64_t due;
    int64_t on;
    int64_t off;
};

struct http {
    struct http_context context;
    struct listener listener;
    struct MHD_Daemon *daemon;
    struct thread keeper;
    struct event started;
    struct event stopping;
    struct connections connections;
    struct link_pool link_pool;
    struct sessions sessions;
    struct attempts attempts;
    struct log_limit login_limit;
    struct census census;
    struct broker_watch broker_watch;
    pthread_mutex_t changing_users;
    size_t payload_max;
    size_t lines_max; /* of one request to /write, in bytes */
    bool auto_register;
    _Atomic size_t body_size;   /* of all the large bodies that are in memory */
    _Atomic size_t unread_size; /* of large replies to InfluxQL */
};
