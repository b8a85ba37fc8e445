/* What is firing, what has fired, and what a rule would have raised. */
#include "base/clock.h"
#include "engine/admin/alerts/settings.h"
#include "engine/admin/alerts/trial.h"
#include "engine/admin/changes.h"
#include "engine/alerts/listing.h"
#include "engine/alerts/rule.h"
#include "engine/serve/http/routes.h"
#include "engine/serve/json/describe.h"
#include "schema/values/document.h"
#include "schema/values/settings.h"

static bool read_list(struct exchange *exchange, struct mongo_link *link,
                      struct alert_listing_search *search, json_t *list, struct error *error) {
    bool ok =
        (exchange->principal.is_admin ||
         (search->devices =
              principal_devices(&exchange->principal, link, search->device, error))) &&
        alert_listing_read(exchange->http->context.sources->alerts, link, search, list, error) &&
        (!link || alert_listing_add_units(link, list, error));
    json_decref(search->devices);
    return ok;
}

static enum MHD_Result serve_listing(struct exchange *exchange, bool is_history) {
    struct alert_listing_search search = {is_history, exchange_parameter(exchange, "device"),
                                          exchange_parameter(exchange, "alert")};
    int64_t limit = is_history ? ALERT_LISTING_DEFAULT : ALERT_LISTING_MAX;
    bool is_down = atomic_load(&exchange->http->context.health->is_unreadable);
    struct error error;
    if (!settings_integer(exchange->parameters, "limit", 1, ALERT_LISTING_MAX, &limit, &error))
        return reply_error(exchange, 400, error.message);
    if (is_down && !exchange->principal.is_admin)
        return reply_unavailable(exchange, NULL);
    json_t *list = json_array();
    search.limit = limit + 1;
    if (!read_list(exchange, is_down ? NULL : exchange->link, &search, list, &error)) {
        json_decref(list);
        return reply_unavailable(exchange, &error);
    }
    bool has_more = json_array_remove(list, (size_t)limit) == 0;
    return reply_json(exchange, 200,
                      json_pack("{sosbso*so*}", is_history ? "history" : "firing", list, "more",
                                has_more, "warnings",
                                is_down ? json_pack("[s]", ALERT_LISTING_PARTIAL) : NULL, "partial",
                                is_down ? json_true() : NULL),
                      NULL);
}

enum MHD_Result serve_firing(struct exchange *exchange) {
    return serve_listing(exchange, false);
}

enum MHD_Result serve_alert_history(struct exchange *exchange) {
    return serve_listing(exchange, true);
}

static bool draft_rule(json_t *fields, bson_t **draft, struct error *error) {
    struct changes changes = {0};
    bool ok = changes_read_one(&changes, (struct change){CHANGE_EDIT, RECORD_ALERT, "trial"},
                               fields, error) &&
              rule_read(&(struct rule){0},
                        *draft = alert_settings_merge("trial", NULL, changes.list->set,
                                                      changes.list->unset),
                        error);
    changes_free(&changes);
    return ok;
}

static enum MHD_Result reply_trial(struct exchange *exchange, const bson_t *draft,
                                   const char *device, const struct request *span) {
    struct query_sources sources;
    struct answer answer;
    struct error error;
    json_t *list = json_array();
    exchange_gather(exchange, NULL, &sources);
    bool ok = alert_try(&sources, draft, device, span, list, &answer, &error);
    size_t count = json_array_size(list);
    json_t *newest = json_array();
    for (size_t i = count; i-- > 0 && count - i <= ALERT_LISTING_DEFAULT;)
        ok = ok && (json_array_append(newest, json_array_get(list, i)) == 0 || FAIL_MEMORY(&error));
    json_decref(list);
    if (!ok) {
        json_decref(newest);
        return reply_error(exchange, status_of(&error), error.message);
    }
    return reply_json(exchange, 200,
                      json_pack("{sIsososb}", "count", (json_int_t)count, "changes", newest,
                                "warnings", describe_warnings(&answer.warnings), "partial",
                                answer.partial),
                      NULL);
}

enum MHD_Result serve_alert_trial(struct exchange *exchange) {
    const char *from = exchange_parameter(exchange, "from");
    const char *device = exchange_parameter(exchange, "device");
    json_t *root = json_pack("{ss}", "from", from ? from : "-30d");
    struct request span;
    struct error error;
    bson_t *draft = NULL;
    bool ok = request_from_json(&span, root, clock_wall_ms(), &error) &&
              draft_rule(exchange->json, &draft, &error) &&
              (device || (device = document_text(draft, "device")) ||
               FAIL(&error, "say on which device to try it"));
    enum MHD_Result result = ok ? reply_trial(exchange, draft, device, &span)
                                : reply_error(exchange, 400, error.message);
    bson_destroy(draft);
    request_free(&span);
    json_decref(root);
    return result;
}
