/* The types in force, from a types file and presets, and the way from a topic to them.
 *
 * Threads: read-only once parsed. Any thread may keep and release. */
#pragma once

#include "schema/types/type.h"

/* The name of the type that there is without a types file. */
#define DEFAULT_TYPE "default"

struct types_source {
    const char *text; /* of the types file; NULL gives JSON on devices/{device}/data */
    size_t size;
    const char *presets; /* names with commas between them, or NULL */
    struct type_defaults defaults;
};

struct types;

MUST_USE struct types *types_parse(const struct types_source *source, struct error *error);

/* Adds a holder. The last to release frees the types. */
struct types *types_keep(struct types *types);
void types_release(struct types *types);

struct route {
    const struct device_type *type;
    const struct topic_pattern *pattern;
    bool tells_availability; /* and carries no readings */
    bool id_needs_payload;
};

/* The first route after `previous`, which may be NULL, whose pattern matches; or NULL. */
const struct route *types_route(const struct types *types, const char *topic,
                                const struct route *previous);

/* These give NULL when there is no such type. */
const struct device_type *types_at(const struct types *types, size_t index);
const struct device_type *types_named(const struct types *types, const char *name);

/* The type of a series: the one that is named like its measurement, or else one with the options'
 * defaults. The copy borrows from the types, and must not be freed. */
void types_copy_for_series(const struct types *types, const char *measurement,
                           struct device_type *copy);
