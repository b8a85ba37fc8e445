/* The records of `devices` in memory, as far as queries need them.
 *
 * A scan of the collection fills it, and writers add the devices that they register. After a change
 * by anyone else it is out of date, and answers nothing until the next scan has ended.
 *
 * Threads: safe from any, but one thread scans. */
#pragma once

#include "base/buffer.h"
#include "engine/head/tag_index.h"
#include "engine/store/registry/devices.h"
#include "schema/types/types.h"
#include "schema/values/limits.h"

#include <jansson.h>
#include <pthread.h>

struct device_record {
    bool is_registered;
    bool is_placed;
    bool is_frozen;
    bool is_series;
    size_t tags_at; /* in a list: where its tags are in the list's texts */
    struct ring_location location;
    double value; /* that a query ranks it by */
    char id[DEVICE_ID_MAX + 1];
    char type[TYPE_NAME_MAX + 1];
    char gateway[DEVICE_ID_MAX + 1];
};

/* Records, with their tags apart because those can be long. All zeros is empty. */
struct device_records {
    struct buffer members;
    struct buffer tags;
};

/* For a device that is only known by its points. */
MUST_USE bool device_records_add_identity(struct device_records *records,
                                          const struct device_identity *device);

/* A document without an id is passed over. */
MUST_USE bool device_records_add_document(struct device_records *records, const bson_t *document);
void device_records_free(struct device_records *records);

static inline const char *device_records_tags(const struct device_records *records,
                                              const struct device_record *member) {
    return (const char *)records->tags.data + member->tags_at;
}

/* False for a document without an id. */
MUST_USE bool device_record_read(struct device_record *record, const bson_t *document);

/* Where its id came from; 0 if it has not reported yet, or if that cannot be told. */
source_hash device_record_source(const struct device_record *record, const struct types *types);

/* All zeros, beside `from`, lets every device through. */
struct device_filter {
    const char *from; /* the least id */
    bool excludes_from;
    json_t *ids; /* as keys */
    const char *type;
    const char *gateway;
    json_t *tags;    /* a tag filter, or NULL */
    bool is_limited; /* to `gateways` */
    json_t *gateways;
};

bool device_filter_passes(const struct device_filter *filter, const char *id, const char *type,
                          const char *gateway, const char *tags);

/* Set the first two, and zero the rest. */
struct mirror {
    pthread_mutex_t lock;
    size_t memory_limit; /* past it, it gives up until the next scan */
    _Atomic size_t memory;
    _Atomic uint64_t generation; /* rises whenever it goes out of date */
    struct buffer ids;           /* of the entries, in order */
    struct tag_index tag_index;
    uint64_t scans;
    uint64_t scanned_generation; /* at which the last scan began */
    bool is_complete;            /* that scan has ended */
    bool has_overflowed;
    _Atomic bool has_ended_once;
};

void mirror_free(struct mirror *mirror);
void mirror_outdate(struct mirror *mirror);
/* Whether it has gone out of date since the last scan began. */
bool mirror_wants_scan(struct mirror *mirror);

void mirror_begin_scan(struct mirror *mirror);
void mirror_add_scanned(struct mirror *mirror, const bson_t *document);
void mirror_end_scan(struct mirror *mirror);

/* For a record that a writer has read or made, when the mirror had this generation. */
void mirror_add_written(struct mirror *mirror, uint64_t generation, const bson_t *document);

/* False if MongoDB must be asked. That includes a frozen device, which thaws unannounced. Without
 * `must_be_current`, it gives what it has. */
MUST_USE bool mirror_find(struct mirror *mirror, const char *id, bool must_be_current,
                          struct device_record *record);

enum mirrored { MIRRORED_PRESENT, MIRRORED_ABSENT, MIRRORED_UNKNOWN };

/* What it last knew of a device, however old that is. */
enum mirrored mirror_recall(struct mirror *mirror, const char *id, struct device_record *record);

/* Appends up to `most` records, by id. False, with none appended, if MongoDB must be asked. */
MUST_USE bool mirror_list(struct mirror *mirror, const struct device_filter *filter, size_t most,
                          struct device_records *records);
