/* Topic patterns such as "farm/{gateway}/{device}/data", and an index to match many at once.
 *
 * Threads: both are read-only once built. Matching allocates nothing. */
#pragma once

#include "base/error.h"
#include "schema/values/limits.h"
#include "schema/values/tags.h"

#include <stddef.h>

enum level_role {
    LEVEL_LITERAL,
    LEVEL_IGNORED,
    LEVEL_DEVICE,
    LEVEL_GATEWAY,
    LEVEL_FIELD,
    LEVEL_SOURCE
};

struct topic_level {
    enum level_role role;
    bool takes_rest; /* '#', {device...} or {field...} */
    const char *text;
    const char *fits; /* for {field:POWER*}: what the level must be; otherwise NULL */
    const char *tag;  /* the name of the tag that it also sets, or NULL */
    bool is_gateway;  /* beside its role */
};

struct topic_pattern {
    char *storage;
    bool has_named_field; /* some level has `fits` */
    bool has_tags;
    size_t count;
    struct topic_level levels[TOPIC_LEVELS_MAX];
};

/* Free the pattern even when parsing fails. */
MUST_USE bool topic_pattern_parse(struct topic_pattern *pattern, const char *text,
                                  struct error *error);
void topic_pattern_free(struct topic_pattern *pattern);
bool topic_pattern_has(const struct topic_pattern *pattern, enum level_role role);

/* The index takes {field:POWER*} for any level; this looks closer. */
bool topic_has_named_fields(const struct topic_pattern *pattern, const char *topic);

/* Joins the levels of a matching topic that have `role`: with '.' for a field, else with '/'.
 * False if they do not fit. */
MUST_USE bool topic_capture(const struct topic_pattern *pattern, const char *topic,
                            enum level_role role, char *out, size_t size);

/* Adds the tags that the levels of a matching topic give. One that is not valid is left out. */
MUST_USE bool topic_capture_tags(const struct topic_pattern *pattern, const char *topic,
                                 char tags[TAGS_SIZE], struct error *error);

/* An exclusion is a topic filter in which '#' may stand anywhere, for any number of levels. A level
 * that ends in '*' matches by its start, and [0-9] stands for a digit. */
MUST_USE bool topic_exclusion_check(const char *exclusion, struct error *error);
bool topic_is_excluded(const char *exclusion, const char *topic);

/* A tree of levels; NULL is the empty index. It borrows from its patterns. */
struct topic_index;
enum { TOPIC_NO_MATCH = 0x7FFFFFFF };

/* Add in order of rank. */
MUST_USE bool topic_index_add(struct topic_index **index, const struct topic_pattern *pattern,
                              int rank);

/* The least rank from `least` on among the patterns that match, or TOPIC_NO_MATCH. */
int topic_index_match(const struct topic_index *index, const char *topic, int least);
void topic_index_free(struct topic_index *index);
