/* A few lines for whoever asked, each once. All zeros has none. */
#pragma once

#include "base/macros.h"

#include <stddef.h>

enum { WARNINGS_MAX = 8, WARNING_SIZE = 400 };

struct warnings {
    size_t count;
    char lines[WARNINGS_MAX][WARNING_SIZE];
};

/* Those past the limit are dropped. */
void warnings_add(struct warnings *warnings, const char *format, ...) PRINTF_LIKE(2, 3);
