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

#include <ctype.h>
#include <math.h>

const char *const SCOPE_KEYS[] = {NULL, "device", "gateway", "type"};
const char *const TEST_KEYS[] = {"above",  "below",  "equals", "outside",
                                 "silent", "inside", "problem"};
const char *const PROBLEM_NAMES[] = {"broker-lost", "database-down", "journal-filling", NULL};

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
    int truth = text_find_word((const char *const[]){"false", "true", "off", "on", NULL}, text);
    if (truth >= 0)
        sign.number = truth % 2;
    else if (number_parse(text, SPELLING_TEXT, &number))
        sign.number = number.real;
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
                rule->test == TEST_BELOW || rule->test == TEST_INSIDE ? "below" : "above",
                rule->limit.number);
}

const char *rule_field_at(const struct rule *rule, size_t index) {
    bson_t list;
    if (document_child(rule->record, "field", &list))
        return document_text(&list, INDEX_KEY(index));
    return index == 0 ? document_text(rule->record, "field") : NULL;
}

static bool fits_pattern(const char *pattern, const char *name) {
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (tolower((unsigned char)*pattern) == tolower((unsigned char)*name)) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

bool rule_has_field(const struct rule *rule, const char *name) {
    const char *field;
    for (size_t i = 0; (field = rule_field_at(rule, i)); i++)
        if (strchr(field, '*') ? fits_pattern(field, name) : strcmp(field, name) == 0)
            return true;
    return false;
}

static void read_fields(struct rule *rule) {
    const char *field;
    rule->field = rule_field_at(rule, 0);
    for (size_t i = 0; (field = rule_field_at(rule, i)); i++) {
        rule->subject = XXH3_64bits_withSeed(field, strlen(field), rule->subject);
        rule->has_many_fields = i > 0 || strchr(field, '*');
    }
}

static bool read_problem(struct rule *rule, struct error *error) {
    const char *name = document_text(rule->record, "problem");
    int problem = name ? text_find_word(PROBLEM_NAMES, name) : -1;
    if (problem < 0)
        return FAIL(error, "\"problem\" is broker-lost, database-down or journal-filling");
    if (rule->scope || bson_has_field(rule->record, DEVICE_TAGS) || rule->clear.kind != SIGN_NONE)
        return FAIL(error,
                    "\"problem\" is about ringstore, so it takes no devices and no \"clear\"");
    rule->subject = SUBJECT_PROBLEM + (uint64_t)problem;
    rule->limit =
        (struct sign){SIGN_NUMBER, problem == PROBLEM_JOURNAL ? JOURNAL_FILLING_PER_CENT : 0};
    if (problem == PROBLEM_JOURNAL)
        rule->clear = (struct sign){SIGN_NUMBER, JOURNAL_EMPTYING_PER_CENT};
    return true;
}

static void read_circle(struct rule *rule) {
    bson_t circle;
    rule->subject = SUBJECT_POSITION;
    if (!document_child(rule->record, TEST_KEYS[rule->test], &circle))
        return;
    rule->limit = sign_at(&circle, "radius");
    rule->centre = (struct place){sign_at(&circle, "lat").number, sign_at(&circle, "lon").number};
}

static void hash_essentials(struct rule *rule) {
    const uint64_t essentials[] = {(uint64_t)document_integer(rule->record, "created", 0),
                                   rule->subject, rule->test, rule->scope, rule->scope_hash};
    char tags[TAGS_SIZE];
    rule->core = XXH3_64bits_withSeed(essentials, 3 * sizeof *essentials, hash_of(rule->name));
    rule->essence = XXH3_64bits_withSeed(essentials, sizeof essentials, hash_of(rule->name));
    tags_read(tags, rule->record, DEVICE_TAGS);
    if (tags[0])
        rule->essence = XXH3_64bits_withSeed(tags, strlen(tags), rule->essence);
}

static bool read_test(struct rule *rule, const bson_t *record, struct error *error) {
    size_t test;
    if (!find_key(record, TEST_KEYS, TEST_COUNT, &test) || test == TEST_COUNT)
        return FAIL(error, "give one condition: \"field\" with \"above\", \"below\" or \"equals\", "
                           "or else \"silent\", \"outside\", \"inside\" or \"problem\"");
    rule->test = (enum rule_test)test;
    rule->limit = sign_at(record, TEST_KEYS[test]);
    rule->clear = sign_at(record, "clear");
    read_fields(rule);
    if (test != TEST_SILENT && (test <= TEST_EQUALS) != (rule->field != NULL))
        return FAIL(error, rule->field ? "\"%s\" takes no \"field\"" : "\"%s\" needs a \"field\"",
                    TEST_KEYS[test]);
    if (rule_is_on_place(rule))
        read_circle(rule);
    if (test == TEST_SILENT && !rule->field)
        rule->subject = SUBJECT_SILENCE;
    if (test == TEST_PROBLEM && !read_problem(rule, error))
        return false;
    if (test == TEST_EQUALS ? rule->limit.kind == SIGN_NONE : rule->limit.kind != SIGN_NUMBER)
        return FAIL(error, "\"%s\" has no usable value", TEST_KEYS[test]);
    hash_essentials(rule);
    return check_clear(rule, error);
}

bool rule_read(struct rule *rule, const bson_t *record, struct error *error) {
    size_t scope;
    *rule = (struct rule){record,
                          document_text(record, "_id"),
                          record_version(record),
                          .tags = "",

                          .for_ms = MAX_OF(document_integer(record, "for", 0), 0),
                          .repeat_ms = MAX_OF(document_integer(record, "repeat", 0), 0)};
    if (!rule->name)
        return FAIL(error, "it has no name");
    if (!find_key(record, SCOPE_KEYS, SCOPE_COUNT, &scope))
        return FAIL(error, "give at most one of \"device\", \"gateway\" and \"type\"");
    rule->scope = scope < SCOPE_COUNT ? (enum rule_scope)scope : SCOPE_ALL;
    rule->scope_name = rule->scope ? document_text(record, SCOPE_KEYS[scope]) : NULL;
    rule->scope_hash = id_hash(rule->scope_name);
    if (rule->scope && !rule->scope_hash)
        return FAIL(error, "\"%s\" is empty", SCOPE_KEYS[scope]);
    return destination_read(&rule->destination, record, error) && read_test(rule, record, error);
}

struct sign rule_measure(const struct rule *rule, struct sign sign, double accuracy) {
    return sign.kind == SIGN_PLACE
               ? (struct sign){SIGN_NUMBER,
                               round(geo_distance(rule->centre,
                                                  (struct place){sign.number, sign.longitude})),
                               .accuracy = accuracy}
               : sign;
}

static bool are_equal(struct sign a, struct sign b) {
    return (a.kind == SIGN_TEXT && b.kind == SIGN_TEXT && a.hash == b.hash) || a.number == b.number;
}

/* A fix is outside only if all of its error is, and inside only if it is finer than the circle. */
static enum finding judge_distance(const struct rule *rule, struct sign distance) {
    double radius = rule->limit.number;
    double back = rule->clear.kind == SIGN_NONE ? radius : rule->clear.number;
    double least = distance.number - distance.accuracy;
    bool is_inside = distance.number <= radius && distance.accuracy <= radius;
    if (!is_inside && !(least > radius))
        return FINDING_NONE;
    if (is_inside == (rule->test == TEST_INSIDE))
        return FINDING_TRIPPED;
    bool has_passed = is_inside ? distance.number < back : least > back;
    return rule->clear.kind == SIGN_NONE || has_passed ? FINDING_CLEAR : FINDING_BETWEEN;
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
    if (rule_is_on_place(rule))
        return judge_distance(rule, measured);
    double way = rule->test == TEST_BELOW ? -1 : 1;
    if (way * measured.number > way * rule->limit.number)
        return FINDING_TRIPPED;
    return !has_clear || way * measured.number < way * rule->clear.number ? FINDING_CLEAR
                                                                          : FINDING_BETWEEN;
}
