/* The one way in which queries get pages from MongoDB. It takes requests for any number of devices,
 * answers all of a kind with one command, and puts what it has read into the cache. */
#pragma once

#include "engine/head/cached.h"
#include "engine/store/rollups/rollups.h"

/* Set those before `result` but `is_damaged`, as far as the kind needs them. Free it with
 * page_request_clear. */
struct page_request {
    enum cached_kind kind;
    bool wants_previous_lap; /* what is left of it in the page */
    bool is_damaged;
    const char *device;
    struct ring_location location;
    /* Of the page that is wanted. For page headers, that of the ring's newest page. */
    int64_t start;
    /* Of the ring, as far as is known. For rollup pages, the revision of their head. */
    int64_t end;
    int64_t from; /* times, for page headers and rollup pages */
    int64_t to;
    struct kept_tier tier;
    struct cached_tail *known; /* a reference; it is the result if the ring has not moved */

    /* NULL if there is no such page, or if it is damaged or too large. For page headers, also if
     * the ring has begun another page. */
    void *result;
    struct cached_page *previous_lap; /* comes with a tail */
};

/* Set those before `size`. */
struct page_source {
    struct mongo_link *link;
    struct cache *cache;
    size_t reply_max; /* see struct page_reader */
    size_t size_max;  /* of the results */
    bool wants_columns;
    bool is_transient; /* see cache_put_transient */

    size_t size;
    bool is_cut;         /* so a request without a result says nothing */
    struct error damage; /* of the last request that `is_damaged` */
};

/* It reorders the requests. False if MongoDB has failed, or memory has run out. */
MUST_USE bool page_source_fetch(struct page_source *source, struct page_request *requests,
                                size_t count, struct error *error);

struct cache_key page_request_key(const struct page_request *request);
void page_request_clear(struct page_request *request);
