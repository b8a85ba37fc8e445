#include "schema/pages/audit.h"

#include "schema/pages/keys.h"
#include "schema/pages/summary.h"
#include "schema/values/document.h"
#include "schema/values/row.h"

#include <inttypes.h>

static bool accept_field(void *context, const char *name, size_t length, const bson_iter_t *value) {
    (void)context, (void)name, (void)length, (void)value;
    return true;
}

static bool audit_rows(const struct page *page, const bson_t *document, struct error *error) {
    int64_t time_min = document_integer(document, KEY_TIME_MIN, INT64_MAX);
    int64_t time_max = document_integer(document, KEY_TIME_MAX, INT64_MIN);
    int64_t index = 0;
    for (size_t at = 0; at < page->rows.size; at += row_size(page->rows.data + at), index++) {
        const uint8_t *row = page->rows.data + at;
        if (row_time(row) < time_min || row_time(row) > time_max)
            return FAIL(error, "the time of data[%" PRId64 "] is outside time_min and time_max",
                        index);
        if (!row_visit(row, accept_field, NULL))
            return FAIL(error, "the fields of data[%" PRId64 "] cannot be read", index);
    }
    return true;
}

static bool same_child(const bson_t *a, const bson_t *b, const char *key) {
    bson_t in_a;
    bson_t in_b;
    bool a_has = document_child(a, key, &in_a);
    bool b_has = document_child(b, key, &in_b);
    return a_has == b_has && (!a_has || bson_equal(&in_a, &in_b));
}

static bool audit_summary(const struct page *page, const bson_t *document, struct ring_shape shape,
                          struct error *error) {
    /* Queries by time find full pages through their summary. */
    if (!bson_has_field(document, KEY_SUMMARY))
        return page->end - page->start < shape.m || FAIL(error, "it is full but has no summary");
    if (page->end - page->start < shape.m)
        return FAIL(error, "it has a summary but is not full");
    /* A writer that is short of memory leaves it null, which claims nothing. */
    bson_t stored;
    if (!document_child(document, KEY_SUMMARY, &stored))
        return true;
    bson_t expected = BSON_INITIALIZER;
    struct summary summary = {.aggregates.skips_texts = !summary_counts_texts(document)};
    summary_add(&summary, page->rows.data, page->rows.size);
    bool same = summary_append(&expected, page->start, &summary) &&
                same_child(&expected, document, KEY_SUMMARY) &&
                same_child(&expected, document, KEY_OTHERS) &&
                same_child(&expected, document, KEY_BOX) &&
                (!summary_has_sameness(document) || same_child(&expected, document, KEY_SAMENESS));
    summary_free(&summary);
    bson_destroy(&expected);
    return same || FAIL(error, "its summary does not match its points");
}

static bool audit_marks(const bson_t *document, struct error *error) {
    struct marks marks = {0};
    bson_t stored;
    bool ok = document_child(document, KEY_MARKS, &stored) && marks_read(&marks, &stored, error);
    marks_free(&marks);
    return ok || FAIL(error, "its marks cannot be read");
}

bool page_audit(struct page *page, const bson_t *document, struct ring_shape shape,
                struct error *error) {
    if (!page_read(page, document, shape, error))
        return false;
    return (audit_rows(page, document, error) && audit_summary(page, document, shape, error) &&
            audit_marks(document, error)) ||
           FAIL_AT(error, "page %" PRId64, page->pn);
}
