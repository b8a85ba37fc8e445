/* Page documents, as docs/storage.md describes them: reading one.
 *
 *   {device, pn, format: 1, start, end, count, time_min, time_max, latest, marks,
 *    expires, data: [row, ...], summary, others, box}
 *
 * data[i] is point start + i for i < count. Behind those lie points of the previous lap.
 * A page that was filled packed has its points in `packed`, and the next lap's begin `data` anew.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "schema/pages/marks.h"
#include "schema/pages/ring.h"

enum { PAGE_FORMAT = 1 };

/* Where a ring stands: all that its newest page says, and all that the next write needs.
 * All zeros is an empty ring. */
struct newest_page {
    int64_t end;       /* the seq of the next point */
    int64_t latest_ms; /* the greatest device time ever written */
    int64_t newest_ms; /* the time of point end - 1 */
    bool has_ended;    /* that is a marker which ends all values */
    struct marks marks;
    struct buffer rows; /* of the unfilled page; may be dropped to save memory */
};

MUST_USE bool newest_page_copy(struct newest_page *copy, const struct newest_page *newest_page);
void newest_page_free(struct newest_page *newest_page);

/* A stored page. All zeros is ready to be read into, again and again. */
struct page {
    int64_t pn;
    int64_t start;
    int64_t end;
    int64_t row_count;  /* both laps */
    int64_t expires_ms; /* INT64_MAX for never */
    struct buffer rows;
    bool is_stub;        /* it was too large to come with its rows; see page_reader.h */
    int64_t first_index; /* of `rows` in the page, if they are a slice of it */
};

/* The seq of its first point, or -1. */
int64_t page_start_of(const bson_t *document);
/* One past the seq of its newest point, as far as that can be believed; or 0. */
int64_t page_end_of(const bson_t *document);
/* Whether a later release wrote it. */
bool page_is_newer(const bson_t *document);

/* Refuses a page of an unknown format, or one that does not belong in a ring of this shape. */
MUST_USE bool page_read(struct page *page, const bson_t *document, struct ring_shape shape,
                        struct error *error);

/* For a document whose `data` is a slice that starts at `first_index`. Without `data`, the packed
 * points from there on. */
MUST_USE bool page_read_slice(struct page *slice, const bson_t *document, struct ring_shape shape,
                              int64_t first_index, struct error *error);

/* The seq of the page's row at `index`. */
int64_t page_seq_at(const struct page *page, struct ring_shape shape, int64_t index);

MUST_USE bool newest_page_read(struct newest_page *newest_page, const bson_t *document,
                               struct ring_shape shape, struct error *error);

/* The same, for a document that has been read into `page` already. */
MUST_USE bool newest_page_from_page(struct newest_page *newest_page, const struct page *page,
                                    const bson_t *document, struct ring_shape shape,
                                    struct error *error);

/* Where a ring that once reached `reached` goes on: past that, if its newest pages have expired. */
int64_t ring_end_after_expiry(const struct newest_page *newest_page, struct ring_shape shape,
                              int64_t reached);
