#include "engine/serve/export/exporter.h"

#include "base/text.h"
#include "engine/query/request.h"
#include "engine/serve/json/describe.h"
#include "schema/values/limits.h"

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

static const char *const STATISTICS[] = {"count", "min", "max", "mean", "sum"};

static bool add_columns(struct printer *printer, const char *field, json_t *value,
                        bool of_buckets) {
    if (!of_buckets)
        return printer_add_column(printer, field);
    for (size_t i = 0; json_is_number(value) && i < COUNT_OF(STATISTICS); i++) {
        char name[FIELD_NAME_MAX + 16];
        text_format(name, sizeof name, "%s.%s", field, STATISTICS[i]);
        if (!printer_add_column(printer, name))
            return false;
    }
    return true;
}

bool exporter_find_columns(struct exporter *exporter, const char *device, json_t *request,
                           struct error *error) {
    if (exporter->printer.format != PRINT_CSV)
        return true;
    json_t *question =
        json_pack("{sbsO*sO*sO*sO*}", "latest", true, "from", json_object_get(request, "from"),
                  "to", json_object_get(request, "to"), "zone", json_object_get(request, "zone"),
                  "fields", json_object_get(request, "fields"));
    struct collected page;
    bool ok = exporter->ask(exporter->context, device, question, &page, error);
    json_decref(question);
    if (!ok)
        return false;
    const char *field;
    json_t *newest;
    json_object_foreach (page.items, field, newest)
        if (!add_columns(&exporter->printer, field, json_object_get(newest, "value"),
                         json_object_get(request, "every")))
            ok = FAIL_MEMORY(error);
    json_decref(page.items);
    return ok;
}

/* {"temp": {"min": 1}} becomes {"temp.min": 1}. */
static bool flatten_statistics(json_t *bucket) {
    json_t *flat = json_object();
    const char *field;
    json_t *statistics;
    bool ok = true;
    json_object_foreach (json_object_get(bucket, "fields"), field, statistics) {
        for (size_t i = 0; ok && i < COUNT_OF(STATISTICS); i++) {
            char name[FIELD_NAME_MAX + 16];
            text_format(name, sizeof name, "%s.%s", field, STATISTICS[i]);
            ok = json_object_set(flat, name, json_object_get(statistics, STATISTICS[i])) == 0;
        }
    }
    return json_object_set_new(bucket, "fields", flat) == 0 && ok;
}

static bool add_record(struct exporter *exporter, json_t *records, json_t *record, json_t *device) {
    exporter->next_seq =
        MAX_OF(exporter->next_seq, json_integer_value(json_object_get(record, "seq")) + 1);
    bool names_device = exporter->printer.shows_device || exporter->printer.format >= PRINT_GEOJSON;
    return (!names_device || json_object_set(record, "device", device) == 0) &&
           json_array_insert(records, exporter->reverses ? 0 : json_array_size(records), record) ==
               0;
}

static bool print_page(struct exporter *exporter, const char *device_id,
                       const struct collected *page) {
    struct printer *printer = &exporter->printer;
    json_t *device = json_string(device_id);
    json_t *list = page->items;
    json_t *records = json_array();
    bool is_grid = printer->format == PRINT_TABLE || printer->format == PRINT_CSV;
    bool ok = true;
    printer->list_name = ANSWER_KEYS[page->answer.kind];
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = (page->answer.kind != ANSWER_BUCKETS || !is_grid ||
              flatten_statistics(json_array_get(list, i))) &&
             add_record(exporter, records, json_array_get(list, i), device);
    const char *field;
    json_t *newest;
    json_object_foreach (list, field, newest) {
        json_t *value = json_object_get(newest, "value");
        json_t *fields = is_grid ? json_pack("{sssO}", "field", field, "value", value)
                                 : json_pack("{sO}", field, value);
        ok = json_object_set_new(newest, "fields", fields) == 0 &&
             json_object_del(newest, "value") == 0 &&
             add_record(exporter, records, newest, device) && ok;
    }
    ok = ok && printer_print(printer, records);
    json_decref(records);
    json_decref(device);
    if (page->answer.distance >= 0)
        exporter->distance = fmax(exporter->distance, 0) + page->answer.distance;
    return ok;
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
    if (!exporter->ask(exporter->context, device, request, &page, error))
        return false;
    exporter->taken += (int64_t)json_array_size(page.items);
    *more = page.answer.next[0] && exporter->taken < most;
    if (first)
        exporter->end = page.answer.end;
    bool has_header = exporter->printer.count > 0 || exporter->printer.columns;
    bool ok = (!*more || has_header || exporter_find_columns(exporter, device, request, error)) &&
              ((print_page(exporter, device, &page) &&
                json_object_set_new(request, "cursor",
                                    *more ? json_string(page.answer.next) : json_null()) == 0) ||
               FAIL_MEMORY(error));
    json_decref(page.items);
    return ok && (!ferror(exporter->printer.out) ||
                  FAIL(error, "the output could not be written in full"));
}
