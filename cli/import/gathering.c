#include "cli/import/gathering.h"

#include "schema/values/json_text.h"

#include <stdlib.h>
#include <string.h>

/* A row is tried against so many of its time, and a point is left well below its limits. */
enum { OPEN_POINTS_MAX = 64, MEMBERS_MAX = FIELDS_MAX / 2 };

/* A row waits as a JSON list of these. */
enum { AT_DEVICE, AT_LINE, AT_SPELLING, AT_MEMBERS };

static bool number_device(struct gathered_rows *rows, const char *device, uint32_t *number) {
    if (!rows->devices)
        rows->devices = json_object();
    json_t *known = json_object_get(rows->devices, device);
    *number =
        (uint32_t)(known ? (size_t)json_integer_value(known) : json_object_size(rows->devices));
    return known || json_object_set_new_nocheck(rows->devices, device, json_integer(*number)) == 0;
}

bool gathered_add(struct gathered_rows *rows, const char *device, const struct reading *reading,
                  size_t line, struct error *error) {
    json_t *members = json_object();
    struct sorted_entry entry = {.time = reading->time_ms};
    bool ok = number_device(rows, device ? device : "", &entry.group);
    const char *key;
    json_t *value;
    json_object_foreach (reading->values, key, value)
        ok = ok && (reading_has_used(reading, key) || json_is_null(value) ||
                    json_object_set(members, key, value) == 0);
    json_t *row = json_pack("[s?Iio]", device, (json_int_t)line, reading->spelling, members);
    struct buffer text = {0};
    ok = (ok && json_text_append(&text, row)) || FAIL_MEMORY(error);
    entry.bytes = text.data;
    entry.size = (uint32_t)text.size;
    ok = ok && sorter_add(&rows->sorter, entry, error);
    json_decref(row);
    buffer_free(&text);
    return ok;
}

static bool agree(json_t *members, json_t *more) {
    const char *key;
    json_t *value;
    json_object_foreach (more, key, value)
        if (json_object_get(members, key) && !json_equal(json_object_get(members, key), value))
            return false;
    return json_object_size(members) < MEMBERS_MAX;
}

/* Takes `row` over. */
static bool join(json_t *open, json_t *row) {
    json_t *more = json_array_get(row, AT_MEMBERS);
    for (size_t i = 0; row && i < json_array_size(open); i++) {
        json_t *members = json_array_get(json_array_get(open, i), AT_MEMBERS);
        if (agree(members, more)) {
            bool ok = json_object_update(members, more) == 0;
            json_decref(row);
            return ok;
        }
    }
    return json_array_append_new(open, row) == 0;
}

struct joining {
    gathered_visitor *visit;
    void *context;
    json_t *open; /* the points of one device and time */
    uint32_t device;
    int64_t time_ms;
};

static bool give_all_but(struct joining *joining, size_t count) {
    bool ok = true;
    while (ok && json_array_size(joining->open) > count) {
        json_t *row = json_array_get(joining->open, 0);
        struct reading reading;
        reading_init(&reading, json_array_get(row, AT_MEMBERS), "v",
                     (enum spelling)json_integer_value(json_array_get(row, AT_SPELLING)));
        reading.has_time = true;
        reading.time_ms = joining->time_ms;
        ok = joining->visit(joining->context, json_string_value(json_array_get(row, AT_DEVICE)),
                            &reading, (size_t)json_integer_value(json_array_get(row, AT_LINE))) &&
             json_array_remove(joining->open, 0) == 0;
    }
    return ok;
}

static bool take_entry(void *context, const struct sorted_entry *entry, struct error *error) {
    struct joining *joining = context;
    bool is_same = entry->group == joining->device && entry->time == joining->time_ms;
    if (!give_all_but(joining, is_same ? OPEN_POINTS_MAX : 0))
        return false;
    joining->device = entry->group;
    joining->time_ms = entry->time;
    return join(joining->open,
                json_text_parse((const char *)entry->bytes, entry->size, JSON_ALLOW_NUL, NULL)) ||
           FAIL_MEMORY(error);
}

bool gathered_read(struct gathered_rows *rows, gathered_visitor *visit, void *context,
                   struct error *error) {
    struct joining joining = {.visit = visit, .context = context, .open = json_array()};
    bool ok = sorter_read(&rows->sorter, take_entry, &joining, error) && give_all_but(&joining, 0);
    json_decref(joining.open);
    return ok;
}

void gathered_free(struct gathered_rows *rows) {
    sorter_free(&rows->sorter);
    json_decref(rows->devices);
}
