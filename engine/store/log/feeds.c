#include "engine/store/log/feeds.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/mongo/setup.h"
#include "engine/store/log/window.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

#include <stdlib.h>

static bool note_feed(void *context, const bson_t *document, struct error *error) {
    struct feed_records *feeds = context;
    struct feed_record *list = reallocarray(feeds->list, feeds->count + 1, sizeof *list);
    if (!list)
        return FAIL_MEMORY(error);
    feeds->list = list;
    struct feed_record *feed = &list[feeds->count++];
    const char *name = document_text(document, "_id");
    bson_t positions;
    *feed = (struct feed_record){.is_lost = bson_has_field(document, "lost"),
                                 .read_ms = document_integer(document, "read", 0)};
    text_format(feed->name, sizeof feed->name, "%s", name ? name : "");
    return !document_child(document, "positions", &positions) ||
           marks_read(&feed->positions, &positions, error);
}

bool feeds_read(struct mongo_link *link, const char *name, struct feed_records *feeds,
                struct error *error) {
    *feeds = (struct feed_records){0};
    return mongo_find(link, COLLECTION_FEEDS, name ? BCON_NEW("_id", BCON_UTF8(name)) : bson_new(),
                      BCON_NEW("sort", "{", "_id", BCON_INT32(1), "}"), note_feed, feeds, error);
}

void feeds_free(struct feed_records *feeds) {
    for (size_t i = 0; i < feeds->count; i++)
        marks_free(&feeds->list[i].positions);
    free(feeds->list);
    *feeds = (struct feed_records){0};
}

bool feeds_exist(struct mongo_link *link, bool *exist, struct error *error) {
    return mongo_exists(link, COLLECTION_FEEDS, BCON_NEW("lost", BCON_NULL), exist, error);
}

static bool check_name(const char *name, struct error *error) {
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    return (length > 0 && length <= FEED_NAME_MAX && !name[length]) ||
           FAIL_AS(error, ERROR_BAD_REQUEST,
                   "a feed's name has 1 to %d letters, digits, '-', '_' and '.'", FEED_NAME_MAX);
}

static bool append_ends(struct mongo_link *link, bson_t *record, struct error *error) {
    struct broker_runs runs = {0};
    struct marks ends = {0};
    bool ok = runs_read(link, RUNS_WITH_LOG, &runs, error);
    for (size_t i = 0; ok && i < runs.count; i++) {
        uint64_t end;
        ok = log_find_end(link, &runs.list[i], &end, error) &&
             (marks_set(&ends, runs.list[i].id, end) || FAIL_MEMORY(error));
    }
    ok = ok && (marks_append(&ends, record, "positions") || FAIL_MEMORY(error));
    marks_free(&ends);
    runs_free(&runs);
    return ok;
}

bool feed_create(struct mongo_link *link, const char *name, bool *is_new, struct error *error) {
    bool exists;
    *is_new = false;
    if (!check_name(name, error) ||
        !mongo_exists(link, COLLECTION_FEEDS, BCON_NEW("_id", BCON_UTF8(name)), &exists, error))
        return false;
    if (exists)
        return true;
    struct mongo_statement statement = {
        .document = BCON_NEW("_id", BCON_UTF8(name), "read", BCON_DATE_TIME(clock_wall_ms()))};
    bool ok = setup_ensure(link, error) && append_ends(link, statement.document, error) &&
              mongo_write(link, MONGO_INSERT, COLLECTION_FEEDS, &statement, 1, error) &&
              lease_announce_registry(link, error);
    bson_destroy(statement.document);
    *is_new = ok && statement.outcome == MONGO_APPLIED;
    return ok;
}

bool feed_remove(struct mongo_link *link, const char *name, struct error *error) {
    if (!check_name(name, error))
        return false;
    struct mongo_statement statement = {
        .document = BCON_NEW("q", "{", "_id", BCON_UTF8(name), "}", "limit", BCON_INT32(1))};
    return mongo_try_one(link, MONGO_DELETE, COLLECTION_FEEDS, &statement, error) &&
           (statement.outcome == MONGO_APPLIED ||
            FAIL_AS(error, ERROR_UNKNOWN_DEVICE, "there is no feed of this name")) &&
           lease_announce_registry(link, error);
}

/* Takes `set` over. */
static bool change(struct mongo_link *link, const char *name, bson_t *set, struct error *error) {
    bson_t *statement =
        BCON_NEW("q", "{", "_id", BCON_UTF8(name), "}", "u", "{", "$set", BCON_DOCUMENT(set), "}");
    bson_destroy(set);
    return mongo_write_one(link, MONGO_UPDATE, COLLECTION_FEEDS, statement, error);
}

bool feed_save(struct mongo_link *link, const char *name, const struct marks *positions,
               struct error *error) {
    bson_t *set = BCON_NEW("read", BCON_DATE_TIME(clock_wall_ms()));
    if (marks_append(positions, set, "positions"))
        return change(link, name, set, error);
    bson_destroy(set);
    return FAIL_MEMORY(error);
}

bool feed_note_lost(struct mongo_link *link, const char *name, struct error *error) {
    return change(link, name, BCON_NEW("lost", BCON_DATE_TIME(clock_wall_ms())), error) &&
           lease_announce_registry(link, error);
}

bool feeds_describe(struct mongo_link *link, json_t *list, struct error *error) {
    struct feed_records feeds;
    struct broker_runs runs = {0};
    bool ok = feeds_read(link, NULL, &feeds, error) && runs_read(link, RUNS_WITH_LOG, &runs, error);
    for (size_t i = 0; ok && i < feeds.count; i++) {
        const struct feed_record *feed = &feeds.list[i];
        uint64_t behind = 0;
        for (size_t at = 0; at < runs.count; at++) {
            uint64_t end = runs.list[at].report.log_end;
            behind += end - MIN_OF(end, feed_position_in(&feed->positions, &runs.list[at]));
        }
        ok = json_array_append_new(list, json_pack("{sssssIso}", "feed", feed->name, "state",
                                                   feed->is_lost ? "lost" : "ok", "behind_bytes",
                                                   (json_int_t)behind, "read",
                                                   json_from_time(feed->read_ms))) == 0 ||
             FAIL_MEMORY(error);
    }
    runs_free(&runs);
    feeds_free(&feeds);
    return ok;
}
