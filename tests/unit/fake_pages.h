/* A ring in place of MongoDB. Link with
 * --wrap=mongo_find,--wrap=mongo_find_one,--wrap=mongo_exists.
 *
 * It makes each page from a plain list of points, and judges filters and options itself. */
#pragma once

#include "engine/mongo/mongo.h"
#include "schema/pages/page_write.h"
#include "schema/values/document.h"
#include "tests/unit/unit.h"

enum { FAKE_POINTS_MAX = 192, FAKE_JOURNAL = 7 };

/* A point has one field, "v". */
struct fake_point {
    int64_t time;
    int32_t value;
    uint64_t position;
};

static struct {
    struct ring_shape shape;
    bool packs;
    struct fake_point points[FAKE_POINTS_MAX]; /* by seq */
    int64_t end;                               /* of those that are stored */
    int64_t end_after_a_find;                  /* a writer goes on meanwhile; or 0 */
    int64_t growth;                            /* points that it adds after every find */
    int64_t end_max;                           /* where it stops */
    int64_t pages_read;                        /* with their points */
} fake;

static void append_row(struct buffer *rows, const struct fake_point *point) {
    bson_t *row = BCON_NEW("time", BCON_DATE_TIME(point->time), "v", BCON_INT32(point->value));
    require(buffer_append(rows, bson_get_data(row), row->len));
    bson_destroy(row);
}

static bson_t *make_page(int64_t start) {
    int64_t lap = fake.shape.m * fake.shape.n;
    struct newest_page newest_page = {MIN_OF(start + fake.shape.m, fake.end)};
    for (int64_t seq = 0; seq < newest_page.end; seq++)
        newest_page.latest_ms = MAX_OF(newest_page.latest_ms, fake.points[seq].time);
    for (int64_t seq = start; seq < start + fake.shape.m; seq++)
        if (seq < newest_page.end || (lap > 0 && seq >= lap))
            append_row(&newest_page.rows, &fake.points[seq < newest_page.end ? seq : seq - lap]);
    bson_t *page = bson_new();
    struct page_write write = {"d", fake.shape, &newest_page, newest_page.end - start,
                               .packs = fake.packs};
    require(marks_set(&newest_page.marks, FAKE_JOURNAL,
                      mark_of(fake.points[newest_page.end - 1].position, 0)) &&
            page_build_insert(&write, page));
    newest_page_free(&newest_page);
    return page;
}

static int64_t number_at(const bson_iter_t *iter) {
    return BSON_ITER_HOLDS_DATE_TIME(iter) ? bson_iter_date_time(iter) : bson_iter_as_int64(iter);
}

static bool meets(const bson_t *page, const char *key, const bson_iter_t *condition) {
    const char *how = bson_iter_key(condition);
    int64_t value = document_integer(page, key, 0);
    bson_iter_t item;
    if (strcmp(how, "$exists") == 0)
        return bson_has_field(page, key);
    if (strcmp(how, "$in") == 0) {
        for (bool more = bson_iter_recurse(condition, &item); more && bson_iter_next(&item);)
            if (number_at(&item) == value)
                return true;
        return false;
    }
    if (value == number_at(condition))
        return how[3] == 'e';
    return (value > number_at(condition)) == (how[1] == 'g');
}

static bool matches(const bson_t *page, const bson_t *filter) {
    bson_iter_t key;
    bson_iter_t condition;
    bson_t branches;
    bson_t branch;
    if (document_child(filter, "$or", &branches)) {
        for (bool more = bson_iter_init(&key, &branches); more && bson_iter_next(&key);)
            if (document_at(&key, &branch) && matches(page, &branch))
                return true;
        return false;
    }
    require(bson_iter_init(&key, filter));
    while (bson_iter_next(&key)) {
        if (strcmp(bson_iter_key(&key), "device") == 0)
            continue;
        require(BSON_ITER_HOLDS_DOCUMENT(&key) && bson_iter_recurse(&key, &condition));
        while (bson_iter_next(&condition))
            if (!meets(page, bson_iter_key(&key), &condition))
                return false;
    }
    return true;
}

static int by_sort_key(const void *left, const void *right, void *sort) {
    int64_t a = document_integer(*(bson_t *const *)left, bson_iter_key(sort), 0);
    int64_t b = document_integer(*(bson_t *const *)right, bson_iter_key(sort), 0);
    return ((a > b) - (a < b)) * bson_iter_int32(sort);
}

bool fake_find(struct mongo_link *link, const char *collection, bson_t *filter, bson_t *options,
               mongo_visitor *visit, void *context,
               struct error *error) __asm__("__wrap_mongo_find");
bool fake_find(struct mongo_link *link, const char *collection, bson_t *filter, bson_t *options,
               mongo_visitor *visit, void *context, struct error *error) {
    (void)link, (void)collection;
    bson_t *pages[FAKE_POINTS_MAX];
    size_t count = 0;
    int64_t newest = fake.end - 1 - (fake.end + fake.shape.m - 1) % fake.shape.m;
    for (int64_t start = newest, made = 0; start >= 0 && (fake.shape.n == 0 || made < fake.shape.n);
         start -= fake.shape.m, made++) {
        if (matches(pages[count] = make_page(start), filter))
            count++;
        else
            bson_destroy(pages[count]);
    }
    bson_t sort;
    bson_iter_t key;
    if (document_child(options, "sort", &sort) && bson_iter_init(&key, &sort) &&
        bson_iter_next(&key))
        qsort_r(pages, count, sizeof(bson_t *), by_sort_key, &key);
    fake.end = MIN_OF(MAX_OF(fake.end + fake.growth, fake.end_after_a_find), fake.end_max);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        if (ok && (int64_t)i < document_integer(options, "limit", INT64_MAX)) {
            fake.pages_read += !bson_has_field(options, "projection");
            ok = visit(context, pages[i], error);
        }
        bson_destroy(pages[i]);
    }
    bson_destroy(filter);
    bson_destroy(options);
    return ok;
}

static bool note_found(void *found, const bson_t *page, struct error *error) {
    (void)page, (void)error;
    return *(bool *)found = true;
}

bool fake_exists(struct mongo_link *link, const char *collection, bson_t *filter, bool *exists,
                 struct error *error) __asm__("__wrap_mongo_exists");
bool fake_exists(struct mongo_link *link, const char *collection, bson_t *filter, bool *exists,
                 struct error *error) {
    *exists = false;
    return fake_find(link, collection, filter, BCON_NEW("projection", "{", "}"), note_found, exists,
                     error);
}

static bool keep_first(void *found, const bson_t *page, struct error *error) {
    (void)error;
    if (!*(bson_t **)found)
        *(bson_t **)found = bson_copy(page);
    return true;
}

bool fake_find_one(struct mongo_link *link, const char *collection, bson_t *filter, bson_t *options,
                   bson_t **found, struct error *error) __asm__("__wrap_mongo_find_one");
bool fake_find_one(struct mongo_link *link, const char *collection, bson_t *filter, bson_t *options,
                   bson_t **found, struct error *error) {
    *found = NULL;
    return fake_find(link, collection, filter, options, keep_first, found, error);
}
