/* The collection `feeds`: how far each named reader of the log has come. While there is one,
 * brokers put every point into the log, and it is kept until all have read it. */
#pragma once

#include "engine/store/registry/runs.h"
#include "schema/pages/marks.h"

#include <jansson.h>

enum { FEED_NAME_MAX = 64 };

/* All zeros is none. */
struct feed_record {
    char name[FEED_NAME_MAX + 1];
    bool is_lost; /* the log has dropped points that it had not read */
    int64_t read_ms;
    struct marks positions; /* for each run, the offset of its next document */
};

struct feed_records {
    struct feed_record *list;
    size_t count;
};

/* `name` is NULL for all. Free `feeds` in any case. */
MUST_USE bool feeds_read(struct mongo_link *link, const char *name, struct feed_records *feeds,
                         struct error *error);
void feeds_free(struct feed_records *feeds);
MUST_USE bool feeds_exist(struct mongo_link *link, bool *exist, struct error *error);

/* Does nothing if there is one of that name. Otherwise it begins at the log's present end, and
 * running brokers know of it on return. */
MUST_USE bool feed_create(struct mongo_link *link, const char *name, bool *is_new,
                          struct error *error);
MUST_USE bool feed_remove(struct mongo_link *link, const char *name, struct error *error);
MUST_USE bool feed_save(struct mongo_link *link, const char *name, const struct marks *positions,
                        struct error *error);
MUST_USE bool feed_note_lost(struct mongo_link *link, const char *name, struct error *error);

static inline uint64_t feed_position_in(const struct marks *positions,
                                        const struct broker_run *run) {
    return MAX_OF(marks_get(positions, run->id), run->trimmed);
}

/* Appends {feed, state, behind_bytes, read} for each to the list. */
MUST_USE bool feeds_describe(struct mongo_link *link, json_t *list, struct error *error);
