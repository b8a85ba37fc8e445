/* Points that a command has decoded, kept in a temporary file until all of them are known to be
 * good. */
#pragma once

#include "base/hash.h"
#include "engine/admin/staging/files.h"
#include "engine/admin/staging/scratch.h"
#include "engine/config/options.h"
#include "engine/store/registry/prototypes.h"
#include "schema/decode/decode.h"
#include "schema/rollups/rollup_head.h"

#include <limits.h>

struct time_bounds {
    int64_t min;
    int64_t max;
};

#define EMPTY_RANGE ((struct time_bounds){INT64_MAX, INT64_MIN})

static inline void time_range_add(struct time_bounds *range, int64_t ms) {
    *range = (struct time_bounds){MIN_OF(range->min, ms), MAX_OF(range->max, ms)};
}

struct import_match {
    struct past_import import;
    uint64_t sum; /* of the staged rows up to its time */
};

struct staged_device {
    const struct device_type *type;
    struct device_type *own_type; /* what `type` points to, if no list of types has that */
    char *tags;                   /* NULL for none, and once they are sent on */
    char *gateway;
    char *source;
    bool has_files;
    int64_t count;
    int64_t last_ms;
    int64_t step_ms; /* from the point before the last */
    struct time_bounds times;
    bool falls;    /* some point is earlier than the one before */
    uint64_t hash; /* of all its points */
    bool has_rollups;
    bool gains_rollups;       /* by this command */
    int64_t latest_stored_ms; /* of its ring and rollups, if the points are to be merged by time */
    int64_t version;          /* of its ring */
    int64_t rolled_ms;        /* the longest that its rollups keep; 0 if that is not known */
    struct buffer imports;    /* of struct import_match */
    int64_t repeated_until;   /* its points up to this time are those of one of them */
    bool is_sorted_apart;     /* so they cannot be appended as they are read */
    struct buffer sorted;     /* of struct pick: the points to store, then */

    struct ring_shape shape;
    int64_t capacity;     /* of its ring; INT64_MAX if that never wraps */
    int64_t held;         /* in its ring already */
    int64_t passed;       /* points that a reading of the staging has gone by */
    int64_t fresh;        /* points to store */
    int64_t markers;      /* among those */
    uint64_t last_marker; /* the hash of its names, if the last row is one */
    struct time_bounds unchecked;
    UT_hash_handle hh;
    char id[];
};

struct staged_point {
    struct staged_device *device;
    int64_t number; /* in the order of reading */
    bool has_device_time;
    const uint8_t *row;
    size_t offset; /* of the row in the spool */
};

struct staging {
    const struct log *log;
    struct prototypes *prototypes; /* the devices' own */
    const struct types *types;     /* may be NULL */
    json_t *sources;               /* the hash of each id that was asked about */
    struct staged_device *devices;
    int64_t count;
    int64_t devices_max;
    int64_t rises; /* of time, from one point of a device to its next */
    int64_t falls;
    bool merges;   /* by time with the stored points, where they would otherwise come after them */
    bool replaces; /* the stored points of the same time */
    bool packs_pages;  /* where the options leave it open */
    bool sizes_rings;  /* a new series gets room for its points, on top of its type's ring */
    bool is_confirmed; /* so nobody is asked before rings overflow */
    struct staged_files files;
    bool may_still_write; /* a failed write of pages may yet be applied */
    struct scratch spool;
    char folder[PATH_MAX];
};

/* Fills a zeroed staging. `link` may be NULL. Call staging_close in any case. */
MUST_USE bool staging_open(struct staging *staging, const struct options *options,
                           struct mongo_link *link, const struct log *log, struct error *error);
void staging_close(struct staging *staging);

/* An empty file that is gone once it is closed. */
MUST_USE FILE *staging_scratch_file(const struct staging *staging, struct error *error);

MUST_USE bool staging_add(struct staging *staging, const struct point *point, struct error *error);
/* The same, for a point with one file whose bytes are apart. */
MUST_USE bool staging_add_from(struct staging *staging, const struct point *point,
                               const struct file_source *source, struct error *error);
struct staged_device *staging_find(const struct staging *staging, const char *device);

static inline bool staging_is_backwards(const struct staging *staging) {
    return staging->falls > 1 && staging->rises == 0;
}

/* Gives the points in the order they came, or backwards if they came newest first. */
typedef bool staged_visitor(void *context, const struct staged_point *point, struct error *error);
MUST_USE bool staging_read(struct staging *staging, staged_visitor *visit, void *context,
                           struct error *error);

/* The spool must be mapped. */
struct staged_point staging_point_at(const struct staging *staging, size_t offset);

/* Who holds an id, by the registry and by the points that were added. */
struct id_holders staging_holders(struct staging *staging);
