/* The request that carries a message to a webhook or a mail server. */
#pragma once

#include <curl/curl.h>

#include "engine/alerts/delivery/message.h"

enum { CALL_TIMEOUT_MS = 10000, CALL_ANSWER_SIZE = 200 };

/* All zeros is empty. It must not move once it is open. */
struct hook_call {
    struct alert_message message;
    CURL *request;
    struct curl_slist *headers;
    struct curl_slist *recipients;
    curl_mime *mail;
    char answer[CALL_ANSWER_SIZE]; /* its start */
};

/* Before any thread makes a call. */
MUST_USE bool call_set_up(struct error *error);

/* Finishes its message, and makes the request. `ca_file` may be NULL. False when out of memory. */
MUST_USE bool call_open(struct hook_call *call, const struct destination *destination,
                        const char *ca_file);

enum call_outcome {
    CALL_TAKEN,
    CALL_FAILED,     /* for now */
    CALL_REFUSED,    /* for what it holds, which may be too much */
    CALL_TO_NOWHERE, /* the receiver does not know the URL */
};

struct call_result {
    enum call_outcome outcome;
    int64_t retry_after_ms;
    struct error cause;
    struct error account; /* the cause and the receiver's words, which may quote the URL */
};

/* For a request that has ended with this code. */
void call_judge(struct hook_call *call, CURLcode code, struct call_result *result);

void call_free(struct hook_call *call);
