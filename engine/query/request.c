#include "engine/query/request.h"

#include "base/text.h"
#include "base/units.h"
#include "engine/store/files/fetch.h"
#include "schema/values/settings.h"
#include "schema/values/timestamp.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define POSITION_MAX (INT64_C(1) << 53)
#define PLACE_SCALE 1e9

enum { CURSOR_NUMBERS = 11 };

static const char *const KEYS[] = {"id",     "last",   "s",      "e",     "page",   "index",
                                   "after",  "from",   "to",     "every", "zone",   "latest",
                                   "box",    "near",   "fields", "limit", "cursor", "media",
                                   "offset", "length", NULL};

/* Keys of different groups ask different questions. */
static const char *const KEY_GROUPS[][7] = {{"last"},
                                            {"s", "e"},
                                            {"page", "index"},
                                            {"after"},
                                            {"media", "offset", "length"},
                                            {"from", "to", "every", "latest", "box", "near"}};

void cursor_format(const struct range *range, int64_t version, char text[CURSOR_SIZE]) {
    const int64_t numbers[CURSOR_NUMBERS] = {range->kind,
                                             range->low,
                                             range->high,
                                             range->page,
                                             range->index,
                                             range->every_ms,
                                             version,
                                             range->low_seq,
                                             range->last_seq,
                                             llround(range->last_place.lat * PLACE_SCALE),
                                             llround(range->last_place.lon * PLACE_SCALE)};
    size_t length = text_format(text, CURSOR_SIZE, "c1");
    for (size_t i = 0; i < CURSOR_NUMBERS; i++)
        length += text_format(text + length, CURSOR_SIZE - length, "_%" PRId64, numbers[i]);
}

static bool cursor_parse(const char *text, struct range *range) {
    char copy[CURSOR_SIZE];
    char *rest = copy;
    int64_t n[CURSOR_NUMBERS];
    text_format(copy, sizeof copy, "%s", text);
    if (strcmp(strsep(&rest, "_"), "c1") != 0)
        return false;
    for (size_t i = 0; i < CURSOR_NUMBERS; i++)
        if (!rest || !parse_integer(strsep(&rest, "_"), &n[i]) || n[i] < -UNBOUNDED ||
            n[i] > UNBOUNDED)
            return false;
    if (rest || n[0] < BY_SEQ || n[0] > BY_BUCKET || (n[0] == BY_BUCKET && n[5] < 1))
        return false;
    *range = (struct range){(enum request_kind)n[0],
                            n[1],
                            n[2],
                            n[3],
                            n[4],
                            n[5],
                            n[6],
                            n[7],
                            n[8],
                            {(double)n[9] / PLACE_SCALE, (double)n[10] / PLACE_SCALE}};
    return true;
}

bool request_parse_time(const char *text, const struct zone *zone, int64_t now_ms, int64_t *ms) {
    const char *relative = strncasecmp(text, "now", 3) == 0 ? text + 3 : text;
    int64_t span = 0;
    if (strcasecmp(text, "now") == 0 ||
        ((relative[0] == '-' || relative[0] == '+') && parse_duration(relative + 1, &span)))
        *ms = relative[0] == '-' ? now_ms - span : now_ms + span;
    else if (!timestamp_parse(text, zone, INT64_MIN, ms))
        return false;
    return *ms > -UNBOUNDED && *ms < UNBOUNDED;
}

static bool read_time(const struct request *request, const char *key, int64_t now_ms, int64_t *ms,
                      struct error *error) {
    json_t *value = settings_get(request->root, key);
    if (!value ||
        (json_is_number(value) && timestamp_from_real(json_number_value(value), ms) &&
         *ms > -UNBOUNDED) ||
        (json_is_string(value) &&
         request_parse_time(json_string_value(value), request->zone, now_ms, ms)))
        return true;
    return FAIL(error, "\"%s\" must be a time such as \"2025-05-17T13:00:00Z\", \"-1h\" or \"now\"",
                key);
}

static bool read_numbers(json_t *array, size_t count, double *numbers) {
    for (size_t i = 0; i < count; i++) {
        if (!json_is_number(json_array_get(array, i)))
            return false;
        numbers[i] = json_number_value(json_array_get(array, i));
    }
    return json_array_size(array) == count;
}

bool request_read_area(struct request *request, struct error *error) {
    json_t *box = settings_get(request->root, "box");
    json_t *near = settings_get(request->root, "near");
    double n[4];
    request->has_area = box || near;
    if (box && near)
        return FAIL(error, "\"box\" and \"near\" cannot go together");
    if (box) {
        if (!read_numbers(box, 4, n) || fabs(n[0]) > 180 || fabs(n[2]) > 180 || n[1] < -90 ||
            n[1] > n[3] || n[3] > 90)
            return FAIL(error, "\"box\" must be [west, south, east, north] in degrees");
        request->box = (struct geo_box){n[0], n[1], n[2], n[3]};
    }
    if (near) {
        if (json_unpack(near, "{sFsFsF!}", "lat", &n[0], "lon", &n[1], "radius", &n[2]) != 0 ||
            fabs(n[0]) > 90 || fabs(n[1]) > 180 || n[2] <= 0)
            return FAIL(
                error, "\"near\" must be {\"lat\": degrees, \"lon\": degrees, \"radius\": metres}");
        request->centre = (struct place){n[0], n[1]};
        request->radius = n[2];
        request->box = geo_box_around(request->centre, n[2]);
    }
    return true;
}

static bool read_time_range(struct request *request, int64_t now_ms, struct error *error) {
    struct range *range = &request->range;
    bool latest = false;
    json_t *every = settings_get(request->root, "every");
    range->low = -UNBOUNDED;
    range->high = UNBOUNDED;
    if (!read_time(request, "from", now_ms, &range->low, error) ||
        !read_time(request, "to", now_ms, &range->high, error) ||
        !settings_duration(request->root, "every", &range->every_ms, error) ||
        !settings_boolean(request->root, "latest", &latest, error) ||
        !request_read_area(request, error))
        return false;
    if (range->low > range->high)
        return FAIL(error, "\"from\" is after \"to\"");
    if (every && range->every_ms == 0)
        return FAIL(error, "\"every\" must be longer than 0");
    if ((every && latest) || ((every || latest) && request->has_area))
        return FAIL(error, "give only one of \"every\", \"latest\", \"box\" and \"near\"");
    range->kind = latest ? BY_LATEST : (every ? BY_BUCKET : BY_TIME);
    return true;
}

static bool read_positions(json_t *root, struct range *range, struct error *error) {
    int64_t last = 1;
    int64_t after = -1;
    if (!settings_integer(root, "last", 1, POSITION_MAX, &last, error) ||
        !settings_integer(root, "s", 0, POSITION_MAX, &range->low, error) ||
        !settings_integer(root, "after", -1, POSITION_MAX, &after, error))
        return false;
    range->high = range->low + last - 1;
    if (!settings_integer(root, "e", range->low, POSITION_MAX, &range->high, error))
        return false;
    if (settings_get(root, "after")) {
        range->kind = BY_SEQ_RISING;
        range->low = after + 1;
        range->high = UNBOUNDED;
    }
    if (settings_get(root, "index") && !settings_get(root, "page"))
        return FAIL(error, "\"index\" needs \"page\"");
    if (!settings_get(root, "page"))
        return true;
    range->high = UNBOUNDED;
    range->page = 0;
    range->index = settings_get(root, "index") ? 0 : -1;
    return settings_integer(root, "page", 0, INT64_C(1) << 40, &range->page, error) &&
           (range->index < 0 ||
            settings_integer(root, "index", 0, INT32_MAX, &range->index, error));
}

static bool read_file_range(struct request *request, struct error *error) {
    struct range *range = &request->range;
    const char *id = "";
    range->kind = BY_FILE;
    range->high = PIECE_MAX;
    if (!settings_text(request->root, "media", &id, error) || !file_id_parse(id, &request->file))
        return FAIL(error, "\"media\" must be a file's id, as a point gives it in image.id");
    return settings_integer(request->root, "offset", 0, POSITION_MAX, &range->low, error) &&
           settings_integer(request->root, "length", 0, PIECE_MAX, &range->high, error);
}

/* The one group whose keys are present, or 0. */
static bool find_group(json_t *root, size_t *found, struct error *error) {
    const char *first = NULL;
    *found = 0;
    for (size_t group = 0; group < COUNT_OF(KEY_GROUPS); group++) {
        for (const char *const *key = KEY_GROUPS[group]; *key; key++) {
            if (!settings_get(root, *key))
                continue;
            if (first && *found != group)
                return FAIL(error, "\"%s\" and \"%s\" cannot go together", first, *key);
            first = *key;
            *found = group;
        }
    }
    return true;
}

static bool read_fields(struct request *request, struct error *error) {
    json_t *fields = request->fields = settings_get(request->root, "fields");
    bool valid = !fields || json_array_size(fields) > 0;
    for (size_t i = 0; i < json_array_size(fields); i++)
        valid = valid && json_is_string(json_array_get(fields, i));
    return valid || FAIL(error, "\"fields\" must be a list of names, as in [\"temp\"]");
}

static bool read_request(struct request *request, size_t size, int64_t now_ms,
                         struct error *error) {
    json_t *root = request->root;
    if (size > REQUEST_SIZE_MAX)
        return FAIL(error, "a request has at most %d bytes", REQUEST_SIZE_MAX);
    if (!json_is_object(root))
        return FAIL(error, "the request must be a JSON object, as in {\"last\": 10}");
    json_t *id = settings_get(root, "id");
    if (id && !json_is_string(id) && !json_is_number(id))
        return FAIL(error, "\"id\" must be text or a number");
    request->id = id;

    const char *zone = NULL;
    const char *cursor = NULL;
    size_t group;
    if (!settings_check_keys(root, KEYS, error) || !find_group(root, &group, error) ||
        !read_fields(request, error) ||
        !settings_integer(root, "limit", 1, LIMIT_MAX, &request->limit, error) ||
        !settings_text(root, "zone", &zone, error) ||
        !settings_text(root, "cursor", &cursor, error))
        return false;
    if (zone && !zone_open(zone, &request->zone, error))
        return FAIL_AT(error, "\"zone\"");
    if (group == COUNT_OF(KEY_GROUPS) - 2)
        return read_file_range(request, error);
    if (!(group == COUNT_OF(KEY_GROUPS) - 1 ? read_time_range(request, now_ms, error)
                                            : read_positions(root, &request->range, error)))
        return false;
    return !cursor || cursor_parse(cursor, &request->range) ||
           FAIL(error, "\"cursor\" must be the \"next\" of an earlier reply");
}

/* Takes `root` over. */
static bool take_request(struct request *request, json_t *root, size_t size, int64_t now_ms,
                         struct error *error) {
    *request = (struct request){.root = root,
                                .limit = LIMIT_DEFAULT,
                                .range = {.page = -1, .index = -1, .version = -1, .last_seq = -1}};
    if (read_request(request, size, now_ms, error))
        return true;
    error->code = ERROR_BAD_REQUEST;
    return false;
}

bool request_from_json(struct request *request, json_t *root, int64_t now_ms, struct error *error) {
    return take_request(request, json_incref(root), json_dumpb(root, NULL, 0, JSON_COMPACT), now_ms,
                        error);
}

bool request_parse(struct request *request, const char *text, size_t size, int64_t now_ms,
                   struct error *error) {
    if (size > REQUEST_SIZE_MAX)
        return take_request(request, NULL, size, now_ms, error);
    text_trim(&text, &size);
    return take_request(request, size > 0 ? json_loadb(text, size, 0, NULL) : json_object(), size,
                        now_ms, error);
}

void request_free(struct request *request) {
    json_decref(request->root);
    zone_free(request->zone);
    *request = (struct request){0};
}
