/* One alert rule, read from its record in the registry. docs/alerts.md describes it. */
#pragma once

#include "base/error.h"
#include "schema/values/geo.h"
#include "schema/values/tags.h"

#include <bson/bson.h>

enum rule_scope { SCOPE_ALL, SCOPE_DEVICE, SCOPE_GATEWAY, SCOPE_TYPE, SCOPE_COUNT };
enum rule_test { TEST_ABOVE, TEST_BELOW, TEST_EQUALS, TEST_OUTSIDE, TEST_SILENT, TEST_COUNT };

/* A record's keys for these. The first scope has none. */
extern const char *const SCOPE_KEYS[SCOPE_COUNT];
extern const char *const TEST_KEYS[TEST_COUNT];

/* What rules on positions and on silence have in place of a field's hash. */
enum { SUBJECT_POSITION = 1, SUBJECT_SILENCE = 2 };

enum sign_kind { SIGN_NONE, SIGN_NUMBER, SIGN_BOOLEAN, SIGN_TEXT, SIGN_PLACE };

/* A value as rules see it. It owns nothing, so a text is only its hash. */
struct sign {
    enum sign_kind kind;
    double number; /* also a boolean, or a latitude */
    union {
        double longitude;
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
    const char *field; /* or NULL */
    uint64_t subject;
    uint64_t essence;  /* a hash of what must stay the same for its alerts to go on */
    struct sign limit; /* also the radius, and the silence in ms */
    struct sign clear; /* none if it has none */
    struct place centre;
    int64_t for_ms;
    const char *webhook; /* or NULL */
    uint64_t endpoint;   /* a hash of that and of the headers */
    uint64_t mark;       /* for whoever judges */
};

/* The error says what is wrong with the record, and quotes no secret. */
MUST_USE bool rule_read(struct rule *rule, const bson_t *record, struct error *error);

enum finding {
    FINDING_NONE, /* the value is of another kind */
    FINDING_CLEAR,
    FINDING_BETWEEN, /* it does not trip the rule, but has not passed `clear` */
    FINDING_TRIPPED,
};

/* A place becomes its distance in metres. */
struct sign rule_measure(const struct rule *rule, struct sign sign);
enum finding rule_judge(const struct rule *rule, struct sign measured);

/* As in "temp is above 8 for 10m". */
enum { RULE_TEXT_SIZE = 400 };
void rule_spell(const struct rule *rule, char text[RULE_TEXT_SIZE]);
