/* The ways of finding a device's pages. Visitors get page documents, which may be stubs. */
#pragma once

#include "engine/store/rings/page_reader.h"

enum { PAGES_A_FETCH_MAX = 256 };

MUST_USE bool pages_find_newest(const struct page_reader *reader, mongo_visitor *visit,
                                void *context, struct error *error);
/* Up to `count` pages that start from `first` to `last`, in that order; it may fall. */
MUST_USE bool pages_find_between(const struct page_reader *reader, int64_t first, int64_t last,
                                 int64_t count, mongo_visitor *visit, void *context,
                                 struct error *error);

/* Some pages of a device; their kind says what the two numbers mean. */
struct page_span {
    const char *device;
    int64_t low;
    int64_t high;
};

enum span_kind {
    SPAN_OF_STARTS,  /* the pages with low <= start <= high */
    SPAN_OF_CHANGES, /* those with low <= start and high < end */
    SPAN_OF_MARKS,   /* as the first, but only for page_is_of */
    SPAN_OF_NEWER,   /* only the device and the end of those with low < start */
    SPAN_OF_TIMES, /* the page headers of full pages in which a point may have low <= time < high */
};

/* In one command, and in no order. The reader names no device, and gives their collection and the
 * largest of their shapes. It sorts the spans. */
MUST_USE bool pages_find_spans(const struct page_reader *reader, enum span_kind kind,
                               struct page_span *spans, size_t count, mongo_visitor *visit,
                               void *context, struct error *error);

/* Whether the page is of this device, and has the end and the marks of this newest page. */
bool page_is_of(const bson_t *page, const char *device, const struct newest_page *newest_page);

/* NULL if the document has none. */
const char *page_device_of(const bson_t *document);
/* Whole, and by page number. */
MUST_USE bool pages_find_all(struct mongo_link *link, const char *collection, const char *device,
                             mongo_visitor *visit, void *context, struct error *error);

/* A full page, without its points. */
struct page_header {
    int64_t start;
    int64_t time_min;
    int64_t time_max;
    const bson_t *document; /* with the summary */
};

struct page_header page_header_of(const bson_t *document);

/* A new document for that, from the header that a page write has filled. */
bson_t *page_header_document(int64_t start, const bson_t *header);

struct page_header_search {
    int64_t from; /* some point may have from <= time < to */
    int64_t to;
    int64_t after; /* after < start < before */
    int64_t before;
    bool newest_first; /* by falling time_max instead of rising time_min */
    bool (*visit)(void *context, const struct page_header *header); /* false ends the search */
    void *context;
};

MUST_USE bool pages_find_headers(const struct page_reader *reader,
                                 struct page_header_search *search, struct error *error);

MUST_USE bool pages_any_after(const struct page_reader *reader, int64_t start, bool *found,
                              struct error *error);
MUST_USE bool pages_oldest_ends_before(const struct page_reader *reader, int64_t time, bool *does,
                                       struct error *error);
MUST_USE bool pages_any_packed(const struct page_reader *reader, bool *found, struct error *error);
/* Whether a later release wrote this page. */
MUST_USE bool pages_is_newer(const struct page_reader *reader, int64_t pn, bool *found,
                             struct error *error);
