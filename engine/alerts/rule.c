#include "engine/alerts/rule.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/store/registry/devices.h"
#include "engine/store/registry/owners.h"
#include "engine/store/registry/records.h"
#include "schema/values/datum.h"
#include "schema/values/document.h"
#include "schema/values/number_text.h"

#include <math.h>

const char *const SCOPE_KEYS[] = {NULL, "device", "gateway", "type"};
const char *const TEST_KEYS[] = {"above", "below", "equals", "outside", "silent"};

static uint64_t hash_of(const char *text) {
    return XXH3_64bits(text, strlen(text));
}

struct sign sign_of(const bson_iter_t *value) {
    if (value_is_number(value))
        return (struct sign){SIGN_NUMBER, bson_iter_as_double(value)};
    if (BSON_ITER_HOLDS_BOOL(value))
        return (struct sign){SIGN_BOOLEAN, bson_iter_bool(value)};
    if (!BSON_ITER_HOLDS_UTF8(value))
        return (struct sign){SIGN_NONE};
    /* Devices and flags both write numbers and truths as text. */
    const char *text = bson_iter_utf8(value, NULL);
    struct sign sign = {SIGN_TEXT, NAN, .hash = hash_of(text)};
    struct number number;
    if (number_parse(text, SPELLING_TEXT, &number))
        sign.number = number.real;
    else if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        sign.number = text[0] == 't';
    return sign;
}

static struct sign sign_at(const bson_t *record, const char *path) {
    bson_iter_t iter;
    bson_iter_t found;
    return bson_iter_init(&iter, record) && bson_iter_find_descendant(&iter, path, &found)
               ? sign_of(&found)
               : (struct sign){SIGN_NONE};
}

/* Sets `found` to the index of the one that it has, or to `count`. False if it has several. */
static bool find_key(const bson_t *record, const char *const *keys, size_t count, size_t *found) {
    *found = count;
    for (size_t i = 0; i < count; i++) {
        if (!keys[i] || !bson_has_field(record, keys[i]))
            continue;
        if (*found < count)
            return false;
        *found = i;
    }
    return true;
}

static bool check_clear(const struct rule *rule, struct error *error) {
    if (rule->clear.kind == SIGN_NONE)
        return true;
    if (rule->test == TEST_SILENT)
        return FAIL(error, "\"silent\" takes no \"clear\": the next point resolves it");
    if (rule->test == TEST_EQUALS)
        return rule_judge(rule, rule->clear) != FINDING_TRIPPED ||
               FAIL(error, "\"clear\" must differ from \"equals\"");
    if (rule->clear.kind != SIGN_NUMBER)
        return FAIL(error, "\"clear\" must be a number here");
    return rule_judge(rule, rule->clear) != FINDING_TRIPPED ||
           FAIL(error, "\"clear\" is passed on the way back, so it cannot be %s %g",
                rule->test == TEST_BELOW ? "below" : "above", rule->limit.number);
}

static bool read_test(struct rule *rule, const bson_t *record, struct error *error) {
    size_t test;
    if (!find_key(record, TEST_KEYS, TEST_COUNT, &test) || test == TEST_COUNT)
        return FAIL(error, "give one condition: \"field\" with \"above\", \"below\" or \"equals\", "
                           "or else \"silent\" or \"outside\"");
    rule->test = (enum rule_test)test;
    rule->limit = sign_at(record, test == TEST_OUTSIDE ? "outside.radius" : TEST_KEYS[test]);
    rule->clear = sign_at(record, "clear");
    rule->centre = (struct place){sign_at(record, "outside.lat").number,
                                  sign_at(record, "outside.lon").number};
    if ((test <= TEST_EQUALS) != (rule->field != NULL))
        return FAIL(error, rule->field ? "\"%s\" takes no \"field\"" : "\"%s\" needs a \"field\"",
                    TEST_KEYS[test]);
    if (test == TEST_EQUALS ? rule->limit.kind == SIGN_NONE : rule->limit.kind != SIGN_NUMBER)
        return FAIL(error, "\"%s\" has no usable value", TEST_KEYS[test]);
    rule->subject = rule->field ? hash_of(rule->field)
                                : (test == TEST_SILENT ? SUBJECT_SILENCE : SUBJECT_POSITION);
    const uint64_t essentials[] = {(uint64_t)document_integer(record, "created", 0), rule->subject,
                                   rule->test, rule->scope, rule->scope_hash};
    rule->essence = XXH3_64bits_withSeed(essentials, sizeof essentials, hash_of(rule->name));
    char tags[TAGS_SIZE];
    tags_read(tags, record, DEVICE_TAGS);
    if (tags[0])
        rule->essence = XXH3_64bits_withSeed(tags, strlen(tags), rule->essence);
    return check_clear(rule, error);
}

bool rule_read(struct rule *rule, const bson_t *record, struct error *error) {
    bson_t headers;
    size_t scope;
    *rule = (struct rule){record,
                          document_text(record, "_id"),
                          record_version(record),
                          .tags = "",
                          .field = document_text(record, "field"),
                          .for_ms = MAX_OF(document_integer(record, "for", 0), 0),
                          .webhook = document_text(record, "webhook")};
    if (!rule->name)
        return FAIL(error, "it has no name");
    if (!find_key(record, SCOPE_KEYS, SCOPE_COUNT, &scope))
        return FAIL(error, "give at most one of \"device\", \"gateway\" and \"type\"");
    rule->scope = scope < SCOPE_COUNT ? (enum rule_scope)scope : SCOPE_ALL;
    rule->scope_name = rule->scope ? document_text(record, SCOPE_KEYS[scope]) : NULL;
    rule->scope_hash = id_hash(rule->scope_name);
    if (rule->scope && !rule->scope_hash)
        return FAIL(error, "\"%s\" is empty", SCOPE_KEYS[scope]);
    rule->endpoint = rule->webhook ? hash_of(rule->webhook) : 0;
    if (document_child(record, "headers", &headers)) {
        if (!rule->webhook)
            return FAIL(error, "\"headers\" need a \"webhook\"");
        rule->endpoint = XXH3_64bits_withSeed(bson_get_data(&headers), headers.len, rule->endpoint);
    }
    return read_test(rule, record, error);
}

struct sign rule_measure(const struct rule *rule, struct sign sign) {
    return sign.kind == SIGN_PLACE
               ? (struct sign){SIGN_NUMBER,
                               round(geo_distance(rule->centre,
                                                  (struct place){sign.number, sign.longitude}))}
               : sign;
}

static bool are_equal(struct sign a, struct sign b) {
    return a.kind == SIGN_TEXT && b.kind == SIGN_TEXT ? a.hash == b.hash : a.number == b.number;
}

enum finding rule_judge(const struct rule *rule, struct sign measured) {
    bool has_clear = rule->clear.kind != SIGN_NONE;
    if (measured.kind == SIGN_NONE)
        return FINDING_NONE;
    if (rule->test == TEST_EQUALS) {
        if (are_equal(measured, rule->limit))
            return FINDING_TRIPPED;
        return !has_clear || are_equal(measured, rule->clear) ? FINDING_CLEAR : FINDING_BETWEEN;
    }
    if (isnan(measured.number))
        return FINDING_NONE;
    double way = rule->test == TEST_BELOW ? -1 : 1;
    if (way * measured.number > way * rule->limit.number)
        return FINDING_TRIPPED;
    return !has_clear || way * measured.number < way * rule->clear.number ? FINDING_CLEAR
                                                                          : FINDING_BETWEEN;
}

void rule_spell(const struct rule *rule, char text[RULE_TEXT_SIZE]) {
    static const char *const WORDS[] = {"above ", "below ", ""};
    char number[REAL_TEXT_SIZE];
    size_t length;
    number_format(rule->limit.number, number);
    if (rule->test == TEST_SILENT) {
        format_duration((int64_t)rule->limit.number + rule->for_ms, number, sizeof number);
        text_format(text, RULE_TEXT_SIZE, "silent for %s", number);
        return;
    }
    const char *truth = rule->limit.number != 0 ? "true" : "false";
    const char *limit = rule->limit.kind == SIGN_BOOLEAN ? truth : number;
    if (rule->field)
        length = text_format(
            text, RULE_TEXT_SIZE, "%.200s is %s%.100s", rule->field, WORDS[rule->test],
            rule->limit.kind == SIGN_TEXT ? document_text(rule->record, "equals") : limit);
    else
        length = text_format(text, RULE_TEXT_SIZE, "more than %s m from %.7g,%.7g", number,
                             rule->centre.lat, rule->centre.lon);
    format_duration(rule->for_ms, number, sizeof number);
    if (rule->for_ms > 0)
        text_format(text + length, RULE_TEXT_SIZE - length, " for %s", number);
    text_repair(text);
}
