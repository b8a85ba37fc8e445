#include "base/text.h"
#include "cli/common/records.h"
#include "cli/common/selection.h"
#include "cli/common/terminal.h"
#include "cli/registry/registry.h"
#include "cli/registry/rings.h"
#include "engine/admin/rewrite/usage.h"
#include "engine/query/fleet/prefetch.h"
#include "engine/store/rings/rings.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"
#include "schema/values/tags.h"

#include <inttypes.h>

static const struct flag FLAGS[] = {
    RECORDS_FORMAT_FLAG,
    {"gateway", "ID", "The gateway that it belongs to. Without an id: the devices of this one."},
    {"type", "NAME", "Its type. Without an id: the devices of this one."},
    TAG_FLAG("tag",
             "A tag; an empty value clears it. For list and resize: the devices that have it."),
    {"search", "TEXT", "The devices with this in their id, name, description or place."},
    TAG_FLAG("tagged", "For change: the devices that have this tag."),
    {"all", NULL, "For change, resize and recalculate: all devices."},
    {"set-type", "NAME", "For a change of many: their new type."},
    {"set-gateway", "ID", "For a change of many: their new gateway."},
    {"datatype", "JSON", "Its own prototype, in place of its type's."},
    {"m", "N", "The points in a page. Once it has points, only resize changes this."},
    {"n", "N", "The pages in the ring, likewise; 0 never wraps. The oldest points go if need be."},
    {"keep", "TIME", "For resize, in place of --n: as many pages as last this long at its rate."},
    {"page-encoding", "NAME", "For resize: store its old pages as rows or packed.",
     .must_be_typed = true},
    {"rollups", "TIERS", "For resize: keep only these rollups, as in 1h:5y, or none.",
     .must_be_typed = true},
    {"retention", "TIME",
     "For resize, with n = 0: keep its points for this long, as in 90d, or none."},
    {"field", "NAME", "For recalculate: the field that gets new values."},
    {"expr", "TEXT", "For recalculate: how they are worked out, as in 'temp - 0.5'."},
    {"from", "TIME", "For recalculate: from this time on."},
    {"to", "TIME", "For recalculate: before this time."},
    {"zone", "NAME", "For recalculate: the zone of times that give none; UTC if left out."},
    {"dry-run", NULL,
     "For resize, recalculate, merge, remove and a change of many: only say what it would do."},
    {"usage", NULL, "For list and show: also its bytes, oldest point and how long its ring lasts."},
    {"yes", NULL, "Remove, merge, change or drop points without asking.", NULL, 'y'},
    {NULL},
};

struct survey {
    struct usage_lot lot;
    struct buffer waiting; /* records, which are read about together */
    struct records records;
    bool in_full;
    bool shows_usage;
    int64_t count;
};

static json_t *describe_fill(struct ring_shape shape, int64_t end) {
    if (shape.n == 0)
        return json_string("");
    return json_sprintf(
        "%d%%", (int)(100 * (double)(end - ring_oldest(shape, end)) / (double)(shape.m * shape.n)));
}

/* The position is read from the ring, because the registry's copy lags. */
static bool add_ring(struct survey *survey, const bson_t *record, json_t *fields,
                     struct error *error) {
    struct view view;
    json_t *ring = NULL;
    if (usage_lot_view(&survey->lot, record, &view, error)) {
        struct ring_shape shape = view.location.shape;
        bool has_points = view.tail && view.tail->newest_page.end > 0;
        ring = json_pack("{sIsIsIsIsIsoso}", "m", (json_int_t)shape.m, "n", (json_int_t)shape.n,
                         "pj", (json_int_t)ring_page_of(shape, view.end), "di",
                         (json_int_t)ring_index_of(shape, view.end), "end", (json_int_t)view.end,
                         "fill", describe_fill(shape, view.end), "newest",
                         has_points ? json_from_time(view.tail->newest_page.newest_ms)
                                    : json_string(""));
    } else if (error->code == ERROR_DAMAGED) {
        struct newest_page page = {0};
        enum ring_reading reading = ring_load_newest(
            &(struct page_reader){survey->lot.link, view.device, &view.location}, &page, error);
        newest_page_free(&page);
        ring = json_pack("{ss}", "status", reading == RING_NEWER ? "newer format" : "damaged");
    } else {
        view_close(&view);
        return error->code == ERROR_UNKNOWN_DEVICE;
    }
    view_close(&view);
    return json_object_update_new(fields, ring) == 0 || FAIL_MEMORY(error);
}

/* In a table or CSV they are one cell. */
static json_t *describe_tags(const struct survey *survey, const bson_t *record) {
    char tags[TAGS_SIZE];
    enum print_format format = survey->records.printer.format;
    tags_read(tags, record, DEVICE_TAGS);
    if (format != PRINT_TABLE && format != PRINT_CSV)
        return tags_describe(tags);
    tags_spell(tags);
    return json_string(tags);
}

/* One device's table runs downwards. */
static bool add_downwards(struct records *records, json_t *fields, struct error *error) {
    const char *key;
    json_t *value;
    json_object_foreach (fields, key, value)
        if (!(json_is_string(value) && json_string_length(value) == 0) &&
            !records_add(records, json_pack("{sssO}", "key", key, "value", value), error))
            return false;
    return true;
}

static bool add_device(struct survey *survey, const bson_t *record, struct error *error) {
    static const char *const DETAILS[] = {
        "name",   "description", "place",   "location",   "position",          "kind",
        "broker", "registered",  "resized", "collection", "datafifo.interval", "datatype"};

    json_t *fields =
        json_pack("{sososo}", "device", record_value(record, "_id"), "type",
                  record_value(record, "type"), "status",
                  bson_has_field(record, DEVICE_FROZEN) ? json_string("resizing")
                                                        : record_value(record, "status"));
    bool ok = add_ring(survey, record, fields, error) &&
              (json_object_set_new(fields, "gateway", record_value(record, "gateway")) == 0 ||
               FAIL_MEMORY(error));
    ok = ok && (json_object_set_new(fields, "tags", describe_tags(survey, record)) == 0 ||
                FAIL_MEMORY(error));
    json_t *nothing = json_string("");
    ok = ok &&
         (!survey->shows_usage || usage_describe(&survey->lot, record, nothing, fields, error));
    json_decref(nothing);
    for (size_t i = 0; ok && survey->in_full && i < COUNT_OF(DETAILS); i++) {
        const char *dot = strchr(DETAILS[i], '.');
        ok = json_object_set_new(fields, dot ? dot + 1 : DETAILS[i],
                                 record_value(record, DETAILS[i])) == 0 ||
             FAIL_MEMORY(error);
    }
    ok = ok && (!survey->in_full ||
                json_object_set_new(fields, "version", json_integer(record_version(record))) == 0 ||
                FAIL_MEMORY(error));
    if (survey->in_full && survey->records.printer.format == PRINT_TABLE)
        ok = ok && add_downwards(&survey->records, fields, error);
    else
        ok = ok && records_add(&survey->records, json_incref(fields), error);
    json_decref(fields);
    return ok;
}

static bool add_waiting(struct survey *survey, struct error *error) {
    bson_t record;
    bool ok = usage_lot_open(&survey->lot, &survey->waiting, survey->shows_usage, error);
    for (size_t at = 0; ok && documents_next(&survey->waiting, &at, &record);)
        ok = add_device(survey, &record, error);
    usage_lot_close(&survey->lot);
    survey->waiting.size = 0;
    return ok;
}

static bool take_record(void *context, const bson_t *record, struct error *error) {
    struct survey *survey = context;
    return (buffer_append(&survey->waiting, bson_get_data(record), record->len) ||
            FAIL_MEMORY(error)) &&
           (++survey->count % PREFETCH_DEVICES_MAX != 0 || add_waiting(survey, error));
}

static enum exit_code list_or_show(struct mongo_link *link, const struct invocation *invocation,
                                   struct error *error) {
    struct survey survey = {.lot.link = link,
                            .in_full = invocation->operand_count > 1,
                            .shows_usage = flag_text(invocation, "usage")};
    struct record_search search;
    if (!selection_read(&search, invocation, "tag", error) ||
        !flags_are_absent(invocation, SETTING_FLAGS " m n dry-run all " RESIZE_FLAGS " " MANY_FLAGS,
                          error) ||
        !records_open(&survey.records, invocation, "devices", error)) {
        json_decref(search.tags);
        return EXIT_USAGE;
    }
    search.id = survey.in_full ? invocation->operands[1] : NULL;
    enum exit_code code =
        mongo_find(link, COLLECTION_DEVICES, record_filter(&search),
                   BCON_NEW("sort", "{", "_id", BCON_INT32(1), "}", "batchSize", BCON_INT32(1000)),
                   take_record, &survey, error) &&
                add_waiting(&survey, error)
            ? EXIT_DONE
            : EXIT_UNREACHABLE;
    buffer_free(&survey.waiting);
    json_decref(search.tags);
    if (code == EXIT_DONE && survey.in_full && survey.count == 0) {
        error_set(error, "%s: no device has this id", invocation->operands[1]);
        code = EXIT_PROBLEM;
    }
    return records_close(&survey.records, code, error);
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    static const struct {
        const char *name;
        size_t ids_min;
        size_t ids_max;
        database_task *task;
    } ACTIONS[] = {{"list", 0, 0, list_or_show},
                   {"show", 1, 1, list_or_show},
                   {"add", 1, 1, device_change},
                   {"change", 0, 1, device_change},
                   {"remove", 1, 1, device_change},
                   {"resize", 0, 1, device_resize},
                   {"rename", 2, 2, device_rename},
                   {"merge", 2, 2, device_merge},
                   {"recalculate", 0, 1, device_recalculate}};
    bool recalculates = invocation_action(invocation, (const char *[]){"recalculate", NULL}) == 0;
    if (!recalculates && !flags_are_absent(invocation, "field expr from to zone", error))
        return EXIT_USAGE;
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++)
        if (invocation_action(invocation, (const char *[]){ACTIONS[i].name, NULL}) == 0 &&
            invocation->operand_count > ACTIONS[i].ids_min &&
            invocation->operand_count <= ACTIONS[i].ids_max + 1)
            return with_database(invocation, ACTIONS[i].task, error);
    error_set(error, "use `device list`; `device show`, `add`, `change`, `remove`, `resize` or "
                     "`recalculate` and "
                     "an id; or `device rename` or `merge` and two");
    return EXIT_USAGE;
}

const struct command COMMAND_DEVICE = {
    .name = "device",
    .summary =
        "list, add, change, remove, rename or merge devices, or resize or recalculate their rings",
    .operands =
        "list | show ID | add ID | change [ID] | remove ID | resize [ID] | rename OLD NEW | "
        "merge FROM INTO | recalculate [ID]",
    .example = "ringstore device resize d1 --keep 30d",
    .flags = {FLAGS, SITED_FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
