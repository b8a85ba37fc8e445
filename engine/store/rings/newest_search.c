#include "engine/store/rings/newest_search.h"

#include "engine/store/rings/page_search.h"

#include <stdlib.h>
#include <string.h>

/* If `reached` lags by more pages than this, a command for each ring reads less. */
enum { PAGES_A_RING_MAX = 8 };

/* The requests of one collection, sorted by device. */
struct group {
    struct newest_search *search;
    struct newest_request *requests;
    size_t count;
    size_t pages_seen;
    bool is_cut;
    struct page page; /* the one in hand */
};

static int by_device(const void *a, const void *b) {
    return strcmp(((const struct newest_request *)a)->device,
                  ((const struct newest_request *)b)->device);
}

static int by_group(const struct newest_request *a, const struct newest_request *b) {
    return a->is_unusual != b->is_unusual
               ? ORDER_OF(a->is_unusual, b->is_unusual)
               : strcmp(a->location->collection, b->location->collection);
}

static int by_group_and_device(const void *a, const void *b) {
    int order = by_group(a, b);
    return order ? order : by_device(a, b);
}

static struct newest_request *request_for(const struct group *group, const bson_t *document) {
    struct newest_request wanted = {.device = page_device_of(document)};
    return wanted.device ? bsearch(&wanted, group->requests, group->count, sizeof wanted, by_device)
                         : NULL;
}

static int64_t start_before(const struct newest_request *request, int64_t end) {
    int64_t last = MAX_OF(end, 1) - 1;
    return last - ring_index_of(request->location->shape, last);
}

static bool take_end(void *context, const bson_t *document, struct error *error) {
    (void)error;
    struct group *group = context;
    struct newest_request *request = request_for(group, document);
    int64_t end = page_end_of(document);
    /* No page starts there, so a damaged ring is left to the reader that reports it. */
    if (request)
        request->end = MAX_OF(request->end, end > 0 ? end : INT64_MAX);
    return !(group->is_cut = ++group->pages_seen > PAGES_A_RING_MAX * group->count);
}

static bool take_page(void *context, const bson_t *document, struct error *error) {
    struct group *group = context;
    struct newest_request *request = request_for(group, document);
    if (!request || request->is_read)
        return true;
    struct ring_shape shape = request->location->shape;
    request->is_read =
        page_read(&group->page, document, shape, &(struct error){0}) && !group->page.is_stub &&
        newest_page_from_page(&request->newest_page, &group->page, document, shape, error);
    group->search->size += request->newest_page.rows.size;
    return !(group->is_cut = group->search->size > group->search->size_max);
}

static bool search_group(struct group *group, struct page_span *spans, struct error *error) {
    struct newest_request *requests = group->requests;
    struct ring_location widest = *requests->location;
    struct page_reader reader = {
        .link = group->search->link, .location = &widest, .size_max = group->search->reply_max};
    for (size_t i = 0; i < group->count; i++) {
        widest.shape.m = MAX_OF(widest.shape.m, requests[i].location->shape.m);
        spans[i] = (struct page_span){.device = requests[i].device,
                                      .low = start_before(&requests[i], requests[i].reached) - 1};
    }
    if (!pages_find_spans(&reader, SPAN_OF_NEWER, spans, group->count, take_end, group, error))
        return group->is_cut;

    size_t count = 0;
    for (struct newest_request *request = requests; request < requests + group->count; request++) {
        int64_t start = start_before(request, request->end);
        request->is_read = request->end == 0 && start_before(request, request->reached) == 0;
        if (request->end > 0)
            spans[count++] =
                (struct page_span){.device = request->device, .low = start, .high = start};
    }
    return pages_find_spans(&reader, SPAN_OF_STARTS, spans, count, take_page, group, error) ||
           group->is_cut;
}

bool newest_search_run(struct newest_search *search, struct newest_request *requests, size_t count,
                       struct error *error) {
    struct page_span *spans = calloc(count + 1, sizeof *spans);
    bool ok = spans || FAIL_MEMORY(error);
    qsort(requests, count, sizeof *requests, by_group_and_device);
    for (size_t first = 0, past; ok && first < count && search->size <= search->size_max;
         first = past) {
        for (past = first; past < count && by_group(&requests[past], &requests[first]) == 0;)
            past++;
        struct group group = {
            .search = search, .requests = requests + first, .count = past - first};
        ok = group.count == 1 || group.requests->is_unusual || search_group(&group, spans, error);
        buffer_free(&group.page.rows);
    }
    free(spans);
    return ok;
}
