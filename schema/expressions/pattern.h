/* The regular expressions of one request, which share a limit of size and of work. */
#pragma once

#include "base/deadline.h"
#include "base/error.h"

#include <jansson.h>

enum { PATTERNS_MAX = 100, PATTERNS_SIZE_MAX = 8192, CLASSES_MAX = 100 };

/* Set the deadline, and zero the rest. */
struct patterns {
    struct deadline deadline;
    struct pattern *list;
    size_t count;
    size_t size;
    size_t classes; /* each can take ICU milliseconds to compile */
    int effort;
    const char *failure; /* why no answer of pattern_matches can be trusted; or NULL */
};

MUST_USE struct pattern *pattern_compile(struct patterns *patterns, const char *text,
                                         struct error *error);
bool pattern_matches(struct pattern *pattern, const char *text);

/* For one like ^(a|b)$, which is how Grafana writes a variable: all that it matches, as keys.
 * Otherwise NULL. Such lists do not count against the limits. */
json_t *pattern_choices(const struct pattern *pattern);

void patterns_free(struct patterns *patterns);
