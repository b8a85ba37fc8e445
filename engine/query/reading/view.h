/* One device's ring at one moment: its stored pages with its unflushed points on top.
 *
 * The block is copied first, and the newest page is taken from the cache or read afterwards. That
 * page's marks then tell which of the copied points have been written meanwhile, so the seam has no
 * gap and no double.
 *
 * Errors: when MongoDB fails or a page is damaged, the view goes on without and sets `partial`. */
#pragma once

#include "base/cache.h"
#include "base/deadline.h"
#include "engine/head/head.h"
#include "engine/head/page_source.h"
#include "engine/journal/lineage.h"
#include "engine/memory/blocks/blocks.h"
#include "engine/memory/retrieval.h"
#include "engine/query/reading/log_reader.h"
#include "engine/store/registry/owners.h"
#include "engine/store/rings/page_reader.h"

/* Called when the cache lacks something, so that it can be read for many devices at once. */
struct miss_handler {
    void (*handle)(void *context);
    void *context;
};

struct query_sources {
    struct mongo_link *link; /* NULL while MongoDB is known to be down */
    struct cache *cache;
    /* Tickets of the cache. What is older than the first may be of a ring that has been rewritten
     * since, and what is older than the second may lack another writer's points. */
    uint64_t rings_since;
    uint64_t writes_since;
    struct mirror *mirror; /* or NULL */
    bool is_only_writer;
    bool reads_log;                /* as other brokers may have points there */
    struct log_reader *log_reader; /* for that; if NULL, each view reads for itself */
    int64_t log_patience_ms;       /* see struct log_reader */
    struct cache *file_cache;
    const struct retrieval_sources *waiting_files; /* for those of `block` */
    struct block_snapshot block;                   /* all zeros where there is no broker */
    const struct device_record *record;            /* if the device comes from a list */
    struct miss_handler on_miss;
    size_t *read_size; /* if set, the memory of all that is read is added to it */
    /* If set, MongoDB is not asked. What the cache lacks is added here as a struct page_request. */
    struct buffer *misses;
    struct blocks *blocks; /* NULL without a broker */
    const char *viewer;    /* who sees only the devices of these gateways; NULL for all */
    json_t *gateways;
    const struct lineage *lineage; /* these three may be NULL without a broker */
    struct owners *owners;
    struct alerts *alerts;
    bool behind;       /* acknowledged messages may be missing from the block */
    bool is_for_file;  /* which cannot hold a warning, so what deserves one makes it partial */
    bool reads_frozen; /* for the resize itself */
    size_t memory;     /* for one answer */
    size_t reply_max;  /* see struct page_reader */
    struct deadline deadline;
    size_t text_max; /* of a reply as it is sent; 0 for any */
};

enum view_state {
    VIEW_OPEN,
    VIEW_UNKNOWN_DEVICE,
    VIEW_FROZEN,
    VIEW_TIMED_OUT,
    VIEW_OUT_OF_MEMORY,
    VIEW_MISSED,
};

struct view {
    const struct query_sources *sources;
    struct mongo_link *link; /* NULL once it has failed */
    const char *device;
    enum view_state state;
    bool partial;
    struct error cause; /* of being partial */
    const char *advice; /* the same, if the asker can mend it */
    struct ring_location location;
    int64_t oldest; /* the ring holds oldest <= seq < end */
    int64_t end;
    int64_t silent_from;      /* by when its device has missed its intervals; or UNBOUNDED */
    struct cached_tail *tail; /* or NULL */
    int64_t newest_start;     /* of the newest stored page; every other one is full */
    int64_t stored_end;
    struct cached_page *previous_lap; /* in that page, once it has been needed */
    struct cached_page *pending;      /* the unflushed points, as one long page; or NULL */
    size_t cached_size;               /* that it has added to the cache */
    uint64_t writes_since;            /* as in its sources, or later */
    struct marks logged_marks;        /* of the points that it has from the log */
    int64_t
        asked_from; /* no earlier time matters to the answer, not even for values that carry over */
    int64_t read_from; /* the earliest time for which a scan has asked MongoDB itself */
    bool is_overtaken; /* a scan has seen that points were overwritten before it came to them */
};

/* One that reads nothing ahead. Close it afterwards. */
struct log_reader log_reader_for(const struct query_sources *sources);

/* Call view_close in any case. */
void view_open(struct view *view, const struct query_sources *sources, const char *device);
void view_close(struct view *view);

/* Takes in the stored points that its pending ones will overwrite, as rollups may not have them. */
void view_widen(struct view *view);

/* Whether a new lap has begun on a page meanwhile, and may have hidden its older points from a
 * scan. The query should then start again, or say that it is partial. */
bool view_was_overtaken(struct view *view);

/* Whether it may ask MongoDB by itself. Where misses are only noted, this ends the view. */
bool view_may_read(struct view *view);

/* For the view's device; set what else the kind needs. */
struct page_request view_request(const struct view *view, enum cached_kind kind);

/* Answers up to PAGES_A_FETCH_MAX requests of one kind, from the cache or else from MongoDB. It
 * returns how many it has dealt with, which is at least the first. */
size_t view_fetch(struct view *view, struct page_request *requests, size_t count,
                  bool wants_columns);

/* The same for one, from the cache alone. Returns whether it has a result. */
bool view_recall(const struct view *view, struct page_request *request);

struct page_reader view_reader(const struct view *view);

/* The most memory for the fields of one bucket, or of `latest`. */
size_t fields_memory_of(size_t answer_memory);
size_t view_fields_memory(const struct view *view);

/* For the parts of the view: notes that it is partial, and what the asker can do. */
void view_advise(struct view *view, const char *advice);

/* For the parts of the view: notes that fields are left out for want of memory. */
void view_leave_out_fields(struct view *view);

/* For the parts of the view: notes why it is partial. */
void view_lose_database(struct view *view);
