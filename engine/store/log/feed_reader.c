#include "engine/store/log/feed_reader.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/text.h"
#include "engine/store/log/feeds.h"
#include "schema/pages/collections.h"
#include "schema/time/period.h"
#include "schema/values/json_text.h"

/* A page takes about so many bytes of the log. */
enum { REPLY_SIZE = 1024 * 1024, DOCUMENTS_AT_ONCE = 64 };

/* Brokers log at each whole second, so half a second later all of them have. */
enum { SETTLED_AFTER_MS = 500, CLOCKS_DIFFER_MS = 2000 };

#define CURSOR_START "l1"

bool feed_cursor_parse(const char *text, struct marks *positions, struct error *error) {
    struct log_place place;
    const char *at = text_after(text, CURSOR_START);
    for (; at && *at == '.' && log_id_parse(at + 1, &place); at += LOG_ID_SIZE)
        if (!marks_set(positions, place.run, place.offset))
            return FAIL_MEMORY(error);
    return (at && !*at) ||
           FAIL_AS(error, ERROR_BAD_REQUEST, "\"cursor\" must be the \"next\" of an earlier reply");
}

static bool format_cursor(const struct marks *positions, struct buffer *text) {
    text->size = 0;
    bool ok = json_text_raw(text, CURSOR_START);
    for (size_t i = 0; ok && i < positions->count; i++) {
        char id[LOG_ID_SIZE];
        log_id_format((struct log_place){.run = positions->list[i].journal,
                                         .offset = positions->list[i].position},
                      id);
        ok = json_text_raw(text, ".") && json_text_raw(text, id);
    }
    return ok && buffer_append(text, "", 1);
}

struct feed_reading {
    struct mongo_link *link;
    const char *name;
    struct broker_runs runs;
    struct marks positions;
    struct buffer documents; /* run by run, back to back */
    size_t size_max;         /* of those, for the run in hand */
    size_t fetched;          /* for that run, with those that had no room */
    int64_t last_ms;         /* of the last that had */
    int64_t until_ms; /* later ones wait for the next page, as another run may have earlier ones */
    struct error *error;
};

/* Leaves `feeds` with this one. */
static bool find_feed(struct feed_reading *reading, struct feed_records *feeds) {
    if (!feeds_read(reading->link, reading->name, feeds, reading->error))
        return false;
    if (feeds->count == 0)
        return FAIL_AS(reading->error, ERROR_UNKNOWN_DEVICE, "there is no feed of this name");
    return !feeds->list->is_lost ||
           FAIL_AS(reading->error, ERROR_STALE,
                   "the feed has fallen further behind than log_max, and has missed points; remove "
                   "it, export what is missing, and start it again");
}

/* It keeps only the runs that still have a log. */
static bool find_positions(struct feed_reading *reading, const char *cursor) {
    struct feed_records feeds = {0};
    struct marks given = {0};
    bool has_moved = false;
    bool ok = (!cursor || feed_cursor_parse(cursor, &given, reading->error)) &&
              find_feed(reading, &feeds) &&
              runs_read(reading->link, RUNS_WITH_LOG, &reading->runs, reading->error);
    for (size_t i = 0; ok && i < reading->runs.count; i++) {
        const struct broker_run *run = &reading->runs.list[i];
        uint64_t saved = feed_position_in(&feeds.list->positions, run);
        uint64_t position = cursor ? feed_position_in(&given, run) : saved;
        has_moved = has_moved || position > saved;
        ok = (position >= saved ||
              FAIL_AS(reading->error, ERROR_STALE,
                      "the feed has moved past this cursor; has it a second reader?")) &&
             (marks_set(&reading->positions, run->id, position) || FAIL_MEMORY(reading->error));
    }
    marks_free(&given);
    feeds_free(&feeds);
    return ok && (!has_moved ||
                  feed_save(reading->link, reading->name, &reading->positions, reading->error));
}

static bool keep_document(void *context, const bson_t *document, struct error *error) {
    struct feed_reading *reading = context;
    struct log_header header;
    reading->fetched++;
    if (reading->documents.size >= reading->size_max)
        return true;
    if (!log_header_read(&header, document, error))
        return false;
    reading->last_ms = MAX_OF(reading->last_ms, header.time_ms);
    return buffer_append(&reading->documents, bson_get_data(document), document->len) ||
           FAIL_MEMORY(error);
}

static bool fetch(struct feed_reading *reading, const struct broker_run *run) {
    bson_t *filter = bson_new();
    log_append_span(filter, run->id, marks_get(&reading->positions, run->id), UINT64_MAX);
    reading->size_max = reading->documents.size + REPLY_SIZE / reading->runs.count + 1;
    reading->last_ms = INT64_MIN;
    reading->fetched = 0;
    bool ok = mongo_find(
        reading->link, COLLECTION_LOG, filter,
        BCON_NEW("sort", "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT64(DOCUMENTS_AT_ONCE)),
        keep_document, reading, reading->error);
    if (reading->fetched == DOCUMENTS_AT_ONCE || reading->documents.size >= reading->size_max)
        reading->until_ms = MIN_OF(reading->until_ms, reading->last_ms);
    return ok;
}

/* A device that moves between brokers has its points in both logs of the same second. */
static bool is_settled(const struct feed_reading *reading, int64_t time_ms) {
    size_t open = 0;
    for (size_t i = 0; i < reading->runs.count; i++)
        open += reading->runs.list[i].report.is_open && !reading->runs.list[i].has_ended;
    int64_t now_ms = reading->runs.list->now_ms;
    return open < 2 || time_ms > now_ms + CLOCKS_DIFFER_MS ||
           time_ms < floor_to(now_ms - SETTLED_AFTER_MS, SECOND_MS) + SETTLED_AFTER_MS;
}

static bool take_documents(struct feed_reading *reading, struct log_window *window) {
    const struct buffer *documents = &reading->documents;
    uint64_t waiting_run = 0;
    bson_t document;
    struct log_header header;
    for (size_t at = 0; at < documents->size && bson_init_static(&document, documents->data + at,
                                                                 load_u32(documents->data + at));
         at += document.len) {
        if (!log_header_read(&header, &document, reading->error))
            return false;
        if (header.time_ms > reading->until_ms || !is_settled(reading, header.time_ms))
            waiting_run = header.place.run;
        if (header.place.run != waiting_run &&
            !(log_window_add(window, &document, reading->error) &&
              (marks_set(&reading->positions, header.place.run, header.end) ||
               FAIL_MEMORY(reading->error))))
            return false;
    }
    log_window_sort(window);
    return true;
}

static void reading_free(struct feed_reading *reading) {
    runs_free(&reading->runs);
    marks_free(&reading->positions);
    buffer_free(&reading->documents);
}

bool feed_read(struct mongo_link *link, const char *name, const char *cursor,
               struct feed_page *page, struct error *error) {
    struct feed_reading reading = {
        .link = link, .name = name, .until_ms = INT64_MAX, .error = error};
    struct feed_records feeds = {0};
    log_window_clear(&page->window);
    page->is_new = false;
    bool ok = (cursor || feed_create(link, name, &page->is_new, error)) &&
              find_positions(&reading, cursor);
    for (size_t i = 0; ok && i < reading.runs.count; i++)
        ok = fetch(&reading, &reading.runs.list[i]);
    /* A feed is marked as lost before the log is cut, so these documents have no gap if it is not.
     */
    ok = ok && (reading.documents.size == 0 || find_feed(&reading, &feeds)) &&
         take_documents(&reading, &page->window) &&
         (format_cursor(&reading.positions, &page->next) || FAIL_MEMORY(error));
    feeds_free(&feeds);
    reading_free(&reading);
    return ok;
}

bool feed_acknowledge(struct mongo_link *link, const char *name, const char *cursor,
                      struct error *error) {
    struct feed_reading reading = {.link = link, .name = name, .error = error};
    bool ok = find_positions(&reading, cursor);
    reading_free(&reading);
    return ok;
}

void feed_page_free(struct feed_page *page) {
    log_window_clear(&page->window);
    buffer_free(&page->next);
}

bool feed_append_point(struct buffer *text, const struct log_point *point) {
    char id[LOG_ID_SIZE];
    log_id_format((struct log_place){.run = point->journal, .offset = point->mark}, id);
    bool ok = json_text_raw(text, "{\"id\":\"") && json_text_raw(text, id) &&
              json_text_raw(text, "\",\"device\":") &&
              json_text_string(text, point->device, strlen(point->device));
    size_t brace = text->size;
    if (!ok || !json_text_row(text, point->row, -1, NULL))
        return false;
    text->data[brace] = ',';
    return true;
}
