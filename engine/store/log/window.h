/* The log's points of some devices, in each device's order, within a limit of memory. */
#pragma once

#include "engine/store/log/document.h"
#include "engine/store/registry/runs.h"

struct log_entry {
    struct log_point point;
    uint64_t broker; /* its id hash */
    int64_t order;
    size_t size;
    uint8_t bytes[];
};

/* Set those before `entries`, as far as they are needed, and zero the rest. */
struct log_window {
    size_t size_max;
    const char *const *ids; /* sorted and borrowed; NULL for all from `low` on */
    size_t id_count;
    char low[DEVICE_ID_MAX + 2];
    const struct marks *known; /* the points of `low` up to these are left out; or NULL */

    struct buffer entries; /* pointers */
    struct buffer types;   /* the same */
    size_t size;
    bool has_high;
    char high[DEVICE_ID_MAX + 1]; /* it has no device after this one, */
    bool is_cut;                  /* and of that only the oldest points */
};

/* Reads the parts of the runs' logs that pages may lack, up to each one's `log_end`. */
MUST_USE bool log_window_read(struct log_window *window, struct mongo_link *link,
                              const struct broker_runs *runs, struct error *error);

/* For a caller that reads the documents itself, and wants all their points. */
MUST_USE bool log_window_add(struct log_window *window, const bson_t *document,
                             struct error *error);
void log_window_sort(struct log_window *window);

/* Whether it has been read for this device. */
bool log_window_covers(const struct log_window *window, const char *device);

struct log_entries {
    struct log_entry *const *list;
    size_t count;
};

struct log_entries log_window_all(const struct log_window *window);
struct log_entries log_window_find(const struct log_window *window, const char *device);

/* Frees what it has read, and keeps what it was told. */
void log_window_clear(struct log_window *window);

/* The offset behind the run's last document, which its report may not know yet. */
MUST_USE bool log_find_end(struct mongo_link *link, const struct broker_run *run, uint64_t *end,
                           struct error *error);
