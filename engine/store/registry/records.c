#include "engine/store/registry/records.h"

#include "engine/store/registry/devices.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

#include <ctype.h>

enum { SEARCH_PATIENCE_MS = 8000, SEARCH_MAX = 256 };

const char *const RECORD_NAMES[] = {"user", "gateway", "device", "alert", "board", NULL};
const char *const RECORD_COLLECTIONS[] = {COLLECTION_USERS, COLLECTION_GATEWAYS, COLLECTION_DEVICES,
                                          COLLECTION_ALERTS, COLLECTION_BOARDS};

static const char *const SHOWN[][24] = {
    [RECORD_USER] = {"name", "role"},
    [RECORD_GATEWAY] = {"name", "description", "owner", "place", "location"},
    [RECORD_DEVICE] = {"name", "description", "gateway", "place", "location", "position", "status",
                       "type", "kind", "broker", "registered", "datafifo"},
    [RECORD_ALERT] = {"description", "device",  "gateway",  "type",     "field",   "above",
                      "below",       "equals",  "clear",    "outside",  "silent",  "for",
                      "webhook",     "headers", "delivery", "inside",   "problem", "repeat",
                      "service",     "body",    "mail_to",  "mail_from"},
    [RECORD_BOARD] = {"name", "viewers", "devices", "tags", "range", "panels"},
};

int64_t record_version(const bson_t *record) {
    return document_integer(record, "version", 1);
}

static json_t *describe_tokens(const bson_t *user) {
    json_t *tokens = json_at_path(user, "tokens");
    for (size_t i = 0; i < json_array_size(tokens); i++)
        (void)json_object_del(json_array_get(tokens, i), "hash");
    return tokens ? tokens : json_array();
}

/* Leaves the names of the headers, and the URL without its password. */
static bool hide_secrets(json_t *alert) {
    json_t *headers = json_object_get(alert, "headers");
    json_t *webhook = json_object_get(alert, "webhook");
    const char *url = json_string_value(webhook);
    const char *host = url && strstr(url, "//") ? strstr(url, "//") + 2 : NULL;
    const char *at = host ? memrchr(host, '@', strcspn(host, "/?#")) : NULL;
    bool ok =
        !at || json_object_set_new(alert, "webhook",
                                   json_sprintf("%.*s...%s", (int)(host - url), url, at)) == 0;
    for (size_t i = 0; ok && i < json_array_size(headers); i++) {
        const char *line = json_string_value(json_array_get(headers, i));
        ok = json_array_set_new(headers, i, json_stringn(line, line ? strcspn(line, ":") : 0)) == 0;
    }
    return ok;
}

json_t *record_describe_tags(const bson_t *record) {
    char tags[TAGS_SIZE];
    tags_read(tags, record, DEVICE_TAGS);
    return tags_describe(tags);
}

json_t *record_describe(enum record_kind kind, const bson_t *record) {
    json_t *json = json_pack("{sosI}", "id", json_at_path(record, "_id"), "version",
                             (json_int_t)record_version(record));
    bool ok = true;
    for (const char *const *key = SHOWN[kind]; ok && *key; key++) {
        json_t *value = json_at_path(record, *key);
        ok = json_object_set_new(json, *key, value ? value : json_null()) == 0;
    }
    if (ok && kind == RECORD_USER)
        ok = json_object_set_new(json, "tokens", describe_tokens(record)) == 0;
    if (ok && (kind == RECORD_DEVICE || kind == RECORD_ALERT))
        ok = json_object_set_new(json, "tags", record_describe_tags(record)) == 0;
    if (ok && kind == RECORD_ALERT)
        ok = hide_secrets(json);
    if (!ok)
        json_decref(json);
    return ok ? json : NULL;
}

/* Takes the condition over. */
static void require(bson_t *conditions, bson_t *condition) {
    BCON_APPEND(conditions, INDEX_KEY(bson_count_keys(conditions)), BCON_DOCUMENT(condition));
    bson_destroy(condition);
}

void append_one_of(bson_t *filter, const char *key, json_t *set) {
    bson_t list = BSON_INITIALIZER;
    size_t count = 0;
    const char *text;
    json_t *unused;
    json_object_foreach (set, text, unused)
        BCON_APPEND(&list, INDEX_KEY(count++), BCON_UTF8(text));
    BCON_APPEND(filter, key, "{", "$in", BCON_ARRAY(&list), "}");
    bson_destroy(&list);
}

static bson_t *one_of(const char *key, json_t *set) {
    bson_t *condition = bson_new();
    append_one_of(condition, key, set);
    return condition;
}

static bson_t *visible_to(const struct record_search *search) {
    if (search->kind == RECORD_BOARD)
        return BCON_NEW("viewers", BCON_UTF8(search->owner));
    if (search->kind != RECORD_DEVICE)
        return BCON_NEW(search->kind == RECORD_USER ? "_id" : "owner", BCON_UTF8(search->owner));
    return one_of("gateway", search->gateways);
}

bool search_check(const char *text, struct error *error) {
    return !text || strlen(text) <= SEARCH_MAX ||
           FAIL(error, "search has at most %d bytes", SEARCH_MAX);
}

void append_holding_text(bson_t *filter, const char *const *keys, const char *text,
                         const bson_t *otherwise) {
    char *pattern = bson_malloc0(2 * strlen(text) + 1);
    for (char *at = pattern; *text; *at++ = *text++)
        if (ispunct((unsigned char)*text))
            *at++ = '\\';
    bson_t choices = BSON_INITIALIZER;
    for (; *keys; keys++)
        require(&choices, BCON_NEW(*keys, BCON_REGEX(pattern, "i")));
    if (otherwise)
        require(&choices, bson_copy(otherwise));
    BCON_APPEND(filter, "$or", BCON_ARRAY(&choices));
    bson_destroy(&choices);
    bson_free(pattern);
}

static bson_t *holding_text(const struct record_search *search) {
    const char *const keys[] = {
        "_id",     "name",  "description", "place", search->looks_widely ? "type" : NULL,
        "gateway", "owner", NULL};
    bson_t *condition = bson_new();
    bson_t *owned = search->gateways_found ? one_of("gateway", search->gateways_found) : NULL;
    append_holding_text(condition, keys, search->text, owned);
    bson_destroy(owned);
    return condition;
}

static bson_t *within(const struct record_search *search, const char *key, const char *lat,
                      const char *lon) {
    if (search->radius > 0)
        return BCON_NEW(key, "{", "$geoWithin", "{", "$centerSphere", "[", "[",
                        BCON_DOUBLE(search->centre.lon), BCON_DOUBLE(search->centre.lat), "]",
                        BCON_DOUBLE(search->radius / EARTH_RADIUS), "]", "}", "}");
    struct geo_box box = search->box;
    return BCON_NEW(lat, "{", "$gte", BCON_DOUBLE(box.south), "$lte", BCON_DOUBLE(box.north), "}",
                    box.west <= box.east ? "$and" : "$or", "[", "{", lon, "{", "$gte",
                    BCON_DOUBLE(box.west), "}", "}", "{", lon, "{", "$lte", BCON_DOUBLE(box.east),
                    "}", "}", "]");
}

/* Where it last was, or else where it was said to be. */
static bson_t *in_area(const struct record_search *search) {
    bson_t *moving = within(search, "position", "position.lat", "position.lon");
    bson_t *fixed = within(search, "location", "location.lat", "location.lon");
    BCON_APPEND(fixed, "position", BCON_NULL);
    bson_t *condition = BCON_NEW("$or", "[", BCON_DOCUMENT(moving), BCON_DOCUMENT(fixed), "]");
    bson_destroy(moving);
    bson_destroy(fixed);
    return condition;
}

static bson_t *having_tag(const char *key, json_t *choices) {
    char path[TAG_PATH_SIZE];
    tag_path_format(DEVICE_TAGS, device_tag_of(key, ""), path);
    if (json_is_true(choices))
        return BCON_NEW(path, "{", "$gt", "", "}");
    bson_t *listed = one_of(path, choices);
    if (!json_object_get(choices, ""))
        return listed;
    bson_t *either = BCON_NEW("$or", "[", BCON_DOCUMENT(listed), "{", path, BCON_NULL, "}", "]");
    bson_destroy(listed);
    return either;
}

bson_t *record_filter(const struct record_search *search) {
    bson_t conditions = BSON_INITIALIZER;
    require(&conditions, BCON_NEW(DEVICE_REMOVED, "{", "$ne", BCON_BOOL(true), "}"));
    if (search->owner)
        require(&conditions, visible_to(search));
    if (search->id)
        require(&conditions, BCON_NEW("_id", BCON_UTF8(search->id)));
    if (search->after)
        require(&conditions, BCON_NEW("_id", "{", "$gt", BCON_UTF8(search->after), "}"));
    if (search->from)
        require(&conditions, BCON_NEW("_id", "{", "$gte", BCON_UTF8(search->from), "}"));
    if (search->ids)
        require(&conditions, one_of("_id", search->ids));
    if (search->type)
        require(&conditions, BCON_NEW("type", BCON_UTF8(search->type)));
    const char *key;
    json_t *choices;
    json_object_foreach (search->tags, key, choices)
        require(&conditions, having_tag(key, choices));
    if (search->text)
        require(&conditions, holding_text(search));
    if (search->silent_since)
        require(&conditions, BCON_NEW("datafifo.time", "{", "$not", "{", "$gte",
                                      BCON_DATE_TIME(search->silent_since), "}", "}"));
    if (search->heard_since)
        require(&conditions,
                BCON_NEW("datafifo.time", "{", "$gte", BCON_DATE_TIME(search->heard_since), "}"));
    if (search->gateway)
        require(&conditions, BCON_NEW("gateway", BCON_UTF8(search->gateway)));
    if (search->status)
        require(&conditions, BCON_NEW("status", BCON_UTF8(search->status)));
    if (search->has_area)
        require(&conditions, in_area(search));
    bson_t *filter = BCON_NEW("$and", BCON_ARRAY(&conditions));
    bson_destroy(&conditions);
    return filter;
}

struct gathering {
    enum record_kind kind;
    json_t *list;
};

static bool gather(void *context, const bson_t *record, struct error *error) {
    struct gathering *gathering = context;
    return json_array_append_new(gathering->list, record_describe(gathering->kind, record)) == 0 ||
           FAIL_MEMORY(error);
}

bool records_find(struct mongo_link *link, const struct record_search *search,
                  struct record_page page, json_t *list, struct error *error) {
    bson_t order = BSON_INITIALIZER;
    if (page.order != BY_ID)
        BCON_APPEND(&order, "datafifo.time", BCON_INT32(page.order == BY_NEWEST_POINT ? -1 : 1));
    BCON_APPEND(&order, "_id", BCON_INT32(1));
    bool ok = mongo_find(link, RECORD_COLLECTIONS[search->kind], record_filter(search),
                         BCON_NEW("sort", BCON_DOCUMENT(&order), "skip", BCON_INT64(page.skip),
                                  "limit", BCON_INT64(page.limit), "batchSize",
                                  BCON_INT64(page.limit + 1), "projection", "{", "datatype",
                                  BCON_INT32(0), "}", "maxTimeMS", BCON_INT32(SEARCH_PATIENCE_MS)),
                         gather, &(struct gathering){search->kind, list}, error);
    bson_destroy(&order);
    return ok;
}
