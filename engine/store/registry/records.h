/* The registry's records as people see them: JSON, and never a secret or its hash. */
#pragma once

#include "engine/mongo/mongo.h"
#include "schema/values/geo.h"

#include <jansson.h>

enum { RECORD_TEXT_MAX = 2000 };

enum record_kind { RECORD_USER, RECORD_GATEWAY, RECORD_DEVICE, RECORD_ALERT, RECORD_BOARD };

/* In the same order. The names end with NULL. */
extern const char *const RECORD_NAMES[];
extern const char *const RECORD_COLLECTIONS[];

enum registry_outcome {
    REGISTRY_DONE,
    REGISTRY_INVALID,
    REGISTRY_MISSING,
    REGISTRY_CONFLICT,
    REGISTRY_NO_TRANSACTIONS,
    REGISTRY_UNREACHABLE,
};

/* It counts the changes that people make. A record that has registered itself has version 1. */
int64_t record_version(const bson_t *record);

/* A new reference; NULL when out of memory. */
json_t *record_describe(enum record_kind kind, const bson_t *record);

json_t *record_describe_tags(const bson_t *record);

/* All zeros, beside the kind, matches every record. */
struct record_search {
    enum record_kind kind;
    const char *owner; /* only what this user may see */
    json_t *gateways;  /* that user's, as keys */
    const char *id;
    json_t *ids;            /* as keys */
    const char *after;      /* an id */
    const char *from;       /* the same, but it is included */
    const char *text;       /* in the id, the name, the description or the place */
    bool looks_widely;      /* for that: also in the type, the gateway and the owner */
    json_t *gateways_found; /* as keys: those whose owner holds it */
    const char *gateway;
    const char *type;
    json_t *tags;         /* a tag filter */
    int64_t silent_since; /* these two are times, or 0 */
    int64_t heard_since;
    const char *status;
    bool has_area;
    struct geo_box box;
    struct place centre;
    double radius; /* 0 for a box */
};

/* Adds to a filter that `key` must be one of the keys of the object. */
void append_one_of(bson_t *filter, const char *key, json_t *set);

/* Adds that one of the NULL-terminated keys must hold the text, unless `otherwise` holds. That may
 * be NULL. */
void append_holding_text(bson_t *filter, const char *const *keys, const char *text,
                         const bson_t *otherwise);
/* `text` may be NULL. */
MUST_USE bool search_check(const char *text, struct error *error);

bson_t *record_filter(const struct record_search *search);

enum record_order { BY_ID, BY_NEWEST_POINT, BY_OLDEST_POINT };

/* All zeros, beside the limit, is the first page by id. */
struct record_page {
    int64_t limit;
    enum record_order order;
    int64_t skip;
};

/* Appends their descriptions to the array. */
MUST_USE bool records_find(struct mongo_link *link, const struct record_search *search,
                           struct record_page page, json_t *list, struct error *error);
