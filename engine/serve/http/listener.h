/* The options of the HTTP server, checked and made ready for use. */
#pragma once

#include "base/buffer.h"
#include "engine/config/options.h"

#include <sys/socket.h>

struct listener {
    bool is_wanted;
    bool is_loopback;
    struct sockaddr_storage address;
    socklen_t address_size;
    struct buffer cert; /* empty without TLS */
    struct buffer key;
    char url[128];
    char policy[640]; /* the console's Content-Security-Policy */
};

/* Fills a zeroed listener, and touches no network. Call listener_free in any case. */
MUST_USE bool listener_prepare(struct listener *listener, const struct options *options,
                               struct error *error);

/* The listening socket, or -1. */
MUST_USE int listener_bind(const struct listener *listener, struct error *error);
void listener_free(struct listener *listener);
