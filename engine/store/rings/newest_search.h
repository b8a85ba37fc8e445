/* Reads the newest pages of many rings with two commands, where one for each ring would take
 * minutes for a large fleet. It leaves unusual rings to ring_load_newest. */
#pragma once

#include "engine/store/rings/page_reader.h"

/* Set those before `is_read`, and zero the rest. Free `newest_page` afterwards. */
struct newest_request {
    const char *device;
    const struct ring_location *location;
    int64_t reached; /* an end that the ring has had */
    void *owner;
    bool is_unusual; /* so that only ring_load_newest should read it */
    bool is_read;
    struct newest_page newest_page;
    int64_t end; /* the greatest that the first command has found */
};

/* Set those before `size`. */
struct newest_search {
    struct mongo_link *link;
    size_t reply_max; /* see struct page_reader */
    size_t size_max;  /* of the rows; past it, no further page is read */
    size_t size;
};

/* It reorders the requests. False if MongoDB has failed, or memory has run out. */
MUST_USE bool newest_search_run(struct newest_search *search, struct newest_request *requests,
                                size_t count, struct error *error);
