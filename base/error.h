/* A failure described for a person. Functions that can fail return false or NULL and fill one. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

/* What a caller may decide by. The message is only for people. */
enum error_code {
    ERROR_OTHER,
    ERROR_MEMORY, /* it ran out, so the same work may succeed later */
    ERROR_DAMAGED,
    ERROR_BAD_REQUEST,
    ERROR_UNKNOWN_DEVICE,
    ERROR_UNKNOWN_FILE,
    ERROR_FORBIDDEN,
    ERROR_UNCONFIRMED, /* it would destroy something, and nobody has agreed to that */
    ERROR_STALE,       /* the position that was given no longer means what it did */
    ERROR_BUSY,
    ERROR_TIMEOUT,
    ERROR_UNAVAILABLE, /* a server did not do its part; so also the next three */
    ERROR_LOGIN,
    ERROR_RIGHTS,
    ERROR_NEWER, /* a later release has written the database */
};

struct error {
    char message[512];
    enum error_code code;
};

static inline bool error_is_outage(const struct error *error) {
    return error->code >= ERROR_UNAVAILABLE;
}

void error_set_as(struct error *error, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* The code is ERROR_OTHER. */
void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

void error_set_memory(struct error *error);

/* Adds ": " and the system's description of `code`, an errno value. */
void error_set_system(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "<place>: " before the message, and keeps the code. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* For `return FAIL(error, ...)`. Macros, so that static analysis sees the false. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_AS(...) (error_set_as(__VA_ARGS__), false)
#define FAIL_SYSTEM(...) (error_set_system(__VA_ARGS__), false)
#define FAIL_AT(...) (error_prefix(__VA_ARGS__), false)
#define FAIL_MEMORY(error) (error_set_memory(error), false)
