/* One device type: which topics carry its readings, how to read them, and the size of its rings.
 *
 * Threads: read-only once parsed. */
#pragma once

#include "schema/time/zone.h"
#include "schema/types/device_id.h"
#include "schema/types/format.h"
#include "schema/types/inner.h"
#include "schema/types/prototype.h"
#include "schema/types/shape.h"
#include "schema/types/tiers.h"
#include "schema/types/topic.h"

enum device_kind { KIND_NUMERIC, KIND_LOCATION, KIND_CUSTOM, KIND_MEDIA };
/* What the options say for the types that do not. */
struct type_defaults {
    struct ring_shape shape;
    const char *zone; /* may be NULL */
    enum page_encoding encoding;
    size_t tree_weight_max; /* if that is more than the fixed limit */
    struct tiers rollups;
};

struct device_type {
    char name[TYPE_NAME_MAX + 1];
    bool is_copy; /* made for a series; see types.h */
    enum device_kind kind;
    json_t *settings; /* owns what is borrowed below */

    json_t *topic_texts;
    struct topic_pattern *topics;
    size_t topic_count;
    size_t availability_count; /* the first so many tell whether a device is on */
    json_t *exclusions;        /* texts */
    json_t *copy_topics;       /* exclusions that hold below a device's own topic; or NULL */
    const char *never_copied;  /* a path that such copies lack, or NULL */
    struct id_rule id;
    json_t *tag_rules;     /* or NULL */
    bool id_needs_payload; /* on its first topic */
    int preset;            /* the index of the one that it extends, or -1 */

    const struct format *format;
    char charset[32]; /* "" for UTF-8 */
    json_t *columns;  /* texts, or NULL */
    char separator;   /* 0 if it is not given */
    bool drops_bare;
    json_t *when; /* path: value, or NULL */
    struct payload_path values;
    struct inner inner;

    const char *field; /* the name of a bare value, or NULL */
    json_t *times;     /* paths, or NULL for the usual keys */
    bool is_plain;     /* JSON that none of the above applies to */
    size_t tree_weight_max;

    struct zone *zone;
    bool infers_zone;          /* it has none, and its devices stamp the present moment */
    int date_order;            /* -1 takes only ISO 8601 */
    int64_t clock_earliest_ms; /* a device clock before this date is not believed, */
    int64_t clock_ahead_ms;    /* nor one that is further ahead than this */
    struct prototype *prototype;
    bool drop_undeclared;
    bool keep_repeats;
    enum page_encoding encoding;

    struct ring_shape shape;
    int64_t interval_ms;
    int64_t retention_ms; /* 0 for ever */
    struct tiers rollups;
};

/* Fills a zeroed type. Call type_free even if it fails. */
MUST_USE bool type_parse(struct device_type *type, json_t *settings,
                         const struct type_defaults *defaults, struct error *error);
void type_free(struct device_type *type);

/* The format in which its fields are written. */
static inline const struct format *type_field_format(const struct device_type *type) {
    return type->inner.format ? type->inner.format : type->format;
}

bool type_excludes(const struct device_type *type, const char *topic);
bool type_may_copy_to(const struct device_type *type, const char *topic);

const char *device_kind_name(enum device_kind kind);
