#include "engine/admin/alerts/review.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "engine/alerts/evaluation.h"
#include "engine/query/fleet/device_iterator.h"
#include "engine/query/fleet/device_list.h"
#include "engine/query/requests/request.h"
#include "schema/tracks/fix.h"
#include "schema/values/document.h"
#include "schema/values/key.h"
#include "schema/values/row.h"

/* Sharing waits meanwhile. */
enum { DEVICES_A_STEP = 250 };
enum { RETRY_MIN_MS = 2000, RETRY_MAX_MS = 3600000 };

struct reviewing {
    struct alerts *alerts;
    struct rule_review *review;
    struct device_iterator iterator;
    struct device_list list;
    struct request latest; /* of the rules' fields; unused if there are none */
    struct request newest; /* the last point, for its time */
    bool wants_latest;
    bool wants_newest;
    struct alert_point point;
    bson_t fix; /* the latest values that make up a position */
};

static bool weigh_row(void *context, int64_t seq, const uint8_t *row, json_t *fields) {
    (void)seq, (void)fields;
    struct reviewing *reviewing = context;
    struct alerts *alerts = reviewing->alerts;
    mutex_lock(&alerts->lock);
    reviewing->point.row = row;
    reviewing->point.arrival = alerts->table.now = clock_wall_ms();
    evaluation_review(&alerts->table, &reviewing->point);
    mutex_unlock(&alerts->lock);
    return true;
}

static const char *const POSITION_FIELDS[] = {"lat", "lon", ACCURACY_FIELDS, NULL};

/* Each is kept with its time, in the order in which they come. */
static void note_position(struct reviewing *reviewing, const struct latest_value *latest) {
    bson_t entry = BSON_INITIALIZER;
    BCON_APPEND(&entry, "time", BCON_INT64(latest->time));
    if (bson_append_iter(&entry, "value", -1, latest->value))
        BCON_APPEND(&reviewing->fix, latest->name, BCON_DOCUMENT(&entry));
    bson_destroy(&entry);
}

static void weigh_position(struct reviewing *reviewing) {
    int64_t time = document_integer(&reviewing->fix, "lat.time", INT64_MIN);
    bson_t *row = BCON_NEW("time", BCON_DATE_TIME(time));
    bson_iter_t field;
    for (bool has = bson_iter_init(&field, &reviewing->fix); has && bson_iter_next(&field);) {
        bson_t entry;
        bson_iter_t value;
        if (document_child(&reviewing->fix, bson_iter_key(&field), &entry) &&
            document_integer(&entry, "time", 0) == time &&
            bson_iter_init_find(&value, &entry, "value"))
            has = bson_append_iter(row, bson_iter_key(&field), -1, &value);
    }
    if (time != INT64_MIN)
        (void)weigh_row(reviewing, 0, bson_get_data(row), NULL);
    bson_destroy(row);
}

static bool weigh_latest(void *reviewing, const struct latest_value *latest) {
    char key[KEY_SIZE];
    if (text_find_word(POSITION_FIELDS, latest->name) >= 0)
        note_position(reviewing, latest);
    bson_t *row = BCON_NEW("time", BCON_DATE_TIME(latest->time));
    bool ok =
        strlen(latest->name) > FIELD_NAME_MAX ||
        (bson_append_iter(row, key, (int)key_escape(latest->name, true, key), latest->value) &&
         weigh_row(reviewing, 0, bson_get_data(row), NULL));
    bson_destroy(row);
    return ok;
}

/* A device that cannot be read holds up no other. The pass is made again, ever more rarely. */
static enum step review_device(void *context, const struct query_sources *sources,
                               const struct device_record *member) {
    struct reviewing *reviewing = context;
    struct alerts *alerts = reviewing->alerts;
    struct answer_sink sink = {.context = reviewing, .point = weigh_row, .latest = weigh_latest};
    struct answer answer;
    answer_reset(&answer, ANSWER_LATEST, 0);
    reviewing->point =
        (struct alert_point){.device = member->id,
                             .gateway = member->gateway,
                             .type = member->type,
                             .has_device_time = true,
                             .tags = device_records_tags(&reviewing->list.records, member)};
    mutex_lock(&alerts->lock);
    bool is_needed = evaluation_is_needed(&alerts->table, &reviewing->point);
    mutex_unlock(&alerts->lock);
    bson_init(&reviewing->fix);
    bool ok =
        !is_needed ||
        ((!reviewing->wants_latest || device_iterator_ask(&reviewing->iterator, sources, member->id,
                                                          &reviewing->latest, &sink, &answer)) &&
         (!reviewing->wants_newest || device_iterator_ask(&reviewing->iterator, sources, member->id,
                                                          &reviewing->newest, &sink, &answer)));
    weigh_position(reviewing);
    bson_destroy(&reviewing->fix);
    /* What the engine has yet to decode is judged then. */
    if (ok && (!answer.partial || sources->behind))
        return STEP_ON;
    struct rule_review *review = reviewing->review;
    if (!review->retry_at)
        review->retry_ms = MIN_OF(MAX_OF(review->retry_ms * 2, RETRY_MIN_MS), RETRY_MAX_MS);
    review->retry_at = clock_steady_ms() + review->retry_ms;
    log_limited(alerts->log, &review->limit, LOG_LEVEL_WARNING,
                "a device is left out of the check of the alert rules for now: %s",
                ok ? answer.cause.message : reviewing->iterator.error->message);
    return STEP_ON;
}

/* A new list of the fields that the rules name; NULL for all, if one has a pattern. */
static json_t *list_fields(const struct rule_index *rules) {
    enum { NAMED_MAX = 100 };
    json_t *names = json_object();
    json_t *list = json_array();
    const char *field;
    bool is_complete = true;
    for (const struct listed_rule *listed = rules->by_name; listed; listed = listed->hh.next)
        for (size_t i = 0; is_complete && (field = rule_field_at(&listed->rule, i)); i++)
            is_complete = json_object_get(names, field) ||
                          (!strchr(field, '*') && json_array_size(list) < NAMED_MAX &&
                           json_object_set_new(names, field, json_true()) == 0 &&
                           json_array_append_new(list, json_string(field)) == 0);
    for (size_t i = 0; rules->position && (field = POSITION_FIELDS[i]); i++)
        is_complete = is_complete && (json_object_get(names, field) ||
                                      json_array_append_new(list, json_string(field)) == 0);
    json_decref(names);
    if (!is_complete)
        json_decref(list);
    return is_complete ? list : NULL;
}

static bool make_requests(struct reviewing *reviewing, json_t **latest, json_t **newest,
                          struct error *error) {
    struct alerts *alerts = reviewing->alerts;
    mutex_lock(&alerts->lock);
    const struct rule_index *rules = alerts->table.rules;
    reviewing->wants_latest = rules->initials != 0 || rules->position;
    reviewing->wants_newest = rules->silence != NULL;
    *latest = json_pack("{sbso*}", "latest", true, "fields",
                        reviewing->wants_latest ? list_fields(rules) : NULL);
    mutex_unlock(&alerts->lock);
    *newest = json_object();
    bool ok = ((*latest && *newest) || FAIL_MEMORY(error)) &&
              request_from_json(&reviewing->latest, *latest, clock_wall_ms(), error) &&
              request_from_json(&reviewing->newest, *newest, clock_wall_ms(), error);
    reviewing->latest.skips_since = true;
    return ok;
}

static bool review_some(struct rule_review *review, struct reviewing *reviewing,
                        struct mongo_link *link, struct error *error) {
    struct device_iterator *iterator = &reviewing->iterator;
    sources_gather(review->sources, link, NULL, journal_tail(review->sources->journal),
                   clock_steady_ms(), &iterator->sources);
    iterator->sources.deadline = NO_DEADLINE;
    reviewing->list = (struct device_list){.sources = &iterator->sources,
                                           .choice = &(struct device_choice){0},
                                           .has_begun = review->has_begun,
                                           .most = DEVICES_A_STEP};
    stpcpy(reviewing->list.from, review->from);
    bool ok = iterator->sources.link && device_list_next(&reviewing->list, error) &&
              device_iterator_members(iterator, &reviewing->list.records.members, review_device,
                                      reviewing) != STEP_FAILED &&
              iterator->sources.link;
    if (ok) {
        stpcpy(review->from, reviewing->list.from);
        review->has_begun = reviewing->list.has_begun;
        review->is_done = reviewing->list.is_done;
    }
    reviewing->list.choice = NULL;
    device_records_free(&reviewing->list.records);
    return ok;
}

bool rule_review_step(struct rule_review *review, struct mongo_link *link, struct error *error) {
    struct alerts *alerts = review->alerts;
    uint64_t generation = atomic_load(&alerts->rules_count) + atomic_load(&alerts->moves) + 1;
    /* A pass is finished first, so that steady changes cannot keep it from the last devices. */
    if (generation != review->generation && (review->is_done || !review->has_begun))
        *review = (struct rule_review){alerts, review->sources, generation};
    if (review->is_done && review->retry_at && clock_steady_ms() >= review->retry_at)
        *review = (struct rule_review){alerts, review->sources, generation,
                                       .retry_ms = review->retry_ms, .limit = review->limit};
    if (review->is_done)
        return true;
    struct answer whole;
    struct reviewing reviewing = {
        .alerts = alerts, .review = review, .iterator = {.answer = &whole, .error = error}};
    json_t *latest = NULL;
    json_t *newest = NULL;
    answer_reset(&whole, ANSWER_LATEST, 0);
    bool ok = make_requests(&reviewing, &latest, &newest, error);
    review->is_done = ok && !reviewing.wants_latest && !reviewing.wants_newest;
    ok = ok && (review->is_done || review_some(review, &reviewing, link, error));
    request_free(&reviewing.latest);
    request_free(&reviewing.newest);
    json_decref(latest);
    json_decref(newest);
    if (review->is_done && review->generation == generation && review->retry_ms <= RETRY_MIN_MS)
        log_write(alerts->log, LOG_LEVEL_INFO,
                  "the alert rules have been checked against the latest values");
    return ok;
}
