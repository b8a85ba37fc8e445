#include "engine/admin/apply.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "engine/admin/alerts/advice.h"
#include "engine/admin/alerts/settings.h"
#include "engine/admin/boards.h"
#include "engine/admin/freeze.h"
#include "engine/admin/removal.h"
#include "engine/alerts/rule_index.h"
#include "engine/store/registry/lease.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#include <inttypes.h>

#define REFUSED(outcome, ...) (error_set(__VA_ARGS__), (enum registry_outcome)(outcome))

enum { RETRY_PAUSE_MS = 50, ADVICE_MS = 3000 };

static enum registry_outcome write_record(struct mongo_link *link, enum mongo_verb verb,
                                          enum record_kind kind, bson_t *document,
                                          struct error *error) {
    struct mongo_statement statement = {document};
    bool ok = mongo_try_one(link, verb, RECORD_COLLECTIONS[kind], &statement, error);
    if (!ok)
        return REGISTRY_UNREACHABLE;
    if (statement.outcome == MONGO_REFUSED)
        return REFUSED(REGISTRY_INVALID, error, "MongoDB refuses it: %s", statement.cause);
    return statement.outcome == MONGO_APPLIED
               ? REGISTRY_DONE
               : REFUSED(REGISTRY_CONFLICT, error, "someone else has changed it meanwhile");
}

/* A write and not a read, so that it conflicts with a transaction that removes the parent. */
static enum registry_outcome hold_parent(struct mongo_link *link, const struct change *change,
                                         struct error *error) {
    enum record_kind kind = change->kind == RECORD_DEVICE ? RECORD_GATEWAY : RECORD_USER;
    enum registry_outcome outcome =
        write_record(link, MONGO_UPDATE, kind,
                     BCON_NEW("q", "{", "_id", BCON_UTF8(change->parent), "}", "u", "{", "$inc",
                              "{", "links", BCON_INT64(1), "}", "}"),
                     error);
    return outcome == REGISTRY_CONFLICT
               ? REFUSED(REGISTRY_INVALID, error, "there is no %s \"%s\"; add it first",
                         RECORD_NAMES[kind], change->parent)
               : outcome;
}

/* What the change sets in this record, which may be NULL. NULL if it would have too many tags. */
static bson_t *settings_for(const struct change *change, const bson_t *record,
                            struct error *error) {
    char tags[TAGS_SIZE] = "";
    if (record)
        tags_read(tags, record, DEVICE_TAGS);
    if (change->tags && !tags_apply(tags, change->tags, error))
        return NULL;
    bson_t *set = bson_copy(change->set);
    if (change->tags)
        tags_append(set, DEVICE_TAGS, tags);
    return set;
}

static enum registry_outcome add(struct mongo_link *link, const struct change *change,
                                 struct error *error) {
    bson_t *record = settings_for(change, NULL, error);
    if (!record)
        return REGISTRY_INVALID;
    BCON_APPEND(record, "_id", BCON_UTF8(change->id), "version", BCON_INT64(1));
    if (change->kind == RECORD_ALERT)
        BCON_APPEND(record, "created", BCON_DATE_TIME(clock_wall_ms()));
    else if (!bson_has_field(record, "name"))
        BCON_APPEND(record, "name", BCON_UTF8(change->id));
    if (change->kind == RECORD_USER && !bson_has_field(record, "role"))
        BCON_APPEND(record, "role", "viewer");
    bson_t datafifo = BSON_INITIALIZER;
    if (change->shape.m >= 0)
        BCON_APPEND(&datafifo, "m", BCON_INT32((int32_t)change->shape.m));
    if (change->shape.n >= 0)
        BCON_APPEND(&datafifo, "n", BCON_INT32((int32_t)change->shape.n));
    if (change->kind == RECORD_DEVICE)
        BCON_APPEND(record, "status", "off", "datafifo", BCON_DOCUMENT(&datafifo));
    bson_destroy(&datafifo);
    return write_record(link, MONGO_INSERT, change->kind, record, error);
}

static bson_t *filter_for(const struct change *change) {
    return BCON_NEW("_id", BCON_UTF8(change->id), "version", "{", "$in", "[",
                    BCON_INT64(change->version), BCON_NULL, "]", "}");
}

static enum registry_outcome edit(struct mongo_link *link, const struct change *change,
                                  const bson_t *record, struct error *error) {
    struct ring_shape shape = change->shape;
    bool sets_m = shape.m >= 0 && shape.m != document_integer(record, "datafifo.m", -1);
    bool sets_n = shape.n >= 0 && shape.n != document_integer(record, "datafifo.n", -1);
    if ((sets_m || sets_n) && bson_has_field(record, "collection"))
        return REFUSED(REGISTRY_INVALID, error,
                       "it has points already, so its ring must be resized instead; see `ringstore "
                       "device resize`");
    bson_t *set = settings_for(change, record, error);
    if (!set)
        return REGISTRY_INVALID;
    bson_t *filter = filter_for(change);
    BCON_APPEND(set, "version", BCON_INT64(change->version + 1));
    if (sets_m || sets_n)
        BCON_APPEND(filter, "collection", BCON_NULL);
    if (sets_m)
        BCON_APPEND(set, "datafifo.m", BCON_INT32((int32_t)shape.m));
    if (sets_n)
        BCON_APPEND(set, "datafifo.n", BCON_INT32((int32_t)shape.n));
    if (change->action == CHANGE_REMOVE)
        BCON_APPEND(set, DEVICE_REMOVED, BCON_BOOL(true));
    bson_t *update = BCON_NEW("$set", BCON_DOCUMENT(set));
    /* MongoDB 4.4 refuses an operator that has nothing to do. */
    if (!bson_empty(change->unset))
        BCON_APPEND(update, "$unset", BCON_DOCUMENT(change->unset));
    bson_t *statement = BCON_NEW("q", BCON_DOCUMENT(filter), "u", BCON_DOCUMENT(update));
    bson_destroy(update);
    bson_destroy(set);
    bson_destroy(filter);
    return write_record(link, MONGO_UPDATE, change->kind, statement, error);
}

static enum registry_outcome remove_record(struct mongo_link *link, const struct change *change,
                                           struct error *error) {
    bson_t *filter = filter_for(change);
    bson_t *statement = BCON_NEW("q", BCON_DOCUMENT(filter), "limit", BCON_INT32(1));
    bson_destroy(filter);
    return write_record(link, MONGO_DELETE, change->kind, statement, error);
}

/* Checks the rule as the change leaves it, and deletes the cases that do not go on under it. */
static enum registry_outcome prepare_alert(struct mongo_link *link, const struct change *change,
                                           const bson_t *record, struct error *error) {
    struct rule rule = {0};
    alert_settings_drop_field(record, change->set, change->unset);
    bson_t *merged = alert_settings_merge(change->id, record, change->set, change->unset);
    bool is_valid = change->action == CHANGE_REMOVE || rule_read(&rule, merged, error);
    bson_destroy(merged);
    if (!is_valid)
        return REGISTRY_INVALID;
    return !record || mongo_delete_all(link, COLLECTION_ALERT_STATES,
                                       BCON_NEW("alert", BCON_UTF8(change->id), "rule", "{", "$ne",
                                                BCON_INT64((int64_t)rule.essence), "}"),
                                       error)
               ? REGISTRY_DONE
               : REGISTRY_UNREACHABLE;
}

/* What it leaves behind would otherwise fall to the next record of the same id. */
static enum registry_outcome remove_parent(struct mongo_link *link, const struct change *change,
                                           struct error *error) {
    bool is_user = change->kind == RECORD_USER;
    bson_t *child;
    if (!mongo_find_one(link, is_user ? COLLECTION_GATEWAYS : COLLECTION_DEVICES,
                        BCON_NEW(is_user ? "owner" : "gateway", BCON_UTF8(change->id),
                                 DEVICE_REMOVED, BCON_NULL),
                        NULL, &child, error))
        return REGISTRY_UNREACHABLE;
    if (child) {
        error_set(error, "it still has the %s \"%s\"; move or remove that first",
                  is_user ? "gateway" : "device", document_text(child, "_id"));
        bson_destroy(child);
        return REGISTRY_CONFLICT;
    }
    if (is_user && !boards_forget_viewer(link, change->id, error))
        return REGISTRY_UNREACHABLE;
    return remove_record(link, change, error);
}

/* A change without a version keeps the one that it first saw, so that a retry overwrites nothing.
 */
static enum registry_outcome check_record(struct change *change, const bson_t *record,
                                          struct error *error) {
    bool is_removed = record && bson_has_field(record, DEVICE_REMOVED);
    if (change->action == CHANGE_ADD)
        return record ? REFUSED(REGISTRY_CONFLICT, error,
                                is_removed ? "it is still being removed" : "it exists already")
                      : REGISTRY_DONE;
    if (!record || (is_removed && change->action != CHANGE_REMOVE))
        return REFUSED(REGISTRY_MISSING, error, "there is none with this id");
    if (change->version == 0)
        change->version = record_version(record);
    return change->version == record_version(record)
               ? REGISTRY_DONE
               : REFUSED(REGISTRY_CONFLICT, error,
                         "someone else has changed it: its version is %" PRId64 ", not %" PRId64,
                         record_version(record), change->version);
}

static enum registry_outcome make(struct mongo_link *link, struct change *change,
                                  struct error *error) {
    bson_t *record;
    if (!mongo_find_one(link, RECORD_COLLECTIONS[change->kind],
                        BCON_NEW("_id", BCON_UTF8(change->id)), NULL, &record, error))
        return REGISTRY_UNREACHABLE;
    enum registry_outcome outcome = check_record(change, record, error);
    if (outcome == REGISTRY_DONE && change->kind == RECORD_ALERT)
        outcome = prepare_alert(link, change, record, error);
    if (outcome == REGISTRY_DONE && change->parent)
        outcome = hold_parent(link, change, error);
    if (outcome == REGISTRY_DONE && change->action == CHANGE_ADD)
        outcome = add(link, change, error);
    else if (outcome == REGISTRY_DONE && change->action == CHANGE_REMOVE &&
             (change->kind == RECORD_ALERT || change->kind == RECORD_BOARD))
        outcome = remove_record(link, change, error);
    else if (outcome == REGISTRY_DONE)
        outcome = change->action == CHANGE_REMOVE && change->kind != RECORD_DEVICE
                      ? remove_parent(link, change, error)
                      : edit(link, change, record, error);
    bson_destroy(record);
    return outcome;
}

static bool goes_on(const struct applying *applying, size_t done, bool waits) {
    return !applying->goes_on || applying->goes_on(applying->context, done, waits);
}

/* The names of the settings that it sets or clears. */
static void list_settings(const struct change *change, char *text, size_t size) {
    const bson_t *parts[] = {change->set, change->unset};
    size_t length = text_format(text, size, "%s",
                                change->shape.m >= 0 || change->shape.n >= 0 ? "datafifo" : "");
    if (change->tags)
        length += text_format(text + length, size - length, "%stags", length > 0 ? ", " : "");
    bson_iter_t iter;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (bool more = bson_iter_init(&iter, parts[i]); more && bson_iter_next(&iter);)
            length += text_format(text + length, size - length, "%s%s", length > 0 ? ", " : "",
                                  bson_iter_key(&iter));
}

static bool record_all(const struct applying *applying, const struct changes *changes,
                       struct error *error) {
    struct mongo_statement *statements = calloc(MAX_OF(changes->count, 1), sizeof *statements);
    if (!statements)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->list[i];
        char settings[256];
        list_settings(change, settings, sizeof settings);
        statements[i].document =
            audit_document(&(struct audit_entry){.actor = applying->actor,
                                                 .action = CHANGE_NAMES[change->action],
                                                 .kind = RECORD_NAMES[change->kind],
                                                 .id = change->id,
                                                 .detail = settings,
                                                 .loss = change->loss});
    }
    bool ok = mongo_write(applying->link, MONGO_INSERT, COLLECTION_AUDIT, statements,
                          changes->count, error);
    for (size_t i = 0; i < changes->count; i++)
        bson_destroy(statements[i].document);
    free(statements);
    return ok;
}

static enum registry_outcome make_all(const struct applying *applying, struct changes *changes,
                                      struct error *error) {
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->list[i];
        if (!goes_on(applying, i, false))
            return REFUSED(REGISTRY_CONFLICT, error, "interrupted");
        enum registry_outcome outcome = make(applying->link, change, error);
        if (outcome == REGISTRY_DONE)
            continue;
        if (applying->link->code == MONGO_WRITE_CONFLICT) {
            error_set(
                error,
                "another change to it is under way; one that was killed lapses within two minutes");
            outcome = REGISTRY_CONFLICT;
        }
        error_prefix(error, "%s %s", RECORD_NAMES[change->kind], change->id);
        if (applying->needs_transaction)
            error_prefix(error, "change %zu", i + 1);
        return outcome;
    }
    return record_all(applying, changes, error) ? REGISTRY_DONE : REGISTRY_UNREACHABLE;
}

static enum registry_outcome count_alerts(struct mongo_link *link, const struct changes *changes,
                                          struct error *error) {
    int64_t more = 0;
    int64_t count = 0;
    for (const struct change *change = changes->list; change < changes->list + changes->count;
         change++)
        if (change->kind == RECORD_ALERT)
            more += (change->action == CHANGE_ADD) - (change->action == CHANGE_REMOVE);
    if (more > 0 && !mongo_count(link, COLLECTION_ALERTS, bson_new(), &count, error))
        return REGISTRY_UNREACHABLE;
    return count + more <= RULES_MAX
               ? REGISTRY_DONE
               : REFUSED(REGISTRY_INVALID, error,
                         "there can be %d alerts; let one cover a gateway or a type", RULES_MAX);
}

void changes_advise(const struct changes *changes, const struct query_sources *sources,
                    struct warnings *warnings) {
    struct query_sources hurried = *sources;
    hurried.deadline.at = clock_steady_ms() + ADVICE_MS;
    for (const struct change *change = changes->list; change < changes->list + changes->count;
         change++)
        if (change->kind == RECORD_ALERT && change->action != CHANGE_REMOVE)
            alert_advise(&hurried, change->id, warnings);
}

bool changes_plan(struct mongo_link *link, struct changes *changes, struct loss *loss,
                  struct error *error) {
    *loss = (struct loss){0};
    for (struct change *change = changes->list; change < changes->list + changes->count; change++) {
        if (change->action != CHANGE_REMOVE)
            continue;
        change->loss.rules = change->kind == RECORD_ALERT;
        if (change->kind == RECORD_DEVICE && !removal_count(link, change->id, &change->loss, error))
            return false;
        loss_add(loss, change->loss);
    }
    return true;
}

/* What devices have sent until now goes too, and must not come back from a journal. */
static enum registry_outcome check_losses(const struct applying *applying, struct changes *changes,
                                          struct error *error) {
    bool removes = changes->removed_devices > 0;
    char text[LOSS_TEXT_SIZE];
    struct loss loss;
    if ((removes && applying->is_confirmed &&
         !brokers_flush(applying->link, applying->progress, error)) ||
        !changes_plan(applying->link, changes, &loss, error))
        return REGISTRY_UNREACHABLE;
    if (!removes || applying->is_confirmed)
        return REGISTRY_DONE;
    loss_format(loss, text);
    error_set_as(error, ERROR_UNCONFIRMED,
                 "removing a device cannot be undone, and this would delete %s", text);
    return REGISTRY_INVALID;
}

static enum registry_outcome commit(const struct applying *applying, struct changes *changes,
                                    struct error *error) {
    struct mongo_link *link = applying->link;
    bool has_transactions;
    enum registry_outcome room = count_alerts(link, changes, error);
    if (room != REGISTRY_DONE || (room = check_losses(applying, changes, error)) != REGISTRY_DONE)
        return room;
    if (!mongo_has_transactions(link, &has_transactions, error))
        return REGISTRY_UNREACHABLE;
    if (!has_transactions && !applying->needs_transaction)
        return make_all(applying, changes, error);
    if (!has_transactions)
        return REFUSED(
            REGISTRY_NO_TRANSACTIONS, error,
            "all or nothing needs a replica set or a sharded cluster, and this MongoDB is a "
            "standalone server; a replica set of one member will do");
    for (int64_t deadline = clock_steady_ms() + applying->patience_ms;;) {
        enum registry_outcome outcome =
            mongo_begin(link, error) ? make_all(applying, changes, error) : REGISTRY_UNREACHABLE;
        if (outcome == REGISTRY_DONE && !mongo_commit(link, error))
            outcome = REGISTRY_UNREACHABLE;
        mongo_abort(link);
        if (outcome == REGISTRY_DONE || !link->may_retry || clock_steady_ms() > deadline ||
            !goes_on(applying, 0, true))
            return outcome;
        thread_sleep(RETRY_PAUSE_MS + clock_steady_ms() * 7 % RETRY_PAUSE_MS);
    }
}

enum registry_outcome changes_apply(const struct applying *applying, struct changes *changes,
                                    struct error *error) {
    enum registry_outcome outcome = commit(applying, changes, error);
    if (outcome == REGISTRY_UNREACHABLE)
        lease_announce_doubtful(applying->link);
    return outcome != REGISTRY_DONE || lease_announce_registry(applying->link, error)
               ? outcome
               : REGISTRY_UNREACHABLE;
}
