#include "engine/write/status.h"

#include "base/clock.h"
#include "schema/values/document.h"

enum { LOCK_PATIENCE_MS = 5000, CHANGES_MAX = 1000 };

struct updates {
    const struct status_sources *sources;
    struct mongo_statement *statements;
    size_t count;
};

void status_recall(const struct status_sources *sources, const bson_t *record) {
    const char *broker = document_text(record, "broker");
    const char *status = document_text(record, "status");
    int64_t interval_ms = document_integer(record, "datafifo.interval", -1);
    if (!broker || !status || strcmp(broker, sources->registry->broker) != 0)
        return;
    if (strcmp(status, "on") == 0 && interval_ms > 0 && interval_ms <= 36500 * DAY_MS)
        presence_expect(sources->presence, document_text(record, "_id"), interval_ms,
                        clock_wall_ms());
    else if (strcmp(status, "off") == 0 && interval_ms == 0)
        presence_recall_off(sources->presence, document_text(record, "_id"));
}

bson_t *status_position_update(const char *device, const struct ring_state *ring, bson_t *set) {
    bson_t *filter = registry_ring_filter(device, &ring->location);
    if (ring->heard.has_position)
        registry_append_place(set, "position", ring->heard.position);
    registry_append_position(set, ring->location.shape, ring->newest_page.end, ring->heard.time_ms);
    bson_t *update =
        BCON_NEW("q", BCON_DOCUMENT(filter), "u", "{", "$set", BCON_DOCUMENT(set), "}");
    bson_destroy(filter);
    bson_destroy(set);
    return update;
}

static void add_position(void *context, const struct device_identity *device,
                         const struct ring_state *ring) {
    struct updates *updates = context;
    bool on = presence_is_on(updates->sources->presence, device->id, device->interval_ms);

    bson_t *set = BCON_NEW("status", BCON_UTF8(on ? "on" : "off"), "datafifo.interval",
                           BCON_INT64(device->interval_ms));
    if (updates->sources->registry->broker[0])
        BCON_APPEND(set, "broker", BCON_UTF8(updates->sources->registry->broker));
    updates->statements[updates->count++].document = status_position_update(device->id, ring, set);
}

static void add_changes(struct updates *updates, struct buffer *changes) {
    size_t count = presence_take_changes(updates->sources->presence, CHANGES_MAX, changes);
    for (const char *entry = (const char *)changes->data; count-- > 0; entry += strlen(entry) + 1) {
        /* A device that has moved to another broker is that one's to report. */
        bson_t *filter =
            BCON_NEW("_id", BCON_UTF8(entry + 1), "broker", "{", "$in", "[",
                     BCON_UTF8(updates->sources->registry->broker), BCON_NULL, "]", "}");
        if (*entry == PRESENCE_TIMED_OUT)
            BCON_APPEND(filter, "datafifo.interval", "{", "$ne", BCON_INT32(0), "}");
        updates->statements[updates->count++].document =
            BCON_NEW("q", BCON_DOCUMENT(filter), "u", "{", "$set", "{", "status",
                     BCON_UTF8(*entry == PRESENCE_BACK ? "on" : "off"), "}", "}");
        bson_destroy(filter);
    }
}

bool status_write(const struct status_sources *sources, struct mongo_link *link, size_t *most,
                  int64_t written_before, struct error *error) {
    struct updates updates = {sources, calloc(*most + CHANGES_MAX, sizeof *updates.statements), 0};
    if (!updates.statements)
        return FAIL_MEMORY(error);
    size_t taken =
        blocks_take_positions(sources->blocks, *most, written_before, add_position, &updates);
    size_t positions = updates.count;
    struct buffer changes = {0};
    add_changes(&updates, &changes);
    /* A killed `ringstore apply` keeps its records locked for a minute, and rejects are waiting. */
    link->patience_ms = LOCK_PATIENCE_MS;
    bool ok = mongo_write(link, MONGO_UPDATE, COLLECTION_DEVICES, updates.statements, updates.count,
                          error);
    link->patience_ms = 0;
    *most = ok ? taken : 0;
    for (size_t i = 0; i < positions; i++)
        if (updates.statements[i].outcome == MONGO_UNKNOWN)
            blocks_put_back_position(sources->blocks,
                                     document_text(updates.statements[i].document, "q._id"),
                                     clock_steady_ms());
    if (ok)
        presence_confirm(sources->presence);
    else
        presence_put_back(sources->presence, &changes);
    buffer_free(&changes);
    counter_add(sources->counters, COUNTER_REGISTRY_WRITES, ok ? (int64_t)updates.count : 0);
    for (size_t i = 0; i < updates.count; i++)
        bson_destroy(updates.statements[i].document);
    free(updates.statements);
    return ok || link->code == MONGO_OUT_OF_TIME;
}
