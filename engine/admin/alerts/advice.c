#include "engine/admin/alerts/advice.h"

#include "base/clock.h"
#include "engine/alerts/rule.h"
#include "engine/query/fleet/fleet.h"
#include "engine/store/registry/records.h"
#include "schema/pages/collections.h"

#include <math.h>

struct inquiry {
    const struct rule *rule;
    const char *field;
    bool has_device;
    bool has_other_kind;
    bool is_satisfied;
};

static bool begin_device(void *context, const struct answer *answer) {
    (void)answer;
    struct inquiry *inquiry = context;
    inquiry->has_device = true;
    inquiry->is_satisfied = !inquiry->field;
    return !inquiry->is_satisfied;
}

/* The first value that suits the rule ends the query. */
static bool take_value(void *context, const struct latest_value *latest) {
    struct inquiry *inquiry = context;
    struct sign sign = sign_of(latest->value);
    const struct rule *rule = inquiry->rule;
    bool is_named = rule->field ? rule_has_field(rule, latest->name)
                                : strcmp(latest->name, inquiry->field) == 0;
    /* No number or truth is ever equal to a word. */
    bool suits = rule->test == TEST_EQUALS ? sign.kind == SIGN_TEXT || !isnan(rule->limit.number)
                                           : rule->test == TEST_SILENT || !isnan(sign.number);
    inquiry->is_satisfied = is_named && sign.kind != SIGN_NONE && suits;
    inquiry->has_other_kind = inquiry->has_other_kind || is_named || !rule->has_many_fields;
    return !inquiry->is_satisfied;
}

static bool end_device(void *inquiry, const struct answer *answer, const double *value) {
    (void)inquiry, (void)answer, (void)value;
    return true;
}

static void warn(const struct inquiry *inquiry, const struct answer *answer,
                 struct warnings *warnings) {
    const char *name = inquiry->rule->name;
    const char *hint = answer->warnings.count > 0 ? answer->warnings.lines[0] : NULL;
    if (!inquiry->has_device)
        warnings_add(warnings, "alert %s: no device matches it yet", name);
    else if (inquiry->has_other_kind)
        warnings_add(warnings, "alert %s: \"%s\" holds no value that it can compare", name,
                     inquiry->field);
    else
        warnings_add(warnings, "alert %s: no matching device has sent \"%s\"%s%s", name,
                     inquiry->field, hint ? "; " : "", hint ? hint : "");
}

static void inquire(const struct query_sources *sources, const struct rule *rule,
                    struct warnings *warnings) {
    struct inquiry inquiry = {rule, rule_is_on_place(rule) ? "lat" : rule->field};
    json_t *root = json_pack("{sbsis[s]}", "latest", true, "limit", LIMIT_MAX, "fields",
                             inquiry.field ? inquiry.field : "time");
    struct request request = {0};
    if (rule->has_many_fields)
        (void)json_object_del(root, "fields");
    struct answer answer;
    struct error error;
    bool ok =
        root && (!rule->scope ||
                 json_object_set_new(
                     root, rule->scope == SCOPE_DEVICE ? "devices" : SCOPE_KEYS[rule->scope],
                     json_pack(rule->scope == SCOPE_DEVICE ? "[s]" : "s", rule->scope_name)) == 0);
    ok = ok && json_object_set_new(root, "tags", record_describe_tags(rule->record)) == 0 &&
         request_from_json(&request, root, clock_wall_ms(), &error);
    request.skips_since = true;
    if (ok &&
        fleet_run(sources, &request,
                  &(struct fleet_sink){{&inquiry, begin_device, .latest = take_value}, end_device},
                  &answer, &error) &&
        !answer.next[0])
        warn(&inquiry, &answer, warnings);
    request_free(&request);
    json_decref(root);
}

void alert_advise(const struct query_sources *sources, const char *name,
                  struct warnings *warnings) {
    struct error error;
    struct rule rule;
    bson_t *record = NULL;
    if (sources->link && !deadline_has_passed(sources->deadline) &&
        warnings->count < WARNINGS_MAX &&
        mongo_find_one(sources->link, COLLECTION_ALERTS, BCON_NEW("_id", BCON_UTF8(name)), NULL,
                       &record, &error) &&
        record && rule_read(&rule, record, &error) && rule.test != TEST_PROBLEM)
        inquire(sources, &rule, warnings);
    bson_destroy(record);
}
