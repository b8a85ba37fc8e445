/* One device's ring at one moment: its stored pages with its unflushed points on top.
 *
 * The block is copied first and the newest page read afterwards. That page's marks then tell which
 * of the copied points have been written meanwhile, so the seam has no gap and no double.
 *
 * Errors: when MongoDB fails or a page is damaged, the view goes on without and sets `partial`. */
#pragma once

#include "base/cache.h"
#include "engine/journal/lineage.h"
#include "engine/memory/blocks.h"
#include "engine/memory/retrieval.h"
#include "engine/query/reading/deadline.h"
#include "engine/store/registry/owners.h"
#include "engine/store/rings/page_reader.h"

/* What was read of a device together with others, after its block was copied. Each buffer has page
 * documents, back to back. */
struct shelved {
    bool is_placed;
    bool is_recalled; /* the ring still has that end, and so those latest values; nothing else is
                         read */
    bool has_newest;
    bool has_outlines; /* all that meet `from` and `to` */
    bool has_head;
    struct placement placement;
    int64_t recalled_end;
    struct buffer recalled;
    struct buffer newest; /* empty for an empty ring */
    int64_t from;
    int64_t to;
    struct buffer outlines;
    struct buffer pages;  /* some full ones */
    struct buffer head;   /* of its rollups; empty if there is none */
    int64_t rolled_every; /* these are all rollup pages of this tier that the request meets; or 0 */
    struct buffer rolled;
    int64_t rolled_from; /* the ring is probably not read for these times */
    int64_t rolled_to;
};

/* -1 for an empty ring. */
int64_t shelved_newest_start(const struct shelved *shelved);

struct query_sources {
    struct mongo_link *link; /* NULL while MongoDB is known to be down */
    struct cache *cache;
    struct cache *file_cache;
    const struct retrieval_sources *waiting_files; /* for those of `block` */
    struct block_snapshot block;                   /* all zeros where there is no broker */
    const struct shelved *shelved;                 /* or NULL */
    struct blocks *blocks;                         /* NULL without a broker */
    const char *viewer; /* who sees only the devices of these gateways; NULL for all */
    json_t *gateways;
    const struct lineage *lineage; /* these three may be NULL without a broker */
    struct owners *owners;
    struct alerts *alerts;
    bool behind;       /* acknowledged messages may be missing from the block */
    bool reads_frozen; /* for the resize itself */
    size_t memory;     /* for one answer */
    size_t reply_max;  /* see struct page_reader */
    struct deadline deadline;
    size_t text_max; /* of a reply as it is sent; 0 for any */
};

enum view_state { VIEW_OPEN, VIEW_UNKNOWN_DEVICE, VIEW_FROZEN, VIEW_TIMED_OUT, VIEW_OUT_OF_MEMORY };

struct view {
    const struct query_sources *sources;
    struct mongo_link *link; /* NULL once it has failed */
    const char *device;
    enum view_state state;
    bool partial;
    struct error cause; /* of being partial */
    const char *advice; /* the same, if the asker can mend it */
    uint64_t cache_generation;

    struct placement placement;
    int64_t oldest; /* the ring holds oldest <= seq < end */
    int64_t end;
    struct page newest;       /* stored; every other page is full */
    struct page pending;      /* the unflushed points, as one long page */
    struct buffer prefetched; /* page documents that came with the newest */
    struct page scratch;
    int64_t read_from; /* the earliest time for which a scan has asked MongoDB itself */
    bool is_overtaken; /* a scan has seen that points were overwritten before it came to them */
};

/* If the query will read the newest `points_wanted`, their pages come in the same round trip.
 * Call view_close in any case. */
void view_open(struct view *view, const struct query_sources *sources, const char *device,
               int64_t points_wanted);
void view_close(struct view *view);

/* Takes in the stored points that its pending ones will overwrite, as rollups may not have them. */
void view_widen(struct view *view);

/* Whether a new lap has begun on a page meanwhile, and may have hidden its older points from a
 * scan. The query should then start again, or say that it is partial. */
bool view_was_overtaken(struct view *view);

/* Sets `document` to the next in the buffer. Start with `at` 0. */
bool documents_next(const struct buffer *documents, size_t *at, bson_t *document);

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
