#include "engine/store/rings/ring_files.h"

#include "schema/pages/keys.h"
#include "schema/pages/page.h"
#include "schema/values/row.h"

struct walk {
    struct ring_files *ring;
    struct page page;
    int64_t seq;
    struct error *error;
};

static bool pass_on(void *context, const struct file_reference *file) {
    struct walk *walk = context;
    return walk->ring->visit(walk->ring->context, walk->seq, file, walk->error);
}

static bool visit_page(void *context, const bson_t *document, struct error *error) {
    struct walk *walk = context;
    struct ring_files *ring = walk->ring;
    if (!page_read(&walk->page, document, ring->location.shape, error))
        return ring->damaged = true;
    ring->end = MAX_OF(ring->end, walk->page.end);
    const uint8_t *row = walk->page.rows.data;
    for (int64_t index = 0; index < walk->page.row_count; index++, row += row_size(row)) {
        walk->seq = page_seq_at(&walk->page, ring->location.shape, index);
        if (!row_visit_files(row, pass_on, walk))
            return false;
    }
    return true;
}

/* Not the majority's view: on a new primary, that can lack a page that was confirmed. */
static bool visit_pages(struct mongo_link *link, struct ring_files *ring, bson_t *filter,
                        struct error *error) {
    struct walk walk = {ring, .error = error};
    BCON_APPEND(filter, KEY_DEVICE, BCON_UTF8(ring->device));
    bool ok = mongo_find(link, ring->location.collection, filter,
                         BCON_NEW("sort", "{", KEY_PN, BCON_INT32(1), "}", "batchSize",
                                  BCON_INT32(ring->pages_at_once), "readConcern", "{", "level",
                                  "local", "}"),
                         visit_page, &walk, error);
    buffer_free(&walk.page.rows);
    return ok;
}

bool ring_files_visit(struct mongo_link *link, struct ring_files *ring, struct error *error) {
    return visit_pages(link, ring, bson_new(), error);
}

bool ring_files_visit_page(struct mongo_link *link, struct ring_files *ring, int64_t pn,
                           struct error *error) {
    return visit_pages(link, ring, BCON_NEW(KEY_PN, BCON_INT64(pn)), error);
}
