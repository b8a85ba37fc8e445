/* The documents of the log, as schema/pages/FORMAT.md describes them: reading and building one. No
 * I/O. */
#pragma once

#include "engine/store/registry/devices.h"
#include "schema/pages/marks.h"

enum { LOG_FORMAT = 1, LOG_ID_SIZE = 2 * JOURNAL_ID_SIZE, LOG_TYPES_MAX = 32 };

/* What a broker needs to register and store a device of a type that it may not have. */
struct log_type {
    char name[TYPE_NAME_MAX + 1];
    const struct counter_rules *counters;
    enum device_kind kind;
    bool is_named_by_payload;
    struct ring_shape shape;
    int64_t interval_ms;
    int64_t retention_ms;
    enum page_encoding encoding;
    struct tiers rollups;
};

void log_type_fill(struct log_type *type, const struct device_identity *device);
bool log_types_are_equal(const struct log_type *a, const struct log_type *b);

/* It borrows all that it points to. */
struct log_point {
    const char *device;
    const char *gateway; /* of the device */
    const char *source;
    const char *tags; /* at the first point of a device that was not registered; else "" */
    const struct log_type *type;
    uint64_t journal;
    uint64_t mark;
    uint64_t via; /* the id hash of the gateway that it came through */
    int64_t arrival_ms;
    uint16_t occurrence;
    bool may_repeat;
    bool has_other_source;
    bool is_stored; /* under another id, so that it is only for feeds */
    const uint8_t *row;
};

struct device_identity log_point_identity(const struct log_point *point);

/* A run's documents follow one another like the bytes of a file. */
struct log_place {
    uint64_t run; /* the journal id of the run that wrote it */
    uint64_t offset;
};

void log_id_format(struct log_place place, char id[LOG_ID_SIZE]);
MUST_USE bool log_id_parse(const char *id, struct log_place *place);

/* Appends the condition on `_id` for a run's documents from one offset up to another. */
void log_append_span(bson_t *filter, uint64_t run, uint64_t from, uint64_t end);

struct log_header {
    struct log_place place;
    uint64_t end; /* the offset of the next document; 0 to have it follow from the size */
    const char *broker;
    int64_t time_ms;
    int64_t edits;
};

MUST_USE bool log_header_read(struct log_header *header, const bson_t *document,
                              struct error *error);

/* `wants` may be NULL. Both get `context`. */
struct log_visitor {
    bool (*wants)(void *context, const char *device);
    bool (*visit)(void *context, const struct log_point *point, struct error *error);
    void *context;
};

MUST_USE bool log_document_visit(const bson_t *document, struct log_visitor visitor,
                                 struct error *error);

/* Set `run`, and zero the rest. */
struct log_builder {
    uint64_t run;
    bson_t *points;
    size_t count;
    uint64_t mark; /* the greatest */
    char first[DEVICE_ID_MAX + 1];
    char last[DEVICE_ID_MAX + 1];
    size_t type_count;
    struct log_type types[LOG_TYPES_MAX];
};

/* Whether the document should end before another point. */
bool log_builder_is_full(const struct log_builder *builder);
void log_builder_add(struct log_builder *builder, const struct log_point *point);

/* A new document, which may have no points. It sets the header's `end`, and empties the builder. */
bson_t *log_builder_finish(struct log_builder *builder, struct log_header *header);
