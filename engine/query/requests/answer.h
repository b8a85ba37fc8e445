/* A query's result, typed. Its items go to a sink one by one, and the rest into `struct answer`. */
#pragma once

#include "base/warnings.h"
#include "engine/query/reading/scan.h"
#include "engine/query/requests/request.h"
#include "engine/query/statistics/bucket_set.h"
#include "schema/pages/summary.h"

enum answer_kind { ANSWER_POINTS, ANSWER_BUCKETS, ANSWER_LATEST, ANSWER_TRIPS, ANSWER_VISITS };

/* Sets of a request's first 64 "fields", by their index. Without any, bit 0 stands for all. */
struct coverage {
    uint64_t answered;
    uint64_t numeric;
};

struct answer {
    enum answer_kind kind;
    const char *device; /* borrowed while the query runs; NULL for many */
    json_t *group;      /* the same, for the tags of a group of devices */
    int64_t end;        /* of the ring */
    int64_t ring;       /* its version, if its points were ever numbered anew; or 0 */
    double distance;    /* metres; negative when no point has a position */
    int64_t count;      /* of its items */
    size_t size;        /* roughly, of their text */
    struct coverage coverage;
    int64_t cutoff;         /* the first bucket that is left out, if there is a `next` */
    int64_t resolution;     /* of a tier whose buckets are not whole in those asked for; or 0 */
    bool lacks_history;     /* the range begins before what the device has kept, */
    int64_t kept_from;      /* which is all from this time on */
    bool lacks_points;      /* it needs single points from before the ring, */
    int64_t ring_from;      /* which has all from this time on */
    char next[CURSOR_SIZE]; /* "" at the end */
    bool partial;
    bool is_advised;    /* a warning says why, as the asker can mend it */
    struct error cause; /* why, if there is a reason to give; or "" */
    struct warnings warnings;
};

/* A field's newest value. */
struct latest_value {
    const char *name;
    int64_t seq;
    int64_t time;
    const bson_iter_t *value;
    const int64_t *since; /* NULL if that is not known */
    bool had_number;      /* now, or earlier in the range */
};

/* Each call borrows its arguments, and is false when out of memory. Those that nobody wants may be
 * NULL, but for `point`. */
struct answer_sink {
    void *context;
    /* With `kind` and `end` set. A query that the ring overtakes begins again, and all that the
     * sink got since the last beginning is then void. Buckets come only once that is ruled out. */
    bool (*begin)(void *context, const struct answer *answer);
    /* `fields` are those that were asked for, as a selection takes them. */
    bool (*point)(void *context, int64_t seq, const uint8_t *row, json_t *fields);
    bool (*bucket)(void *context, int64_t time, const struct bucket *bucket,
                   const struct measures *measures);
    bool (*latest)(void *context, const struct latest_value *latest);
    bool (*episode)(void *context, json_t *episode); /* a trip or a visit, as a reply has it */
    /* These are for streams. A page is passed over if `can_spare` holds for all its fields. */
    bool (*has_enough)(void *context);
    summary_visitor *can_spare;
    enum slice_outcome (*slice)(void *context, const struct slice *slice);
};

void answer_reset(struct answer *answer, enum answer_kind kind, int64_t end);

void answer_warn_of_resolution(struct answer *answer);
/* Makes the answer partial, for a reason that the asker can mend. */
void answer_advise(struct answer *answer, const char *advice);

/* For those who give items. */
void coverage_add(uint64_t *set, json_t *fields, const char *field);
uint64_t coverage_of_all(json_t *fields);
MUST_USE bool answer_give_point(struct answer *answer, const struct answer_sink *sink,
                                const struct request *request, int64_t seq, const uint8_t *row);
