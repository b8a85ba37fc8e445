/* A failure described for a person. Functions that can fail return false or NULL and fill one. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

struct error {
    char message[512];
    bool is_memory; /* it ran out, so the same work may succeed later */
};

void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

void error_set_memory(struct error *error);

/* Adds ": " and the system's description of `code`, an errno value. */
void error_set_system(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "<place>: " before the message. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* For `return FAIL(error, ...)`. Macros, so that static analysis sees the false. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_SYSTEM(...) (error_set_system(__VA_ARGS__), false)
#define FAIL_AT(...) (error_prefix(__VA_ARGS__), false)
#define FAIL_MEMORY(error) (error_set_memory(error), false)
