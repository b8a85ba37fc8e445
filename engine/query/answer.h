/* A query's result, typed. Its items go to a sink one by one, and the rest into `struct answer`. */
#pragma once

#include "engine/query/request.h"
#include "schema/pages/tally.h"

enum answer_kind { ANSWER_POINTS, ANSWER_BUCKETS, ANSWER_LATEST };

struct answer {
    enum answer_kind kind;
    int64_t end;            /* of the ring */
    double distance;        /* metres; negative when no point has a position */
    char next[CURSOR_SIZE]; /* "" at the end */
    bool partial;
    char warning[256];  /* why, if the asker can mend it; or "" */
    struct error cause; /* why, if MongoDB or a page gave a reason; or "" */
};

/* A field's newest value. */
struct latest_value {
    const char *name;
    int64_t seq;
    int64_t time;
    const bson_iter_t *value;
};

/* Each call borrows its arguments, and is false when out of memory. */
struct answer_sink {
    void *context;
    /* With `kind` and `end` set. A query that the ring overtakes begins again, and all that the
     * sink got since the last beginning is then void. */
    bool (*begin)(void *context, const struct answer *answer);
    /* `fields` are those that were asked for, as json_names_select takes them. */
    bool (*point)(void *context, int64_t seq, const uint8_t *row, json_t *fields);
    /* Fields without numbers have the count 0. */
    bool (*bucket)(void *context, int64_t start, const struct tallies *tallies);
    bool (*latest)(void *context, const struct latest_value *latest);
};
