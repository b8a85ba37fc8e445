#include "engine/store/log/window.h"

#include "base/text.h"
#include "engine/store/registry/owners.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include "schema/values/row.h"

#include <stdlib.h>

/* For more, all documents between the first and the last are read. */
enum { IDS_LISTED_MAX = 16 };

/* In memory, the points of a document take about so much. */
enum { DOCUMENT_MEMORY = 48 * 1024, DOCUMENTS_AT_ONCE = 64 };

static struct log_entry **entries_of(const struct log_window *window) {
    return (struct log_entry **)(void *)window->entries.data;
}

struct log_entries log_window_all(const struct log_window *window) {
    return (struct log_entries){.list = entries_of(window),
                                .count = window->entries.size / sizeof(struct log_entry *)};
}

static int compare_numbers(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

/* The marks of one broker rise from run to run. */
static int by_mark(const void *left, const void *right) {
    const struct log_entry *a = *(struct log_entry *const *)left;
    const struct log_entry *b = *(struct log_entry *const *)right;
    int order = strcmp(a->point.device, b->point.device);
    order = order ? order : compare_numbers(a->broker, b->broker);
    order = order ? order : compare_numbers(a->point.mark, b->point.mark);
    return order ? order : compare_numbers(a->point.journal, b->point.journal);
}

static int by_arrival(const void *left, const void *right) {
    const struct log_entry *a = *(struct log_entry *const *)left;
    const struct log_entry *b = *(struct log_entry *const *)right;
    if (a->order != b->order && strcmp(a->point.device, b->point.device) == 0)
        return a->order < b->order ? -1 : 1;
    return by_mark(left, right);
}

static void free_entry(struct log_window *window, struct log_entry *entry) {
    window->size -= entry->size;
    free(entry);
}

/* A broker that reads its journal again logs some points a second time. */
void log_window_sort(struct log_window *window) {
    struct log_entry **list = entries_of(window);
    size_t count = log_window_all(window).count;
    size_t kept = 0;
    bool has_several = false;
    if (count > 1)
        qsort(list, count, sizeof(struct log_entry *), by_mark);
    for (size_t i = 0; i < count; i++) {
        struct log_entry *entry = list[i];
        bool follows = kept > 0 && strcmp(list[kept - 1]->point.device, entry->point.device) == 0;
        if (follows && by_mark(&list[kept - 1], &entry) == 0) {
            free_entry(window, entry);
            continue;
        }
        bool is_same_broker = follows && list[kept - 1]->broker == entry->broker;
        has_several = has_several || (follows && !is_same_broker);
        entry->order =
            MAX_OF(entry->point.arrival_ms, is_same_broker ? list[kept - 1]->order : INT64_MIN);
        list[kept++] = entry;
    }
    window->entries.size = kept * sizeof(struct log_entry *);
    if (has_several)
        qsort(list, kept, sizeof(struct log_entry *), by_arrival);
}

/* Gives up the later half: whole devices, unless there is only one. */
static void cut(struct log_window *window) {
    log_window_sort(window);
    struct log_entry **list = entries_of(window);
    size_t count = log_window_all(window).count;
    size_t kept = count / 2;
    if (kept == 0)
        return;
    while (kept > 0 && strcmp(list[kept - 1]->point.device, list[count / 2]->point.device) == 0)
        kept--;
    window->is_cut = kept == 0;
    kept = window->is_cut ? count / 2 : kept;
    window->has_high = true;
    stpcpy(window->high, list[kept - 1]->point.device);
    while (count > kept)
        free_entry(window, list[--count]);
    window->entries.size = kept * sizeof(struct log_entry *);
}

static int compare_ids(const void *id, const void *item) {
    return strcmp(id, *(const char *const *)item);
}

bool log_window_covers(const struct log_window *window, const char *device) {
    return (!window->has_high || strcmp(device, window->high) <= 0) &&
           (window->ids ? bsearch(device, window->ids, window->id_count, sizeof *window->ids,
                                  compare_ids) != NULL
                        : strcmp(device, window->low) >= 0);
}

static const struct log_type *keep_type(struct log_window *window, const struct log_type *type) {
    struct log_type **types = (struct log_type **)(void *)window->types.data;
    for (size_t i = 0; i < window->types.size / sizeof(struct log_type *); i++)
        if (log_types_are_equal(types[i], type))
            return types[i];
    struct log_type *copy = malloc(sizeof *copy);
    if (copy && buffer_append(&window->types, &copy, sizeof(struct log_type *)))
        return memcpy(copy, type, sizeof *copy);
    free(copy);
    return NULL;
}

static const char *keep_text(char **at, const char *text) {
    const char *copy = *at;
    *at = stpcpy(*at, text) + 1;
    return copy;
}

struct adding {
    struct log_window *window;
    uint64_t broker;
    bool takes_stored;
};

/* Documents come oldest first, so what follows a cut device's last entry is later still. */
static bool wants(void *context, const char *device) {
    const struct log_window *window = ((const struct adding *)context)->window;
    return log_window_covers(window, device) &&
           !(window->is_cut && strcmp(device, window->high) == 0);
}

static bool add_point(void *context, const struct log_point *point, struct error *error) {
    const struct adding *adding = context;
    struct log_window *window = adding->window;
    if ((point->is_stored && !adding->takes_stored) ||
        (window->known && point->mark <= marks_get(window->known, point->journal) &&
         strcmp(point->device, window->low) == 0))
        return true;
    size_t size = sizeof(struct log_entry) + row_size(point->row) + strlen(point->device) +
                  strlen(point->gateway) + strlen(point->source) + strlen(point->tags) + 4;
    const struct log_type *type = keep_type(window, point->type);
    struct log_entry *entry = type ? malloc(size) : NULL;
    if (!entry || !buffer_append(&window->entries, &entry, sizeof(struct log_entry *))) {
        free(entry);
        return FAIL_MEMORY(error);
    }
    *entry = (struct log_entry){.point = *point, .broker = adding->broker, .size = size};
    char *at = mempcpy(entry->bytes, point->row, row_size(point->row));
    entry->point.row = entry->bytes;
    entry->point.type = type;
    entry->point.device = keep_text(&at, point->device);
    entry->point.gateway = keep_text(&at, point->gateway);
    entry->point.source = keep_text(&at, point->source);
    entry->point.tags = keep_text(&at, point->tags);
    window->size += size;
    if (window->size_max > 0 && window->size > window->size_max)
        cut(window);
    return true;
}

static bool add(struct log_window *window, const bson_t *document, bool takes_stored,
                struct error *error) {
    struct adding adding = {.window = window,
                            .broker = id_hash(document_text(document, "broker")),
                            .takes_stored = takes_stored};
    return log_document_visit(
        document, (struct log_visitor){.wants = wants, .visit = add_point, .context = &adding},
        error);
}

bool log_window_add(struct log_window *window, const bson_t *document, struct error *error) {
    return add(window, document, true, error);
}

static bool add_unstored(void *window, const bson_t *document, struct error *error) {
    return add(window, document, false, error);
}

/* `high` may be NULL. */
static void append_overlap(bson_t *filter, const char *low, const char *high) {
    BCON_APPEND(filter, "last", "{", "$gte", BCON_UTF8(low), "}");
    if (high)
        BCON_APPEND(filter, "first", "{", "$lte", BCON_UTF8(high), "}");
}

static bson_t *filter_for(const struct log_window *window, const struct broker_run *run) {
    bson_t *filter = BCON_NEW("mark", "{", "$gt", BCON_INT64((int64_t)run->released), "}");
    const char *high = window->ids ? window->ids[window->id_count - 1] : NULL;
    log_append_span(filter, run->id, run->report.log_from, run->report.log_end);
    append_overlap(filter, window->ids ? window->ids[0] : window->low,
                   window->has_high ? window->high : high);
    if (!window->ids || window->id_count == 1 || window->id_count > IDS_LISTED_MAX)
        return filter;
    bson_t choices = BSON_INITIALIZER;
    for (size_t i = 0; i < window->id_count; i++) {
        bson_t choice = BSON_INITIALIZER;
        append_overlap(&choice, window->ids[i], window->ids[i]);
        BCON_APPEND(&choices, INDEX_KEY(i), BCON_DOCUMENT(&choice));
        bson_destroy(&choice);
    }
    BCON_APPEND(filter, "$or", BCON_ARRAY(&choices));
    bson_destroy(&choices);
    return filter;
}

/* Guesses from the index how far memory will reach, so that a long log is not read whole for each
 * window. */
static bool choose_high(struct log_window *window, struct mongo_link *link,
                        const struct broker_run *run, struct error *error) {
    bson_t *filter = BCON_NEW("first", "{", "$gt", BCON_UTF8(window->low), "}");
    bson_t *found;
    log_append_span(filter, run->id, run->report.log_from, run->report.log_end);
    bool ok = mongo_find_one(link, COLLECTION_LOG, filter,
                             BCON_NEW("hint", INDEX_DEVICES, "sort", "{", "first", BCON_INT32(1),
                                      "}", "skip",
                                      BCON_INT64((int64_t)(window->size_max / DOCUMENT_MEMORY / 2)),
                                      "projection", "{", "first", BCON_INT32(1), "}"),
                             &found, error);
    const char *high = found ? document_text(found, "first") : NULL;
    if (high && (!window->has_high || strcmp(high, window->high) < 0)) {
        window->has_high = true;
        text_format(window->high, sizeof window->high, "%s", high);
    }
    bson_destroy(found);
    return ok;
}

/* Each run of a broker goes on from the one before. */
static const struct broker_run *next_run(const struct broker_runs *runs,
                                         const struct broker_run *after) {
    const struct broker_run *next = NULL;
    for (size_t i = 0; i < runs->count; i++) {
        const struct broker_run *run = &runs->list[i];
        bool is_later = !after || run->seen_ms > after->seen_ms ||
                        (run->seen_ms == after->seen_ms && run > after);
        if (is_later && (!next || run->seen_ms < next->seen_ms))
            next = run;
    }
    return next;
}

bool log_window_read(struct log_window *window, struct mongo_link *link,
                     const struct broker_runs *runs, struct error *error) {
    bool ok = true;
    log_window_clear(window);
    for (size_t i = 0; ok && !window->ids && i < runs->count; i++)
        ok = choose_high(window, link, &runs->list[i], error);
    for (const struct broker_run *run = NULL; ok && (run = next_run(runs, run));)
        ok = mongo_find(link, COLLECTION_LOG, filter_for(window, run),
                        BCON_NEW("hint", INDEX_DEVICES, "sort", "{", "_id", BCON_INT32(1), "}",
                                 "batchSize", BCON_INT32(DOCUMENTS_AT_ONCE)),
                        add_unstored, window, error);
    log_window_sort(window);
    return ok;
}

struct log_entries log_window_find(const struct log_window *window, const char *device) {
    struct log_entries all = log_window_all(window);
    size_t low = 0;
    for (size_t high = all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(all.list[middle]->point.device, device) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    size_t past = low;
    while (past < all.count && strcmp(all.list[past]->point.device, device) == 0)
        past++;
    return (struct log_entries){.list = past > low ? all.list + low : NULL, .count = past - low};
}

void log_window_clear(struct log_window *window) {
    for (size_t i = 0; i < log_window_all(window).count; i++)
        free_entry(window, entries_of(window)[i]);
    for (size_t i = 0; i < window->types.size / sizeof(struct log_type *); i++)
        free(((struct log_type **)(void *)window->types.data)[i]);
    buffer_free(&window->entries);
    buffer_free(&window->types);
    window->has_high = window->is_cut = false;
}

bool log_find_end(struct mongo_link *link, const struct broker_run *run, uint64_t *end,
                  struct error *error) {
    bson_t *filter = bson_new();
    bson_t *last;
    log_append_span(filter, run->id, 0, UINT64_MAX);
    bool ok = mongo_find_one(link, COLLECTION_LOG, filter,
                             BCON_NEW("sort", "{", "_id", BCON_INT32(-1), "}", "projection", "{",
                                      "end", BCON_INT32(1), "}"),
                             &last, error);
    *end = MAX_OF(run->report.log_from, last ? (uint64_t)document_integer(last, "end", 0) : 0);
    bson_destroy(last);
    return ok;
}
