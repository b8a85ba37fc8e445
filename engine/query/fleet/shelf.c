#include "engine/query/fleet/shelf.h"

#include "engine/query/fleet/forecast.h"
#include "engine/query/latest.h"
#include "engine/query/reading/sources.h"
#include "engine/store/rings/page_bulk.h"
#include "schema/values/document.h"

enum { DEVICES_FIRST = 32, DEVICES_MAX = 512 };

static size_t size_max(const struct shelf *shelf) {
    return fields_memory_of(shelf->sources->memory);
}

static void clear(struct shelf *shelf) {
    HASH_CLEAR(hh, shelf->by_id);
    for (struct shelf_slot *slot = shelf->slots; shelf->count > 0; shelf->count--, slot++) {
        block_snapshot_free(&slot->sources.block);
        buffer_free(&slot->shelved.recalled);
        buffer_free(&slot->shelved.newest);
        buffer_free(&slot->shelved.outlines);
        buffer_free(&slot->shelved.pages);
        buffer_free(&slot->shelved.head);
        buffer_free(&slot->shelved.rolled);
    }
    shelf->size = 0;
}

/* The blocks come first, so that the newest pages tell which of their points are stored. */
static bool copy_blocks(struct shelf *shelf, const struct fleet_member *members, size_t count) {
    for (; shelf->count < count && shelf->size < size_max(shelf) / 2; members++) {
        struct shelf_slot *slot = &shelf->slots[shelf->count++];
        *slot = (struct shelf_slot){
            members, *shelf->sources, {members->is_placed, .placement = members->placement}};
        struct block_snapshot *block = &slot->sources.block;
        slot->sources.shelved = &slot->shelved;
        sources_copy_block(&slot->sources, members->id);
        if (block->ring.placed)
            slot->shelved = (struct shelved){true, .placement = block->ring.placement};
        struct shelved *shelved = &slot->shelved;
        if (!shelved->is_placed || block->count > 0 ||
            !latest_recall(shelf->sources->cache, members->id, &shelved->placement, shelf->request,
                           &shelved->recalled_end, &shelved->recalled))
            shelved->recalled_end = 0;
        /* They only stand in for the newest page while MongoDB is down. */
        if (shelf->sources->link)
            buffer_free(&block->ring.head.rows);
        shelf->size += block->points.size + block->ring.head.rows.size + shelved->recalled.size;
        HASH_ADD_KEYPTR(hh, shelf->by_id, members->id, strlen(members->id), slot);
        if (!HASH_WAS_ADDED(slot))
            return false;
    }
    return true;
}

static struct shelved *shelved_for(const struct shelf *shelf, const bson_t *document) {
    const char *device = page_device_of(document);
    struct shelf_slot *slot = NULL;
    if (device)
        HASH_FIND_STR(shelf->by_id, device, slot);
    return slot ? &slot->shelved : NULL;
}

static bool put_on(struct shelf *shelf, struct buffer *documents, const bson_t *document,
                   struct error *error) {
    shelf->size += document->len;
    return (shelf->size <= size_max(shelf) &&
            buffer_append(documents, bson_get_data(document), document->len)) ||
           FAIL_MEMORY(error);
}

/* The pages come in no order, so one with a later end rules the values out for good. */
static bool take_end(void *shelf, const bson_t *document, struct error *error) {
    (void)error;
    struct shelved *shelved = shelved_for(shelf, document);
    if (shelved && !(shelved->is_recalled = page_end_of(document) == shelved->recalled_end))
        shelved->recalled_end = -1;
    return true;
}

static bool take_newest(void *shelf, const bson_t *document, struct error *error) {
    struct shelved *shelved = shelved_for(shelf, document);
    if (!shelved || page_start_of(document) < shelved_newest_start(shelved))
        return true;
    ((struct shelf *)shelf)->size -= shelved->newest.size;
    shelved->newest.size = 0;
    return put_on(shelf, &shelved->newest, document, error);
}

static bool take_outline(void *shelf, const bson_t *document, struct error *error) {
    struct shelved *shelved = shelved_for(shelf, document);
    return !shelved || put_on(shelf, &shelved->outlines, document, error);
}

static bool take_turned(void *shelf, const bson_t *document, struct error *error) {
    (void)error;
    struct shelved *shelved = shelved_for(shelf, document);
    if (shelved)
        shelved->has_outlines = false;
    return true;
}

static bool take_page(void *shelf, const bson_t *document, struct error *error) {
    struct shelved *shelved = shelved_for(shelf, document);
    return !shelved || put_on(shelf, &shelved->pages, document, error);
}

/* Each writes the starts that it wishes for of a device, and returns how many. */
typedef size_t wisher(const struct shelf *shelf, const struct shelf_slot *slot, int64_t *starts);

static size_t wish_end(const struct shelf *shelf, const struct shelf_slot *slot, int64_t *starts) {
    (void)shelf;
    int64_t last = MAX_OF(slot->shelved.recalled_end, 1) - 1;
    *starts = last - ring_index_of(slot->shelved.placement.shape, last);
    return slot->shelved.recalled_end > 0;
}

/* The page that the ring is known to have reached. */
static size_t wish_newest(const struct shelf *shelf, const struct shelf_slot *slot,
                          int64_t *starts) {
    (void)shelf;
    const struct placement *placement = &slot->shelved.placement;
    const struct ring_state *ring = &slot->sources.block.ring;
    int64_t end = MAX_OF(placement->end_seen, slot->member->placement.version == placement->version
                                                  ? slot->member->placement.end_seen
                                                  : 0);
    int64_t last = MAX_OF(MAX_OF(end, ring->placed ? ring->head.end : 0), 1) - 1;
    *starts = last - ring_index_of(placement->shape, last);
    return 1;
}

static size_t wish_outlines(const struct shelf *shelf, const struct shelf_slot *slot,
                            int64_t *starts) {
    (void)shelf;
    *starts = shelved_newest_start(&slot->shelved);
    return *starts > 0;
}

/* A ring that has begun a page since may have hidden its oldest from the outlines. */
static size_t wish_turned(const struct shelf *shelf, const struct shelf_slot *slot,
                          int64_t *starts) {
    struct ring_shape shape = slot->shelved.placement.shape;
    return wish_outlines(shelf, slot, starts) && ring_lap_of(shape, *starts + 2 * shape.m) > 0;
}

/* Its first point tells from when on the ring is whole. */
static size_t wish_oldest(const struct shelf *shelf, const struct shelf_slot *slot,
                          int64_t *starts) {
    (void)shelf;
    struct ring_shape shape = slot->shelved.placement.shape;
    bson_t newest;
    if (!documents_next(&slot->shelved.newest, &(size_t){0}, &newest))
        return 0;
    *starts = ring_oldest(shape, page_end_of(&newest));
    return *starts > 0 && *starts < page_start_of(&newest) && ring_index_of(shape, *starts) == 0;
}

static size_t wish_pages(const struct shelf *shelf, const struct shelf_slot *slot,
                         int64_t *starts) {
    return forecast_pages(shelf->request, &slot->sources, slot->member->id, starts);
}

struct round {
    wisher *wish;
    mongo_visitor *take;
    enum wish_kind kind;
    bool is_for_outlines;
};

static bool is_in(const struct shelf_slot *slot, const char *collection) {
    return slot->shelved.is_placed && !slot->shelved.is_recalled && !slot->member->is_frozen &&
           (!collection || strcmp(slot->shelved.placement.collection, collection) == 0);
}

static bool read_collection(struct shelf *shelf, const struct round *round, struct placement widest,
                            struct error *error) {
    shelf->wishes.size = 0;
    for (const struct shelf_slot *slot = shelf->slots; slot < shelf->slots + shelf->count; slot++) {
        int64_t starts[FORECAST_PAGES_MAX];
        for (size_t i = 0,
                    count = is_in(slot, widest.collection) ? round->wish(shelf, slot, starts) : 0;
             i < count; i++)
            if (!buffer_append(&shelf->wishes, &(struct page_wish){slot->member->id, starts[i]},
                               sizeof(struct page_wish)))
                return FAIL_MEMORY(error);
        widest.shape.m = MAX_OF(widest.shape.m, slot->shelved.placement.shape.m);
    }
    struct page_reader reader = {shelf->sources->link, NULL, &widest, shelf->sources->reply_max};
    struct page_wish *wishes = (struct page_wish *)(void *)shelf->wishes.data;
    size_t count = shelf->wishes.size / sizeof *wishes;
    int64_t from;
    int64_t to;
    if (count == 0)
        return true;
    return round->is_for_outlines && forecast_times(shelf->request, &from, &to)
               ? pages_find_wished_outlines(&reader, wishes, count, from, to, round->take, shelf,
                                            error)
               : pages_find_wished(&reader, round->kind, wishes, count, round->take, shelf, error);
}

/* False if it does not fit, or MongoDB fails. */
static bool read_round(struct shelf *shelf, struct round round) {
    json_t *done = json_object();
    bool ok = true;
    for (const struct shelf_slot *slot = shelf->slots; ok && slot < shelf->slots + shelf->count;
         slot++) {
        const struct placement *placement = &slot->shelved.placement;
        if (is_in(slot, NULL) && !json_object_get(done, placement->collection))
            ok = (json_object_set_new_nocheck(done, placement->collection, json_true()) == 0 ||
                  FAIL_MEMORY(&shelf->cause)) &&
                 read_collection(shelf, &round, *placement, &shelf->cause);
    }
    json_decref(done);
    if (!ok && shelf->cause.code != ERROR_MEMORY)
        shelf->sources->link = NULL;
    return ok;
}

static bool take_head(void *shelf, const bson_t *document, struct error *error) {
    struct shelved *shelved = shelved_for(shelf, document);
    return !shelved || put_on(shelf, &shelved->head, document, error);
}

static bool take_rolled(void *shelf, const bson_t *document, struct error *error) {
    struct shelved *shelved = shelved_for(shelf, document);
    return !shelved || put_on(shelf, &shelved->rolled, document, error);
}

static bool wants_tier(const struct shelf_slot *slot, const struct tier_range *range) {
    return is_in(slot, NULL) && slot->shelved.placement.has_rollups &&
           (!range || slot->wished_every == range->tier->every);
}

/* Without a range, it reads the heads. */
static bool read_rollups(struct shelf *shelf, const struct tier_range *range) {
    struct shelf_slot *past = shelf->slots + shelf->count;
    bson_t ids = BSON_INITIALIZER;
    size_t count = 0;
    for (const struct shelf_slot *slot = shelf->slots; slot < past; slot++)
        if (wants_tier(slot, range))
            BCON_APPEND(&ids, INDEX_KEY(count++), BCON_UTF8(slot->member->id));
    bool ok = rollups_find_many(shelf->sources->link, &ids, range, range ? take_rolled : take_head,
                                shelf, &shelf->cause);
    bson_destroy(&ids);
    for (struct shelf_slot *slot = shelf->slots; ok && slot < past; slot++) {
        slot->shelved.has_head = true;
        if (range && wants_tier(slot, range))
            slot->shelved.rolled_every = range->tier->every;
    }
    if (!ok && shelf->cause.code != ERROR_MEMORY)
        shelf->sources->link = NULL;
    return ok;
}

static void wish_tier(const struct shelf *shelf, struct shelf_slot *slot) {
    struct view view;
    struct archive archive;
    view_open(&view, &slot->sources, slot->member->id, 0);
    archive_open(&archive, &view, false);
    const struct kept_tier *tier = forecast_tier(shelf->request, &archive, &slot->shelved);
    slot->wished_every = tier ? tier->every : 0;
    archive_close(&archive);
    view_close(&view);
}

static bool read_tiers(struct shelf *shelf) {
    const struct range *range = &shelf->request->range;
    struct shelf_slot *past = shelf->slots + shelf->count;
    if (!read_rollups(shelf, NULL))
        return false;
    for (struct shelf_slot *slot = shelf->slots; slot < past; slot++)
        if (slot->shelved.head.size > 0)
            wish_tier(shelf, slot);
    for (const struct shelf_slot *slot = shelf->slots; slot < past; slot++)
        if (slot->wished_every != slot->shelved.rolled_every &&
            !read_rollups(shelf,
                          &(struct tier_range){&(struct kept_tier){slot->wished_every},
                                               MIN_OF(range->low, range->last_time), range->high}))
            return false;
    return true;
}

static bool read_all(struct shelf *shelf) {
    struct shelf_slot *past = shelf->slots + shelf->count;
    if (!read_round(shelf, (struct round){wish_end, take_end, WISH_ENDS_FROM_THAT_PAGE})) {
        for (struct shelf_slot *slot = shelf->slots; slot < past; slot++)
            slot->shelved.is_recalled = false;
        return false;
    }
    if (!read_round(shelf, (struct round){wish_newest, take_newest, WISH_FROM_THAT_PAGE}))
        return false;
    for (struct shelf_slot *slot = shelf->slots; slot < past; slot++) {
        int64_t start = 0;
        /* If that page has expired, there may be older ones. */
        slot->shelved.has_newest =
            is_in(slot, NULL) &&
            (slot->shelved.newest.size > 0 || (wish_newest(shelf, slot, &start) && start == 0));
    }
    int64_t from;
    int64_t to;
    if (forecast_times(shelf->request, &from, &to)) {
        if (!read_round(shelf,
                        (struct round){wish_outlines, take_outline, .is_for_outlines = true}))
            return false;
        for (struct shelf_slot *slot = shelf->slots; slot < past; slot++) {
            slot->shelved.has_outlines = slot->shelved.has_newest;
            slot->shelved.from = from;
            slot->shelved.to = to;
        }
        if (!read_round(shelf,
                        (struct round){wish_turned, take_turned, WISH_NAMES_AFTER_THAT_PAGE}))
            shelf->sources->link = NULL;
    }
    if (shelf->sources->link && shelf->request->range.kind == BY_BUCKET &&
        !(read_round(shelf, (struct round){wish_oldest, take_page, WISH_THAT_PAGE}) &&
          read_tiers(shelf)))
        return false;
    if (shelf->sources->link && shelf->request->is_streamed && !read_rollups(shelf, NULL))
        return false;
    /* Those that do not fit are read later. */
    if (shelf->sources->link)
        (void)read_round(shelf, (struct round){wish_pages, take_page, WISH_THAT_PAGE});
    return true;
}

bool shelf_load(struct shelf *shelf, const struct fleet_member *members, size_t count) {
    if (!shelf->slots && !(shelf->slots = calloc(DEVICES_MAX, sizeof *shelf->slots)))
        return false;
    shelf->wanted = shelf->wanted ? shelf->wanted : DEVICES_FIRST;
    for (;;) {
        clear(shelf);
        if (!copy_blocks(shelf, members, MIN_OF(count, shelf->wanted)))
            return false;
        if (!shelf->sources->link || read_all(shelf) || shelf->count == 1 || !shelf->sources->link)
            break;
        shelf->wanted = MAX_OF(shelf->count / 4, 1);
    }
    for (size_t i = 0; i < shelf->count; i++)
        shelf->slots[i].sources.link = shelf->sources->link;
    /* As many as would fill half of it, but it grows step by step. */
    size_t fitting = (size_t)(shelf->count * (size_max(shelf) / 2 / KIB) / (shelf->size / KIB + 1));
    shelf->wanted = MAX_OF(1, MIN_OF(MIN_OF(fitting, 4 * shelf->wanted), DEVICES_MAX));
    return true;
}

void shelf_free(struct shelf *shelf) {
    clear(shelf);
    free(shelf->slots);
    buffer_free(&shelf->wishes);
}
