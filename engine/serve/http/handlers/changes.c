/* Changing users, gateways, devices and alerts, and the record of such changes. */
#include "engine/admin/apply.h"
#include "engine/admin/freeze.h"
#include "engine/admin/last_admin.h"
#include "engine/admin/removal.h"
#include "engine/serve/http/routes.h"
#include "engine/serve/json/describe.h"
#include "schema/values/settings.h"

enum { PATIENCE_MS = 5000, AUDIT_LISTED_DEFAULT = 100 };

static enum registry_outcome make(struct exchange *exchange, struct changes *changes,
                                  bool needs_transaction, struct error *error) {

    /* One at a time, or two admins could each demote the other. */
    if (changes->has_users)
        mutex_lock(&exchange->http->changing_users);
    enum registry_outcome outcome = last_admin_check(exchange->link, changes, error);
    if (outcome == REGISTRY_DONE)
        outcome =
            changes_apply(&(struct applying){.link = exchange->link,
                                             .needs_transaction = needs_transaction,
                                             .patience_ms = PATIENCE_MS,
                                             .actor = principal_as_actor(&exchange->principal),
                                             .is_confirmed = exchange_says(exchange, "confirm")},
                          changes, error);
    if (changes->has_users)
        mutex_unlock(&exchange->http->changing_users);
    struct error cause;
    if (outcome == REGISTRY_DONE && changes->removed_devices > 0 &&
        !removal_finish(exchange->link, (struct progress_sink){0}, &cause))
        log_write(exchange->http->context.log, LOG_LEVEL_WARNING,
                  "a removed device's data is left for the next sweep: %s", cause.message);
    return outcome;
}

/* A new object, with the key "warnings" if there are any. */
static json_t *advise(struct exchange *exchange, const struct changes *changes) {
    struct query_sources sources;
    struct warnings warnings = {0};
    if (changes->has_alerts) {
        exchange_gather(exchange, NULL, &sources);
        changes_advise(changes, &sources, &warnings);
    }
    return json_pack("{so*}", "warnings", warnings.count > 0 ? describe_warnings(&warnings) : NULL);
}

/* It frees the changes. */
static enum MHD_Result reply_plan(struct exchange *exchange, struct changes *changes) {
    struct loss loss;
    struct error error;
    bool ok = changes_plan(exchange->link, changes, &loss, &error);
    changes_free(changes);
    return ok ? reply_json(exchange, 200, json_pack("{so}", "loss", loss_describe(loss)), NULL)
              : reply_unavailable(exchange, &error);
}

static enum MHD_Result make_one(struct exchange *exchange, enum change_action action,
                                json_t *fields) {
    struct change change = {action, exchange->kind, action == CHANGE_ADD ? NULL : exchange->ids[0]};
    struct changes changes = {0};
    struct error error;
    bool is_valid = changes_read_one(&changes, change, fields, &error);
    if (is_valid && exchange_is_dry_run(exchange))
        return reply_plan(exchange, &changes);
    enum registry_outcome outcome =
        is_valid ? make(exchange, &changes, false, &error) : REGISTRY_INVALID;
    json_t *advice = outcome == REGISTRY_DONE ? advise(exchange, &changes) : NULL;
    enum MHD_Result result;
    if (outcome != REGISTRY_DONE)
        result = reply_refusal(exchange, outcome, &error);
    else if (action == CHANGE_REMOVE)
        result = reply_done(exchange, NULL);
    else
        result =
            reply_record(exchange, action == CHANGE_ADD ? 201 : 200, changes.list[0].id, advice);
    json_decref(advice);
    changes_free(&changes);
    return result;
}

enum MHD_Result serve_add(struct exchange *exchange) {
    return make_one(exchange, CHANGE_ADD, exchange->json);
}

enum MHD_Result serve_edit(struct exchange *exchange) {
    return make_one(exchange, CHANGE_EDIT, exchange->json);
}

enum MHD_Result serve_remove(struct exchange *exchange) {
    exchange->json = json_pack("{ss*}", "version", exchange_parameter(exchange, "version"));
    return make_one(exchange, CHANGE_REMOVE, exchange->json);
}

enum MHD_Result serve_audit(struct exchange *exchange) {
    int64_t limit = AUDIT_LISTED_DEFAULT;
    struct error error;
    if (!settings_integer(exchange->parameters, "limit", 1, AUDIT_LISTED_MAX, &limit, &error))
        return reply_error(exchange, 400, error.message);
    json_t *list = json_array();
    if (audit_find(exchange->link, exchange_parameter(exchange, "id"), limit, list, &error))
        return reply_json(exchange, 200, json_pack("{so}", "audit", list), NULL);
    json_decref(list);
    return reply_unavailable(exchange, &error);
}

enum MHD_Result serve_apply(struct exchange *exchange) {
    struct changes changes = {0};
    struct error error;
    bool is_valid = changes_read(&changes, exchange->json, &error);
    if (is_valid && exchange_is_dry_run(exchange))
        return reply_plan(exchange, &changes);
    enum registry_outcome outcome =
        is_valid ? make(exchange, &changes, true, &error) : REGISTRY_INVALID;
    json_t *reply = outcome == REGISTRY_DONE ? advise(exchange, &changes) : NULL;
    (void)json_object_set_new(reply, "changes", json_integer((json_int_t)changes.count));
    changes_free(&changes);
    return outcome == REGISTRY_DONE ? reply_json(exchange, 200, reply, NULL)
                                    : reply_refusal(exchange, outcome, &error);
}
