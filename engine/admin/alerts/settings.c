#include "engine/admin/alerts/settings.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/alerts/delivery/call.h"
#include "schema/values/document.h"
#include "schema/values/limits.h"
#include "schema/values/settings.h"

#include <ctype.h>
#include <math.h>

enum {
    URL_MAX = 2000,
    HEADERS_MAX = 16,
    HEADER_MAX = 4096,
    BODY_MAX = 8192,
    ADDRESS_MAX = 254,
    ADDRESSES_MAX = 10
};

static bool is_header(const char *line) {
    const char *at = line;
    while (isalnum((unsigned char)*at) || (*at && strchr("-_.", *at)))
        at++;
    if (at == line || *at != ':' || !at[1 + strspn(at + 1, " ")] || strlen(line) > HEADER_MAX)
        return false;
    while (*at && !iscntrl((unsigned char)*at))
        at++;
    return !*at;
}

/* Takes the line over. */
static bool add_header(bson_t *list, json_t *line) {
    bool ok = json_is_string(line) && is_header(json_string_value(line)) &&
              bson_count_keys(list) < HEADERS_MAX &&
              BSON_APPEND_UTF8(list, INDEX_KEY(bson_count_keys(list)), json_string_value(line));
    json_decref(line);
    return ok;
}

static bool read_headers(bson_t *set, json_t *headers, struct error *error) {
    bson_t list = BSON_INITIALIZER;
    bool ok = json_is_object(headers) || json_is_array(headers);
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value)
        ok = ok && json_is_string(value) && !strchr(name, ':') &&
             add_header(&list, json_sprintf("%s: %s", name, json_string_value(value)));
    for (size_t i = 0; i < json_array_size(headers); i++)
        ok = ok && add_header(&list, json_incref(json_array_get(headers, i)));
    ok = ok && BSON_APPEND_ARRAY(set, "headers", &list);
    bson_destroy(&list);
    return ok ||
           FAIL(error,
                "\"headers\" are up to %d, each on one line, like \"Authorization: Bearer abc\"",
                HEADERS_MAX);
}

static bool read_circle(bson_t *set, const char *key, json_t *outside, struct error *error) {
    struct place centre = {NAN, NAN};
    double radius = 0;
    if (!settings_check_keys(outside, (const char *const[]){"lat", "lon", "radius", NULL}, error) ||
        !settings_real(outside, "lat", &centre.lat, error) ||
        !settings_real(outside, "lon", &centre.lon, error) ||
        !settings_real(outside, "radius", &radius, error) ||
        !(fabs(centre.lat) <= 90 && fabs(centre.lon) <= 180 && radius > 0))
        return FAIL(error,
                    "\"%s\" needs a \"lat\" from -90 to 90, a \"lon\" from -180 to 180, "
                    "and a \"radius\" in metres",
                    key);
    BCON_APPEND(set, key, "{", "lat", BCON_DOUBLE(centre.lat), "lon", BCON_DOUBLE(centre.lon),
                "radius", BCON_DOUBLE(radius), "}");
    return true;
}

/* Lists show a URL with dots in place of its login, and such a one comes back when edited. */
static bool check_is_whole(const char *url, struct error *error) {
    return !strstr(url, "//...@") ||
           FAIL(error, "\"webhook\" has ... in place of its login; write the URL in full");
}

static bool read_text(bson_t *set, json_t *fields, const char *key, size_t most,
                      struct error *error) {
    const char *text = "";
    return settings_text(fields, key, &text, error) &&
           ((text[0] && strlen(text) <= most) ||
            FAIL(error, "\"%s\" has 1 to %zu bytes", key, most)) &&
           (strcmp(key, "webhook") != 0 ||
            (check_is_whole(text, error) && destination_check_url(text, error))) &&
           BSON_APPEND_UTF8(set, key, text);
}

static bool is_field(const char *text) {
    return text[0] && strlen(text) <= FIELD_NAME_MAX;
}

static bool is_address(const char *text) {
    for (const char *at = text; *at; at++)
        if (!isgraph((unsigned char)*at) || strchr("<>,;()\"", *at))
            return false;
    return strlen(text) <= ADDRESS_MAX && *text != '@' && strchr(text, '@');
}

/* One text, or a list of them. */
static bool read_list(bson_t *set, const char *key, json_t *given, size_t most,
                      bool (*is_valid)(const char *text)) {
    bson_t list = BSON_INITIALIZER;
    size_t count = json_is_array(given) ? json_array_size(given) : 1;
    bool ok = count > 0 && count <= most;
    for (size_t i = 0; ok && i < count; i++) {
        const char *text =
            json_string_value(json_is_array(given) ? json_array_get(given, i) : given);
        ok = text && is_valid(text) && BSON_APPEND_UTF8(&list, INDEX_KEY(i), text);
    }
    /* One alone stays a text, except for recipients. */
    if (ok && count == 1 && strcmp(key, "mail_to") != 0)
        ok = BSON_APPEND_UTF8(set, key, document_text(&list, "0"));
    else
        ok = ok && BSON_APPEND_ARRAY(set, key, &list);
    bson_destroy(&list);
    return ok;
}

static bool read_value(bson_t *set, json_t *fields, const char *key, struct error *error) {
    json_t *value = settings_get(fields, key);
    double number = 0;
    if (json_is_boolean(value))
        return BSON_APPEND_BOOL(set, key, json_is_true(value));
    if (json_is_number(value) ||
        (strcmp(key, "clear") == 0 && settings_real(fields, key, &number, error)))
        return settings_real(fields, key, &number, error) && BSON_APPEND_DOUBLE(set, key, number);
    return json_is_string(value)
               ? read_text(set, fields, key, SHOWN_TEXT_MAX, error)
               : FAIL(error, "\"%s\" must be a number, a text, true or false", key);
}

static bool read_duration(bson_t *set, json_t *fields, const char *key, struct error *error) {
    const char *text = json_string_value(settings_get(fields, key));
    int64_t ms = 0;
    if (!settings_duration(fields, key, &ms, error))
        return false;
    /* Whoever writes 600 does not mean milliseconds. */
    bool lacks_unit = ms > 0 && (text ? !parse_duration(text, &ms) : ms < SECOND_MS);
    if (lacks_unit || (ms < SECOND_MS && strcmp(key, "repeat") == 0) ||
        (ms == 0 && strcmp(key, "silent") == 0))
        return FAIL(error, "\"%s\" needs a duration with its unit, such as \"10m\"", key);
    return BSON_APPEND_INT64(set, key, ms);
}

static bool read_tags(bson_t *set, json_t *given, struct error *error) {
    char tags[TAGS_SIZE] = "";
    size_t count = 0;
    if (!tags_apply(tags, given, error))
        return false;
    for (const char *at = tags; tags_next(&at, &(struct device_tag){0});)
        count++;
    tags_append(set, "tags", tags);
    return count == json_object_size(given) ||
           FAIL(error, "each of a rule's \"tags\" needs a value");
}

bool alert_setting_read(bson_t *set, json_t *fields, const char *key, struct error *error) {
    double number = 0;
    if (strcmp(key, "tags") == 0)
        return read_tags(set, settings_get(fields, key), error);
    if (strcmp(key, "headers") == 0)
        return read_headers(set, settings_get(fields, key), error);
    if (strcmp(key, "outside") == 0 || strcmp(key, "inside") == 0)
        return read_circle(set, key, settings_get(fields, key), error);
    if (strcmp(key, "field") == 0)
        return read_list(set, key, settings_get(fields, key), RULE_FIELDS_MAX, is_field) ||
               FAIL(error, "\"field\" is up to %d names or patterns of 1 to %d bytes",
                    RULE_FIELDS_MAX, FIELD_NAME_MAX);
    if (text_after(key, "mail_"))
        return read_list(set, key, settings_get(fields, key),
                         strcmp(key, "mail_to") == 0 ? ADDRESSES_MAX : 1, is_address) ||
               FAIL(error,
                    "\"%s\" takes addresses such as ann@example.org: one sender, and up to %d "
                    "recipients",
                    key, ADDRESSES_MAX);
    if (strcmp(key, "above") == 0 || strcmp(key, "below") == 0)
        return settings_real(fields, key, &number, error) && BSON_APPEND_DOUBLE(set, key, number);
    if (strcmp(key, "equals") == 0 || strcmp(key, "clear") == 0)
        return read_value(set, fields, key, error);
    if (strcmp(key, "silent") == 0 || strcmp(key, "for") == 0 || strcmp(key, "repeat") == 0)
        return read_duration(set, fields, key, error);
    if (strcmp(key, "webhook") == 0 || strcmp(key, "body") == 0)
        return read_text(set, fields, key, key[0] == 'w' ? URL_MAX : BODY_MAX, error);
    return read_text(set, fields, key, DEVICE_ID_MAX, error);
}

static void displace(const bson_t *set, bson_t *unset, const char *key) {
    if (key && !bson_has_field(set, key) && !bson_has_field(unset, key))
        BCON_APPEND(unset, key, BCON_INT32(1));
}

void alert_settings_displace(const bson_t *set, bson_t *unset) {
    for (size_t given = SCOPE_DEVICE; given < SCOPE_COUNT; given++)
        for (size_t i = 0; bson_has_field(set, SCOPE_KEYS[given]) && i < SCOPE_COUNT; i++)
            displace(set, unset, SCOPE_KEYS[i]);
    for (size_t given = 0; given < TEST_COUNT; given++) {
        if (!bson_has_field(set, TEST_KEYS[given]))
            continue;
        for (size_t i = 0; i < TEST_COUNT; i++)
            displace(set, unset, TEST_KEYS[i]);
        displace(set, unset, given > TEST_EQUALS && given != TEST_SILENT ? "field" : NULL);
        displace(set, unset, given == TEST_SILENT || given == TEST_PROBLEM ? "clear" : NULL);
    }
    displace(set, unset, bson_has_field(set, "service") ? "body" : NULL);
    displace(set, unset, bson_has_field(set, "body") ? "service" : NULL);
    for (const char *const *key = (const char *const[]){DESTINATION_KEYS, NULL};
         *key && bson_has_field(unset, "webhook"); key++)
        displace(set, unset, *key);
    /* One server's secrets are not for the next. */
    if (bson_has_field(unset, "webhook") || bson_has_field(set, "webhook")) {
        displace(set, unset, "headers");
        displace(set, unset, "delivery");
    }
}

void alert_settings_drop_field(const bson_t *record, const bson_t *set, bson_t *unset) {
    if (record && bson_has_field(set, "silent") && !bson_has_field(record, "silent"))
        displace(set, unset, "field");
}

bson_t *alert_settings_merge(const char *name, const bson_t *record, const bson_t *set,
                             const bson_t *unset) {
    bson_t *merged = bson_copy(set);
    bson_iter_t iter;
    BCON_APPEND(merged, "_id", BCON_UTF8(name));
    for (bool more = record && bson_iter_init(&iter, record); more && bson_iter_next(&iter);)
        if (!bson_has_field(merged, bson_iter_key(&iter)) &&
            !bson_has_field(unset, bson_iter_key(&iter)))
            more = bson_append_iter(merged, NULL, 0, &iter);
    return merged;
}
