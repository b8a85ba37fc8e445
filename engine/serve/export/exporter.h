/* Prints the answer to a request, following its cursors. The command line and HTTP share it. */
#pragma once

#include "base/error.h"
#include "engine/serve/export/printer.h"
#include "engine/serve/json/collected.h"

/* As collect_answer. */
typedef bool exporter_source(void *context, const char *device, json_t *request,
                             struct collected *page, struct error *error);

struct exporter {
    struct printer printer;
    exporter_source *ask;
    void *context;
    int64_t page_size;
    int64_t limit;           /* records; 0 for all */
    int64_t taken;           /* of the request in hand */
    bool is_finding_columns; /* so what it asks is not the request itself */
    bool is_flat;            /* JSON has one list of points, also for many devices */
    bool reverses;           /* each page, so that a follower's first points run oldest first */
    int64_t end;             /* of the ring, in the first answer */
    int64_t ring;            /* the same */
    bool notes_time;
    int64_t last_ms;    /* of the point with the greatest seq that was printed, if it notes that */
    int64_t next_seq;   /* one past the greatest that was printed */
    double distance;    /* negative if no answer gave one */
    int64_t resolution; /* the coarsest that one gave, or 0 */
};

/* For a zeroed exporter; what is set in it already stays. */
void exporter_init(struct exporter *exporter, FILE *out, enum print_format format,
                   exporter_source *ask, void *context);

/* Gives a CSV printer a column for each field that the request can meet. */
MUST_USE bool exporter_find_columns(struct exporter *exporter, const char *device, json_t *request,
                                    struct error *error);

/* With no `device`, the request is for many.
 * Prints one reply, and puts its cursor into the request. */
MUST_USE bool exporter_print_page(struct exporter *exporter, const char *device, json_t *request,
                                  bool *more, struct error *error);

/* For the files of this folder. In a bucket's fields, {"temp": {"min": 1}} becomes {"temp.min": 1}.
 */
MUST_USE bool columns_flatten(json_t *bucket);

/* A new record whose fields are the keys of a trip or a visit. */
json_t *columns_of_episode(json_t *episode, enum answer_kind kind);
