#include "engine/admin/rewrite/ending.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/admin/boards.h"
#include "engine/admin/removal.h"
#include "engine/admin/rewrite/new_ring.h"
#include "engine/alerts/listing.h"
#include "engine/store/registry/tombstones.h"
#include "engine/store/rejects/following.h"
#include "engine/store/rollups/rollups.h"
#include "schema/time/timestamp.h"
#include "schema/values/document.h"

static void append_tiers(bson_t *copy, const struct work *work) {
    struct tiers tiers = work->task->tiers ? *work->task->tiers : (struct tiers){0};
    char text[TIERS_TEXT_SIZE];
    for (size_t i = 0; !work->task->tiers && i < work->head.tier_count; i++)
        tiers.list[i] = (struct tier){(uint32_t)(work->head.tiers[i].every / SECOND_MS),
                                      (uint32_t)(work->head.tiers[i].keep / SECOND_MS)};
    tiers_format(&tiers, text);
    if (tiers_count(&tiers) > 0)
        BCON_APPEND(copy, "rollups", BCON_UTF8(text));
}

static void describe_erasure(const struct erasure *erasure, char *text, size_t size) {
    char from[TIMESTAMP_TEXT_SIZE];
    char to[TIMESTAMP_TEXT_SIZE];
    timestamp_format(erasure->from, from);
    timestamp_format(erasure->to, to);
    size_t length = text_format(text, size, "from %s to %s", from, to);
    for (size_t i = 0; i < json_array_size(erasure->fields); i++)
        length += text_format(text + length, size - length, "%s%s", i == 0 ? ", only " : ", ",
                              json_string_value(json_array_get(erasure->fields, i)));
}

static void describe_recalculation(const struct erasure *erasure, char *text, size_t size) {
    char time[TIMESTAMP_TEXT_SIZE];
    size_t length =
        text_format(text, size, "%.60s = %.200s",
                    json_string_value(json_array_get(erasure->fields, 0)), erasure->expression);
    if (erasure->from > -UNBOUNDED) {
        timestamp_format(erasure->from, time);
        length += text_format(text + length, size - length, ", from %s", time);
    }
    if (erasure->to < UNBOUNDED) {
        timestamp_format(erasure->to, time);
        text_format(text + length, size - length, ", to %s", time);
    }
}

static void describe_resize(const struct work *work, char *text, size_t size) {
    const struct rewrite *task = work->task;
    char setting[TIERS_TEXT_SIZE];
    size_t length = text_format(text, size, "m %" PRId64 ", n %" PRId64, task->counts.shape.m,
                                task->counts.shape.n);
    if (task->tiers) {
        tiers_format(task->tiers, setting);
        length += text_format(text + length, size - length, ", rollups %s", setting);
    }
    format_duration(work->retention_ms, setting, sizeof setting);
    if (work->retention_ms > 0)
        text_format(text + length, size - length, ", retention %s", setting);
}

/* It is part of the commit, so that whoever finishes the rewrite can store it. A device that is
 * merged or renamed gets an entry of its own. */
static void append_audit(bson_t *copy, const char *key, const struct work *work,
                         bool is_of_source) {
    const struct rewrite *task = work->task;
    char detail[512] = "";
    struct audit_entry entry = {.actor = task->actor,
                                .kind = "device",
                                .id = is_of_source ? task->source : task->device,
                                .detail = detail,
                                .loss = is_of_source ? (struct loss){0} : task->counts.loss};
    if (task->source) {
        entry.action = task->renames ? "rename" : "merge";
        text_format(detail, sizeof detail, "%s to %s", task->source, task->device);
    } else if (rewrite_recalculates(task)) {
        entry.action = "recalculate";
        describe_recalculation(task->erasure, detail, sizeof detail);
    } else if (task->erasure) {
        entry.action = "delete";
        describe_erasure(task->erasure, detail, sizeof detail);
    } else if (task->additions) {
        entry.action = "import";
        text_format(detail, sizeof detail, "%" PRId64 " points among the stored ones",
                    task->additions->count);
    } else {
        entry.action = "resize";
        describe_resize(work, detail, sizeof detail);
    }
    bson_t *document = audit_document(&entry);
    BCON_APPEND(copy, key, BCON_DOCUMENT(document));
    bson_destroy(document);
}

static bool store_audit(struct freeze *freeze, const bson_t *copy, const char *key) {
    bson_t entry;
    return !document_child(copy, key, &entry) ||
           audit_store(freeze->link, bson_copy(&entry), freeze->error);
}

/* Those of the source's tags that the device lacks. */
static void append_inherited_tags(bson_t *copy, const bson_t *record, const bson_t *source) {
    char own[TAGS_SIZE];
    char offered[TAGS_SIZE];
    char inherited[TAGS_SIZE] = "";
    struct device_tag tag;
    struct error full;
    tags_read(own, record, DEVICE_TAGS);
    tags_read(offered, source, DEVICE_TAGS);
    for (const char *at = offered; tags_next(&at, &tag);)
        if (tags_find(own, tag.key, tag.key_length).value_length == 0 && tags_put(own, tag, &full))
            (void)!tags_put(inherited, tag, &full);
    tags_append(copy, DEVICE_TAGS, inherited);
}

static void append_former_series(bson_t *copy, const char *id, const bson_t *source) {
    bson_t ids = BSON_INITIALIZER;
    bson_t earlier;
    if (document_child(source, DEVICE_FORMER_SERIES, &earlier))
        (void)bson_concat(&ids, &earlier);
    if (source_is_series(document_text(source, "source")))
        BCON_APPEND(&ids, INDEX_KEY(bson_count_keys(&ids)), BCON_UTF8(id));
    if (!bson_empty(&ids))
        BCON_APPEND(copy, DEVICE_FORMER_SERIES, BCON_ARRAY(&ids));
    bson_destroy(&ids);
}

bool ending_commit(struct work *work) {
    const struct rewrite *task = work->task;
    bson_t *copy =
        BCON_NEW("m", BCON_INT64(task->counts.shape.m), "n", BCON_INT64(task->counts.shape.n),
                 "end", BCON_INT64(work->end), "time", BCON_DATE_TIME(work->heard.time_ms),
                 "version", BCON_DATE_TIME(work->version));
    append_tiers(copy, work);
    if (task->source) {
        append_audit(copy, "source_audit", work, true);
        append_former_series(copy, task->source, work->source.freeze.record);
    }
    if (task->source && !task->renames)
        append_inherited_tags(copy, work->own.freeze.record, work->source.freeze.record);
    append_audit(copy, "audit", work, false);
    if (task->retention_ms != RETENTION_AS_BEFORE)
        BCON_APPEND(copy, "retention", BCON_INT64(task->retention_ms));
    if (work->lost_until > -UNBOUNDED)
        BCON_APPEND(copy, "lost_until", BCON_DATE_TIME(work->lost_until));
    if (work->view.oldest > 0 || work->additions || work->end != work->view.end)
        BCON_APPEND(copy, "renumbered",
                    BCON_INT64(MAX_OF(work->view.end, work->view.location.renumbered)));
    if (work->heard.has_position)
        registry_append_place(copy, "position", work->heard.position);
    if (task->erasure && !rewrite_recalculates(task))
        BCON_APPEND(copy, "erased", "{", "from", BCON_DATE_TIME(task->erasure->from), "to",
                    BCON_DATE_TIME(task->erasure->to), "}");
    if (task->source)
        BCON_APPEND(copy, "source", "{", "device", BCON_UTF8(task->source), "collection",
                    BCON_UTF8(work->source.freeze.old.collection), "version",
                    BCON_DATE_TIME(work->source.freeze.old.version), "}");
    bool ok = (marks_append(&work->source_view.logged_marks, copy, "source_marks") ||
               FAIL_MEMORY(work->error)) &&
              freeze_change(&work->own.freeze,
                            BCON_NEW("$set", "{", DEVICE_COPY, BCON_DOCUMENT(copy), "}"));
    bson_destroy(copy);
    return ok;
}

bool ending_commit_without_points(struct work *work) {
    bson_t *copy = BCON_NEW("source", "{", "device", BCON_UTF8(work->task->source), "}");
    append_audit(copy, "source_audit", work, true);
    append_audit(copy, "audit", work, false);
    append_inherited_tags(copy, work->own.freeze.record, work->source.freeze.record);
    bool ok = freeze_change(&work->own.freeze,
                            BCON_NEW("$set", "{", DEVICE_COPY, BCON_DOCUMENT(copy), "}"));
    bson_destroy(copy);
    return ok;
}

/* Those of its points that came from the log have no mark in its own ring. */
static bool add_tombstone(struct freeze *freeze, const char *source, const bson_t *copy) {
    struct marks marks = {0};
    bson_t stored;
    bool ok = !document_child(copy, "source_marks", &stored) ||
              (marks_read(&marks, &stored, freeze->error) &&
               tombstones_add(freeze->link, source, &marks, freeze->error));
    marks_free(&marks);
    return ok;
}

/* A source that has been rewritten since may have new points, and so it stays. */
static bool let_source_go(struct freeze *freeze, const bson_t *copy) {
    const char *source = document_text(copy, "source.device");
    const char *collection = document_text(copy, "source.collection");
    struct ring_location ring = {.version = document_integer(copy, "source.version", 0)};
    if (!source)
        return true;
    text_format(ring.collection, sizeof ring.collection, "%s", collection ? collection : "");
    bson_t *filter = collection ? registry_ring_filter(source, &ring)
                                : BCON_NEW("_id", BCON_UTF8(source), "collection", BCON_NULL);
    BCON_APPEND(filter, DEVICE_FROZEN, "{", "$exists", BCON_BOOL(true), "}", DEVICE_REMOVED,
                BCON_NULL);
    bson_t *handover = freeze_handover(freeze->device);
    bool ok = add_tombstone(freeze, source, copy) &&
              rejects_move(freeze->link, source, freeze->device, freeze->error) &&
              alert_listing_move_device(freeze->link, source, freeze->device, freeze->error) &&
              boards_move_device(freeze->link, source, freeze->device, freeze->error) &&
              mongo_write_one(freeze->link, MONGO_UPDATE, COLLECTION_DEVICES,
                              BCON_NEW("q", BCON_DOCUMENT(filter), "u", BCON_DOCUMENT(handover)),
                              freeze->error);
    bson_destroy(handover);
    bson_destroy(filter);
    return ok;
}

static bool give_tags(struct freeze *freeze, const bson_t *copy) {
    char tags[TAGS_SIZE];
    char path[TAG_PATH_SIZE];
    struct device_tag tag;
    bson_t set = BSON_INITIALIZER;
    tags_read(tags, copy, DEVICE_TAGS);
    for (const char *at = tags; tags_next(&at, &tag);) {
        tag_path_format(DEVICE_TAGS, tag, path);
        (void)bson_append_utf8(&set, path, -1, tag.value, (int)tag.value_length);
    }
    bool ok = bson_empty(&set) || freeze_change(freeze, BCON_NEW("$set", BCON_DOCUMENT(&set)));
    bson_destroy(&set);
    return ok;
}

static bool thaw(struct freeze *freeze, const bson_t *copy) {
    struct ring_shape shape = {document_integer(copy, "m", 1), document_integer(copy, "n", 0)};
    const char *tiers = document_text(copy, "rollups");
    bson_t position;
    bson_t *set = BCON_NEW("datafifo.m", BCON_INT32((int32_t)shape.m), "datafifo.n",
                           BCON_INT32((int32_t)shape.n), "resized",
                           BCON_DATE_TIME(document_integer(
                               copy, "version", MAX_OF(clock_wall_ms(), freeze->old.version + 1))));
    bson_t *unset = BCON_NEW(DEVICE_FROZEN, BCON_INT32(1), "datafifo.expiry", BCON_INT32(1));
    registry_append_position(set, shape, document_integer(copy, "end", 0),
                             document_integer(copy, "time", 0));
    BCON_APPEND(tiers ? set : unset, DEVICE_ROLLUPS, BCON_UTF8(tiers ? tiers : ""));
    if (bson_has_field(copy, "retention"))
        BCON_APPEND(set, DEVICE_RETENTION, BCON_INT64(document_integer(copy, "retention", 0)));
    if (bson_has_field(copy, "lost_until"))
        BCON_APPEND(set, DEVICE_LOST_UNTIL,
                    BCON_DATE_TIME(document_integer(copy, "lost_until", 0)));
    if (document_integer(copy, "renumbered", 0) > 0)
        BCON_APPEND(set, DEVICE_RENUMBERED, BCON_INT64(document_integer(copy, "renumbered", 0)));
    if (document_child(copy, "position", &position))
        BCON_APPEND(set, "position", BCON_DOCUMENT(&position));
    else if (bson_has_field(copy, "erased"))
        BCON_APPEND(unset, "position", BCON_INT32(1));
    bson_t *update = BCON_NEW("$set", BCON_DOCUMENT(set), "$unset", BCON_DOCUMENT(unset));
    bson_t ids;
    if (document_child(copy, DEVICE_FORMER_SERIES, &ids))
        BCON_APPEND(update, "$addToSet", "{", DEVICE_FORMER_SERIES, "{", "$each", BCON_ARRAY(&ids),
                    "}", "}");
    bool ok = freeze_change(freeze, update);
    bson_destroy(set);
    bson_destroy(unset);
    return ok;
}

static bool may_write(void *freeze, struct error *error) {
    (void)error;
    return freeze_show_life(freeze, "writing rollups", 0);
}

static bool unfreeze(struct freeze *freeze) {
    return freeze_change(freeze, BCON_NEW("$unset", "{", DEVICE_FROZEN, BCON_INT32(1), "}"));
}

static bool install(struct freeze *freeze, const bson_t *copy) {
    struct rollup_store store = {freeze->link, freeze->device, may_write, freeze};
    return (bson_has_field(copy, "moved") ||
            (new_ring_install(freeze) &&
             freeze_change(freeze,
                           BCON_NEW("$set", "{", DEVICE_COPY ".moved", BCON_BOOL(true), "}")))) &&
           (bson_has_field(copy, "rollups") ? rollups_install_head
                                            : rollups_delete_all)(&store, freeze->error) &&
           (!bson_has_field(copy, "erased") ||
            rejects_delete(freeze->link, freeze->device, document_integer(copy, "erased.from", 0),
                           document_integer(copy, "erased.to", 0), freeze->error));
}

/* The staged pages go last, but under the freeze, as the next rewrite may stage its own at once. */
static bool finish(struct freeze *freeze, const bson_t *copy) {
    bool has_ring = bson_has_field(copy, "end");
    return (!has_ring || install(freeze, copy)) && store_audit(freeze, copy, "source_audit") &&
           store_audit(freeze, copy, "audit") && let_source_go(freeze, copy) &&
           freeze_delete_pages(freeze, COLLECTION_RESIZING) && give_tags(freeze, copy) &&
           (has_ring ? thaw(freeze, copy) : unfreeze(freeze));
}

static bool undo(struct freeze *freeze) {
    struct rollup_store store = {freeze->link, freeze->device, may_write, freeze};
    struct rollup_head head = EMPTY_ROLLUP_HEAD;
    if (bson_has_field(freeze->record, DEVICE_IS_FRESH))
        return freeze_change(freeze, freeze_handover(""));
    bool ok = freeze_delete_pages(freeze, COLLECTION_RESIZING) &&
              (rollups_read_head(&store, &head, freeze->error)
                   ? rollups_delete_unused(&store, &head, freeze->error)
                   : !error_is_outage(freeze->error) || freeze->error->code == ERROR_NEWER) &&
              unfreeze(freeze);
    rollup_head_free(&head);
    return ok;
}

bool ending_run(struct freeze *freeze) {
    bson_t copy;
    if (!freeze_read(freeze))
        return false;
    /* It has been taken over, or is being removed. */
    if (!freeze->record ||
        document_integer(freeze->record, DEVICE_FROZEN ".token", 0) != freeze->token)
        return FREEZE_REFUSE(freeze, "another command has taken this device over");
    bool removes = bson_has_field(freeze->record, DEVICE_IS_FRESH) ||
                   bson_has_field(freeze->record, DEVICE_COPY ".source");
    bool ok =
        document_child(freeze->record, DEVICE_COPY, &copy) ? finish(freeze, &copy) : undo(freeze);
    freeze->token = 0;
    return ok && (!removes || removal_finish(freeze->link, freeze->progress, freeze->error));
}
