/* Reads a device's pages within a limit of memory.
 *
 * A page can have 16 MiB, and the driver holds a reply twice. So MongoDB sends a page that is too
 * large as a stub without its points, and those are then read in slices. */
#pragma once

#include "engine/store/registry/devices.h"
#include "schema/pages/page.h"

/* For callers that want a page's numbers and not its points. */
enum { PAGE_READ_SMALL = 1024 * 1024 };

/* What points mostly have, and so how many pages share a reply. */
enum { USUAL_POINT_SIZE = 512 };

struct page_reader {
    struct mongo_link *link;
    const char *device; /* NULL where the filter names several */
    const struct ring_location *location;
    size_t size_max; /* of one reply; 0 reads whole pages, as many as MongoDB sends */
};

/* As mongo_find, among the device's pages, of which it may fetch up to `most` at a time. */
MUST_USE bool page_reader_find(const struct page_reader *reader, bson_t *filter, bson_t *options,
                               int64_t most, mongo_visitor *visit, void *context,
                               struct error *error);

/* Gives a page's rows from index `first` up to at least `past`: the page itself, or a stub's
 * slices. Each slice is of the page as it is then, so take its rows by their seq. */
typedef bool slice_visitor(void *context, const struct page *slice, struct error *error);
enum slices_outcome {
    SLICES_VISITED,
    SLICES_STOPPED /* by MongoDB or the visitor */,
    SLICES_DAMAGED
};
MUST_USE enum slices_outcome page_reader_visit(const struct page_reader *reader,
                                               const struct page *page, int64_t first, int64_t past,
                                               slice_visitor *visit, void *context,
                                               struct error *error);
