/* The thread that calls webhooks. Rules with the same URL and headers share an endpoint, which gets
 * one message at a time with all that waits for it. Endpoints do not wait for each other. */
#pragma once

#include "engine/alerts/alerts.h"

/* Set the first, and zero the rest. */
struct webhooks {
    struct alerts *alerts;

    struct thread thread;
    void *transfers;
    struct endpoint *endpoints;
    size_t calls; /* under way */
    struct log_limit limit;
};

/* On the host's thread, as libcurl's set-up is not safe beside others. */
MUST_USE bool webhooks_open(struct webhooks *webhooks, struct error *error);
MUST_USE bool webhooks_start(struct webhooks *webhooks, struct error *error);
/* A call that is under way is made again after the next start. */
void webhooks_stop(struct webhooks *webhooks);
