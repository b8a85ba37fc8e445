#include "engine/serve/json/collected.h"

#include "base/clock.h"
#include "engine/serve/json/describe.h"
#include "schema/values/json_text.h"

static json_t *items_of(void *collected) {
    return ((struct collected *)collected)->items;
}

static bool begin(void *context, const struct answer *answer) {
    struct collected *collected = context;
    json_decref(collected->items);
    collected->items = answer->kind == ANSWER_LATEST ? json_object() : json_array();
    return collected->items != NULL;
}

static bool add_point(void *collected, int64_t seq, const uint8_t *row, json_t *fields) {
    return json_array_append_new(items_of(collected), json_from_row(row, seq, fields)) == 0;
}

static bool add_bucket(void *collected, int64_t start, const struct tallies *tallies) {
    json_t *fields = json_object();
    bool ok = json_array_append_new(
                  items_of(collected),
                  json_pack("{sosO}", "time", json_from_time(start), "fields", fields)) == 0;
    for (const struct tally *tally = tallies->by_name; ok && tally; tally = tally->hh.next)
        ok = tally->numbers.count == 0 ||
             json_object_set_new_nocheck(fields, tally->name,
                                         describe_statistics(tally->numbers)) == 0;
    json_decref(fields);
    return ok;
}

static bool add_latest(void *collected, const struct latest_value *latest) {
    return json_object_set_new_nocheck(items_of(collected), latest->name,
                                       describe_latest(latest)) == 0;
}

bool collect_answer(const struct query_sources *sources, const char *device, json_t *request,
                    struct collected *collected, struct error *error) {
    struct answer_sink sink = {collected, begin, add_point, add_bucket, add_latest};
    struct request parsed;
    collected->items = NULL;
    bool ok = request_from_json(&parsed, request, clock_wall_ms(), error) &&
              query_run(sources, device, &parsed, &sink, &collected->answer, error);
    request_free(&parsed);
    if (!ok)
        json_decref(collected->items);
    return ok;
}
