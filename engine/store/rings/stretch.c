#include "engine/store/rings/stretch.h"

#include "engine/store/rings/page_search.h"
#include "schema/values/row.h"

enum { SMALL_POINT_SIZE = 64 };

struct stretching {
    struct stretch *stretch;
    const struct page_reader *reader;
    struct page page;
    int64_t past; /* of the lap in hand */
    bool is_full;
};

static bool take_rows(void *context, const struct page *slice, struct error *error) {
    struct stretching *reading = context;
    struct stretch *stretch = reading->stretch;
    const uint8_t *row = slice->rows.data;
    for (int64_t index = 0; index < slice->row_count && !reading->is_full;
         index++, row += row_size(row)) {
        int64_t seq = page_seq_at(slice, reading->reader->location->shape, index);
        if (seq < stretch->reached || seq >= reading->past)
            continue;
        if (!picks_add(&stretch->picks, (struct pick){row_time(row), seq}, row))
            return FAIL_MEMORY(error);
        stretch->reached = seq + 1;
        reading->is_full = stretch->picks.rows.size >= stretch->size_max;
    }
    return !reading->is_full;
}

static bool take_lap(struct stretching *reading, int64_t start, int64_t past, struct error *error) {
    int64_t first = MAX_OF(reading->stretch->reached, start);
    reading->past = MIN_OF(past, reading->stretch->end);
    return first >= reading->past ||
           page_reader_visit(reading->reader, &reading->page, first - start, reading->past - start,
                             take_rows, reading, error) != SLICES_STOPPED;
}

static bool take_newest(void *context, const bson_t *document, struct error *error) {
    struct stretching *reading = context;
    struct stretch *stretch = reading->stretch;
    struct ring_shape shape = reading->reader->location->shape;
    if (!page_read(&reading->page, document, shape, error)) {
        error->code = error->code == ERROR_MEMORY ? ERROR_MEMORY : ERROR_DAMAGED;
        return false;
    }
    stretch->end = reading->page.end;
    stretch->oldest = ring_oldest(shape, stretch->end);
    stretch->reached = MAX_OF(stretch->from, stretch->oldest);
    int64_t lap_before = reading->page.start - shape.m * shape.n;
    return shape.n == 0 || take_lap(reading, lap_before, lap_before + shape.m, error);
}

static bool take_page(void *context, const bson_t *document, struct error *error) {
    struct stretching *reading = context;
    struct page *page = &reading->page;
    int64_t m = reading->reader->location->shape.m;
    bool is_read = page_read(page, document, reading->reader->location->shape, error);
    if (!is_read && page_is_newer(document))
        error->code = ERROR_NEWER;
    if (is_read ? !take_lap(reading, page->start, page->end, error)
                : error->code == ERROR_MEMORY || page_is_newer(document))
        return false;
    reading->stretch->reached =
        MAX_OF(reading->stretch->reached, MIN_OF(page->start + m, reading->stretch->end));
    return true;
}

bool stretch_read(struct stretch *stretch, const struct page_reader *reader, struct error *error) {
    struct stretching reading = {stretch, reader};
    struct ring_shape shape = reader->location->shape;
    int64_t pages = (int64_t)MIN_OF(stretch->size_max / SMALL_POINT_SIZE / (size_t)shape.m + 1,
                                    PAGES_A_FETCH_MAX);
    stretch->reached = stretch->from;
    bool ok = pages_find_newest(reader, take_newest, &reading, error);
    while (ok && stretch->reached < stretch->end) {
        int64_t before = stretch->reached;
        ok = pages_find_between(reader, before - ring_index_of(shape, before), stretch->end - 1,
                                pages, take_page, &reading, error);
        if (ok && stretch->reached == before)
            stretch->reached = stretch->end;
    }
    buffer_free(&reading.page.rows);
    return ok || reading.is_full;
}
