#include "engine/serve/json/collected.h"

#include "base/clock.h"
#include "engine/query/fleet/fleet.h"
#include "engine/serve/json/describe.h"
#include "schema/values/json_text.h"

struct collector {
    json_t *items;
    json_t *devices;
    struct buffer text;
};

static bool begin(void *context, const struct answer *answer) {
    struct collector *collector = context;
    json_decref(collector->items);
    collector->items = answer->kind == ANSWER_LATEST ? json_object() : json_array();
    return collector->items != NULL;
}

static bool add_point(void *collector, int64_t seq, const uint8_t *row, json_t *fields) {
    return json_array_append_new(((struct collector *)collector)->items,
                                 json_from_row(row, seq, fields)) == 0;
}

/* A new reference to what has been written. */
static json_t *take_text(struct collector *collector) {
    json_t *json = json_text_parse((const char *)collector->text.data, collector->text.size,
                                   JSON_ALLOW_NUL, NULL);
    collector->text.size = 0;
    return json;
}

static bool add_bucket(void *context, int64_t time, const struct bucket *bucket,
                       const struct measures *measures) {
    struct collector *collector = context;
    return describe_bucket(&collector->text, time, bucket, measures) &&
           json_array_append_new(collector->items, take_text(collector)) == 0;
}

static bool add_latest(void *context, const struct latest_value *latest) {
    struct collector *collector = context;
    return describe_latest(&collector->text, latest) &&
           json_object_set_new_nocheck(collector->items, latest->name, take_text(collector)) == 0;
}

static bool add_episode(void *collector, json_t *episode) {
    return json_array_append(((struct collector *)collector)->items, episode) == 0;
}

static bool end_device(void *context, const struct answer *answer, const double *value) {
    const struct collector *collector = context;
    return json_array_append_new(
               collector->devices,
               json_pack("{ss*sO*sOso*so*}", "device", answer->device, "tags", answer->group,
                         "items", collector->items, "distance",
                         answer->distance < 0 ? NULL : json_real(answer->distance), "value",
                         value ? json_real(*value) : NULL)) == 0;
}

bool collect_answer(const struct query_sources *sources, const char *device, json_t *request,
                    struct collected *collected, struct error *error) {
    struct collector collector = {NULL, json_array()};
    struct fleet_sink sink = {{&collector, begin, add_point, add_bucket, add_latest, add_episode},
                              end_device};
    struct request parsed;
    bool ok = request_from_json(&parsed, request, clock_wall_ms(), error) &&
              (collector.devices || FAIL_MEMORY(error)) &&
              (device ? query_run(sources, device, &parsed, &sink.items, &collected->answer, error)
                      : fleet_run(sources, &parsed, &sink, &collected->answer, error));
    collected->is_by_device = !device && !device_choice_is_one_list(&parsed.choice);
    collected->items =
        ok ? json_incref(collected->is_by_device ? collector.devices : collector.items) : NULL;
    request_free(&parsed);
    json_decref(collector.items);
    json_decref(collector.devices);
    buffer_free(&collector.text);
    return ok;
}
