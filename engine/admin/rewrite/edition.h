/* A device's points as a rewrite will leave them, before any is dropped for lack of room. */
#pragma once

#include "engine/admin/rewrite/task.h"
#include "engine/query/reading/view.h"

/* Opens a view of a ring, frozen or not, for a command. With `takes_log`, it has the points that
 * brokers which are gone have left in the log. Call view_close in any case. */
MUST_USE bool edition_open(struct view *view, struct query_sources *sources,
                           struct mongo_link *link, const char *device, bool takes_log,
                           struct error *error);

/* Fails if something could not be read. */
MUST_USE bool edition_check(const struct view *view, struct error *error);

/* Set those before `erased`, and zero the rest. */
struct edition {
    struct view *view;                 /* NULL for the additions alone */
    const struct erasure *erasure;     /* or NULL */
    const struct additions *additions; /* the same */
    bool is_by_time;                   /* and not by seq; with additions it must be */
    int64_t from;                      /* if so, only from <= time < to */
    int64_t to;
    bool (*visit)(void *context, const uint8_t *row, bool is_added);
    void *context;
    struct error *error;

    const struct buffer
        *switches; /* the times at which the other merged device takes over; or NULL */

    int64_t erased;
    int64_t calculated;
    int64_t replaced;
    int64_t files_taken; /* from the erased and the replaced points */
    int64_t passed;      /* additions */
    size_t offset;       /* of the next of them */
    size_t switches_passed;
    bool owes_mark; /* the next reading is the first of another device */
    bool has_failed;
    struct buffer dropped_keys;
};

int64_t edition_count_files(const uint8_t *row);

/* Applies the erasure to one row from elsewhere, and gives the visitor what is left of it. */
MUST_USE bool edition_erase(struct edition *edition, const uint8_t *row);

/* A visitor that fails sets the error. */
MUST_USE bool edition_run(struct edition *edition);
