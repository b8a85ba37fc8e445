#include "engine/store/registry/audit.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

#include <inttypes.h>

static const struct count {
    const char *key;
    const char *noun;
    size_t offset;
} COUNTS[] = {{"points", "point", offsetof(struct loss, points)},
              {"buckets", "rollup bucket", offsetof(struct loss, buckets)},
              {"files", "file", offsetof(struct loss, files)},
              {"rejects", "reject", offsetof(struct loss, rejects)},
              {"rules", "alert rule", offsetof(struct loss, rules)}};

static int64_t *count_in(struct loss *loss, size_t index) {
    return (int64_t *)(void *)((char *)loss + COUNTS[index].offset);
}

static size_t count_kinds(struct loss loss) {
    size_t kinds = 0;
    for (size_t i = 0; i < COUNT_OF(COUNTS); i++)
        kinds += *count_in(&loss, i) > 0;
    return kinds;
}

bool loss_is_empty(struct loss loss) {
    return count_kinds(loss) == 0;
}

void loss_add(struct loss *sum, struct loss more) {
    for (size_t i = 0; i < COUNT_OF(COUNTS); i++)
        *count_in(sum, i) += *count_in(&more, i);
}

void loss_format(struct loss loss, char text[LOSS_TEXT_SIZE]) {
    size_t left = count_kinds(loss);
    size_t length = 0;
    text_format(text, LOSS_TEXT_SIZE, "nothing");
    for (size_t i = 0; i < COUNT_OF(COUNTS); i++) {
        int64_t count = *count_in(&loss, i);
        if (count <= 0)
            continue;
        const char *joint = --left == 0 ? " and " : ", ";
        length +=
            text_format(text + length, LOSS_TEXT_SIZE - length, "%s%" PRId64 " %s%s",
                        length > 0 ? joint : "", count, COUNTS[i].noun, count == 1 ? "" : "s");
    }
}

json_t *loss_describe(struct loss loss) {
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(COUNTS); i++) {
        if (json_object_set_new(object, COUNTS[i].key, json_integer(*count_in(&loss, i))) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static void append_text(bson_t *document, const char *key, const char *text) {
    char repaired[1024];
    text_format(repaired, sizeof repaired, "%s", text ? text : "");
    text_repair(repaired);
    BCON_APPEND(document, key, BCON_UTF8(repaired));
}

bson_t *audit_document(const struct audit_entry *entry) {
    struct loss loss = entry->loss;
    bson_oid_t id;
    bson_oid_init(&id, NULL);
    bson_t *document = BCON_NEW("_id", BCON_OID(&id), "time", BCON_DATE_TIME(clock_wall_ms()));
    append_text(document, "who", entry->actor.name);
    append_text(document, "via", entry->actor.via);
    append_text(document, "action", entry->action);
    append_text(document, "kind", entry->kind);
    append_text(document, "id", entry->id);
    append_text(document, "detail", entry->detail);
    for (size_t i = 0; i < COUNT_OF(COUNTS); i++)
        BCON_APPEND(document, COUNTS[i].key, BCON_INT64(*count_in(&loss, i)));
    return document;
}

bool audit_store(struct mongo_link *link, bson_t *document, struct error *error) {
    return mongo_try_one(link, MONGO_INSERT, COLLECTION_AUDIT,
                         &(struct mongo_statement){.document = document}, error);
}

static bool add_entry(void *list, const bson_t *document, struct error *error) {
    struct loss loss = {0};
    for (size_t i = 0; i < COUNT_OF(COUNTS); i++)
        *count_in(&loss, i) = document_integer(document, COUNTS[i].key, 0);
    json_t *entry = json_pack(
        "{soss?ss?ss?ss?ss?ss?}", "time", json_from_time(document_integer(document, "time", 0)),
        "who", document_text(document, "who"), "via", document_text(document, "via"), "action",
        document_text(document, "action"), "kind", document_text(document, "kind"), "id",
        document_text(document, "id"), "detail", document_text(document, "detail"));
    bool ok = json_object_update_new(entry, loss_describe(loss)) == 0 &&
              json_array_append(list, entry) == 0;
    json_decref(entry);
    return ok || FAIL_MEMORY(error);
}

bool audit_find(struct mongo_link *link, const char *id, int64_t limit, json_t *list,
                struct error *error) {
    return mongo_find(link, COLLECTION_AUDIT, id ? BCON_NEW("id", BCON_UTF8(id)) : bson_new(),
                      BCON_NEW(SORT_BY_TIME(-1), "limit", BCON_INT64(limit)), add_entry, list,
                      error);
}
