/* A question about one device, as docs/queries.md describes it. Only numbers from it ever reach
 * MongoDB. */
#pragma once

#include "base/error.h"
#include "schema/media/file_id.h"
#include "schema/values/geo.h"
#include "schema/values/zone.h"

#include <jansson.h>

enum { REQUEST_SIZE_MAX = 16384, LIMIT_DEFAULT = 1000, LIMIT_MAX = 10000, CURSOR_SIZE = 200 };

/* Far outside any real time or seq, and safe to add to. */
#define UNBOUNDED (INT64_C(1) << 60)

enum request_kind {
    BY_POSITION,   /* `low` to `high` count back from the newest point */
    BY_SEQ,        /* from seq `high` down to `low` */
    BY_SEQ_RISING, /* from seq `low` up to `high` */
    BY_TIME,       /* low <= time < high */
    BY_BUCKET,
    BY_LATEST,
    BY_FILE, /* `high` bytes from `low` on */
};

/* What is left to answer. A cursor is this, as text. */
struct range {
    enum request_kind kind;
    int64_t low;
    int64_t high;
    int64_t page;  /* only this pn, or -1 */
    int64_t index; /* only this index in it, or -1 */
    int64_t every_ms;
    int64_t version;  /* of the ring that a cursor came from, or -1 */
    int64_t low_seq;  /* at time `low`, the points before this seq are done */
    int64_t last_seq; /* of the last position reported, or -1 */
    struct place last_place;
};

struct request {
    json_t *root;
    json_t *id;     /* borrowed from root, or NULL; also set when parsing fails */
    json_t *fields; /* the same */
    struct range range;
    int64_t limit;
    struct zone *zone;
    struct file_id file;
    bool has_area;
    struct geo_box box;
    struct place centre;
    double radius; /* 0 for a box alone */
};

/* The error names the key at fault. Call request_free in any case. */
MUST_USE bool request_from_json(struct request *request, json_t *root, int64_t now_ms,
                                struct error *error);
MUST_USE bool request_parse(struct request *request, const char *text, size_t size, int64_t now_ms,
                            struct error *error);
void request_free(struct request *request);

/* Reads "box" and "near" alone from its root. */
MUST_USE bool request_read_area(struct request *request, struct error *error);

/* "now", "-1h", an epoch number or ISO 8601, which is in `zone` unless it gives its own. */
MUST_USE bool request_parse_time(const char *text, const struct zone *zone, int64_t now_ms,
                                 int64_t *ms);

/* `version` is that of the ring. */
void cursor_format(const struct range *range, int64_t version, char text[CURSOR_SIZE]);
