#include "engine/admin/alerts/trial.h"

#include "engine/alerts/hearing.h"
#include "engine/alerts/verdicts.h"

enum { CHANGES_SHOWN_MAX = 100000 };

struct trial {
    struct board board;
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
    board_free(&trial->board);
    trial->points = 0;
    return json_array_clear(trial->list) == 0;
}

static bool take_point(void *context, int64_t seq, const uint8_t *row, json_t *fields) {
    (void)seq, (void)fields;
    struct trial *trial = context;
    trial->points++;
    trial->board.now = row_time(row);
    verdict_pass_time(&trial->board, row_time(row));
    hearing_run(&trial->board,
                &(struct alert_point){trial->device, "", "", row, row_time(row), true});
    return !trial->lacks_memory;
}

static bool has_enough(void *trial) {
    return json_array_size(((const struct trial *)trial)->list) >= CHANGES_SHOWN_MAX;
}

static struct rulebook *rules_for_any_device(const bson_t *record) {
    bson_t unscoped = BSON_INITIALIZER;
    bson_copy_to_excluding_noinit(record, &unscoped, "device", "gateway", "type", NULL);
    struct rulebook *rules =
        rulebook_create(&(struct buffer){(uint8_t *)bson_get_data(&unscoped), unscoped.len}, NULL);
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
    bool ok = (trial.board.rules || FAIL_MEMORY(error)) &&
              query_member(sources, device, &request,
                           &(struct answer_sink){.context = &trial,
                                                 .begin = begin,
                                                 .point = take_point,
                                                 .has_enough = has_enough},
                           answer, error);
    if (ok && has_enough(&trial))
        warnings_add(&answer->warnings, "these are only the first %d changes", CHANGES_SHOWN_MAX);
    else if (ok)
        verdict_pass_time(&trial.board, MIN_OF(request.range.high, request.now_ms));
    if (ok && trial.points == 0)
        warnings_add(&answer->warnings, "the device has no points in this time");
    else if (ok && trial.board.rules->initials &&
             (!trial.board.devices || trial.board.devices->value_count == 0))
        warnings_add(&answer->warnings, "none of its points in this time has the field");
    board_free(&trial.board);
    rulebook_destroy(trial.board.rules);
    return ok && (!trial.lacks_memory || FAIL_MEMORY(error));
}
