/* Changing a device's history. */
#include "base/text.h"
#include "engine/admin/rewrite/order.h"
#include "engine/admin/rewrite/rewrite.h"
#include "engine/admin/rewrite/usage.h"
#include "engine/serve/http/exchange.h"
#include "engine/serve/http/routes.h"
#include "engine/serve/json/describe.h"
#include "schema/values/settings.h"

static enum MHD_Result reply_failure(struct exchange *exchange, const struct error *error) {
    if (error_is_outage(error))
        return reply_unavailable(exchange, error);
    if (error->code == ERROR_UNCONFIRMED)
        return reply_refusal(exchange, REGISTRY_INVALID, error);
    return reply_error(exchange, error->code == ERROR_BAD_REQUEST ? 400 : 409, error->message);
}

static enum MHD_Result carry_out(struct exchange *exchange, struct rewrite *task) {
    const struct rewrite_counts *counts = &task->counts;
    struct mongo_link *link = exchange->link;
    struct progress_sink nobody = {0};
    struct warnings notes = {0};
    struct error error;
    bool is_dry = exchange_is_dry_run(exchange);
    bool is_done = false;
    task->actor = principal_as_actor(&exchange->principal);
    task->is_confirmed = exchange_says(exchange, "confirm");
    bool ok =
        (is_dry || rewrite_recover(link, task, nobody, &is_done, &error)) &&
        (is_done || (((task->renames && !is_dry) || rewrite_preview(link, task, &notes, &error)) &&
                     (is_dry || (rewrite_check_confirmation(task, &error) &&
                                 rewrite_run(link, task, 1, nobody, &(size_t){0}, &error)))));
    if (!ok)
        return reply_failure(exchange, &error);
    json_t *more = json_pack("{s{sIsIsIsIsIsosbso}}", "rewrite", "m", (json_int_t)counts->shape.m,
                             "n", (json_int_t)counts->shape.n, "kept", (json_int_t)counts->kept,
                             "dropped", (json_int_t)counts->dropped + counts->surplus, "deleted",
                             (json_int_t)counts->erased, "loss", loss_describe(counts->loss),
                             "needs_confirmation", counts->needs_confirmation, "warnings",
                             describe_warnings(&notes));
    if (rewrite_recalculates(task))
        (void)json_object_set_new(json_object_get(more, "rewrite"), "calculated",
                                  json_integer(counts->calculated));
    enum MHD_Result result =
        reply_record(exchange, 200, task->renames && is_dry ? task->source : task->device, more);
    json_decref(more);
    return result;
}

enum MHD_Result serve_resize(struct exchange *exchange) {
    struct order order = {rewrite_of(exchange->ids[0])};
    struct error error;
    if (!order_read_resize(&order, exchange->json, &error))
        return reply_error(exchange, 400, error.message);
    if (order.keep_ms > 0 && !usage_size_ring(exchange->link, order.task.device, order.keep_ms,
                                              &order.task.shape, &error))
        return reply_failure(exchange, &error);
    return carry_out(exchange, &order.task);
}

static enum MHD_Result edit_points(struct exchange *exchange,
                                   bool (*read)(struct order *, json_t *, struct error *)) {
    struct order order = {rewrite_of(exchange->ids[0])};
    struct error error;
    bool ok = read(&order, exchange->json, &error);
    enum MHD_Result result =
        ok ? carry_out(exchange, &order.task) : reply_error(exchange, 400, error.message);
    order_free(&order);
    return result;
}

enum MHD_Result serve_delete(struct exchange *exchange) {
    return edit_points(exchange, order_read_deletion);
}

enum MHD_Result serve_recalculate(struct exchange *exchange) {
    return edit_points(exchange, order_read_recalculation);
}

static enum MHD_Result move_history(struct exchange *exchange, const char *key, bool renames) {
    struct rewrite task = rewrite_of(NULL);
    struct error error;
    task.source = exchange->ids[0];
    task.renames = renames;
    bool ok = settings_check_keys(exchange->json, (const char *const[]){key, NULL}, &error) &&
              settings_text(exchange->json, key, &task.device, &error) &&
              (task.device || FAIL(&error, "send {\"%s\": ...}", key)) &&
              (renames ? device_id_check_new : device_id_check)(task.device, &error);
    return ok ? carry_out(exchange, &task) : reply_error(exchange, 400, error.message);
}

enum MHD_Result serve_rename(struct exchange *exchange) {
    return move_history(exchange, "to", true);
}

enum MHD_Result serve_merge(struct exchange *exchange) {
    return move_history(exchange, "into", false);
}

enum MHD_Result serve_usage(struct exchange *exchange) {
    struct error error;
    bson_t *record;
    json_t *usage = json_object();
    struct usage_lot lot = {exchange->link};
    bool ok = mongo_find_one(
                  exchange->link, COLLECTION_DEVICES,
                  record_filter(&(struct record_search){RECORD_DEVICE, .id = exchange->ids[0]}),
                  NULL, &record, &error) &&
              (!record || (usage_lot_open(&lot,
                                          &(struct buffer){.data = (uint8_t *)bson_get_data(record),
                                                           .size = record->len},
                                          true, &error) &&
                           usage_describe(&lot, record, json_null(), usage, &error)));
    usage_lot_close(&lot);
    bool is_found = record != NULL;
    bson_destroy(record);
    if (ok && is_found)
        return reply_json(exchange, 200, usage, NULL);
    json_decref(usage);
    return ok ? reply_error(exchange, 404, "no device has this id")
              : reply_unavailable(exchange, &error);
}
