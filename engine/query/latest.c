#include "engine/query/latest.h"

#include "engine/query/scan.h"
#include "schema/pages/summary.h"
#include "schema/values/json_text.h"

struct newest {
    int64_t time;
    int64_t seq;
    struct buffer value; /* a document of the value alone; empty if that did not fit */
    UT_hash_handle hh;
    char name[];
};

struct search {
    struct view *view;
    json_t *names;
    struct newest *fields;
    size_t memory;
    int64_t time; /* of the row or page in hand */
    int64_t seq;
};

static void free_newest(struct newest *newest) {
    buffer_free(&newest->value);
    free(newest);
}

static bool is_settled(const struct search *search, const struct newest *newest) {
    return newest && (newest->time > search->time ||
                      (newest->time == search->time && newest->seq > search->seq));
}

/* As BSON, because a tree of it can take many times the memory. */
static bool keep_value(struct search *search, struct newest *newest, const bson_iter_t *value) {
    bson_t holder = BSON_INITIALIZER;
    bool ok = bson_append_iter(&holder, "", 0, value);
    search->memory -= newest->value.capacity;
    newest->value.size = 0;
    if (holder.len != newest->value.capacity)
        buffer_free(&newest->value);
    if (search->memory < view_fields_memory(search->view))
        ok = ok && buffer_append(&newest->value, bson_get_data(&holder), holder.len);
    search->memory += newest->value.capacity;
    bson_destroy(&holder);
    return ok;
}

static bool consider_value(void *context, const char *name, size_t length,
                           const bson_iter_t *value) {
    struct search *search = context;
    struct newest *newest;
    HASH_FIND(hh, search->fields, name, length, newest);
    if (is_settled(search, newest) || !json_names_select(search->names, name))
        return true;
    if (!newest && HASH_COUNT(search->fields) >= LIMIT_MAX) {
        view_leave_out_fields(search->view);
        return true;
    }
    if (!newest) {
        if (!(newest = calloc(1, sizeof *newest + length + 1)))
            return false;
        memcpy(newest->name, name, length);
        HASH_ADD_KEYPTR(hh, search->fields, newest->name, length, newest);
        if (!HASH_WAS_ADDED(newest)) {
            free(newest);
            return false;
        }
    }
    newest->time = search->time;
    newest->seq = search->seq;
    return keep_value(search, newest, value);
}

static bool consider_row(void *context, int64_t seq, const uint8_t *row) {
    struct search *search = context;
    search->time = row_time(row);
    search->seq = seq;
    return row_visit(row, consider_value, search);
}

static bool needs_no_reading(void *context, const char *name, struct statistics numbers) {
    (void)numbers;
    struct search *search = context;
    struct newest *newest;
    HASH_FIND_STR(search->fields, name, newest);
    return is_settled(search, newest) || !json_names_select(search->names, name);
}

static enum page_choice choose_page(void *context, const struct page_outline *outline) {
    struct search *search = context;
    search->time = outline->time_max;
    search->seq = outline->start + search->view->placement.shape.m - 1;
    return summary_visit(outline->document, needs_no_reading, search) ? PAGE_SKIP : PAGE_READ;
}

static int by_name(const struct newest *a, const struct newest *b) {
    return strcmp(a->name, b->name);
}

static bool give_field(const struct newest *newest, const struct answer_sink *sink) {
    bson_iter_t value;
    const struct latest_value latest = {newest->name, newest->seq, newest->time, &value};
    return bson_iter_init_from_data(&value, newest->value.data, newest->value.size) &&
           bson_iter_next(&value) && sink->latest(sink->context, &latest);
}

bool latest_give(struct view *view, const struct request *request, const struct answer_sink *sink) {
    struct search search = {.view = view, .names = request->fields};
    scan_times(view, &(struct time_scan){{consider_row, NULL, &search},
                                         request->range.low,
                                         request->range.high,
                                         true,
                                         true,
                                         0,
                                         choose_page});
    HASH_SORT(search.fields, by_name);
    bool ok = true;
    for (const struct newest *newest = search.fields; ok && newest; newest = newest->hh.next) {
        if (newest->value.size > 0)
            ok = give_field(newest, sink);
        else
            view_leave_out_fields(view);
    }
    HASH_DESTROY(search.fields, free_newest);
    return ok;
}
