/* One reading in a parsed payload, and finding things in it by path. It owns nothing. */
#pragma once

#include "base/error.h"
#include "schema/values/limits.h"
#include "schema/values/number_text.h"
#include "schema/values/tags.h"

#include <jansson.h>

/* The keys that hold a time unless the type names another, in order of preference. */
extern const char *const TIME_KEYS[4];

/* A key and its value. The key's address tells it from every other key in the payload. */
struct member {
    const char *key;
    json_t *value;
};

/* Follows dotted keys and array indexes. A key may itself hold dots. */
struct member member_at_path(json_t *root, const char *path);

/* The member that has the earliest of the NULL-terminated keys, in any letter case. */
struct member member_among(json_t *object, const char *const *keys);

/* A place in a payload. A '?' at the end of its setting makes it optional. */
struct payload_path {
    char *text; /* NULL for none */
    bool optional;
};

MUST_USE bool payload_path_read(const char *text, struct payload_path *path, struct error *error);

struct reading {
    json_t *values; /* an object of fields, or a bare value */
    json_t *around; /* the object that holds them, or NULL */
    bool is_item;   /* one of several in `around`, so its own keys come first */
    bool is_inner;
    const char *field; /* the name of a bare value */
    bool nests;        /* an object goes under that name too */
    enum spelling spelling;
    bool has_time; /* the caller knows its time already */
    int64_t time_ms;
    json_t
        *own_time; /* which an inner payload gives it, and which goes before any other; or NULL */

    /* Keys that have served as an id, time, tag or source, and are therefore not fields. */
    size_t used_count;
    const char *used[SOURCES_MAX + 8 * ID_PARTS_MAX + TAGS_MAX];
};

void reading_init(struct reading *reading, json_t *values, const char *field,
                  enum spelling spelling);
struct member reading_find(const struct reading *reading, const char *path);
void reading_use(struct reading *reading, struct member member);
bool reading_has_used(const struct reading *reading, const char *key);
