/* One alert rule, read from its record in the registry. docs/alerts.md describes it. */
#pragma once

#include "base/error.h"
#include "engine/alerts/destination.h"
#include "schema/values/geo.h"
#include "schema/values/tags.h"

#include <bson/bson.h>

enum rule_scope { SCOPE_ALL, SCOPE_DEVICE, SCOPE_GATEWAY, SCOPE_TYPE, SCOPE_COUNT };
enum rule_test {
    TEST_ABOVE,
    TEST_BELOW,
    TEST_EQUALS,
    TEST_OUTSIDE,
    TEST_SILENT,
    TEST_INSIDE,
    TEST_PROBLEM,
    TEST_COUNT
};
/* What a rule about ringstore itself can be for. Each has a number as its value. */
enum problem { PROBLEM_BROKER, PROBLEM_DATABASE, PROBLEM_JOURNAL };
extern const char *const PROBLEM_NAMES[];
enum { JOURNAL_FILLING_PER_CENT = 50, JOURNAL_EMPTYING_PER_CENT = 40, RULE_FIELDS_MAX = 32 };

/* A record's keys for these. The first scope has none. */
extern const char *const SCOPE_KEYS[SCOPE_COUNT];
extern const char *const TEST_KEYS[TEST_COUNT];

/* What other rules have in place of a field's hash. The last is that of the first problem. */
enum { SUBJECT_POSITION = 1, SUBJECT_SILENCE = 2, SUBJECT_PROBLEM = 3 };

enum sign_kind { SIGN_NONE, SIGN_NUMBER, SIGN_BOOLEAN, SIGN_TEXT, SIGN_PLACE };

/* A value as rules see it. It owns nothing, so a text is only its hash. */
struct sign {
    enum sign_kind kind;
    double number; /* also a boolean, or a latitude */
    union {
        double longitude;
        double accuracy; /* of a distance */
        uint64_t hash;
    };
};

struct sign sign_of(const bson_iter_t *value);

/* Its texts borrow from `record`. */
struct rule {
    const bson_t *record;
    const char *name;
    int64_t version;
    enum rule_scope scope;
    const char *scope_name;
    uint64_t scope_hash;
    const char *tags; /* that a device must have too; only the rule index sets them */
    enum rule_test test;
    const char *field;    /* the first, or NULL */
    bool has_many_fields; /* several, or a pattern */
    uint64_t subject;
    uint64_t core;     /* a hash of what must stay the same for its alerts to go on */
    uint64_t essence;  /* the same and its scope, as stored instances name it */
    struct sign limit; /* also the radius, and the silence in ms */
    struct sign clear; /* none if it has none */
    struct place centre;
    int64_t for_ms;
    int64_t repeat_ms;
    struct destination destination;
    uint64_t mark; /* for whoever judges */
};

/* The error says what is wrong with the record, and quotes no secret. */
MUST_USE bool rule_read(struct rule *rule, const bson_t *record, struct error *error);

/* NULL past the last. */
const char *rule_field_at(const struct rule *rule, size_t index);
/* In a pattern, * stands for any text, and letter case does not count. */
bool rule_has_field(const struct rule *rule, const char *name);

static inline bool rule_is_on_place(const struct rule *rule) {
    return rule->test == TEST_OUTSIDE || rule->test == TEST_INSIDE;
}

static inline int64_t rule_silence_ms(const struct rule *rule) {
    return (int64_t)rule->limit.number + rule->for_ms;
}

enum finding {
    FINDING_NONE, /* the value is of another kind, or a position too vague */
    FINDING_CLEAR,
    FINDING_BETWEEN, /* it does not trip the rule, but has not passed `clear` */
    FINDING_TRIPPED,
};

/* A place becomes its distance in metres. */
struct sign rule_measure(const struct rule *rule, struct sign sign, double accuracy);
enum finding rule_judge(const struct rule *rule, struct sign measured);
