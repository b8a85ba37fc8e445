#include "engine/store/rejects/rejects.h"

#include "base/bytes.h"
#include "base/text.h"
#include "base/thread.h"
#include "schema/pages/collections.h"
#include "schema/pages/marks.h"
#include "schema/types/part.h"
#include "schema/values/document.h"

#include <inttypes.h>

enum { POSITION_SIZE = 8, ID_SIZE = 48, FLUSH_SIZE = 1024 * 1024 };

struct quota rejects_quota(void) {
    static const char *const SENDER_KEYS[] = {"device", "topic", "client_id", "username", NULL};
    return (struct quota){COLLECTION_REJECTS, 64 * MIB, "time", SENDER_KEYS};
}

static size_t entry_size(const uint8_t *entry) {
    return POSITION_SIZE + load_u32(entry + POSITION_SIZE);
}

/* A parser's message may quote broken bytes, and BSON text must be UTF-8. */
static void append_cause(bson_t *document, const char *cause) {
    struct error text;
    error_set(&text, "%s", cause);
    if (!bson_utf8_validate(text.message, strlen(text.message), false))
        for (char *at = text.message; *at; at++)
            if ((unsigned char)*at >= 0x80)
                *at = '?';
    BCON_APPEND(document, "cause", BCON_UTF8(text.message));
}

static void format_id(uint64_t journal, uint64_t position, char id[ID_SIZE]) {
    text_format(id, ID_SIZE, "%016" PRIx64 "-%016" PRIx64, journal, position);
}

static bool capture_gateway(const struct types *types, const char *topic, char *gateway) {
    struct part part;
    if (part_parse(types, topic, &part))
        topic = part.topic;
    for (const struct route *route = NULL; (route = types_route(types, topic, route));)
        if (topic_capture(route->pattern, topic, LEVEL_GATEWAY, gateway, DEVICE_ID_MAX + 1) &&
            *gateway)
            return true;
    return false;
}

/* It decides which viewers may see the reject. */
static void append_gateway(struct catalog *catalog, const char *topic, bson_t *document) {
    char gateway[DEVICE_ID_MAX + 1];
    bool found = false;
    struct types *types;
    for (size_t age = 0; !found && (types = catalog_keep_earlier(catalog, age)); age++) {
        found = capture_gateway(types, topic, gateway);
        types_release(types);
    }
    if (found)
        BCON_APPEND(document, "gateway", BCON_UTF8(gateway));
}

bool rejects_record(struct rejects *rejects, const struct reject *reject, struct buffer *entries) {
    const struct message *message = reject->message;
    char id[ID_SIZE];
    format_id(lineage_id_at(rejects->lineage, reject->position), reject->position, id);
    bson_t *document =
        BCON_NEW("_id", BCON_UTF8(id), "time", BCON_DATE_TIME(message->arrival_ms), "topic",
                 BCON_UTF8(message->topic), "client_id", BCON_UTF8(message->client_id), "username",
                 BCON_UTF8(message->username), "device", BCON_UTF8(reject->device));
    append_gateway(rejects->catalog, message->topic, document);
    append_cause(document, reject->cause);
    BCON_APPEND(document, "partial", BCON_BOOL(reject->partial), "shared",
                BCON_BOOL(reject->shared), "replayed", BCON_BOOL(false), "size",
                BCON_INT64((int64_t)message->sent_size), "payload",
                BCON_BIN(BSON_SUBTYPE_BINARY, message->payload,
                         (uint32_t)MIN_OF(message->payload_size, REJECT_PAYLOAD_MAX)));
    uint8_t position[POSITION_SIZE];
    store_u64(position, reject->position);
    bool ok = buffer_reserve(entries, sizeof position + document->len) &&
              buffer_append(entries, position, sizeof position) &&
              buffer_append(entries, bson_get_data(document), document->len);
    bson_destroy(document);
    if (ok)
        log_limited(rejects->log, &rejects->log_limit, LOG_LEVEL_WARNING,
                    "rejected %s message on %.300s: %s", reject->partial ? "part of a" : "a",
                    message->topic, reject->cause);
    return ok;
}

/* A failure is left to the next insert, which checks again. */
static void make_room(struct rejects *rejects, struct mongo_link *link,
                      const struct mongo_statement *inserted, size_t count) {
    int64_t evicted = 0;
    struct error error;
    if (!quota_enforce(&rejects->quota, link, inserted, count, &evicted, &error))
        log_limited(rejects->log, &rejects->eviction_limit, LOG_LEVEL_WARNING,
                    "rejects cannot be kept to its size for now: %s", error.message);
    else if (evicted > 0)
        log_limited(rejects->log, &rejects->eviction_limit, LOG_LEVEL_WARNING,
                    "rejects is full, so the oldest of the senders that have most are deleted");
    counter_add(rejects->counters, COUNTER_REJECTS_EVICTED, evicted);
}

static bool insert(struct rejects *rejects, struct mongo_link *link, const struct buffer *entries,
                   bool counts, struct error *error) {
    size_t count = 0;
    for (size_t at = 0; at < entries->size; at += entry_size(entries->data + at))
        count++;
    if (count == 0)
        return true;
    struct mongo_statement *statements = calloc(count, sizeof *statements);
    if (!statements)
        return FAIL_MEMORY(error);
    for (size_t at = 0, i = 0; i < count; at += entry_size(entries->data + at), i++)
        statements[i].document = bson_new_from_data(entries->data + at + POSITION_SIZE,
                                                    entry_size(entries->data + at) - POSITION_SIZE);
    bool ok = mongo_write(link, MONGO_INSERT, COLLECTION_REJECTS, statements, count, error);
    if (ok)
        make_room(rejects, link, statements, count);
    for (size_t i = 0; i < count; i++) {
        if (statements[i].outcome == MONGO_REFUSED)
            log_limited(rejects->log, &rejects->log_limit, LOG_LEVEL_ERROR,
                        "a rejected message could not be kept: %s", statements[i].cause);
        counter_add(rejects->counters, COUNTER_REJECTED,
                    counts && (statements[i].outcome == MONGO_APPLIED ||
                               statements[i].outcome == MONGO_REFUSED));
        bson_destroy(statements[i].document);
    }
    free(statements);
    return ok;
}

bool rejects_store(struct rejects *rejects, struct mongo_link *link, const struct buffer *entries,
                   struct error *error) {
    return insert(rejects, link, entries, true, error);
}

bool rejects_enqueue(struct rejects *rejects, const struct reject *reject) {
    mutex_lock(&rejects->lock);
    if (rejects->queue.size == 0 || reject->position < rejects->oldest_position)
        rejects->oldest_position = reject->position;
    bool ok = rejects_record(rejects, reject, &rejects->queue);
    mutex_unlock(&rejects->lock);
    counter_add(rejects->counters, COUNTER_REJECTED, ok);
    return ok;
}

bool rejects_flush(struct rejects *rejects, struct mongo_link *link, struct error *error) {
    struct buffer oldest = {0};
    size_t size = 0;
    mutex_lock(&rejects->lock);
    while (size < rejects->queue.size && size < FLUSH_SIZE)
        size += entry_size(rejects->queue.data + size);
    bool ok = buffer_append(&oldest, rejects->queue.data, size) || FAIL_MEMORY(error);
    mutex_unlock(&rejects->lock);
    ok = ok && insert(rejects, link, &oldest, false, error);
    buffer_free(&oldest);
    if (ok && size > 0) {
        mutex_lock(&rejects->lock);
        struct buffer *queue = &rejects->queue;
        buffer_drop_front(queue, size);
        rejects->oldest_position = UINT64_MAX;
        for (size_t at = 0; at < queue->size; at += entry_size(queue->data + at))
            rejects->oldest_position = MIN_OF(rejects->oldest_position, load_u64(queue->data + at));
        mutex_unlock(&rejects->lock);
    }
    return ok;
}

static bool note_position(void *positions, const bson_t *reject, struct error *error) {
    const char *id = document_text(reject, "_id");
    uint64_t position = strtoull(id + JOURNAL_ID_SIZE, NULL, 16);
    return buffer_append(positions, &position, sizeof position) || FAIL_MEMORY(error);
}

bool rejects_find_replayed(struct rejects *rejects, struct mongo_link *link, uint64_t released,
                           struct error *error) {
    bool ok = true;
    rejects->replayed.size = 0;
    for (size_t i = 0; ok && i + 1 < rejects->lineage->count; i++) {
        const struct journal_start *start = &rejects->lineage->starts[i];
        char from[ID_SIZE];
        char to[ID_SIZE];
        format_id(start->id, released, from);
        format_id(start->id, start->end, to);
        ok = start->end <= released ||
             mongo_find(link, COLLECTION_REJECTS,
                        BCON_NEW("_id", "{", "$gte", BCON_UTF8(from), "$lt", BCON_UTF8(to), "}",
                                 "replayed", BCON_BOOL(true)),
                        BCON_NEW("projection", "{", "_id", BCON_INT32(1), "}", "sort", "{", "_id",
                                 BCON_INT32(1), "}"),
                        note_position, &rejects->replayed, error);
    }
    return ok;
}

static int by_position(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

bool rejects_was_replayed(const struct rejects *rejects, uint64_t position) {
    const struct buffer *replayed = &rejects->replayed;
    return replayed->size > 0 &&
           bsearch(&position, replayed->data, replayed->size / sizeof position, sizeof position,
                   by_position);
}

void rejects_free(struct rejects *rejects) {
    buffer_free(&rejects->queue);
    buffer_free(&rejects->replayed);
}

struct rejects_backlog rejects_measure(struct rejects *rejects) {
    mutex_lock(&rejects->lock);
    struct rejects_backlog backlog = {
        rejects->queue.size, rejects->queue.size > 0 ? rejects->oldest_position : UINT64_MAX};
    mutex_unlock(&rejects->lock);
    return backlog;
}
