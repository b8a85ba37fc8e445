#include "engine/query/requests/request.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/store/files/fetch.h"
#include "schema/time/period.h"
#include "schema/time/timestamp.h"
#include "schema/values/json_text.h"
#include "schema/values/settings.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define POSITION_MAX (INT64_C(1) << 53)

#define TRIP_KEYS "stop", "silence", "min_distance", "min_duration", "paths"
#define TIME_KEYS                                                                                  \
    "from", "to", "every", "latest", "box", "near", "stats", "hold", "changed", "max_speed",       \
        "during", "trips", "visits", "newest_first", TRIP_KEYS

static const char *const KEYS[] = {"id",     "last",    "s",         "e",      "page",
                                   "index",  "after",   "zone",      "fields", "limit",
                                   "cursor", "media",   "offset",    "length", "alerts",
                                   "ring",   TIME_KEYS, CHOICE_KEYS, NULL};

/* Keys of different groups ask different questions. */
static const char *const KEY_GROUPS[][20] = {{"alerts"},        {"last"},
                                             {"s", "e"},        {"page", "index"},
                                             {"after", "ring"}, {"media", "offset", "length"},
                                             {TIME_KEYS}};

/* "now", "today", "-1h", an epoch number or ISO 8601, which is in `zone` unless it gives its own.
 */
static bool parse_time(const char *text, const struct zone *zone, int64_t now_ms, int64_t *ms) {
    static const char *const ANCHORS[] = {"now", "today", "yesterday", ""};
    size_t anchor = 0;
    while (strncasecmp(text, ANCHORS[anchor], strlen(ANCHORS[anchor])) != 0)
        anchor++;
    const char *offset = text + strlen(ANCHORS[anchor]);
    int64_t period = 0;
    *ms = now_ms;
    for (size_t day = 0; offset > text && day < anchor; day++)
        *ms = period_start(DAY_MS, zone, day == 0 ? *ms : *ms - 1);
    if ((offset > text && !offset[0]) || ((offset[0] == '-' || offset[0] == '+') &&
                                          (parse_duration(offset + 1, &period) ||
                                           (period_parse(offset + 1, &period) && period < 0))))
        *ms = period_shift(period, zone, *ms, offset[0] == '-');
    else if (!timestamp_parse(text, zone, INT64_MIN, ms))
        return false;
    return *ms > -UNBOUNDED && *ms < UNBOUNDED;
}

/* People who mean a month often write M. */
static void note_capital_m(struct request *request, json_t *value) {
    const char *text = json_string_value(value);
    size_t length = json_string_length(value);
    if (length > 1 && text[length - 1] == 'M' && isdigit((unsigned char)text[length - 2]))
        request->warning = "M is a minute here; for a month, write 1mo";
}

static bool read_time(struct request *request, const char *key, int64_t now_ms, int64_t *ms,
                      struct error *error) {
    json_t *value = settings_get(request->root, key);
    note_capital_m(request, value);
    if (!value ||
        (json_is_number(value) && timestamp_from_real(json_number_value(value), ms) &&
         *ms > -UNBOUNDED) ||
        (json_is_string(value) && parse_time(json_string_value(value), request->zone, now_ms, ms)))
        return true;
    return FAIL(
        error,
        "\"%s\" must be a time such as \"2025-05-17T13:00:00Z\", \"-1h\", \"today\" or \"now\"",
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

static bool read_every(struct request *request, struct error *error) {
    json_t *every = settings_get(request->root, "every");
    int64_t *period = &request->range.every;
    note_capital_m(request, every);
    *period = PERIOD_ALL;
    if (every && !(json_is_string(every) && period_parse(json_string_value(every), period)) &&
        !settings_duration(request->root, "every", period, error))
        return FAIL(error, "\"every\" must be a span such as \"15m\", \"1d\", \"1mo\" or \"1y\", "
                           "up to 100 years, or \"all\"");
    return *period != 0 || FAIL(error, "\"every\" must be longer than 0");
}

static bool read_statistics(struct request *request, struct error *error) {
    json_t *names = NULL;
    const char *hours = NULL;
    request->hold_ms = UNBOUNDED;
    if (!settings_text(request->root, "during", &hours, error))
        return false;
    if (hours && !hours_parse(hours, &request->hours, error))
        return FAIL_AT(error, "\"during\"");
    bool ok = read_every(request, error) && settings_texts(request->root, "stats", &names, error) &&
              (measures_read(&request->measures, names, error) || FAIL_AT(error, "\"stats\"")) &&
              (!measures_are_empty(&request->measures) ||
               FAIL(error, "\"stats\" is empty; leave it out for the usual five")) &&
              (!settings_get(request->root, "hold") ||
               settings_duration(request->root, "hold", &request->hold_ms, error));
    struct ranking *ranking = &request->choice.ranking;
    if (request->measures.has_distance && ranking->may_mean_distance)
        ranking->measure = (struct measures){.has_distance = true};
    /* Whoever ranks devices wants to see by what. */
    if (ok && !names && !settings_get(request->root, "every") && request->choice.ranking.count > 0)
        request->measures = request->choice.ranking.measure;
    json_decref(names);
    return ok;
}

static bool read_speed(struct request *request, struct error *error) {
    json_t *speed = settings_get(request->root, "max_speed");
    char *unit = "";
    request->max_speed =
        json_is_string(speed) ? strtod(json_string_value(speed), &unit) : json_number_value(speed);
    int found =
        text_find_word((const char *const[]){"km/h", "m/s", "", NULL}, unit + strspn(unit, " "));
    request->max_speed /= found == 0 ? 3.6 : 1;
    return !speed || (found >= 0 && request->max_speed > 0) ||
           FAIL(error, "\"max_speed\" must be metres a second, or text such as \"200km/h\"");
}

static bool read_trip_rules(json_t *root, bool wants_trips, struct trip_rules *rules,
                            struct error *error) {
    *rules = (struct trip_rules){5 * MINUTE_MS, HOUR_MS, 500, 5 * MINUTE_MS};
    for (const char *const *key = (const char *const[]){TRIP_KEYS, NULL}; *key && !wants_trips;
         key++)
        if (settings_get(root, *key))
            return FAIL(error, "\"%s\" is for \"trips\"", *key);
    return settings_duration(root, "stop", &rules->stop_ms, error) &&
           settings_duration(root, "silence", &rules->silence_ms, error) &&
           settings_real(root, "min_distance", &rules->least_metres, error) &&
           settings_duration(root, "min_duration", &rules->least_ms, error) &&
           settings_boolean(root, "paths", &rules->wants_path, error) &&
           ((rules->stop_ms >= SECOND_MS && rules->silence_ms >= SECOND_MS) ||
            FAIL(error, "\"stop\" and \"silence\" are times of a second or more, such as \"10m\""));
}

static bool choose_kind(struct request *request, struct error *error) {
    json_t *root = request->root;
    bool latest = false;
    bool trips = false;
    bool visits = false;
    if (!settings_boolean(root, "latest", &latest, error) ||
        !settings_boolean(root, "trips", &trips, error) ||
        !settings_boolean(root, "visits", &visits, error) ||
        !read_trip_rules(root, trips, &request->trip_rules, error))
        return false;
    if (visits && !request->has_area)
        return FAIL(error, "\"visits\" needs a place, as \"near\" or \"box\"");
    bool limits_speed = request->max_speed > 0 && !trips &&
                        !(request->measures.has_distance && settings_get(root, "stats"));
    int others = latest + request->only_changes + trips + (request->has_area || limits_speed);
    bool wants_buckets = settings_get(root, "every") || settings_get(root, "stats") ||
                         request->hours || request->choice.combines ||
                         (request->choice.ranking.count > 0 && others == 0);
    if (wants_buckets + others > 1)
        return FAIL(error, "give only one of \"every\", \"latest\", \"changed\", \"trips\", "
                           "\"box\" and \"near\"; \"stats\", \"during\", \"combine\" and "
                           "\"group_by\" count as \"every\", and \"max_speed\" is for positions");
    if (request->newest_first && wants_buckets + others > 0)
        return FAIL(error, "\"newest_first\" is for all the points of a time");
    request->range.kind = wants_buckets ? BY_BUCKET : (latest ? BY_LATEST : BY_TIME);
    if (trips || visits)
        request->range.kind = trips ? BY_TRIP : BY_VISIT;
    return true;
}

static bool read_time_range(struct request *request, int64_t now_ms, struct error *error) {
    struct range *range = &request->range;
    json_t *root = request->root;
    range->low = -UNBOUNDED;
    range->high = UNBOUNDED;
    if (!read_time(request, "from", now_ms, &range->low, error) ||
        !read_time(request, "to", now_ms, &range->high, error) ||
        !read_statistics(request, error) ||
        !settings_boolean(root, "changed", &request->only_changes, error) ||
        !settings_boolean(root, "newest_first", &request->newest_first, error) ||
        !request_read_area(request, error) || !read_speed(request, error))
        return false;
    if (range->low > range->high)
        return FAIL(error, "\"from\" is after \"to\"");
    if (!choose_kind(request, error))
        return false;
    if (settings_get(root, "hold") && !(request->measures.set & STATS_WEIGHTED))
        return FAIL(error, "\"hold\" needs time_mean, integral or durations in \"stats\"");
    range->first_low = range->low;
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
    if (settings_get(root, "ring") && !settings_get(root, "after"))
        return FAIL(error, "\"ring\" needs \"after\"");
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

/* The one group whose keys are present, or one past the last. */
static bool find_group(json_t *root, size_t *found, struct error *error) {
    const char *first = NULL;
    *found = COUNT_OF(KEY_GROUPS);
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

bool request_resume(struct request *request, const char *cursor) {
    enum request_kind kind = request->range.kind;
    return cursor_parse(cursor, &request->range) &&
           (request->range.kind < BY_TRIP || request->range.kind == kind) &&
           (request->range.kind != BY_BUCKET || !measures_are_empty(&request->measures) ||
            measures_read(&request->measures, NULL, &(struct error){""}));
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
        !settings_integer(root, "ring", 0, POSITION_MAX, &request->ring, error) ||
        !settings_boolean(root, "alerts", &request->asks_for_alerts, error) ||
        !settings_text(root, "zone", &zone, error) ||
        !settings_text(root, "cursor", &cursor, error) ||
        !device_choice_read(&request->choice, root, error))
        return false;
    if (cursor && fleet_cursor_parse(cursor, &request->fleet_cursor))
        now_ms = request->fleet_cursor.now_ms;
    request->now_ms = now_ms;
    request->has_cursor = cursor != NULL;
    if (group == COUNT_OF(KEY_GROUPS) &&
        (request->choice.combines || request->choice.ranking.count > 0))
        group--;
    if (request->choice.combines && group != COUNT_OF(KEY_GROUPS) - 1)
        return FAIL(error, "\"%s\" is for statistics, so it cannot go with a request by position",
                    request->choice.group_by ? "group_by" : "combine");
    if (zone && !zone_open(zone, &request->zone, error))
        return FAIL_AT(error, "\"zone\"");
    if (group == COUNT_OF(KEY_GROUPS) - 2)
        return read_file_range(request, error);
    if (!(group == COUNT_OF(KEY_GROUPS) - 1 ? read_time_range(request, now_ms, error)
                                            : read_positions(root, &request->range, error)))
        return false;
    return !cursor || request->fleet_cursor.device || request_resume(request, cursor) ||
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
    return take_request(request, size > 0 ? json_text_parse(text, size, 0, NULL) : json_object(),
                        size, now_ms, error);
}

void request_free(struct request *request) {
    json_decref(request->root);
    device_choice_free(&request->choice);
    zone_free(request->zone);
    free(request->hours);
    *request = (struct request){0};
}
