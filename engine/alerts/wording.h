/* Rules and their changes in words, for people. */
#pragma once

#include "engine/alerts/change.h"
#include "schema/values/number_text.h"

/* What people know a device and the field by. Each may be empty. */
struct device_labels {
    char name[100];
    char place[100];
    char unit[24];
};

/* As in "temp is above 8 °C for 10m". `field` is NULL for all that the rule names. */
enum { RULE_TEXT_SIZE = 500, CHANGE_TEXT_SIZE = 1600 };
void rule_spell(const struct rule *rule, const char *field, const char *unit,
                char text[RULE_TEXT_SIZE]);

/* Empty for no value. It lies in `room`, or is borrowed. */
const char *shown_spell(struct shown value, char room[REAL_TEXT_SIZE]);

/* As in "FIRING warm on Freezer". */
void change_spell_title(const struct alert_change *change, const struct device_labels *labels,
                        char text[CHANGE_TEXT_SIZE]);
/* The title, the place, the condition, and the value or the reason. */
void change_spell(const struct alert_change *change, const struct rule *rule,
                  const struct device_labels *labels, char text[CHANGE_TEXT_SIZE]);
