#include "engine/admin/rewrite/order.h"

#include <strings.h>

#include "base/clock.h"
#include "schema/values/key.h"
#include "schema/values/settings.h"

static bool read_count(json_t *json, const char *key, int64_t least, int64_t most, int64_t *count,
                       struct error *error) {
    return !settings_get(json, key) || settings_integer(json, key, least, most, count, error);
}

static bool read_retention(json_t *json, int64_t *ms, struct error *error) {
    const char *text = json_string_value(settings_get(json, "retention"));
    if (text && strcasecmp(text, "none") == 0)
        *ms = 0;
    else if (settings_get(json, "retention") &&
             !(text && keep_parse(text, ms) && *ms > 0 && *ms <= 36600 * DAY_MS))
        return FAIL(error, "\"retention\" takes a time such as 90d, or none");
    return true;
}

bool order_read_resize(struct order *order, json_t *json, struct error *error) {
    struct rewrite *task = &order->task;
    const char *keep = NULL;
    json_t *tiers = settings_get(json, "rollups");
    task->tiers = tiers ? &order->tiers : NULL;
    if (!settings_check_keys(
            json,
            (const char *const[]){"m", "n", "keep", "page_encoding", "rollups", "retention", NULL},
            error) ||
        !read_retention(json, &task->retention_ms, error) ||
        !read_count(json, "m", 1, PAGE_POINTS_MAX, &task->shape.m, error) ||
        !read_count(json, "n", 0, RING_PAGES_MAX, &task->shape.n, error) ||
        !settings_text(json, "keep", &keep, error) ||
        !settings_choice(json, "page_encoding", ENCODING_NAMES, &task->encoding, error))
        return false;
    if (tiers && !tiers_read(tiers, &order->tiers, error))
        return FAIL_AT(error, "rollups");
    if (keep && !(keep_parse(keep, &order->keep_ms) && order->keep_ms > 0))
        return FAIL(error, "\"keep\" takes a time such as 30d or 1y");
    if (keep && task->shape.n >= 0)
        return FAIL(error, "give \"n\" or \"keep\", not both");
    return task->shape.m >= 0 || task->shape.n >= 0 || keep || tiers ||
           task->encoding != ENCODING_AS_BEFORE || task->retention_ms != RETENTION_AS_BEFORE ||
           FAIL(error,
                "say what to change: m, n, keep, the page encoding, the rollups or the retention");
}

bool order_read_deletion(struct order *order, json_t *json, struct error *error) {
    const struct range *range = &order->request.range;
    if (!settings_check_keys(json, (const char *const[]){"from", "to", "zone", "fields", NULL},
                             error))
        return false;
    if (!settings_get(json, "from") || !settings_get(json, "to"))
        return FAIL(error, "give both \"from\" and \"to\"");
    if (!request_from_json(&order->request, json, clock_wall_ms(), error))
        return false;
    order->erasure = (struct erasure){range->low, range->high, order->request.fields};
    order->task.erasure = &order->erasure;
    return range->low < range->high ||
           FAIL(error, "\"from\" must be before \"to\", which is not included");
}

bool order_read_recalculation(struct order *order, json_t *json, struct error *error) {
    struct erasure *erasure = &order->erasure;
    const char *field = NULL;
    if (!settings_check_keys(
            json, (const char *const[]){"field", "expr", "from", "to", "zone", NULL}, error) ||
        !settings_text(json, "field", &field, error) ||
        !settings_text(json, "expr", &erasure->expression, error))
        return false;
    if (!field || !erasure->expression)
        return FAIL(error, "give the \"field\" to set, and its \"expr\", as in temp - 0.5");
    if (!field[0] || strlen(field) > FIELD_NAME_MAX || key_is_reserved(field))
        return FAIL(error, "\"field\" must be the name of a field");
    if (!calculation_parse(erasure->expression, &erasure->calculation, error))
        return FAIL_AT(error, "\"expr\"");
    json_t *request = json_pack("{s[s]sbsO*sO*sO*}", "fields", field, "latest", true, "from",
                                settings_get(json, "from"), "to", settings_get(json, "to"), "zone",
                                settings_get(json, "zone"));
    bool ok = (request || FAIL_MEMORY(error)) &&
              request_from_json(&order->request, request, clock_wall_ms(), error);
    json_decref(request);
    erasure->from = order->request.range.low;
    erasure->to = order->request.range.high;
    erasure->fields = order->request.fields;
    order->task.erasure = erasure;
    return ok;
}

void order_free(struct order *order) {
    calculation_free(order->erasure.calculation);
    request_free(&order->request);
}
