/* An alert's change of state, as it is told to people and programs. */
#pragma once

#include "engine/alerts/rule.h"

#include <jansson.h>

enum { SHOWN_TEXT_MAX = 200 };

/* It borrows its texts. */
struct shown {
    enum sign_kind kind; /* never a place */
    double number;
    const char *text;
};

struct alert_change {
    const char *alert;
    const char *device;
    uint64_t episode; /* from tripping to resolving */
    bool is_firing;
    int64_t time;
    struct shown value;
    const char *field;  /* which one, of a rule that has several; else NULL */
    const char *reason; /* for an end that no value has brought about; else NULL */
    int64_t reminder;   /* its number, from 1 */
};

#define RULE_WAS_CHANGED "the rule was changed"
#define RULE_WAS_REMOVED "the rule was removed"
#define DEVICE_WAS_REMOVED "the device was removed"
#define DEVICE_IS_LEFT_OUT "the rule is no longer for this device"
#define HAS_A_TWIN "another alert of the same rule and device goes on"

void shown_append(bson_t *document, const char *key, struct shown value);
struct shown shown_read(const bson_t *document, const char *key);
/* NULL for no value. */
json_t *shown_describe(struct shown value);

/* Appends "alert", "device", "episode", "time" and "value", and the last three if it has them. */
void change_append(bson_t *document, const struct alert_change *change);
/* From those, and "state". It borrows from the document. */
MUST_USE bool change_read(struct alert_change *change, const bson_t *document);

static inline const char *change_state(const struct alert_change *change) {
    return change->is_firing ? "firing" : "resolved";
}

enum { CHANGE_ID_SIZE = 48 };
void change_id(const struct alert_change *change, char id[CHANGE_ID_SIZE]);

/* As docs/alerts.md shows it; NULL when out of memory. */
json_t *change_describe(const struct alert_change *change);
