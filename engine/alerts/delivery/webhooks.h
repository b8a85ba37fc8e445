/* The thread that calls webhooks. Rules with the same destination share an endpoint, which gets
 * one message at a time with all that waits for it. Endpoints do not wait for each other. */
#pragma once

#include "base/int_map.h"
#include "engine/alerts/alerts.h"

/* Set the first three, and zero the rest. */
struct webhooks {
    struct alerts *alerts;
    const char *console_url; /* these two may be NULL */
    const char *ca_file;

    struct thread thread;
    void *transfers;
    struct endpoint *endpoints;
    size_t calls; /* under way */
    size_t calls_max;
    struct int_map calls_by_server;
    struct log_limit limit;
};

/* On the host's thread, as libcurl's set-up is not safe beside others. */
MUST_USE bool webhooks_open(struct webhooks *webhooks, struct error *error);
MUST_USE bool webhooks_start(struct webhooks *webhooks, struct error *error);
/* A call that is under way is made again after the next start. */
void webhooks_stop(struct webhooks *webhooks);
