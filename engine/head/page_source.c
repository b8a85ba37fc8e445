#include "engine/head/page_source.h"
#include "schema/time/period.h"
#include "schema/values/document.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Requests that one command answers, sorted by device and start. */
struct group {
    struct page_source *source;
    struct page_request *requests;
    size_t count;
    uint64_t ticket;
    struct ring_location widest;

    struct page page; /* the one in hand */
};

struct cache_key page_request_key(const struct page_request *request) {
    struct ring_shape shape = request->location.shape;
    const int64_t range[] = {request->end, request->tier.series, request->tier.every, request->from,
                             request->to};
    uint64_t number = 0;
    if (request->kind == CACHED_PAGE)
        number = (uint64_t)(request->start - (request->wants_previous_lap ? shape.m * shape.n : 0));
    else if (request->kind == CACHED_ROLLUP_PAGES)
        number = XXH3_64bits(range, sizeof range);
    return cached_key(request->device, &request->location, request->kind, number);
}

void page_request_clear(struct page_request *request) {
    cache_release(request->known);
    cache_release(request->result);
    cache_release(request->previous_lap);
    request->known = NULL;
    request->result = request->previous_lap = NULL;
}

static int by_command(const struct page_request *a, const struct page_request *b) {
    const int64_t left[] = {a->kind, a->tier.every, a->from, a->to};
    const int64_t right[] = {b->kind, b->tier.every, b->from, b->to};
    for (size_t i = 0; i < (a->kind == CACHED_ROLLUP_PAGES ? COUNT_OF(left) : 1); i++)
        if (left[i] != right[i])
            return ORDER_OF(left[i], right[i]);
    return strcmp(a->location.collection, b->location.collection);
}

static int by_page(const void *left, const void *right) {
    const struct page_request *a = left;
    const struct page_request *b = right;
    int order = strcmp(a->device, b->device);
    if (order != 0 || a->kind != CACHED_PAGE)
        return order;
    return ORDER_OF(a->start, b->start);
}

static int by_command_and_page(const void *left, const void *right) {
    int order = by_command(left, right);
    return order ? order : by_page(left, right);
}

static struct page_request *request_for(const struct group *group, const bson_t *document) {
    struct page_request wanted = {.kind = group->requests->kind,
                                  .device = group->count == 1 ? group->requests->device
                                                              : page_device_of(document),
                                  .start = page_start_of(document)};
    return wanted.device ? bsearch(&wanted, group->requests, group->count, sizeof wanted, by_page)
                         : NULL;
}

/* False ends the command. */
static bool count_size(struct group *group, size_t size) {
    struct page_source *source = group->source;
    source->size += size;
    return !(source->is_cut = source->size > source->size_max);
}

static bool note_damage(struct group *group, struct page_request *request,
                        const struct error *error) {
    request->is_damaged = true;
    group->source->damage = *error;
    return error->code != ERROR_MEMORY;
}

static struct cached_page *take_lap(struct group *group, const struct page_request *request,
                                    bool is_previous_lap) {
    const struct page *page = &group->page;
    struct ring_shape shape = request->location.shape;
    struct cache *cache = group->source->cache;
    struct cached_page *lap =
        cached_page_from(&request->location, group->ticket, page, is_previous_lap,
                         cache || group->source->wants_columns);
    struct cache_key key =
        cached_key(request->device, &request->location, CACHED_PAGE,
                   (uint64_t)(page->start - (is_previous_lap ? shape.m * shape.n : 0)));
    /* A page that is cached already has at least as much of that lap. */
    void *cached = is_previous_lap ? cache_get(cache, key) : NULL;
    if (lap && !cached && lap->end > lap->first_seq && ring_index_of(shape, lap->end) == 0)
        (group->source->is_transient ? cache_put_transient : cache_put)(cache, key, &lap->item);
    cache_release(cached);
    group->source->size += lap ? lap->item.size : 0;
    return lap;
}

static bool take_page(void *context, const bson_t *document, struct error *error) {
    struct group *group = context;
    struct page_request *request = request_for(group, document);
    if (!request || request->result)
        return true;
    if (!page_read(&group->page, document, request->location.shape, error))
        return note_damage(group, request, error);
    request->result = take_lap(group, request, request->wants_previous_lap);
    return (request->result || FAIL_MEMORY(error)) && count_size(group, 0);
}

/* Pages come in no order, so each may be a device's newest until a later one comes. */
static bool take_tail(void *context, const bson_t *document, struct error *error) {
    struct group *group = context;
    struct page_request *request = request_for(group, document);
    const struct page *page = &group->page;
    struct newest_page head = {0};
    if (!request)
        return true;
    struct ring_shape shape = request->location.shape;
    if (!page_read(&group->page, document, shape, error) ||
        !newest_page_from_page(&head, page, document, shape, error)) {
        newest_page_free(&head);
        return note_damage(group, request, error);
    }
    const struct cached_tail *later = request->result;
    struct cached_page *newest = take_lap(group, request, false);
    bool ok = newest != NULL;
    if (ok && !(later && later->newest_page.end > head.end)) {
        bool has_two_laps =
            ring_lap_of(shape, page->start) > 0 && page->end - page->start < shape.m;
        page_request_clear(request);
        ok = (!has_two_laps || (request->previous_lap = take_lap(group, request, true))) &&
             (request->result = cached_tail_create(
                  group->ticket, &head, newest,
                  has_two_laps ? request->previous_lap->points.time_max : -UNBOUNDED));
    }
    cache_release(newest);
    newest_page_free(&head);
    return (ok || FAIL_MEMORY(error)) && (group->count == 1 || count_size(group, 0));
}

static void drop_result(struct page_request *request) {
    cache_release(request->result);
    request->result = NULL;
}

/* For the kinds whose result is a list. */
static bool limit_list(struct group *group, struct page_request *request, const bson_t *added) {
    if (((const struct cache_item *)request->result)->size > CACHED_LIST_SIZE_MAX)
        drop_result(request);
    return count_size(group, added->len) &&
           !(group->source->is_cut = !request->result && group->count == 1);
}

static bool take_header(void *context, const bson_t *document, struct error *error) {
    struct page_request *request = request_for(context, document);
    struct cached_page_headers *headers = request ? request->result : NULL;
    struct page_header header = page_header_of(document);
    return !headers || header.start >= headers->before ||
           ((cached_headers_add(headers, &header) || FAIL_MEMORY(error)) &&
            limit_list(context, request, document));
}

static bool take_newer(void *group, const bson_t *document, struct error *error) {
    (void)error;
    struct page_request *request = request_for(group, document);
    if (request)
        drop_result(request);
    return true;
}

static bool take_rollup_head(void *group, const bson_t *document, struct error *error) {
    struct page_request *request = request_for(group, document);
    struct rollup_head head = EMPTY_ROLLUP_HEAD;
    if (!request)
        return true;
    drop_result(request);
    bool ok = rollup_head_read(&head, document, error)
                  ? (request->result =
                         cached_rollup_head_create(((struct group *)group)->ticket, &head)) ||
                        FAIL_MEMORY(error)
                  : note_damage(group, request, error);
    rollup_head_free(&head);
    return ok && (((struct group *)group)->count == 1 || count_size(group, document->len));
}

static bool take_rollup_page(void *group, const bson_t *document, struct error *error) {
    struct page_request *request = request_for(group, document);
    return !request || !request->result ||
           !tier_range_holds((struct tier_range){.tier = &request->tier,
                                                 .from = request->from,
                                                 .to = request->to},
                             document) ||
           ((cached_bytes_add(request->result, bson_get_data(document), document->len) ||
             FAIL_MEMORY(error)) &&
            limit_list(group, request, document));
}

/* False for a request that the command leaves out. */
static bool span_for(enum span_kind kind, const struct page_request *request,
                     struct page_span *span) {
    struct ring_shape shape = request->location.shape;
    int64_t last = MAX_OF(request->end, 1) - 1;
    int64_t last_start = last - ring_index_of(shape, last);
    *span = (struct page_span){
        .device = request->device, .low = request->start, .high = request->start};
    if (kind == SPAN_OF_CHANGES) {
        span->low = last_start;
        span->high = request->known ? request->end : last_start;
    } else if (kind == SPAN_OF_TIMES) {
        span->low = request->from;
        span->high = request->to;
    }
    return kind != SPAN_OF_NEWER ||
           (request->result && ring_lap_of(shape, request->start + 2 * shape.m) > 0);
}

static bool find_pages(struct group *group, enum span_kind kind, mongo_visitor *visit,
                       struct error *error) {
    const struct page_source *source = group->source;
    struct page_span *spans = reallocarray(NULL, group->count, sizeof *spans);
    size_t count = 0;
    if (!spans)
        return FAIL_MEMORY(error);
    for (const struct page_request *request = group->requests;
         request < group->requests + group->count; request++) {
        if (kind == SPAN_OF_STARTS && count > 0 && spans[count - 1].device == request->device &&
            spans[count - 1].high + request->location.shape.m == request->start)
            spans[count - 1].high = request->start;
        else
            count += span_for(kind, request, &spans[count]);
    }
    bool ok = pages_find_spans(&(struct page_reader){.link = source->link,
                                                     .location = &group->widest,
                                                     .size_max = source->reply_max},
                               kind, spans, count, visit, group, error);
    free(spans);
    return ok;
}

static bool find_rollups(struct group *group, struct error *error) {
    const struct page_request *first = group->requests;
    struct tier_range range = {.tier = &first->tier, .from = first->from, .to = first->to};
    bool wants_heads = first->kind == CACHED_ROLLUP_HEAD;
    bson_t ids = BSON_INITIALIZER;
    for (size_t i = 0; i < group->count; i++)
        BCON_APPEND(&ids, INDEX_KEY(i), BCON_UTF8(first[i].device));
    bool ok = rollups_find_many(group->source->link, &ids, wants_heads ? NULL : &range,
                                wants_heads ? take_rollup_head : take_rollup_page, group, error);
    bson_destroy(&ids);
    return ok;
}

static bool find_tails(struct group *group, struct error *error) {
    const struct page_source *source = group->source;
    const struct page_request *first = group->requests;
    /* The registry's copy of a ring's end may lag by many pages, so one device is not asked by it.
     */
    bool is_alone = group->count == 1 && !first->known;
    if (!(is_alone ? pages_find_newest(&(struct page_reader){.link = source->link,
                                                             .device = first->device,
                                                             .location = &first->location,
                                                             .size_max = source->reply_max},
                                       take_tail, group, error)
                   : find_pages(group, SPAN_OF_CHANGES, take_tail, error)))
        return false;
    for (struct page_request *request = group->requests; request < first + group->count;
         request++) {
        if (request->is_damaged) {
            drop_result(request);
        } else if (request->known) {
            request->known->item.ticket = MAX_OF(request->known->item.ticket, group->ticket);
        } else if (!request->result && (is_alone || request->end <= request->location.shape.m) &&
                   !(request->result = cached_tail_create(group->ticket, &(struct newest_page){0},
                                                          NULL, -UNBOUNDED))) {
            return FAIL_MEMORY(error);
        }
    }
    return true;
}

/* The result of a request for which MongoDB has no document. */
static bool begin_result(const struct group *group, struct page_request *request) {
    if (request->kind == CACHED_TAIL || request->kind == CACHED_PAGE)
        return true;
    if (request->kind == CACHED_ROLLUP_HEAD)
        request->result = cached_rollup_head_create(group->ticket, NULL);
    else if (request->kind == CACHED_ROLLUP_PAGES)
        request->result = cached_bytes_create(group->ticket);
    else
        request->result = cached_headers_create(
            group->ticket, request->end - ring_index_of(request->location.shape, request->end),
            request->from, request->to);
    return request->result != NULL;
}

static bool run_command(struct group *group, struct error *error) {
    switch (group->requests->kind) {
    case CACHED_TAIL:
        return find_tails(group, error);
    case CACHED_PAGE:
        return find_pages(group, SPAN_OF_STARTS, take_page, error);
    case CACHED_ROLLUP_HEAD:
    case CACHED_ROLLUP_PAGES:
        return find_rollups(group, error);
    default:
        /* A ring that has begun a page meanwhile has hidden its oldest one from the page headers.
         */
        return find_pages(group, SPAN_OF_TIMES, take_header, error) &&
               find_pages(group, SPAN_OF_NEWER, take_newer, error);
    }
}

static void finish_result(struct group *group, struct page_request *request, bool is_whole) {
    bool has_headers = request->kind == CACHED_HEADERS || request->kind == CACHED_OLDER_HEADERS;
    if (request->kind == CACHED_PAGE)
        return;
    if (!is_whole || (has_headers && request->result && !cached_headers_finish(request->result)))
        drop_result(request);
    else if (request->result)
        cache_put(group->source->cache, page_request_key(request), request->result);
    else if (!request->is_damaged)
        request->result = cache_retain(request->known);
}

static bool fetch_group(struct group *group, struct error *error) {
    struct page_request *past = group->requests + group->count;
    bool ok = true;
    for (struct page_request *request = group->requests; ok && request < past; request++) {
        group->widest.shape.m = MAX_OF(group->widest.shape.m, request->location.shape.m);
        ok = begin_result(group, request) || FAIL_MEMORY(error);
    }
    ok = ok && run_command(group, error);
    for (struct page_request *request = group->requests; request < past; request++)
        finish_result(group, request, ok);
    buffer_free(&group->page.rows);
    return ok || group->source->is_cut;
}

bool page_source_fetch(struct page_source *source, struct page_request *requests, size_t count,
                       struct error *error) {
    qsort(requests, count, sizeof *requests, by_command_and_page);
    for (size_t first = 0, past; first < count && !source->is_cut; first = past) {
        for (past = first; past < count && by_command(&requests[past], &requests[first]) == 0;)
            past++;
        if (!fetch_group(&(struct group){.source = source,
                                         .requests = requests + first,
                                         .count = past - first,
                                         .ticket = cache_ticket(source->cache),
                                         .widest = requests[first].location},
                         error))
            return false;
    }
    return true;
}
