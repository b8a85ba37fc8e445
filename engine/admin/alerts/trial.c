#include "engine/admin/alerts/trial.h"

#include "engine/alerts/evaluation.h"
#include "engine/alerts/transitions.h"

enum { CHANGES_SHOWN_MAX = 100000 };

struct trial {
    struct state_table table;
    const char *device;
    json_t *list;
    bool lacks_memory;
    int64_t points;
};

static uint64_t announce(void *context, const struct alert_change *change,
                         const struct rule *rule) {
    (void)rule;
    struct trial *trial = context;
    trial->lacks_memory |= json_array_append_new(trial->list, change_describe(change)) != 0;
    return 0;
}

static bool begin(void *context, const struct answer *answer) {
    (void)answer;
    struct trial *trial = context;
    state_table_free(&trial->table);
    trial->points = 0;
    return json_array_clear(trial->list) == 0;
}

static bool take_point(void *context, int64_t seq, const uint8_t *row, json_t *fields) {
    (void)seq, (void)fields;
    struct trial *trial = context;
    trial->points++;
    trial->table.now = row_time(row);
    evaluation_pass_time(&trial->table, row_time(row));
    evaluation_run(&trial->table,
                   &(struct alert_point){trial->device, "", "", row, row_time(row), true});
    return !trial->lacks_memory;
}

static bool has_enough(void *trial) {
    return json_array_size(((const struct trial *)trial)->list) >= CHANGES_SHOWN_MAX;
}

static struct rule_index *rules_for_any_device(const bson_t *record) {
    bson_t unscoped = BSON_INITIALIZER;
    bson_copy_to_excluding_noinit(record, &unscoped, "device", "gateway", "type", "tags", "repeat",
                                  NULL);
    struct rule_index *rules = rule_index_create(
        &(struct buffer){(uint8_t *)bson_get_data(&unscoped), unscoped.len}, NULL);
    bson_destroy(&unscoped);
    return rules;
}

bool alert_try(const struct query_sources *sources, const bson_t *record, const char *device,
               const struct request *span, json_t *list, struct answer *answer,
               struct error *error) {
    if (!rule_read(&(struct rule){0}, record, error))
        return false;
    struct trial trial = {
        {rules_for_any_device(record), {&trial, announce}, 1, SIZE_MAX}, device, list};
    struct request request = *span;
    request.is_streamed = true;
    bool ok = (trial.table.rules || FAIL_MEMORY(error)) &&
              query_member(sources, device, &request,
                           &(struct answer_sink){.context = &trial,
                                                 .begin = begin,
                                                 .point = take_point,
                                                 .has_enough = has_enough},
                           answer, error);
    if (ok && has_enough(&trial))
        warnings_add(&answer->warnings, "these are only the first %d changes", CHANGES_SHOWN_MAX);
    else if (ok)
        evaluation_pass_time(&trial.table, MIN_OF(request.range.high, request.now_ms));
    if (ok && trial.points == 0)
        warnings_add(&answer->warnings, "the device has no points in this time");
    else if (ok && trial.table.rules->initials &&
             (!trial.table.devices || trial.table.devices->value_count == 0))
        warnings_add(&answer->warnings, "none of its points in this time has the field");
    state_table_free(&trial.table);
    rule_index_destroy(trial.table.rules);
    return ok && (!trial.lacks_memory || FAIL_MEMORY(error));
}
