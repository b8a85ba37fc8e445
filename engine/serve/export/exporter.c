#include "engine/serve/export/exporter.h"

#include "engine/query/requests/request.h"
#include "engine/serve/json/describe.h"
#include "schema/time/timestamp.h"

#include <math.h>

void exporter_init(struct exporter *exporter, FILE *out, enum print_format format,
                   exporter_source *ask, void *context) {
    exporter->printer.out = out;
    exporter->printer.format = format;
    exporter->printer.list_name = "points";
    exporter->ask = ask;
    exporter->context = context;
    exporter->page_size = LIMIT_MAX;
    exporter->distance = -1;
}

static bool add_record(struct exporter *exporter, json_t *records, json_t *record, json_t *device) {
    int64_t seq = json_integer_value(json_object_get(record, "seq"));
    const char *time = json_string_value(json_object_get(record, "time"));
    if (exporter->notes_time && time && seq >= exporter->next_seq &&
        !timestamp_parse(time, NULL, 0, &exporter->last_ms))
        return false;
    exporter->next_seq = MAX_OF(exporter->next_seq, seq + 1);
    bool names_device = exporter->printer.shows_device || exporter->printer.format >= PRINT_GEOJSON;
    return (!names_device || !device || json_object_set(record, "device", device) == 0) &&
           json_array_insert(records, exporter->reverses ? 0 : json_array_size(records), record) ==
               0;
}

/* On a map, a device's latest values are one place. */
static bool add_place(struct exporter *exporter, json_t *records, json_t *latest, json_t *device) {
    json_t *fields = json_object();
    json_t *record =
        json_pack("{sO*sO}", "time", json_object_get(json_object_get(latest, "lat"), "time"),
                  "fields", fields);
    const char *field;
    json_t *newest;
    bool ok = record != NULL;
    json_object_foreach (latest, field, newest)
        ok = ok && json_object_set(fields, field, json_object_get(newest, "value")) == 0;
    ok = ok && add_record(exporter, records, record, device);
    json_decref(fields);
    json_decref(record);
    return ok;
}

static bool add_records(struct exporter *exporter, json_t *records, enum answer_kind kind,
                        json_t *items, json_t *device) {
    enum print_format format = exporter->printer.format;
    bool is_grid = format == PRINT_TABLE || format == PRINT_CSV;
    bool ok = true;
    if (kind == ANSWER_LATEST && format >= PRINT_GEOJSON)
        return add_place(exporter, records, items, device);
    for (size_t i = 0; ok && i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        json_t *record =
            kind > ANSWER_LATEST && is_grid ? columns_of_episode(item, kind) : json_incref(item);
        ok = record && (kind != ANSWER_BUCKETS || !is_grid || columns_flatten(record)) &&
             add_record(exporter, records, record, device);
        json_decref(record);
    }
    const char *field;
    json_t *newest;
    json_object_foreach (items, field, newest) {
        json_t *value = json_object_get(newest, "value");
        json_t *since = json_object_get(newest, "since");
        json_t *fields = is_grid ? json_pack("{sssOso}", "field", field, "value", value, "since",
                                             since ? json_incref(since) : json_string(""))
                                 : json_pack("{sO}", field, value);
        ok = json_object_set_new(newest, "fields", fields) == 0 &&
             json_object_del(newest, "value") == 0 &&
             add_record(exporter, records, newest, device) && ok;
    }
    return ok;
}

/* In a table or CSV, a group's tags are the first columns. */
static bool add_group(struct exporter *exporter, json_t *records, json_t *group) {
    json_t *tags = json_object_get(group, "tags");
    bool is_grid = exporter->printer.format == PRINT_TABLE || exporter->printer.format == PRINT_CSV;
    size_t first = json_array_size(records);
    bool ok = add_records(exporter, records, ANSWER_BUCKETS, json_object_get(group, "items"), NULL);
    for (size_t i = first; ok && i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        json_t *cells = is_grid ? json_copy(tags) : NULL;
        ok = !is_grid ? json_object_set(record, "tags", tags) == 0
                      : json_object_update(cells, json_object_get(record, "fields")) == 0 &&
                            json_object_set(record, "fields", cells) == 0;
        json_decref(cells);
    }
    return ok;
}

static void add_distance(struct exporter *exporter, double distance) {
    if (distance >= 0)
        exporter->distance = fmax(exporter->distance, 0) + distance;
}

static bool show_in_zone(json_t *time, const struct zone *zone) {
    int64_t ms;
    char text[TIMESTAMP_TEXT_SIZE];
    if (!json_is_string(time) || !timestamp_parse(json_string_value(time), NULL, 0, &ms))
        return true;
    timestamp_format_in(ms, zone, text);
    return json_string_set(time, text) == 0;
}

/* People read tables and CSV, so those have the times of the zone that was asked for. */
static bool show_local_times(const struct exporter *exporter, json_t *records,
                             enum answer_kind kind, const char *zone_name) {
    enum print_format format = exporter->printer.format;
    struct zone *zone;
    if (!zone_name || (format != PRINT_TABLE && format != PRINT_CSV) ||
        !zone_open(zone_name, &zone, &(struct error){""}))
        return true;
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        ok = show_in_zone(json_object_get(record, "time"), zone);
        for (const char *const *key =
                 (const char *const[]){"since", "start", "end", "entered", "left", NULL};
             ok && kind >= ANSWER_LATEST && *key; key++)
            ok = show_in_zone(json_object_get(json_object_get(record, "fields"), *key), zone);
    }
    zone_free(zone);
    return ok;
}

static bool print_page(struct exporter *exporter, const char *device_id, json_t *request,
                       const struct collected *page) {
    enum answer_kind kind = page->answer.kind;
    json_t *device = json_string(device_id);
    json_t *records = json_array();
    bool ok = page->is_by_device || add_records(exporter, records, kind, page->items, device);
    exporter->printer.list_name = ANSWER_KEYS[kind];
    bool has_groups = json_object_get(request, "group_by") != NULL;
    bool nests = exporter->printer.format == PRINT_JSON && !exporter->is_flat;
    exporter->printer.shows_device |= page->is_by_device && !has_groups;
    for (size_t i = 0; ok && page->is_by_device && i < json_array_size(page->items); i++) {
        json_t *entry = json_array_get(page->items, i);
        json_t *distance = json_object_get(entry, "distance");
        if (nests)
            ok = printer_print_device(&exporter->printer, entry);
        else if (has_groups)
            ok = add_group(exporter, records, entry);
        else
            ok = add_records(exporter, records, kind, json_object_get(entry, "items"),
                             json_object_get(entry, "device"));
        add_distance(exporter, distance ? json_number_value(distance) : -1);
    }
    if (page->is_by_device && nests && exporter->printer.count == 0)
        exporter->printer.list_name = has_groups ? "groups" : "devices";
    ok = ok &&
         show_local_times(exporter, records, kind,
                          json_string_value(json_object_get(request, "zone"))) &&
         printer_print(&exporter->printer, records);
    json_decref(records);
    json_decref(device);
    add_distance(exporter, page->answer.distance);
    return ok;
}

static int64_t count_items(const struct collected *page) {
    size_t count = page->is_by_device ? 0 : json_array_size(page->items);
    for (size_t i = 0; page->is_by_device && i < json_array_size(page->items); i++) {
        json_t *items = json_object_get(json_array_get(page->items, i), "items");
        count += json_is_array(items) ? json_array_size(items) : 1;
    }
    return (int64_t)count;
}

static bool ask_for_lines(json_t *request, struct error *error) {
    if (json_is_true(json_object_get(request, "visits")))
        return FAIL_AS(error, ERROR_BAD_REQUEST,
                       "visits have no positions, so choose another format, such as csv");
    return !json_is_true(json_object_get(request, "trips")) ||
           json_object_set_new(request, "paths", json_true()) == 0 || FAIL_MEMORY(error);
}

bool exporter_print_page(struct exporter *exporter, const char *device, json_t *request, bool *more,
                         struct error *error) {
    bool first = !json_is_string(json_object_get(request, "cursor"));
    exporter->taken = first ? 0 : exporter->taken;
    int64_t most = exporter->limit > 0 ? exporter->limit : INT64_MAX;
    struct collected page;
    if (json_object_set_new(request, "limit",
                            json_integer(MIN_OF(most - exporter->taken, exporter->page_size))) != 0)
        return FAIL_MEMORY(error);
    if (exporter->printer.format >= PRINT_GEOJSON && !ask_for_lines(request, error))
        return false;
    if (!exporter->ask(exporter->context, device, request, &page, error))
        return false;
    exporter->taken += count_items(&page);
    exporter->resolution = MAX_OF(exporter->resolution, page.answer.resolution);
    *more = page.answer.next[0] && exporter->taken < most;
    if (first) {
        exporter->end = page.answer.end;
        exporter->ring = page.answer.ring;
    }
    /* Latest values, trips, visits and a ranking's one statistic have the same columns throughout.
     */
    bool has_header = exporter->printer.count > 0 || exporter->printer.columns ||
                      page.answer.kind >= ANSWER_LATEST ||
                      (page.answer.kind == ANSWER_BUCKETS && !json_object_get(request, "every") &&
                       !json_object_get(request, "stats"));
    bool ok = (!*more || has_header || exporter_find_columns(exporter, device, request, error)) &&
              ((print_page(exporter, device, request, &page) &&
                json_object_set_new(request, "cursor",
                                    *more ? json_string(page.answer.next) : json_null()) == 0) ||
               FAIL_MEMORY(error));
    json_decref(page.items);
    return ok && (!ferror(exporter->printer.out) ||
                  FAIL(error, "the output could not be written in full"));
}
