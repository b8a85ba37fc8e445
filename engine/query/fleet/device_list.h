/* Lists the devices that a request chooses and its asker may see, by id and some at a time. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/requests/choice.h"

static inline struct device_record *members_of(const struct buffer *members) {
    return (struct device_record *)(void *)members->data;
}

static inline size_t members_count(const struct buffer *members) {
    return members->size / sizeof(struct device_record);
}

/* Set the first two, and `from` to the first id that may come. Zero the rest, but for `most`. */
struct device_list {
    const struct query_sources *sources;
    const struct device_choice *choice;

    char from[DEVICE_ID_MAX + 1];

    bool has_begun; /* so `from` itself has come */
    bool is_done;
    size_t most;                   /* at a time, if that is to be fewer than usual; else 0 */
    struct device_records records; /* the caller frees them */
};

/* Replaces `records` with the next ones, which may be none even before it is done. */
MUST_USE bool device_list_next(struct device_list *device_list, struct error *error);
