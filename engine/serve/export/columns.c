/* The columns of a table or CSV file. */
#include "engine/serve/export/exporter.h"

#include <ctype.h>

static bool set_flat(json_t *flat, const char *prefix, json_t *object) {
    const char *key;
    json_t *value;
    bool ok = true;
    json_object_foreach (object, key, value) {
        json_t *name = json_sprintf("%s.%s", prefix, key);
        const char *text = json_string_value(name);
        ok = ok && text &&
             (json_is_object(value) ? set_flat(flat, text, value)
                                    : json_object_set(flat, text, value) == 0);
        json_decref(name);
    }
    return ok;
}

bool columns_flatten(json_t *bucket) {
    json_t *flat = json_object();
    const char *field;
    json_t *statistics;
    json_t *distance = json_object_get(bucket, "distance");
    bool ok = !distance || json_object_set_new(flat, "distance",
                                               json_is_null(distance) ? json_string("")
                                                                      : json_incref(distance)) == 0;
    json_object_foreach (json_object_get(bucket, "fields"), field, statistics)
        ok = ok && set_flat(flat, field, statistics);
    return json_object_set_new(bucket, "fields", flat) == 0 && ok;
}

json_t *columns_of_episode(json_t *episode, enum answer_kind kind) {
    json_t *flat = json_object();
    const char *key;
    json_t *value;
    bool ok = true;
    json_object_foreach (episode, key, value)
        ok = ok && (json_is_object(value)
                        ? set_flat(flat, key, value)
                        : json_is_array(value) ||
                              json_object_set_new(flat, key,
                                                  json_is_null(value) ? json_string("")
                                                                      : json_incref(value)) == 0);
    /* Every row has the same columns. */
    ok = ok && (kind != ANSWER_TRIPS ||
                json_object_set_new(flat, "ongoing",
                                    json_boolean(json_object_get(episode, "ongoing"))) == 0);
    json_t *record = ok ? json_pack("{sO}", "fields", flat) : NULL;
    json_decref(flat);
    return record;
}

static bool add_keys(struct printer *printer, json_t *object) {
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        if (!printer_add_column(printer, name))
            return false;
    return true;
}

/* Statistics that fit any number are stood in for by "count": over all the points at once, they
 * could be too large or have no value. */
static bool is_stood_in_for(const char *name) {
    return tolower((unsigned char)name[0]) == 'p' || strcasecmp(name, "circular_mean") == 0;
}

static bool add_statistics(struct printer *printer, json_t *bucket, json_t *stats) {
    const char *field;
    json_t *found;
    bool ok = true;
    json_object_foreach (stats ? json_object_get(bucket, "fields") : NULL, field, found) {
        json_t *wanted = json_object();
        for (size_t i = 0; ok && i < json_array_size(stats); i++) {
            struct measures one = {0};
            ok = measures_add(&one, json_string_value(json_array_get(stats, i)),
                              &(struct error){""});
            json_t *value = json_object_get(
                found, is_stood_in_for(one.list[0].name) ? "count" : one.list[0].name);
            ok = ok && (!value || json_object_set(wanted, one.list[0].name, value) == 0);
        }
        ok = json_object_clear(found) == 0 && json_object_update_new(found, wanted) == 0 && ok;
    }
    return ok && columns_flatten(bucket) && add_keys(printer, json_object_get(bucket, "fields"));
}

static json_t *stand_ins_for(json_t *stats) {
    json_t *list = json_pack("[s]", "count");
    for (size_t i = 0; i < json_array_size(stats); i++)
        if (!is_stood_in_for(json_string_value(json_array_get(stats, i))) &&
            json_array_append(list, json_array_get(stats, i)) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

/* For statistics, one bucket over everything; otherwise the latest values. */
static json_t *question_for(json_t *request, bool is_for_many, bool wants_buckets) {
    static const char *const KEPT[] = {"from",    "to",   "zone",   "fields", "hold", "devices",
                                       "gateway", "type", "search", "tags",   "top",  "bottom"};
    json_t *stats = json_object_get(request, "stats");
    json_t *question = wants_buckets ? json_pack("{ssso*so*}", "every", "all", "stats",
                                                 stats ? stand_ins_for(stats) : NULL, "combine",
                                                 is_for_many ? json_true() : NULL)
                                     : json_pack("{sbsi}", "latest", true, "limit", LIMIT_MAX);
    for (size_t i = 0; i < COUNT_OF(KEPT); i++) {
        json_t *value = json_object_get(request, KEPT[i]);
        /* Groups are ranked among themselves, which says nothing of their devices. */
        bool ranks_groups = json_object_get(request, "group_by") && i >= COUNT_OF(KEPT) - 2;
        if (value && !ranks_groups && json_object_set(question, KEPT[i], value) != 0) {
            json_decref(question);
            return NULL;
        }
    }
    return question;
}

static bool add_page(struct printer *printer, const struct collected *page, json_t *stats) {
    bool ok = page->answer.kind != ANSWER_LATEST || add_keys(printer, page->items);
    for (size_t i = 0; ok && i < json_array_size(page->items); i++) {
        json_t *item = json_array_get(page->items, i);
        ok = page->is_by_device ? add_keys(printer, json_object_get(item, "items"))
                                : add_statistics(printer, item, stats);
    }
    return ok;
}

bool exporter_find_columns(struct exporter *exporter, const char *device, json_t *request,
                           struct error *error) {
    if (exporter->printer.format != PRINT_CSV)
        return true;
    json_t *groups = json_object_get(request, "group_by");
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (json_is_string(json_array_get(groups, i)) &&
            !printer_add_column(&exporter->printer, json_string_value(json_array_get(groups, i))))
            return FAIL_MEMORY(error);
    bool wants_buckets = groups || json_object_get(request, "every") ||
                         json_object_get(request, "stats") || json_object_get(request, "during") ||
                         json_is_true(json_object_get(request, "combine"));
    json_t *question = question_for(request, !device, wants_buckets);
    bool ok = question || FAIL_MEMORY(error);
    exporter->is_finding_columns = true;
    for (bool more = true; ok && more;) {
        struct collected page;
        if (!(ok = exporter->ask(exporter->context, device, question, &page, error)))
            break;
        more = page.answer.next[0] != '\0';
        ok = (add_page(&exporter->printer, &page, json_object_get(request, "stats")) &&
              json_object_set_new(question, "cursor", json_string(page.answer.next)) == 0) ||
             FAIL_MEMORY(error);
        json_decref(page.items);
    }
    exporter->is_finding_columns = false;
    json_decref(question);
    return ok;
}
